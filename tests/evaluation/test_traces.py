"""Episode traces, and the attention, indicator and oracle measures."""

import numpy as np
import pytest
import torch

from memq.envs.camera_factory import CameraFactory
from memq.envs.grid_env import GridEnv
from memq.envs.starts import make_eval_starts
from memq.evaluation.attention import attends_to_indicator, measure_attention
from memq.evaluation.indicators import compute_indicator_distance, shows_indicator
from memq.evaluation.oracle_bound import compute_oracle_bound
from memq.evaluation.settings import EvalSettings
from memq.evaluation.traces import EpisodeTrace, trace_episodes
from memq.tasks.i_maze import build_i_maze
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import get_task, load_maps
from memq.training.builder import make_network
from memq.world import engine
from memq.world.engine import Action
from memq.world.maps import MapSet
from memq.world.oracle import Oracle
from memq.world.rules import Rules
from memq.world.settings import MapSettings
from tests.support.configs import make_config

RULES = get_paper_task("i-maze").make_rules()
FRAME_SHAPE = (32, 32, 3)


def make_rules(step_limit):
    return Rules(RULES.chains, RULES.colors, RULES.penalty, step_limit)


@pytest.mark.parametrize("settings", ["", "network.memory=3", "network.window=4", "net=dqn"])
def test_trace_episodes_matches_unbatched_episodes(settings):
    config = make_config(settings)
    maps = MapSet([build_i_maze(5, limit % 2, make_rules(limit)) for limit in (3, 9, 6)])
    network = make_network(config)
    camera = CameraFactory(config.camera).open(maps)
    traces = trace_episodes(network, GridEnv(maps, camera), make_eval_starts(maps, None, seed=0))
    assert {len(trace.actions) for trace in traces} == {3, 6, 9}
    for trace in traces:
        state = trace.start
        memory = network.initial_state(1)
        for step, action in enumerate(trace.actions):
            assert trace.poses[step] == state.pose
            with torch.no_grad():
                frames = torch.from_numpy(camera.render(state.pose))
                q_values, memory = network.step(network.encode(frames), memory)
                weights = network.attention(memory)
            np.testing.assert_allclose(trace.q_values[step], q_values[0], atol=1e-5)
            assert (trace.attention is None) == (weights is None)
            if weights is not None:
                np.testing.assert_allclose(trace.attention[step], weights[0], atol=1e-5)
                oldest, frame_weights = trace.get_attention(step)
                assert oldest == step - len(frame_weights) == (max(step - 3, 0) if settings else 0)
            state, reward, *_ = engine.step(maps, state, action)
            assert trace.rewards[step] == pytest.approx(reward[0])


def make_trace(maps, get_weights):
    """Return a trace that sees the indicator at step 0, and is at the junction at steps 5-6."""
    actions = [Action.TURN_RIGHT, *[Action.FORWARD] * 4, Action.TURN_LEFT, Action.FORWARD]
    states = [engine.make_start_state(maps, maps.get_floor_index(0, 1, 3), 2)]
    for action in actions:
        states.append(engine.step(maps, states[-1], action)[0])
    poses = np.array([state.pose for state in states])
    zeros = np.zeros(len(actions))
    attention = [get_weights(step) for step in range(len(actions))]
    return EpisodeTrace(
        states[0], 0, poses, np.array(actions), zeros, zeros, attention, False, False
    )


@pytest.mark.parametrize(
    ("get_weights", "at_junction", "by_chance", "attends"),
    [
        (lambda step: np.arange(step) == 0, 1, (1 / 5 + 1 / 6) / 2, True),
        (lambda step: np.arange(step) == 1, 0, (1 / 5 + 1 / 6) / 2, False),
        (lambda step: np.ones(step) / max(step, 1), *[(1 / 5 + 1 / 6) / 2] * 2, False),
        (lambda step: np.arange(10) == 10 - step, 1, 1 / 10, True),  # padding comes first
        (lambda step: np.arange(min(step, 2)) == 0, 0, 0, False),  # no longer in memory
    ],
)
def test_measure_attention_sums_weights_on_indicator_frames(
    get_weights, at_junction, by_chance, attends
):
    maps = MapSet([build_i_maze(5, True, RULES)])
    [stats] = measure_attention(
        get_task("i-maze"), maps, [make_trace(maps, get_weights)], FRAME_SHAPE
    )
    assert stats[:2] == pytest.approx((at_junction, by_chance))
    assert attends_to_indicator([stats]) is attends


def test_shows_indicator_matches_frames_changed_by_its_color():
    yellow, lime = (MapSet([build_i_maze(5, cue, RULES)]) for cue in (True, False))
    poses = yellow.get_poses(0)
    camera_factory = CameraFactory(make_config().camera)
    yellow_frames = camera_factory.open(yellow).render(poses)
    lime_frames = camera_factory.open(lime).render(poses)
    is_different = (yellow_frames != lime_frames).any(axis=(1, 2, 3))
    assert 0 < is_different.sum() < len(poses) / 4
    np.testing.assert_array_equal(shows_indicator(yellow, poses, FRAME_SHAPE), is_different)


def test_indicator_distance_is_path_length_to_correct_goal():
    assert compute_indicator_distance(build_i_maze(5, True, RULES)) == 2 + 4 + 2
    for yellow, distance in (True, 7), (False, 8):
        grid_map = build_i_maze(5, yellow, RULES)
        grid_map.tiles[5, [1, 2]] = grid_map.tiles[5, [2, 1]]  # moves the red goal one cell closer
        assert compute_indicator_distance(grid_map) == distance
    for task in "single", "pattern-matching":
        maps = load_maps(task, "unseen", MapSettings(unseen=2))
        assert compute_indicator_distance(maps[0]) is None


def test_oracle_bound_uses_evaluation_starts():
    maps = MapSet([build_i_maze(length, True, make_rules(7)) for length in (4, 5, 6)])
    oracle = Oracle(maps)
    starts = make_eval_starts(maps, 7, 1)
    successes = [oracle.shortest_win(starts.select(index)) is not None for index in range(7)]
    assert np.mean(successes) != pytest.approx(oracle.winnable_share().mean())
    bound = compute_oracle_bound(maps, EvalSettings(episodes=7, seed=1))
    assert (bound[None], bound[4], bound[6]) == (np.mean(successes), 1, 0)


def test_indicator_is_found_despite_authors_reward_chain(archive):
    maps = load_maps("i-maze", "train", MapSettings(source=archive))
    assert {compute_indicator_distance(grid_map) for grid_map in maps} == {8, 10, 12}
    for index in range(len(maps)):
        assert shows_indicator(maps, maps.get_poses(index), FRAME_SHAPE).any()
