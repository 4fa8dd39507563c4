"""The view cache: correctness at any capacity, deduplication and its memory limit."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from memq.camera.cache import ViewCache
from memq.camera.frames import hash_frames
from memq.camera.settings import CameraSettings
from memq.camera.voxel import VoxelCamera
from memq.envs.camera_factory import CameraFactory
from memq.tasks.registry import load_maps
from tests.support.worlds import RecordingCamera

MAPS = load_maps("i-maze", "train")


@given(
    st.integers(1, 40),
    st.lists(st.lists(st.integers(0, 719), min_size=1, max_size=12), max_size=30),
)
def test_cache_matches_camera_and_stays_bounded(capacity, pose_batches):
    camera = VoxelCamera(MAPS)
    cache = ViewCache(camera, MAPS.pose_count, capacity)
    for poses in map(np.array, pose_batches):
        expected = camera.render(poses)
        assert np.array_equal(cache.render(poses), expected)
        slots = cache.get_frame_slots(poses)
        assert np.array_equal(cache.table.ids[slots], hash_frames(expected))
        assert np.array_equal(cache.render_one(poses[0]), expected[0])
        assert len(cache.table) <= cache.table.capacity <= max(capacity, 12)


def test_cache_renders_poses_lazily_and_stores_duplicate_frames_once():
    camera = RecordingCamera(VoxelCamera(MAPS))
    cache = ViewCache(camera, MAPS.pose_count, 1000)
    cache.render(np.array([5, 9, 5]))
    assert camera.rendered_poses == [5, 9]
    for _ in range(2):
        frames = cache.render(np.arange(MAPS.pose_count))
    assert sorted(camera.rendered_poses) == list(range(720))
    assert len(cache.table) == len(np.unique(frames, axis=0)) < 200


def test_cache_returns_copies_of_frames():
    cache = CameraFactory(CameraSettings()).open(MAPS)
    cache.render(np.array([3]))[:] = cache.render_one(3)[:] = 0
    assert cache.render_one(3).all()


def test_cache_megabytes_limits_frame_memory():
    settings = CameraSettings(width=64, height=48, cache_megabytes=1)
    assert 0.9 * 2**20 < CameraFactory(settings).open(MAPS).table.frames.nbytes <= 2**20
