"""The replay baseline: cpprb's prioritized buffer."""

import cpprb
import numpy as np

from memq.agent.rollout import Rollout
from memq.config.schema import Config


class CpprbReplay:
    """cpprb's items have a fixed size, so each is an episode padded to `max_episode_length`."""

    def __init__(self, config: Config, episode_capacity: int, max_episode_length: int) -> None:
        self._config = config
        self._padded_length = max_episode_length + 1
        self._rng = np.random.default_rng(0)
        fields = {
            "frames": {"shape": (self._padded_length, *config.frame_shape), "dtype": np.uint8},
            "actions": {"shape": self._padded_length, "dtype": np.uint8},
            "rewards": {"shape": self._padded_length, "dtype": np.float32},
            "lengths": {"dtype": np.int32},
            "terminal": {"dtype": np.bool_},
        }
        alpha = config.replay.priority_exponent
        self._buffer = cpprb.PrioritizedReplayBuffer(episode_capacity, fields, alpha=alpha)

    def insert(self, rollout: Rollout) -> None:
        """Store the episodes of `rollout`, each padded with its last entry."""
        episodes = rollout.episodes
        start_indices = np.cumsum(episodes.lengths + 1) - episodes.lengths - 1
        offsets = np.minimum(np.arange(self._padded_length), episodes.lengths[:, None])
        indices = start_indices[:, None] + offsets
        self._buffer.add(
            frames=rollout.frames[episodes.frame_indices[indices]],
            actions=episodes.actions[indices],
            rewards=episodes.rewards[indices],
            lengths=episodes.lengths,
            terminal=episodes.terminal,
        )

    def sample_group(self) -> int:
        """Sample one update group, set random priorities, and return its step count."""
        batch_size = self._config.learner.batch_size
        step_count = 0
        for _ in range(self._config.learner.updates_per_fetch):
            batch = self._buffer.sample(batch_size, self._config.replay.importance_exponent)
            self._buffer.update_priorities(batch["indexes"], self._rng.random(batch_size))
            step_count += int(batch["lengths"].sum())
        return step_count
