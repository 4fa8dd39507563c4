"""`memq minecraft`: `setup`, `check` and `capture`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer, echo

from memq.cli import options
from memq.tasks.registry import get_task, load_maps

DEFAULT_IMAGE_PATH = Path("minecraft-check.png")
_SOURCE_HELP = (
    "MineRL 0.4.4: its archive, its source tree, or an installed copy."
    " By default an installed copy if there is one, or else a download."
)
_OWNER_HELP = (
    "The GitHub account whose fork of ForgeGradle the build downloads from JitPack and executes."
    " By default MineRL's choice, brandonhoughton."
)

app = Typer(help="Build Minecraft, check it, and capture views.", no_args_is_help=True)


@app.command()
def setup(
    source: Annotated[Path | None, Option("--from", metavar="PATH", help=_SOURCE_HELP)] = None,
    forge_gradle_owner: Annotated[str | None, Option(metavar="NAME", help=_OWNER_HELP)] = None,
) -> None:
    """Build the game. This is needed once, requires JDK 8, and is subject to Mojang's terms."""
    from memq.minecraft.install.build import install_game

    install_game(source, echo, forge_gradle_owner)
    echo("Next, run `memq minecraft check`")


@app.command()
def check(
    overrides: options.Overrides = None,
    out: Annotated[Path, Option(metavar="FILE", help="The PNG to overwrite.")] = DEFAULT_IMAGE_PATH,
) -> None:
    """Check and time the game. This covers Java, the build, the display and the self-test."""
    from memq.config.resolution import build_partial_config
    from memq.utils.output_files import check_output_path

    values = options.parse_settings({}, overrides, "minecraft.*", "camera.width", "camera.height")
    config = build_partial_config(values | {"camera.kind": "minecraft"})
    check_output_path(out, ".png", force=True)

    from memq.camera.protocol import Frames
    from memq.minecraft.check import check_game
    from memq.visualization.camera_comparison import render_camera_comparison

    def save_comparison(game: Frames, builtin: Frames) -> None:
        render_camera_comparison({"Minecraft": game, "built-in": builtin}).save(out, "PNG")
        print(f"The game's frames are in {out}, beside the built-in camera's.")

    def print_result(check_name: str, detail: str) -> None:
        print(f"{check_name:<10} ok  {detail}", flush=True)

    check_game(config.minecraft, config.frame_shape[:2], print_result, save_comparison)


@app.command()
def capture(
    task: options.Task,
    overrides: options.Overrides = None,
    split: options.Splits = None,
    maps: options.Maps = None,
    preset: options.Preset = None,
    config: options.ConfigFile = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The view file to add to: minecraft.views.")
    ] = None,
    address: options.Address = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print the view count, time and disk space needed.")
    ] = False,
) -> None:
    """Capture a task's views. It runs actors=N games, for `memq train --camera minecraft`."""
    from memq.cli.progress import capture_views
    from memq.config.resolution import resolve_config
    from memq.distributed.cluster import connect_cluster
    from memq.envs.camera_factory import CameraFactory
    from memq.storage.job_paths import resolve_output_path
    from memq.storage.migrations import read_user_config

    view_path = out and resolve_output_path(out)
    flags = {"task": task, "preset": preset, "maps.source": maps, "minecraft.views": view_path}
    values = options.parse_settings(flags, overrides)
    # The maps are the same on any device, and detecting a GPU is slow.
    values |= {"camera.kind": "minecraft", "minecraft.cache": True, "device": "cpu"}
    resolved = resolve_config(read_user_config(config) if config else {}, values)

    splits = options.parse_splits(split) or get_task(resolved.task).list_splits(resolved.maps)
    map_sets = (load_maps(resolved.task, name, resolved.maps) for name in splits)
    grid_maps = [
        grid_map for map_set in map_sets for grid_map in map_set.select(map_set.active_indices)
    ]
    if not dry_run:
        with connect_cluster(address) as cluster:
            capture_views(resolved, grid_maps, cluster.is_cluster)
    plan = CameraFactory(resolved.camera, resolved.minecraft).plan_capture(grid_maps)
    print(f"{resolved.task}, {', '.join(splits)}: {plan.describe(resolved.game_count)}.")
