"""`memq maps`, with its subcommands `show`, `open` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, format_filename

from memq.cli import options
from memq.cli.map_selection import select_maps
from memq.cli.maps_check import check
from memq.cli.maps_generate import generate

if TYPE_CHECKING:
    from memq.minecraft.datapack import PackLayout

_INDICES_HELP = "A map index, or several: 0-5,9. By default the first maps that fit in a pack."
_VERSION_HELP = "Your Minecraft version, 1.16 or later. Required for versions before 1.21.9."
_IndexText = Annotated[str, Option("--map", metavar="INDEX", help="The map's index.")]

app = Typer(help="Generate, check, show and export maps.", no_args_is_help=True)
app.command()(generate)
app.command()(check)


@app.command()
def show(
    task: options.Task,
    overrides: options.MapOverrides = None,
    split: options.SplitName = "train",
    maps: options.Maps = None,
    index: _IndexText = "0",
    out: Annotated[Path | None, Option(metavar="FILE.png", help="Write an image instead.")] = None,
    force: options.Force = False,
) -> None:
    """Print a map's top-down view, and the agent's first frame."""
    from rich.console import Console

    from memq.utils.output_files import check_output_path, write_output_file
    from memq.visualization.map_view import MapView

    if out:
        check_output_path(out, ".png", force=force)
    selection = select_maps(task, split, maps, [index], overrides)
    [grid_map] = selection.grid_maps.values()
    map_view = MapView(grid_map, selection.format_title(selection.grid_maps))
    if out:
        from memq.visualization.map_image import render_map_png

        write_output_file(out, render_map_png(map_view), force=force)
        print(f"Wrote {format_filename(out)}: {map_view.title}.")
    else:
        from memq.visualization.terminal import print_map_view

        print_map_view(map_view, Console(highlight=False))


@app.command("open")
def open_in_game(
    task: options.Task,
    overrides: Annotated[
        list[str] | None,
        Argument(metavar="[KEY=VALUE]...", help="Any maps.* or minecraft.* setting."),
    ] = None,
    split: options.SplitName = "train",
    maps: options.Maps = None,
    index: _IndexText = "0",
) -> None:
    """Open a map in a window of MineRL's Minecraft. Explore it with the mouse and keyboard."""
    from memq.config.resolution import build_partial_config
    from memq.minecraft.interactive import open_interactive_session

    game_pairs = [pair for pair in overrides or () if pair.strip().lower().startswith("minecraft.")]
    map_pairs = [pair for pair in overrides or () if pair not in game_pairs]
    settings = build_partial_config(options.parse_settings({}, game_pairs)).minecraft
    selection = select_maps(task, split, maps, [index], map_pairs)
    [grid_map] = selection.grid_maps.values()

    def on_open() -> None:
        print("The map is open. In the window, press Enter to toggle mouse and keyboard control.")
        if not settings.attach:
            print("To exit, close the window or press Ctrl-C here.", flush=True)

    title = selection.format_title(selection.grid_maps)
    print(f"Opening {title}. The game takes a minute to start.", flush=True)
    open_interactive_session(grid_map, settings, on_open)


@app.command()
def export(
    task: options.Task,
    out: Annotated[Path, Option(metavar="PACK.zip", help="The pack. It also names the function.")],
    overrides: options.MapOverrides = None,
    split: options.SplitName = "train",
    maps: options.Maps = None,
    index: Annotated[list[str] | None, Option("--map", metavar="INDEX", help=_INDICES_HELP)] = None,
    mc_version: Annotated[str | None, Option(metavar="VERSION", help=_VERSION_HELP)] = None,
    force: options.Force = False,
) -> None:
    """Write a data pack for Minecraft: Java Edition. It builds maps around the player."""
    from memq.minecraft.datapack import MAX_PACK_MAPS, PackLayout, build_data_pack, get_pack_format
    from memq.utils.output_files import check_output_path, write_output_file

    pack_format = get_pack_format(mc_version)
    check_output_path(out, ".zip", force=force)
    selection = select_maps(task, split, maps, index, overrides, MAX_PACK_MAPS)
    grid_maps = selection.grid_maps
    layout = PackLayout(grid_maps) if index else PackLayout.from_fitting_prefix(grid_maps)
    title = selection.format_title(layout.starts)
    write_output_file(out, build_data_pack(layout, out.stem, title, pack_format), force=force)
    print(f"Wrote {format_filename(out)} for Java Edition {pack_format.releases}: {title}.\n")
    _print_instructions(out.stem, layout)


def _print_instructions(pack_name: str, layout: "PackLayout") -> None:
    from memq.minecraft.datapack import make_function_id

    function_id = make_function_id(pack_name)
    print("1. Copy it, still zipped, into saves/WORLD/datapacks. The world must allow commands.")
    print(f"2. Set Peaceful, and a render distance of {layout.render_distance} or more.")
    print(f"3. In the chat, enter /reload and then /function {function_id}")
    if len(layout.starts) > 1:
        second_index = list(layout.starts)[1]
        print(f"4. Go to another map by its index: /function {function_id}/map_{second_index}")
    low, high = ("~{} ~{} ~{}".format(*corner) for corner in (layout.low, layout.high))
    length, height, width = layout.blocks.shape
    print(f"\nStep 3 overwrites every block from {low} to {high}.")
    print(f"That is {length} by {width} around you, and {height} high from the one you stand on.")
    print("It cannot be undone, so use a disposable world.")
