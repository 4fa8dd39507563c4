"""The grid world as a `BatchedEnv`. Actors, evaluation and Gymnasium all step through it."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from memq.camera.cache import ViewCache
from memq.envs.base import BatchedEnv, EnvSpec, Observations, StartIds, StepResult
from memq.envs.starts import make_eval_starts, sample_start
from memq.errors import InputError
from memq.world import engine
from memq.world.engine import Action, EnvState
from memq.world.maps import VIEW_COUNT, MapSet
from memq.world.rules import Automaton

_ACTION_COUNT = len(Action)
_SPARE_START_COUNT = 4096  # sampling costs nearly the same for any small count

MoveResult = tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.bool_]]


def allocate_move_result(env_count: int) -> MoveResult:
    """Return uninitialized arrays for the result of `GridEnv.move`."""
    shape = 4, env_count
    return np.empty(env_count), np.empty(shape, np.int64), np.empty(shape, np.bool_)


class _TransitionTables(NamedTuple):
    """What `engine.step` reads of a `MapSet`."""

    neighbors: NDArray[np.int32]
    floor_tile: NDArray[np.uint8]
    automaton: Automaton


class GridEnv(BatchedEnv):
    """Agents on `maps`, seen through `camera`. A start id is a pose, and a level is a map.

    `set_state` and `move` are `reset` and `step` without rendering.
    """

    _states: NDArray[np.int64]
    """(4, env): the fields of an `EnvState`, then whether the episode has ended."""

    def __init__(self, maps: MapSet, camera: ViewCache) -> None:
        self.maps = maps
        self.camera = camera
        self.spec = EnvSpec(camera.frame_shape, np.uint8, _ACTION_COUNT)
        self.max_episode_length = int(maps.step_limits.max())
        self.level_count = len(maps.active_indices)
        if not camera.caches_frames:  # a live game would change maps at each step
            self.max_batch_size = 1
        cells = np.stack(maps.get_position(slice(None)), axis=1, dtype=np.int16)
        angles = np.array(engine.decode_pose(maps, np.arange(VIEW_COUNT))[2:])
        self._tables: tuple[Any, ...] = (
            cells,
            angles,
            maps.neighbors,
            maps.floor_tile,
            *maps.automaton,
        )
        self.set_state(EnvState([], [], []))

    @property
    def poses(self) -> NDArray[np.int64]:
        return self._states[0]

    @property
    def state(self) -> EnvState:
        return EnvState(*self._states[:3].copy())

    def sample_starts(self, rng: np.random.Generator, count: int, level_count: int) -> StartIds:
        return engine.sample_start_states(self.maps, rng, count, level_count).pose

    def sample_reset_starts(
        self, rng: np.random.Generator, count: int, options: dict[str, Any], is_reseeded: bool
    ) -> list[EnvState]:
        """Return `count` starts for Gymnasium's `reset` with `options`.

        If `is_reseeded`, this and all later starts must not depend on earlier ones.
        """
        return [sample_start(self.maps, rng, options) for _ in range(count)]

    def make_eval_starts(self, count: int | None, seed: int) -> StartIds:
        return make_eval_starts(self.maps, count, seed).pose

    def get_sizes(self, starts: StartIds) -> NDArray[np.int64]:
        return self.maps.sizes[self.maps.get_map_index(starts)]

    def reset(self, starts: StartIds, step_limit: int | None = None) -> Observations:
        floor_indices, views = np.divmod(starts, VIEW_COUNT)
        self.set_state(engine.make_start_state(self.maps, floor_indices, views // 2))
        if step_limit:
            self._states[2].clip(max=step_limit, out=self._states[2])
        return self._observe()

    def step(self, actions: NDArray[np.integer]) -> StepResult:
        rewards, _, (terminated, truncated, _, success) = self.move(actions)
        fail = terminated & (rewards < 0)
        return StepResult(self._observe(), rewards, terminated, truncated, success, fail)

    def keep(self, env_indices: NDArray[np.int64]) -> None:
        self._states = self._states.take(env_indices, axis=1)

    def set_state(self, state: EnvState, reset_rng: np.random.Generator | None = None) -> None:
        """Start one episode in `state`, or a batch if its fields are arrays.

        With `reset_rng`, the `move` after an episode's end starts a new episode.
        """
        fields = np.array(state, np.int64).reshape(3, -1)
        self._states = np.zeros((4, fields.shape[1]), np.int64)
        self._states[:3] = fields
        self._reset_rng = reset_rng
        self._spare_starts = np.empty((3, 0), np.int64)
        self._spare_count = 0

    def move(self, actions: NDArray, out: MoveResult | None = None) -> MoveResult:
        """Take `actions`, and return the rewards, the positions and the flags, in `out` if given.

        Positions are (4, env): row, column, yaw, pitch. Flags are (4, env): terminated, truncated,
        either of those, success.
        """
        count = self._states.shape[1]
        if self._reset_rng and self._spare_count < count:
            self._spare_starts = np.array(self._sample_spare_starts(self._reset_rng))
            self._spare_count = self._spare_starts.shape[1]
        out = out or allocate_move_result(count)
        if actions.shape == (count,) and actions.dtype.kind in "iu":
            spare_count = _move(
                np.ascontiguousarray(actions, np.int64), self._states, self._spare_starts,
                self._spare_count, *out, *self._tables,
            )  # fmt: skip
            if spare_count >= 0:
                self._spare_count = spare_count
                return out
        raise InputError(f"actions must be {count} integers, 0 to {_ACTION_COUNT - 1}")

    def _sample_spare_starts(self, rng: np.random.Generator) -> EnvState:
        """Return starts for `move`: at least one for each episode that has ended."""
        count = _SPARE_START_COUNT + 4 * len(self.poses)
        return engine.sample_start_states(self.maps, rng, count)

    def _observe(self) -> Observations:
        slots = self.camera.get_frame_slots(self.poses)
        return Observations(slots, self.camera.table.ids, self.camera.table.frames)


# numba's cache sees only this file change: after an edit to `engine.step`, touch it.
_engine_step: Any = numba.njit(engine.step, inline="always")


@numba.njit(cache=True)
def _move(
    actions: NDArray[np.int64], states: NDArray[np.int64],
    spare_starts: NDArray[np.int64], spare_count: int,
    rewards: NDArray[np.float64], positions: NDArray[np.int64], flags: NDArray[np.bool_],
    cells: NDArray[np.int16], angles: NDArray[np.int64],
    neighbors: NDArray[np.int32], floor_tile: NDArray[np.uint8],
    next_state: NDArray[np.int32], tile_rewards: NDArray[np.float64],
    is_terminal: NDArray[np.bool_],
) -> int:  # fmt: skip
    """Return the new `spare_count`. For an invalid action, change nothing and return -1."""
    for action in actions:
        if not 0 <= action < _ACTION_COUNT:
            return -1
    # numba takes separate arrays many times faster than tuples of them.
    tables = _TransitionTables(
        neighbors, floor_tile, Automaton(next_state, tile_rewards, is_terminal)
    )
    for env in range(len(actions)):
        state = EnvState(states[0, env], states[1, env], states[2, env])
        after, reward, terminated, truncated = _engine_step(tables, state, actions[env])
        states[0, env], states[1, env], states[2, env] = after
        if states[3, env] and spare_count:
            spare_count -= 1
            for row in range(3):
                states[row, env] = spare_starts[row, spare_count]
            reward, terminated, truncated = 0.0, False, False
        states[3, env] = terminated | truncated
        rewards[env] = reward
        flags[0, env], flags[1, env], flags[2, env] = terminated, truncated, terminated | truncated
        flags[3, env] = terminated & (reward > 0)
        floor_index, view = divmod(states[0, env], VIEW_COUNT)
        for row in range(2):
            positions[row, env] = cells[floor_index, row]
            positions[2 + row, env] = angles[row, view]
    return spare_count
