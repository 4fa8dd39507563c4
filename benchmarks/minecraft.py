"""Cost of the Minecraft camera, against the fake game: python -m benchmarks.minecraft

The fake game runs MineRL's mod, but not at the real game's speed. So this counts game
steps, and times only what does not depend on the game. It has the same requirements as the tests.
"""

import re
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from memq.analysis.curves import read_metrics
from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.install.download import download_minerl
from memq.minecraft.settings import MinecraftSettings
from memq.storage.run_directory import RunDirectory
from memq.tasks.registry import load_maps
from memq.world.settings import MapSettings
from memq.world.splits import SPLITS
from tests.support.commands import run_memq
from tests.support.minecraft import fill_view_file, install_fake_minecraft, unpack_minerl

MAP_SETTINGS = MapSettings(train=1000, valid=50, unseen=50, large=50)
CAPTURE_ARGUMENTS = ("i-maze", "seq --split train maps.train=20")
FRAME_SIZE = (32, 32)
SEED_COUNT = 3
TRAINING_STEP_COUNT = 150_000


def count_game_steps(directory: Path) -> None:
    """Print game steps per captured view, including launches, self-tests and mission starts."""
    minerl_source = unpack_minerl(download_minerl(), directory)
    for index, arguments in enumerate(CAPTURE_ARGUMENTS):
        with install_fake_minecraft(directory / str(index), minerl_source) as fake_game:
            log = run_memq("minecraft", "capture", *arguments.split(), check=True).stderr
            view_count = int(re.findall(r"([\d,]+) views", log)[0].replace(",", ""))
            step_count = len(fake_game.read_events("step"))
            byte_count = ViewFile(MinecraftSettings(), FRAME_SIZE).path.stat().st_size
            print(
                f"capture {arguments}: {step_count / view_count:.2f} game steps and"
                f" {byte_count / view_count:.0f} bytes per view, over {view_count:,} views"
            )


def time_training(directory: Path, view_file: ViewFile) -> None:
    """Print the median training speed with the built-in camera, and with `view_file`."""
    overrides = [f"maps.{split}={getattr(MAP_SETTINGS, split)}" for split in SPLITS]
    overrides.append(f"steps={TRAINING_STEP_COUNT}")
    overrides_by_camera = {"builtin": [], "minecraft": [f"minecraft.views={view_file.path}"]}
    timings: dict[str, list[tuple[float, float]]] = {camera: [] for camera in overrides_by_camera}
    for seed in range(SEED_COUNT):
        for camera, camera_overrides in overrides_by_camera.items():
            run = RunDirectory(directory / f"{camera}-{seed}")
            flags = ["--camera", camera, "--seed", seed, "--out", run.path]
            start_time = time.monotonic()
            run_memq("train", "seq", *flags, *overrides, *camera_overrides, check=True)
            command_seconds = time.monotonic() - start_time
            records = read_metrics(run.metrics_file)
            step_count = records[-1]["steps"] - records[0]["steps"]
            training_seconds = records[-1]["seconds"] - records[0]["seconds"]
            timings[camera].append((step_count / training_seconds, command_seconds))
    for camera, samples in timings.items():
        step_rate, command_seconds = map(statistics.median, zip(*samples, strict=True))
        print(f"train seq, {camera}: {step_rate:,.0f} steps/s, {command_seconds:.1f} s in total")


def time_environments(view_file: ViewFile) -> None:
    """Print the speed of a vector environment with the built-in camera, and with `view_file`."""
    actions = np.random.default_rng(0).integers(6, size=(4000, 256))
    options_by_camera: dict[str, dict[str, Any]] = {
        "builtin": {},
        "minecraft": {"camera": "minecraft", "minecraft": {"views": str(view_file.path)}},
    }
    for camera, options in options_by_camera.items():
        envs = gymnasium.make_vec("memq:memq/Seq-v0", 256, maps=MAP_SETTINGS, **options)
        envs.reset(seed=0)
        start_time = time.monotonic()
        for step_actions in actions:
            envs.step(step_actions)
        step_rate = actions.size / (time.monotonic() - start_time)
        print(f"256 environments, {camera}, cold cache: {step_rate:,.0f} steps/s")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        count_game_steps(directory)
        # The file holds the built-in renderer's frames, so both cameras deduplicate equally.
        view_file = ViewFile(MinecraftSettings(views=f"{directory}/views.sqlite"), FRAME_SIZE)
        map_sets = (load_maps("seq", split, MAP_SETTINGS) for split in SPLITS)
        fill_view_file(view_file, (grid_map for maps in map_sets for grid_map in maps))
        time_environments(view_file)
        time_training(directory, view_file)


if __name__ == "__main__":
    main()
