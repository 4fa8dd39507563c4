"""The interface through which actors and evaluation see an environment."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from memq.camera.frames import FrameIds

StartIds = NDArray[np.int64]
"""One integer for each episode, which determines its start: a pose, a seed, or the like."""


class EnvSpec(NamedTuple):
    observation_shape: tuple[int, ...]
    observation_dtype: DTypeLike
    action_count: int


class Observations(NamedTuple):
    """Environment i observes `values[slots[i]]`, whose content hash is `ids[slots[i]]`.

    The indirection lets a rollout encode and send each distinct observation once. The arrays are
    valid until the environment's next call.
    """

    slots: NDArray[np.integer]
    ids: FrameIds
    values: Any
    """(slot, *observation_shape): a numpy array, or a tensor on any device."""


class StepResult(NamedTuple):
    """Each array has one entry per environment. `success` and `fail` imply an episode's end."""

    observations: Observations
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    success: NDArray[np.bool_]
    fail: NDArray[np.bool_]


class BatchedEnv(ABC):
    """Runs a batch of episodes in lockstep. A start and the actions determine an episode."""

    spec: EnvSpec
    max_episode_length: int
    level_count: int = 1
    """The number of levels, such as maps, that a curriculum can introduce in order."""
    max_batch_size: int = 256
    """The most episodes that evaluation runs at once. It bounds the memory."""

    @abstractmethod
    def sample_starts(self, rng: np.random.Generator, count: int, level_count: int) -> StartIds:
        """Return `count` random training starts on the first `level_count` levels.

        Each level is equally likely. Calls need not be independent: an environment that loads
        levels slowly may stay on those that it has loaded.
        """

    @abstractmethod
    def make_eval_starts(self, count: int | None, seed: int) -> StartIds:
        """Return the starts of an evaluation. If `count` is None, the environment chooses it."""

    def plan_rollouts(self, starts: StartIds) -> list[NDArray[np.int64]]:
        """Partition the indices of `starts` into rollouts, in the order that runs fastest.

        A rollout has at most `max_batch_size` episodes.
        """
        return np.array_split(np.arange(len(starts)), -(-len(starts) // self.max_batch_size))

    @abstractmethod
    def get_sizes(self, starts: StartIds) -> NDArray[np.int64]:
        """Return the level size of each start. An evaluation has a row for each size."""

    @abstractmethod
    def reset(self, starts: StartIds, step_limit: int | None = None) -> Observations:
        """Start one episode for each of `starts`, truncated after at most `step_limit` steps."""

    @abstractmethod
    def step(self, actions: NDArray[np.integer]) -> StepResult:
        """Take one action in each environment. Remove finished ones with `keep` before the next."""

    @abstractmethod
    def keep(self, env_indices: NDArray[np.int64]) -> None:
        """Shrink the batch to the environments at `env_indices`."""
