"""The Gymnasium environments, single and vector."""

import copy
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from memq.envs import grid_env
from memq.envs.vector_env import MazeVectorEnv
from memq.errors import InputError
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS
from memq.world import engine
from memq.world.maps import VIEW_COUNT
from memq.world.oracle import Oracle
from tests.support.task_files import write_task

ENV_IDS = [f"memq:memq/{task.title}-v0" for task in map(get_paper_task, BUILTIN_TASKS)]
I_MAZE_ID = "memq:memq/IMaze-v0"
PATTERN_MATCHING_ID = "memq:memq/PatternMatching-v0"
SEQ_ID = "memq:memq/Seq-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_env_passes_gymnasium_checker_and_pickles(env_id):
    env = gymnasium.make(env_id, split="valid", render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.observation_space == gymnasium.spaces.Box(0, 255, (32, 32, 3), np.uint8)
    unpickled_env = pickle.loads(pickle.dumps(env.unwrapped))
    assert np.array_equal(unpickled_env.reset(seed=3)[0], env.reset(seed=3)[0])


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_oracle_actions_succeed(env_id):
    env = gymnasium.make(env_id, split="unseen")
    env.reset(seed=0)
    *actions, last_action = Oracle(env.unwrapped.maps).shortest_win(env.unwrapped.state)
    assert not any("success" in env.step(action)[4] for action in actions)
    _, reward, terminated, truncated, info = env.step(last_action)
    assert (reward, terminated, truncated, info["success"]) == (1, True, False, True)
    with pytest.raises(ResetNeeded):
        env.step(0)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_vector_env_matches_single_envs(env_id):
    env_count = 6
    vector_env = gymnasium.make_vec(env_id, env_count, split="valid")
    assert isinstance(vector_env, MazeVectorEnv)
    wrapped_env = DictInfoToList(RecordEpisodeStatistics(vector_env))
    single_envs = [gymnasium.make(env_id, split="valid") for _ in range(env_count)]
    rng = np.random.default_rng(0)
    frames, infos = wrapped_env.reset(seed=0)
    needs_reset = [True] * env_count
    episode_count = 0
    for step in range(230):
        if step:
            actions = rng.choice([0, 1, 2, 3, 4, 4, 4, 5], env_count)
            frames, rewards, terminated, truncated, infos = wrapped_env.step(actions)
        assert frames in vector_env.observation_space
        for index, single_env in enumerate(single_envs):
            info = infos[index] | {"cell": tuple(infos[index]["cell"])}
            info.pop("episode", None)
            if needs_reset[index]:
                map_index = vector_env.maps.floor_map[vector_env.state.pose[index] // VIEW_COUNT]
                options = {"map": map_index, "cell": info["cell"], "yaw": info["yaw"]}
                expected_frame, expected_info = single_env.reset(options=options)
                expected_outcome = [0, False, False]
            else:
                expected_frame, *expected_outcome, expected_info = single_env.step(actions[index])
            if step:
                assert [rewards[index], terminated[index], truncated[index]] == expected_outcome
            assert np.array_equal(frames[index], expected_frame)
            assert info == expected_info
            needs_reset[index] = "success" in expected_info
            episode_count += needs_reset[index]
    assert episode_count >= 12


def test_seed_determines_vector_rollout():
    def collect_frames(seed):
        envs = gymnasium.make_vec(SEQ_ID, 4, split="valid")
        envs.reset(seed=seed)
        return np.array([envs.step(np.array([4, 1, 4, 5]))[0] for _ in range(120)])

    assert np.array_equal(collect_frames(1), collect_frames(1))
    assert not np.array_equal(collect_frames(1)[-1], collect_frames(2)[-1])


def test_vector_env_copy_continues_identically():
    envs = gymnasium.make_vec("memq/IMaze-v0", 4)
    envs.reset(seed=0)
    copied_envs = copy.deepcopy(envs)
    for actions in np.random.default_rng(0).integers(6, size=(60, 4)):
        assert np.array_equal(envs.step(actions)[0], copied_envs.step(actions)[0])


def test_vector_env_reuses_neither_start_states_nor_returned_arrays(monkeypatch):
    monkeypatch.setattr(grid_env, "_SPARE_START_COUNT", 0)  # forces frequent resampling
    sampled_poses = Counter()
    sample_start_states = engine.sample_start_states

    def record_start_states(*arguments):
        states = sample_start_states(*arguments)
        sampled_poses.update(states.pose.tolist())
        return states

    monkeypatch.setattr(engine, "sample_start_states", record_start_states)
    envs = gymnasium.make_vec(SEQ_ID, 5, split="valid")
    envs.reset(seed=0)
    first_transition = envs.step(np.full(5, 4, np.uint8))
    first_transition_copy = copy.deepcopy(first_transition)
    _, _, terminated, truncated, _ = first_transition
    used_poses = Counter()
    for _ in range(1000):
        needs_reset = terminated | truncated
        _, _, terminated, truncated, _ = envs.step([0] * 5)
        used_poses.update(envs.state.pose[needs_reset].tolist())
    assert used_poses.total() > 40
    assert used_poses <= sampled_poses
    np.testing.assert_equal(first_transition, first_transition_copy)


def test_reset_options_set_start_and_step_limit_truncates():
    env = gymnasium.make(I_MAZE_ID, width=20, height=10)
    frame, info = env.reset(options={"map": 2, "cell": (7, 3), "yaw": -90})
    assert (frame.shape, info) == ((10, 20, 3), {"cell": (7, 3), "yaw": 270, "pitch": 0})
    transitions = [env.step(3) for _ in range(50)]
    assert [transition[3] for transition in transitions] == [False] * 49 + [True]
    assert transitions[-1][1:3] == (-0.04, False)
    assert transitions[-1][4] == {"cell": (7, 3), "yaw": 270, "pitch": 45, "success": False}


def test_cell_option_selects_map_with_that_cell():
    env = gymnasium.make(I_MAZE_ID)
    for seed in range(9):
        _, info = env.reset(seed=seed, options={"cell": (9, 2)})
        assert info["cell"] == (9, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": 6}, "indices are 0 to 5"),
        ({"map": 0, "cell": (2, 2)}, "not floor"),
        ({"map": 0, "cell": (1, 10)}, "not floor"),
        ({"cell": (0, 0)}, "no map has floor"),
        ({"cell": (1.5, 3)}, "two integers"),
        ({"yaw": 45}, "multiple of 90"),
        ({"cel": (1, 1)}, "Did you mean 'cell'"),
    ],
)
def test_reset_rejects_invalid_option(options, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(I_MAZE_ID).reset(options=options)


@pytest.mark.parametrize("action", [-1, 6, 1.5])
def test_step_rejects_invalid_action(action):
    single_env = gymnasium.make(I_MAZE_ID).unwrapped
    vector_env = gymnasium.make_vec(I_MAZE_ID, 1)
    for env, env_action in ((single_env, action), (vector_env, [action])):
        env.reset()
        with pytest.raises(InputError, match="0 to 5"):
            env.step(env_action)


def test_custom_env_loads_map_directory(tmp_path):
    env = gymnasium.make("memq:memq/Custom-v0", maps=write_task(tmp_path))
    check_env(env.unwrapped)
    env.reset(options={"yaw": 0})
    assert [env.step(4)[1:3] for _ in range(2)] == [(-0.1, False), (2, True)]


def test_paper_archive_keeps_map_indices(archive):
    env = gymnasium.make(PATTERN_MATCHING_ID, maps=archive)
    assert env.reset(options={"map": 499})[1]["cell"] == (2, 5)


def test_envs_and_help_import_neither_torch_nor_ray():
    script = f"""if True:
        import sys, gymnasium
        gymnasium.make({I_MAZE_ID!r}).reset()
        from memq.cli.main import app
        app(["train", "--help"], standalone_mode=False)
        sys.exit("torch" in sys.modules or "ray" in sys.modules)"""
    assert b"TASK" in subprocess.check_output([sys.executable, "-c", script])


def test_custom_env_loads_task_file_split():
    task_file = Path(__file__).parents[2] / "maps" / "i-maze.yaml"
    env = gymnasium.make("memq:memq/Custom-v0", maps=task_file, split="valid")
    env.reset(options={"map": 0, "cell": (12, 3), "yaw": 180})
    assert [env.step(4)[1:3] for _ in range(2)] == [(-0.02, False), (1, True)]
