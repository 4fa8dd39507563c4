"""The number of missions that live steps need, with a stub in place of the game's client.

tests/minecraft/test_live_steps.py counts them in the fake game.
"""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from memq.agent.actor import RolloutRequest
from memq.camera.settings import CameraSettings
from memq.camera.voxel import VoxelCamera
from memq.envs import camera_factory
from memq.envs.camera_factory import CameraFactory
from memq.envs.starts import make_eval_starts
from memq.errors import InputError
from memq.evaluation.evaluator import evaluate_network
from memq.evaluation.settings import EvalSettings
from memq.evaluation.traces import trace_episodes
from memq.minecraft.settings import MinecraftSettings
from memq.tasks.registry import load_maps
from memq.training import builder
from memq.training.replay import RunReplay
from memq.world.maps import MapSet
from memq.world.settings import MapSettings
from tests.support.configs import make_config

CAPACITY = 8
LIVE_SETTINGS = {"cache": False, "maps_per_mission": CAPACITY, "episodes_per_mission": 16}
STEP_LIMIT = 6
MAPS = MapSet(
    [
        grid_map._replace(rules=replace(grid_map.rules, step_limit=STEP_LIMIT - index % 3))
        for index, grid_map in enumerate(load_maps("single", "train", MapSettings(train=24)))
    ]
)


@pytest.fixture
def missions(monkeypatch):
    """The `MapSet` of each mission that a live camera starts. The built-in camera renders them."""
    missions = []

    class StubClient:
        def __init__(self, settings, frame_size, worker_index):
            self.settings = settings
            self.frame_size = frame_size

        def capture_frames(self, maps, poses):
            assert len(maps) <= self.settings.maps_per_mission
            if not missions or missions[-1].compute_digest() != maps.compute_digest():
                missions.append(maps)
            return VoxelCamera(maps).render(poses)

        def close(self):
            pass

    monkeypatch.setattr(camera_factory, "ManagedClient", StubClient)
    monkeypatch.setattr(camera_factory, "check_launch_requirements", lambda: None)
    return missions


def make_live_env(maps=MAPS):
    settings = MinecraftSettings(**LIVE_SETTINGS)
    return CameraFactory(CameraSettings(kind="minecraft"), settings).make_env(maps)


def make_gymnasium_env(make=gymnasium.make, overrides=None, **arguments):
    settings = LIVE_SETTINGS | (overrides or {})
    return make(
        "memq:memq/Custom-v0", maps=MAPS, camera="minecraft", minecraft=settings, **arguments
    )


def get_map_indices(env):
    return MAPS.get_map_index(env.unwrapped.state.pose)


def test_actor_builds_each_batch_once_per_pass(missions):
    config = make_config()
    env = make_live_env()
    actor = builder.make_actor(config, env)
    replay = RunReplay(config)
    map_indices = []
    for rollout_id in range(48):
        actor.act(RolloutRequest(rollout_id, 1, step_count=0), replay.insert)
        map_indices.append(MAPS.get_map_index(env.poses[0]))
    assert np.bincount(map_indices).tolist() == [2] * 24
    assert len(missions) == 3


def test_training_starts_use_only_active_maps_of_curriculum(missions):
    env = make_live_env(MapSet(list(MAPS), active_indices=range(23, 0, -2)))
    rng = np.random.default_rng(0)
    starts = np.concatenate([env.sample_starts(rng, 1, level_count=9) for _ in range(72)])
    assert set(MAPS.get_map_index(starts)) == set(range(23, 5, -2))
    assert set(starts % 8) == {0, 2, 4, 6}
    assert MAPS.spawns[MAPS.floor_cell[starts // 8]].all()


def test_maps_that_fit_use_one_mission_and_builtin_random_stream(missions):
    maps = MapSet(list(MAPS), active_indices=range(0, 24, 3))
    envs = make_live_env(maps), CameraFactory(CameraSettings()).make_env(maps)
    starts, expected = (env.sample_starts(np.random.default_rng(0), 40, 8) for env in envs)
    np.testing.assert_array_equal(starts, expected)
    for start in starts:
        envs[0].reset(np.array([start]))
    assert len(missions) == 1


@pytest.mark.parametrize(("episode_count", "mission_count"), [(None, 3), (9, 2), (8, 1)])
def test_evaluation_builds_each_evaluated_map_once(missions, episode_count, mission_count):
    network = builder.make_network(make_config())
    settings = EvalSettings(episodes=episode_count)
    results = evaluate_network(network, make_live_env(), "valid", settings)
    builtin_env = CameraFactory(CameraSettings()).make_env(MAPS)
    assert results == evaluate_network(network, builtin_env, "valid", settings)
    assert len(missions) == mission_count
    assert sum(map(len, missions)) == (episode_count or len(MAPS))


def test_traces_build_each_map_once_and_keep_order_of_starts(missions):
    starts = make_eval_starts(MAPS, 50, seed=0)
    traces = trace_episodes(builder.make_network(make_config()), make_live_env(), starts)
    assert [trace.poses[0] for trace in traces] == starts.pose.tolist()
    assert len(missions) == 3


def test_gymnasium_env_builds_each_batch_once_per_pass(missions):
    env = make_gymnasium_env()
    map_indices = []
    for episode in range(48):
        frame, info = env.reset(seed=None if episode else 0, options={"yaw": 90})
        poses = np.array([env.unwrapped.state.pose])
        np.testing.assert_array_equal(frame, VoxelCamera(MAPS).render(poses)[0])
        assert info["yaw"] == 90
        map_indices.append(get_map_indices(env))
    assert np.bincount(map_indices).tolist() == [2] * 24
    assert len(missions) == 3


def test_gymnasium_env_passes_checker_and_repeats_episodes_after_seed(missions):
    env = make_gymnasium_env()
    check_env(env.unwrapped, skip_render_check=True)
    first, second = ([env.reset(seed=seed)[0] for seed in (3, *[None] * 20)] for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_gymnasium_env_builds_consecutive_maps_for_map_option(missions):
    env = make_gymnasium_env()
    for index in reversed(range(24)):
        env.reset(options={"map": index})
        assert get_map_indices(env) == index
    assert len(missions) == 3


def test_gymnasium_env_applies_and_validates_cell_option(missions):
    env = make_gymnasium_env()
    for seed in (0, *[None] * 7):
        assert env.reset(seed=seed, options={"cell": (3, 3)})[1]["cell"] == (3, 3)
    assert len(missions) == 1
    with pytest.raises(InputError, match="no map has floor"):
        env.reset(options={"cell": (0, 0)})


@pytest.mark.parametrize(("env_count", "options"), [(3, None), (20, None), (5, {"map": 23})])
def test_vector_env_keeps_maps_of_running_episodes_in_mission(missions, env_count, options):
    envs = make_gymnasium_env(gymnasium.make_vec, num_envs=env_count)
    envs.reset(seed=0, options=options)
    envs.action_space.seed(0)
    has_ended = np.zeros(env_count, np.bool_)
    map_indices = get_map_indices(envs).tolist()
    while len(map_indices) < 300:
        frames, rewards, terminated, truncated, _ = envs.step(envs.action_space.sample())
        np.testing.assert_array_equal(frames, VoxelCamera(MAPS).render(envs.state.pose))
        assert not rewards[has_ended].any()
        map_indices += get_map_indices(envs)[has_ended].tolist()
        has_ended = terminated | truncated
    assert len(missions) <= len(map_indices) // 16 + 2
    assert set(map_indices) == set(range(24))


def test_vector_env_continues_unchanged_after_invalid_actions(missions):
    def run_steps(has_invalid_actions):
        envs = make_gymnasium_env(gymnasium.make_vec, num_envs=3)
        envs.reset(seed=0)
        for _ in range(3 * STEP_LIMIT):
            if has_invalid_actions:
                with pytest.raises(InputError):
                    envs.step([9] * 3)
            envs.step([0] * 3)
        return envs.state

    np.testing.assert_array_equal(run_steps(True), run_steps(False))


def test_vector_env_renders_correctly_with_one_map_per_mission(missions):
    overrides = {"maps_per_mission": 1, "episodes_per_mission": 2}
    envs = make_gymnasium_env(gymnasium.make_vec, overrides, num_envs=3)
    envs.reset(seed=0)
    for _ in range(3 * STEP_LIMIT):
        frames, *_ = envs.step([0] * 3)
        np.testing.assert_array_equal(frames, VoxelCamera(MAPS).render(envs.state.pose))
