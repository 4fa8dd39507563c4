"""Installs the fake game where memq looks for the real one, and renders its expected frames."""

import contextlib
import functools
import shutil
import tarfile

import numpy as np
import pytest

from memq.camera.voxel import VoxelCamera
from memq.minecraft.install.discovery import LaunchError, find_java
from memq.minecraft.settings import MinecraftSettings
from memq.world import engine
from memq.world.maps import MapSet
from tests.fake_minecraft import FakeMinecraft, render_true_frame
from tests.support.requirements import skip_unless_ci

SHORT_TIMEOUTS = {
    "launch_timeout_seconds": 60,
    "mission_timeout_seconds": 60,
    "step_timeout_seconds": 10,
}


def make_fast_settings(**overrides):
    """Return `MinecraftSettings` with `SHORT_TIMEOUTS` and `overrides`."""
    return MinecraftSettings(**SHORT_TIMEOUTS | overrides)


def unpack_minerl(path, directory):
    """Extract the sdist at `path`, without its 76 MB of sample data, and return its root."""
    with tarfile.open(path) as archive:
        members = [info for info in archive if "/data/" not in info.name or info.size < 1 << 20]
        archive.extractall(directory, members, filter="data")
    return directory / "minerl-0.4.4"


@functools.cache
def _find_jdk():
    """Return the home of JDK 8. It is cached because an installed fake game replaces JAVA_HOME."""
    return find_java("javac").resolve().parents[1]


@contextlib.contextmanager
def install_fake_minecraft(directory, minerl_source):
    """Yield a fake game installed in `directory`, which also receives the view file and logs."""
    if not shutil.which("Xvfb"):
        skip_unless_ci("needs Xvfb")
    try:
        jdk_directory = _find_jdk()
    except LaunchError as error:
        skip_unless_ci(str(error))
    with (
        FakeMinecraft(directory, minerl_source, jdk_directory) as fake_game,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in fake_game.environment.items():
            patch.setenv(name, value)
        patch.setenv("XDG_DATA_HOME", str(directory / "data"))
        yield fake_game


def build_block_names(grid_map):
    """Return the block names (x, y, z) of `grid_map`, independently of memq's `build_blocks`."""
    roof = int(grid_map.heights.max())
    colors = dict(grid_map.rules.colors)
    names = np.full((grid_map.heights.shape[0], roof + 1, grid_map.heights.shape[1]), "air", "U10")
    for (row, column), height in np.ndenumerate(grid_map.heights):
        names[row, [*range(height), roof], column] = "stone"
        names[row, height - 1, column] = colors.get(grid_map.tiles[row, column], "stone")
    return names


def render_ground_truth(maps, poses, size=(32, 32)):
    """Return the fake game's fault-free frame, blocks and faces for each of `poses`."""
    names = {
        index: build_block_names(maps[index]) for index in set(maps.get_map_index(poses).tolist())
    }
    return [
        render_true_frame(
            names[maps.get_map_index(pose)], *map(int, engine.decode_pose(maps, pose)), *size
        )
        for pose in poses
    ]


def render_expected_frames(maps, poses, size=(32, 32)):
    """Return the fake game's fault-free frames (N, height, width, 3) at `poses`."""
    return np.stack([truth.frame for truth in render_ground_truth(maps, poses, size)])


def fill_view_file(file, grid_maps):
    """Store the built-in camera's frames as captured views. For tests and benchmarks only."""
    for grid_map in grid_maps:
        maps = MapSet([grid_map])
        frames = VoxelCamera(maps, *file.frame_shape[:2]).render(maps.get_poses(0))
        file.add(grid_map, frames, self_test_frames=np.zeros_like(frames[:8]))


def read_stored_frames(file, grid_map):
    """Return all frames of `grid_map` in the view file `file`, in pose order."""
    return file.read_frames(file.read_frame_ids(grid_map), [grid_map])
