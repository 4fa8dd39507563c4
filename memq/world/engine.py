"""The transition function. Each function takes one agent as scalars, or a batch as arrays."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from memq.world.maps import STAY, VIEW_COUNT, MapSet


class Action(IntEnum):
    TURN_LEFT = 0
    TURN_RIGHT = 1
    LOOK_UP = 2
    LOOK_DOWN = 3
    FORWARD = 4
    BACKWARD = 5


# Both tables are indexed by (view, action). Actions that do not move have the heading STAY.
_NEXT_VIEW = np.array(
    [[(v - 2) % VIEW_COUNT, (v + 2) % VIEW_COUNT, v & ~1, v | 1, v, v] for v in range(VIEW_COUNT)]
)
_HEADING = np.array([[STAY] * 4 + [v // 2, (v // 2 + 2) % 4] for v in range(VIEW_COUNT)])


class EnvState(NamedTuple):
    """The state of one episode (integers), or of a batch of episodes (arrays)."""

    pose: Any
    automaton_state: Any
    steps_left: Any

    def select(self, indices: Any) -> "EnvState":
        """Return the states of a batch at `indices`: an index, an index array or a mask."""
        return EnvState(*(field[indices] for field in self))


def make_start_state(maps: MapSet, floor_index: Any, quarter_turns: Any) -> EnvState:
    """Return the initial state at `floor_index`, with a yaw of 90 × `quarter_turns` and pitch 0."""
    map_index = maps.floor_map[floor_index]
    pose = floor_index * VIEW_COUNT + 2 * quarter_turns
    automaton_state = maps.first_automaton_state[maps.map_rules[map_index]]
    return EnvState(pose, automaton_state, maps.step_limits[map_index])


def sample_spawns(maps: MapSet, rng: np.random.Generator, map_index: Any) -> Any:
    """Return the floor index of a uniformly sampled spawn cell on each map in `map_index`."""
    spawn_index = rng.integers(maps.first_spawn[map_index], maps.first_spawn[map_index + 1])
    return maps.spawn_floors[spawn_index]


def sample_start_states(
    maps: MapSet, rng: np.random.Generator, count: int, map_count: int | None = None
) -> EnvState:
    """Sample `count` initial states, on the first `map_count` active maps (by default, on all)."""
    floor_indices = sample_spawns(maps, rng, rng.choice(maps.active_indices[:map_count], count))
    return make_start_state(maps, floor_indices, rng.integers(4, size=count))


def step(maps: MapSet, state: EnvState, action: Any) -> tuple[EnvState, Any, Any, Any]:
    """Apply `action` in `state`, and return (next_state, reward, terminated, truncated).

    `memq.envs` also compiles this function with numba. There, `maps` has only the attributes
    `neighbors`, `floor_tile` and `automaton`.
    """
    view = state.pose % VIEW_COUNT
    floor_index = maps.neighbors[state.pose // VIEW_COUNT, _HEADING[view, action]]
    pose = floor_index * VIEW_COUNT + _NEXT_VIEW[view, action]
    transition = (state.automaton_state, maps.floor_tile[floor_index])
    next_state = EnvState(pose, maps.automaton.next_state[transition], state.steps_left - 1)
    terminated = maps.automaton.is_terminal[transition]
    truncated = (next_state.steps_left == 0) & ~terminated
    return next_state, maps.automaton.reward[transition], terminated, truncated


def decode_pose(maps: MapSet, pose: Any) -> tuple[Any, Any, Any, Any]:
    """Return (row, column, yaw, pitch). As in Minecraft, in degrees, and positive pitch is down."""
    view = pose % VIEW_COUNT
    return *maps.get_position(pose // VIEW_COUNT), view // 2 * 90, view % 2 * 45
