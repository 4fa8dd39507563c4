"""`GridEnv` as a Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from memq.camera.protocol import Frames
from memq.envs.arguments import METADATA, open_grid_env
from memq.errors import InputError
from memq.world import engine
from memq.world.engine import EnvState


class MazeVectorEnv(VectorEnv):
    """`num_envs` agents, stepped in one call. It takes the arguments of `MazeEnv`.

    As is Gymnasium's default, the step after an episode's end ignores its action, has a reward of
    0, and returns the first frame of a new episode.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, task: str | None, num_envs: int = 1, **arguments: Any) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs must be at least 1, not {num_envs}")
        self._env, self._camera_factory = open_grid_env(task, **arguments)
        self.maps = self._env.maps
        self.render_mode = arguments.get("render_mode")
        self.num_envs = num_envs
        self.single_observation_space = spaces.Box(
            0, 255, self._env.spec.observation_shape, np.uint8
        )
        self.single_action_space = spaces.Discrete(self._env.spec.action_count)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._info_masks = np.ones((3, num_envs), np.bool_)
        self._is_reset = False

    @property
    def state(self) -> EnvState | None:
        """A copy of the engine's state. None before the first `reset`."""
        return self._env.state if self._is_reset else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frames, dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        starts = self._env.sample_reset_starts(rng, self.num_envs, options or {}, seed is not None)
        self._env.set_state(EnvState(*np.transpose(starts)), rng)
        poses = self._env.poses
        self._is_reset = True
        positions = np.array(engine.decode_pose(self.maps, poses))
        return self._env.camera.render(poses), self._make_info(positions)

    def step(self, actions: ArrayLike) -> tuple[Frames, NDArray, NDArray, NDArray, dict[str, Any]]:
        if not self._is_reset:
            raise ResetNeeded("call reset() first")
        rewards, positions, flags = self._env.move(np.asarray(actions))
        info = self._make_info(positions)
        has_ended = flags[2]
        if np.count_nonzero(has_ended):
            info.update(success=flags[3], _success=has_ended)
        return self._env.camera.render(self._env.poses), rewards, flags[0], flags[1], info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None or not self._is_reset:
            return None
        return tuple(self._env.camera.render(self._env.poses))

    def close_extras(self, **_: Any) -> None:
        self._camera_factory.close()

    def _make_info(self, positions: NDArray[np.int64]) -> dict[str, Any]:
        masks = self._info_masks.copy()
        return {
            "cell": positions[:2].T, "yaw": positions[2], "pitch": positions[3],
            "_cell": masks[0], "_yaw": masks[1], "_pitch": masks[2],
        }  # fmt: skip
