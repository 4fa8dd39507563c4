"""Tests the Minecraft cameras: in the Gymnasium environments, and without a game."""

from functools import partial

import gymnasium
import numpy as np
import pytest

from memq.camera.settings import CameraSettings
from memq.envs.camera_factory import CameraFactory
from memq.errors import MemqError
from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.settings import MinecraftSettings
from memq.world.maps import MapSet
from tests.support.minecraft import SHORT_TIMEOUTS, fill_view_file, render_expected_frames
from tests.support.worlds import parse_map

MAPS = MapSet([parse_map(f"##### #S.{tile}# #####") for tile in (1, 2, 3)])


def make_env(factory=gymnasium.make, **overrides):
    settings = SHORT_TIMEOUTS | overrides
    return factory("memq:memq/Custom-v0", maps=MAPS, camera="minecraft", minecraft=settings)


def check_random_rollout(env, step_count):
    """Take up to `step_count` random actions, and compare each frame with the expected one."""
    env.action_space.seed(0)
    for _ in range(step_count):
        frame, _, terminated, truncated, _ = env.step(env.action_space.sample())
        poses = np.atleast_1d(env.unwrapped.state.pose)
        np.testing.assert_array_equal(
            frame.reshape(-1, 32, 32, 3), render_expected_frames(MAPS, poses)
        )
        if np.ndim(terminated) == 0 and (terminated or truncated):
            return


def test_env_captures_whole_maps_then_runs_without_game(fake_game, monkeypatch):
    with make_env() as env:
        for index in range(3):
            assert len(fake_game.get_live_processes()) == (index > 0)
            env.reset(seed=0, options={"map": index})
            step_count = len(fake_game.read_events("step"))
            check_random_rollout(env, 20)
            assert len(fake_game.read_events("step")) == step_count
        assert not fake_game.get_live_processes()
    monkeypatch.setenv("JAVA_HOME", "/nowhere")
    with make_env() as env:
        env.reset(seed=1)
        check_random_rollout(env, 20)
    assert len(fake_game.read_events("launch")) == 1


@pytest.mark.parametrize(("maps_per_mission", "one_mission"), [(64, True), (1, False)])
def test_env_without_cache_captures_every_step(fake_game, tmp_path, maps_per_mission, one_mission):
    make_vector_env = partial(gymnasium.make_vec, num_envs=6)
    envs = make_env(
        make_vector_env, cache=False, maps_per_mission=maps_per_mission, episodes_per_mission=1
    )
    envs.reset(seed=0)
    step_count = len(fake_game.read_events("step"))
    check_random_rollout(envs, 5)
    envs.close()
    assert len(fake_game.read_events("step")) >= step_count + 6 * 5 * 2
    assert (len(fake_game.read_events("mission")) == 2) == one_mission  # including the self-test
    assert not fake_game.get_live_processes()
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("cache", [True, False])
def test_env_without_game_or_views_fails_on_creation(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(MemqError, match="install JDK 8"):
        make_env(cache=cache, views=str(tmp_path / "views"))


def test_camera_raises_on_missing_view(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    settings = MinecraftSettings(views=str(tmp_path / "views"))
    fill_view_file(ViewFile(settings, (32, 32)), [MAPS[0], MAPS[2]])
    camera_factory = CameraFactory(CameraSettings(kind="minecraft"), settings)
    stored_poses = MAPS.get_poses(2)
    expected = CameraFactory(CameraSettings()).open(MAPS).render(stored_poses)
    for in_memory_camera, message in (
        (None, "is missing 24 views"),
        (camera_factory.load_in_memory(MAPS, np.array([2])), "pose 24 was not captured"),
    ):
        camera = camera_factory.open(MAPS, in_memory_camera)
        np.testing.assert_array_equal(camera.render(stored_poses), expected)
        with pytest.raises(MemqError, match=message):
            camera.render(MAPS.get_poses(1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"camera": "minerl"}, "unknown camera"),
        ({"minecraft": {"cache": False}}, "would change nothing"),
        ({"camera": "minecraft", "width": 30}, "multiple of 4"),
    ],
)
def test_env_rejects_invalid_camera_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("memq:memq/IMaze-v0", **arguments)
