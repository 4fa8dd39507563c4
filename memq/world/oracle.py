"""A planner with access to the map: shortest successful episodes, by breadth-first search."""

import numba
import numpy as np
from numpy.typing import NDArray

from memq.errors import InputError
from memq.world import engine
from memq.world.engine import Action, EnvState
from memq.world.maps import VIEW_COUNT, MapSet
from memq.world.rules import TILE_ID_COUNT

UNREACHABLE = np.iinfo(np.int32).max
MAX_STATES = 4_000_000  # floor cells × automaton states of one map; the search uses 112 bytes each


class Oracle:
    """Plans on `maps`. An episode succeeds if it terminates with a positive reward."""

    def __init__(self, maps: MapSet) -> None:
        self.maps = maps
        next_state, reward, is_terminal = maps.automaton
        self._is_success = is_terminal & (reward > 0)
        # The reversed automaton, in CSR form: the states that lead to each (next state, tile).
        states, tiles = np.nonzero(~is_terminal)
        keys = next_state[states, tiles] * TILE_ID_COUNT + tiles
        order = np.argsort(keys, kind="stable")
        self._predecessors = states[order]
        self._first_predecessor = np.searchsorted(keys[order], np.arange(is_terminal.size + 1))

    def shortest_win(self, state: EnvState) -> list[Action] | None:
        """Return a shortest successful action sequence from `state`.

        Return None if there is none of at most `state.steps_left` actions.
        """
        map_index = self.maps.get_map_index(state.pose)
        distances = self._compute_distances(map_index)
        first_floor = self.maps.first_floor[map_index]
        first_state = self.maps.first_automaton_state[self.maps.map_rules[map_index]]

        def get_distance(state: EnvState) -> int:
            floor_index, view = divmod(state.pose - first_floor * VIEW_COUNT, VIEW_COUNT)
            return distances[state.automaton_state - first_state, floor_index, view // 2]

        if get_distance(state) > state.steps_left:
            return None
        actions = []
        for next_distance in reversed(range(get_distance(state))):
            for action in Action:
                next_state, reward, terminated, _ = engine.step(self.maps, state, action)
                if (reward > 0) if terminated else (get_distance(next_state) == next_distance):
                    break
            actions.append(action)
            state = next_state
        return actions

    def winnable_share(self) -> NDArray[np.float64]:
        """Return, for each map, the fraction of starts (cell and yaw) that can succeed in time."""
        maps = self.maps
        local_spawns = maps.spawn_floors - maps.first_floor[maps.floor_map[maps.spawn_floors]]
        first_spawn = maps.first_spawn.tolist()
        solvable_counts = np.empty(len(maps))
        for index, step_limit in enumerate(maps.step_limits.tolist()):
            spawns = local_spawns[first_spawn[index] : first_spawn[index + 1]]
            distances = self._compute_distances(index)[0, spawns]
            solvable_counts[index] = np.count_nonzero(distances <= step_limit)
        return solvable_counts / (4 * np.diff(maps.first_spawn))

    def _compute_distances(self, map_index: int) -> NDArray[np.int32]:
        maps = self.maps
        first_floor, end_floor = maps.first_floor[map_index : map_index + 2]
        rules_index = maps.map_rules[map_index]
        first_state = maps.first_automaton_state[rules_index]
        end_state = maps.first_automaton_state[rules_index + 1]
        if (end_floor - first_floor) * (end_state - first_state) > MAX_STATES:
            raise InputError(
                f"map {map_index} is too large for the oracle: its floor cells × the states of its"
                f" reward chains exceed the limit of {MAX_STATES:,}"
            )
        return _search_backward(
            maps.neighbors[first_floor:end_floor] - first_floor,
            maps.floor_tile[first_floor:end_floor],
            first_state,
            end_state,
            self._is_success,
            self._first_predecessor,
            self._predecessors,
        )


@numba.njit(cache=True)
def _search_backward(
    neighbors: NDArray[np.int64],
    tiles: NDArray[np.uint8],
    first_state: int,
    end_state: int,
    is_success: NDArray[np.bool_],
    first_predecessor: NDArray[np.int64],
    predecessors: NDArray[np.int64],
) -> NDArray[np.int32]:
    """Return the steps to success on one map, by (automaton state, floor index, yaw // 90).

    The indices of the result are relative to the map. Pitch does not affect the distance.
    """
    distances = np.full((end_state - first_state, len(tiles), 4), UNREACHABLE, np.int32)
    queue = np.empty((distances.size, 3), np.int64)

    def enqueue_previous(state: int, floor_index: int, yaw: int, distance: int, tail: int) -> int:
        """Enqueue the unvisited poses one action before (`floor_index`, `yaw`). Return the tail.

        Every move is reversible, so these are the poses one action after it.
        """
        for previous_floor, previous_yaw in (
            (floor_index, yaw),
            (floor_index, (yaw + 1) % 4),
            (floor_index, (yaw + 3) % 4),
            (neighbors[floor_index, yaw], yaw),
            (neighbors[floor_index, (yaw + 2) % 4], yaw),
        ):
            if distances[state - first_state, previous_floor, previous_yaw] == UNREACHABLE:
                distances[state - first_state, previous_floor, previous_yaw] = distance
                queue[tail, 0], queue[tail, 1], queue[tail, 2] = state, previous_floor, previous_yaw
                tail += 1
        return tail

    head = tail = 0
    for state in range(first_state, end_state):
        for floor_index in range(len(tiles)):
            if is_success[state, tiles[floor_index]]:
                for yaw in range(4):
                    tail = enqueue_previous(state, floor_index, yaw, 1, tail)
    while head < tail:
        state, floor_index, yaw = queue[head, 0], queue[head, 1], queue[head, 2]
        head += 1
        distance = distances[state - first_state, floor_index, yaw] + 1
        key = state * TILE_ID_COUNT + tiles[floor_index]
        for index in range(first_predecessor[key], first_predecessor[key + 1]):
            tail = enqueue_previous(predecessors[index], floor_index, yaw, distance, tail)
    return distances
