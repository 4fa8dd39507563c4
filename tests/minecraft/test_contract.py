"""Tests memq's assumptions about the game. `pytest -m minecraft` runs them on the real game."""

import numpy as np
import pytest

from memq.camera.settings import CameraSettings
from memq.camera.voxel import VoxelCamera
from memq.envs.camera_factory import CameraFactory
from memq.minecraft.client.frame_grabber import FrameGrabber
from memq.minecraft.client.frame_validation import compute_mismatch_fraction
from memq.minecraft.client.managed_client import ManagedClient
from memq.minecraft.client.mission import build_layout
from memq.minecraft.client.session import open_session
from memq.minecraft.settings import MinecraftSettings
from memq.tasks import i_maze
from memq.tasks.registry import load_maps
from memq.world.maps import VIEW_COUNT, MapSet
from memq.world.rules import WOOL_COLORS, Rules
from memq.world.settings import MapSettings
from tests.support.minecraft import install_fake_minecraft
from tests.support.worlds import parse_map

FRAME_SIZE = (32, 32)
I_MAZES = load_maps("i-maze", "train", MapSettings(train=2))


@pytest.fixture(
    scope="module",
    autouse=True,
    params=[
        pytest.param("fake", marks=pytest.mark.malmo),
        pytest.param("real", marks=pytest.mark.minecraft),
    ],
)
def _installation(request, tmp_path_factory):
    if request.param == "real":
        yield
    else:
        source = request.getfixturevalue("minerl_source")
        with install_fake_minecraft(tmp_path_factory.mktemp("contract"), source):
            yield


@pytest.fixture(scope="module")
def client(_installation):
    """A client with one attempt, so that a retry cannot hide a failure."""
    client = ManagedClient(MinecraftSettings(attempts=1), FRAME_SIZE)
    client.start()
    yield client
    client.close()


def get_cell_poses(maps, index, row, column):
    return maps.get_floor_index(index, row, column) * VIEW_COUNT + np.arange(VIEW_COUNT)


def test_i_maze_junction_does_not_reveal_indicator(client):
    at_start, at_junction = (
        [client.capture_frames(I_MAZES, get_cell_poses(I_MAZES, index, row, 3)) for index in (0, 1)]
        for row in (1, 5)
    )
    assert not np.array_equal(*at_start)
    np.testing.assert_array_equal(*at_junction)


def test_view_is_independent_of_order_slot_and_mission(client):
    expected = client.capture_frames(I_MAZES, I_MAZES.get_poses(0))
    mazes = load_maps("single", "large", MapSettings(large=63))
    all_maps = MapSet([*mazes, I_MAZES[0]])
    order = np.random.default_rng(0).permutation(len(expected))
    np.testing.assert_array_equal(
        client.capture_frames(all_maps, all_maps.get_poses(63)[order]), expected[order]
    )


def test_wool_colors_match_reference(client):
    grid = "##### #111# #S11# #111# #####"
    maps = MapSet([parse_map(grid, Rules((), ((1, color),), 0, 1)) for color in WOOL_COLORS])
    poses = maps.spawn_floors * VIEW_COUNT + 1
    reference_frames = VoxelCamera(maps, *FRAME_SIZE, textured=False).render(poses)
    actual, expected = (
        frames[:, 18:24, 12:20].mean(axis=(1, 2))
        for frames in (client.capture_frames(maps, poses), reference_frames)
    )
    nearest = np.linalg.norm(actual[:, None] - expected, axis=-1).argmin(axis=1)
    assert nearest.tolist() == list(range(len(WOOL_COLORS)))


def test_longest_map_renders_without_fog_or_missing_chunks(client):
    maps = MapSet([i_maze.build_i_maze(62, True, I_MAZES.rules[0])])
    poses = np.concatenate([get_cell_poses(maps, 0, row, 3) for row in (1, 62)])
    reference_frames = VoxelCamera(maps, *FRAME_SIZE, textured=False).render(poses)
    assert (
        compute_mismatch_fraction(client.capture_frames(maps, poses), reference_frames, offset=1)
        < 0.001
    )


def test_view_takes_at_most_2_5_steps():
    with open_session(MinecraftSettings()) as session:
        frame_grabber = FrameGrabber(session, build_layout(I_MAZES), FRAME_SIZE)
        for pose in range(I_MAZES.pose_count):
            frame_grabber.capture_frame(pose)
    assert session.step_count / I_MAZES.pose_count <= 2.5


def test_live_frames_equal_cached_frames_at_custom_size(tmp_path):
    camera = CameraSettings(kind="minecraft", width=64, height=48)
    poses = I_MAZES.get_poses(1)[:16]
    frames = []
    for cache in True, False:
        settings = MinecraftSettings(cache=cache, views=str(tmp_path / "views"))
        with CameraFactory(camera, settings) as camera_factory:
            frames.append(camera_factory.open(I_MAZES).render(poses))
    assert frames[0].shape == (16, 48, 64, 3)
    np.testing.assert_array_equal(*frames)
