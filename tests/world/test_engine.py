"""The engine and the oracle against the reference implementation, and map validation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memq.errors import InputError
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import load_maps
from memq.world import engine
from memq.world.engine import Action
from memq.world.maps import VIEW_COUNT, MapSet
from memq.world.oracle import Oracle
from memq.world.rules import RewardChain, Rules
from tests.support import reference_engine
from tests.support.worlds import parse_map, parse_map_set

TILE_REWARD_PAIRS = st.lists(
    st.tuples(st.integers(1, 3), st.sampled_from([-1.5, 0, 0.5, 1])), min_size=1, max_size=3
)
CHAINS = st.builds(
    lambda pairs, is_terminal: RewardChain(*zip(*pairs, strict=True), is_terminal),
    TILE_REWARD_PAIRS,
    st.booleans(),
)
RULES = st.builds(
    Rules, st.lists(CHAINS, max_size=4).map(tuple), st.just(()), st.just(-0.25), st.integers(1, 30)
)


@st.composite
def generate_map(draw):
    """Generate a map whose only spawn cell is (1, 1)."""
    width = draw(st.integers(2, 4))
    rows = draw(st.lists(st.text("..+123", min_size=width, max_size=width), min_size=1, max_size=3))
    rows[0] = "S" + rows[0][1:]
    border = "#" * (width + 2)
    return parse_map(" ".join([border, *(f"#{row}#" for row in rows), border]), draw(RULES))


@given(st.lists(generate_map(), min_size=1, max_size=3), st.integers(0, 99))
def test_step_matches_reference_engine(maps, seed):
    rng = np.random.default_rng(seed)
    map_set = MapSet(maps)
    state = engine.sample_start_states(map_set, rng, 8)
    env_maps = [maps[index] for index in map_set.floor_map[state.pose // VIEW_COUNT]]
    yaws = engine.decode_pose(map_set, state.pose)[2]
    reference_states = {
        env_index: reference_engine.make_start_state(env_maps[env_index], (1, 1), yaws[env_index])
        for env_index in range(8)
    }
    for step_count in range(1, 31):
        actions = rng.choice([0, 1, 2, 3, 4, 4, 4, 5], 8)
        state, rewards, terminated, truncated = engine.step(map_set, state, actions)
        for env_index in list(reference_states):
            grid_map = env_maps[env_index]
            expected_state, expected_reward, expected_terminated = reference_engine.step(
                grid_map, reference_states.pop(env_index), actions[env_index]
            )
            expected_truncated = step_count == grid_map.rules.step_limit and not expected_terminated
            assert engine.decode_pose(map_set, state.pose[env_index]) == expected_state[:4]
            assert rewards[env_index] == expected_reward
            assert terminated[env_index] == expected_terminated
            assert truncated[env_index] == expected_truncated
            if not (expected_terminated or expected_truncated):
                reference_states[env_index] = expected_state
    assert not reference_states


@given(st.lists(generate_map(), min_size=1, max_size=3))
def test_oracle_matches_reference_search(maps):
    map_set = MapSet(maps)
    oracle = Oracle(map_set)
    for map_index, grid_map in enumerate(maps):
        floor_index = map_set.get_floor_index(map_index, 1, 1)
        solvable_count = 0
        for turns in range(4):
            state = reference_engine.make_start_state(grid_map, (1, 1), 90 * turns)
            min_steps = reference_engine.count_min_steps_to_success(grid_map, state)
            actions = oracle.shortest_win(engine.make_start_state(map_set, floor_index, turns))
            assert (actions and len(actions)) == min_steps
            for step_count, action in enumerate(actions or (), start=1):
                state, reward, terminated = reference_engine.step(grid_map, state, action)
                assert (terminated and reward > 0) if step_count == min_steps else not terminated
            solvable_count += min_steps is not None
        assert oracle.winnable_share()[map_index] == solvable_count / 4


def test_oracle_returns_none_when_wrong_goal_blocks_path():
    maps = parse_map_set("##### #S12# #####")
    assert Oracle(maps).shortest_win(engine.make_start_state(maps, 0, 0)) is None


@pytest.mark.parametrize(
    ("row", "expected_rewards"), [("#S1.2#", [0.5, -0.04, 1.0]), ("#S2.1#", [-0.5, -0.04, -1.0])]
)
def test_sequential_goals_give_paper_rewards(row, expected_rewards):
    maps = parse_map_set(f"###### {row} ######", get_paper_task("seq").make_rules())
    state = engine.make_start_state(maps, 0, 0)
    rewards = []
    for _ in range(3):
        state, reward, terminated, _ = engine.step(maps, state, Action.FORWARD)
        rewards.append(reward)
    assert (rewards, terminated) == (expected_rewards, True)


def test_start_states_are_uniform_over_maps_then_cells_then_yaws():
    maps = MapSet([parse_map("##### #SSS# #####"), parse_map("#### #.S# ####")])
    poses = engine.sample_start_states(maps, np.random.default_rng(0), 48_000).pose
    counts = np.bincount(poses, minlength=maps.pose_count).reshape(-1, 4, 2)
    assert not counts[..., 1].any()
    np.testing.assert_allclose(counts[..., 0].T, [[2000, 2000, 2000, 0, 6000]] * 4, rtol=0.08)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("### #S. ###", r"row 1, column 2: the border"),
        ("### #.# ###", "no cell is marked as a start"),
    ],
)
def test_map_set_error_names_invalid_map_and_cell(text, message):
    with pytest.raises(InputError, match=f"map 1, .*{message}"):
        MapSet([parse_map("### #S# ###"), parse_map(text)])


def test_map_set_rejects_rules_with_too_many_states():
    chains = tuple(RewardChain((tile, 99), (1, 1), False) for tile in range(1, 40))
    with pytest.raises(InputError, match="4096 states"):
        parse_map_set("### #S# ###", Rules(chains, (), 0, 5))


def test_map_set_round_trips_maps_in_order():
    maps = load_maps("seq-indicator", "valid")
    assert MapSet(list(maps)).compute_digest() == maps.compute_digest()
    assert MapSet(list(maps)[::-1]).compute_digest() != maps.compute_digest()
