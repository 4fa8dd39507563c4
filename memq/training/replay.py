"""A run's replay buffer. It is separate from `builder`, so that its process imports no torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from memq.camera.frames import compute_frame_capacity
from memq.config.schema import Config
from memq.replay.buffer import PriorityUpdate, ReplayBuffer, SampleResponse
from memq.replay.episode_store import EpisodeStore
from memq.replay.samplers import EpisodeSampler, Sampler, StepSampler
from memq.utils.files import open_atomic

_FORMAT = 1
_TAG_KEY = "tie"  # the stored name of [_FORMAT, steps, updates]


def get_frame_capacity(config: Config) -> int:
    frame_count = compute_frame_capacity(config.replay.megabytes, config.frame_shape)
    return min(config.replay.capacity, frame_count)


class RunReplay(ReplayBuffer):
    """The replay buffer for `config`, which can be saved to a file and restored on resume."""

    def __init__(self, config: Config) -> None:
        sampler: Sampler = EpisodeSampler(config.replay)
        if config.replay.sampler == "steps" and config.window:
            sampler = StepSampler(config.window)
        store = EpisodeStore(config.replay.capacity, get_frame_capacity(config), config.frame_shape)
        super().__init__(store, sampler, config.seed)
        self._group_shape = config.learner.updates_per_fetch, config.learner.batch_size

    def sample_group(self, last_response_id: int, update: PriorityUpdate | None) -> SampleResponse:
        """Apply `update`, and return the batches of one update group."""
        return self.fetch(*self._group_shape, last_response_id, update)

    def prefetch(
        self, last_response_id: int, update: PriorityUpdate | None
    ) -> Callable[[], SampleResponse]:
        """Implement `ReplayClient.prefetch` synchronously: sample now, and return a getter."""
        response = self.sample_group(last_response_id, update)
        return lambda: response

    def save(self, path: Path, steps: int, updates: int) -> None:
        """Save to `path`, tagged with the `steps` and `updates` of the matching checkpoint."""
        with open_atomic(path) as file:
            arrays: dict[str, Any] = {_TAG_KEY: [_FORMAT, steps, updates], **self.get_state()}
            np.savez(file, **arrays)

    def load(self, path: Path, steps: int, updates: int) -> bool:
        """Load `path`. If it is missing, corrupt or of another checkpoint, return False instead."""
        try:
            with np.load(path) as file:
                if file[_TAG_KEY].tolist() == [_FORMAT, steps, updates]:
                    self.set_state(dict(file))
                    return True
        except Exception:  # a corrupt zip file can raise several unrelated exception types
            pass
        self.reseed(updates)  # avoids repeating the random sequence used before the resume
        return False
