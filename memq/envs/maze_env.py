"""`GridEnv` as a single Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle

from memq.camera.protocol import Frame
from memq.envs.arguments import METADATA, open_grid_env
from memq.envs.grid_env import allocate_move_result
from memq.errors import InputError
from memq.world import engine
from memq.world.engine import Action, EnvState

_ACTIONS = range(len(Action))
_ACTION_BATCHES = [np.array([action]) for action in _ACTIONS]


class MazeEnv(gymnasium.Env[Frame, int], EzPickle):
    """One agent in one of memq's tasks.

    Arguments: those of `open_grid_env`.
    Actions: turn left, turn right, look up, look down, forward, backward.
    Observation: the first-person view, as (height, width, 3) uint8.
    Episode end: a goal terminates the episode, and the step limit truncates it.
    """

    metadata = METADATA

    def __init__(self, task: str | None, **arguments: Any) -> None:
        EzPickle.__init__(self, task, **arguments)
        self._env, self._camera_factory = open_grid_env(task, **arguments)
        self.maps = self._env.maps
        self.render_mode = arguments.get("render_mode")
        shape = self._env.spec.observation_shape
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.action_space: gymnasium.Space[Any] = gymnasium.spaces.Discrete(len(Action))
        self._move_result = allocate_move_result(1)
        self._is_running = False

    @property
    def state(self) -> EnvState | None:
        """The engine's state, as the oracle takes it. None before the first `reset`."""
        return self._env.state.select(0) if len(self._env.poses) else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        [state] = self._env.sample_reset_starts(self.np_random, 1, options or {}, seed is not None)
        self._env.set_state(state)
        self._is_running = True
        return self._observe(*map(int, engine.decode_pose(self.maps, state.pose)))

    def step(self, action: int) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        if not self._is_running:
            raise ResetNeeded("no episode is running; call reset() first")
        if action not in _ACTIONS:
            raise InputError(f"action {action!r} is not one of 0 to {_ACTIONS[-1]}")
        rewards, positions, flags = self._env.move(_ACTION_BATCHES[int(action)], self._move_result)
        terminated, truncated, has_ended, success = flags.ravel().tolist()
        frame, info = self._observe(*positions.ravel().tolist())
        if has_ended:
            self._is_running = False
            info["success"] = success
        return frame, rewards.item(), terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None or self.state is None:
            return None
        return self._env.camera.render_one(self.state.pose)

    def close(self) -> None:
        self._camera_factory.close()

    def _observe(self, row: int, column: int, yaw: int, pitch: int) -> tuple[Frame, dict[str, Any]]:
        frame = self._env.camera.render_one(self._env.poses.item())
        return frame, {"cell": (row, column), "yaw": yaw, "pitch": pitch}
