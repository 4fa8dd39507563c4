"""The clock and the periodic evaluation that the time-to-solve baselines share."""

import argparse
import json
import time
from collections.abc import Callable, Mapping
from itertools import product
from typing import cast

import gymnasium
import numpy as np
import psutil

from memq.config.resolution import resolve_config
from memq.envs.maze_env import MazeEnv
from memq.networks.settings import NetworkSettings

ENV_ID = "memq:memq/IMaze-v0"
TARGET_SUCCESS = 0.99
TIMEOUT_MINUTES = 30
_EVAL_INTERVAL_SECONDS = 5

Policy = Callable[[np.ndarray], np.ndarray]
"""Maps one frame per episode to greedy actions. It keeps its recurrent state between calls."""


def get_drqn_settings() -> NetworkSettings:
    """Return the network settings of memq's DRQN on I-Maze, whose widths the baselines use."""
    return resolve_config({"task": "i-maze", "net": "drqn", "device": "cpu"}).network


def parse_arguments(hyperparameters: Mapping[str, float]) -> argparse.Namespace:
    """Parse --seed, --minutes, and a flag for each of `hyperparameters`, which has the defaults."""
    parser = argparse.ArgumentParser()
    for name, default in {"seed": 0, "minutes": float(TIMEOUT_MINUTES), **hyperparameters}.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    return parser.parse_args()


class TimedRun:
    """Evaluates a new policy from `make_policy` periodically, and prints each result as JSON.

    The clock starts with the process, and is stopped during evaluation.
    """

    def __init__(self, timeout_minutes: float, make_policy: Callable[[], Policy]) -> None:
        self._start_time = psutil.Process().create_time()
        self._timeout_seconds = 60 * timeout_minutes
        self._make_policy = make_policy
        self._last_eval_seconds = 0.0
        map_count = len(cast(MazeEnv, gymnasium.make(ENV_ID).unwrapped).maps)
        starts = product(range(map_count), range(0, 360, 90))
        self._reset_options = [{"map": map_index, "yaw": yaw} for map_index, yaw in starts]
        self._envs = [gymnasium.make(ENV_ID) for _ in self._reset_options]

    def should_continue(self, step_count: int) -> bool:
        """Evaluate if due, and log `step_count`. Return False at the target or the timeout."""
        seconds = time.time() - self._start_time
        if seconds < self._last_eval_seconds + _EVAL_INTERVAL_SECONDS:
            return True
        success = self._evaluate_policy()
        print(json.dumps({"seconds": seconds, "steps": step_count, "success": success}), flush=True)
        self._start_time = time.time() - seconds
        self._last_eval_seconds = seconds
        return success < TARGET_SUCCESS and seconds < self._timeout_seconds

    def _evaluate_policy(self) -> float:
        """Return the success rate over every training map at all four yaws."""
        pairs = zip(self._envs, self._reset_options, strict=True)
        frames = np.stack([env.reset(options=options)[0] for env, options in pairs])
        policy = self._make_policy()
        running_envs = dict(enumerate(self._envs))
        success_count = 0
        while running_envs:
            actions = policy(frames)
            for env_index, env in list(running_envs.items()):
                frames[env_index], *_, info = env.step(int(actions[env_index]))
                if "success" in info:
                    success_count += info["success"]
                    del running_envs[env_index]
        return success_count / len(self._envs)
