"""Samplers: they set each episode's priority, and choose the steps to train on within it."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from memq.replay.settings import ReplaySettings

MIN_ERROR = 1e-6  # keeps every priority positive, so that every episode can be sampled

Lengths = NDArray[np.int32]
Priorities = NDArray[np.float64]


class SequenceSlices(NamedTuple):
    """The steps to train on, with one entry per sampled episode."""

    starts: NDArray[np.int32]
    """The index of the first trained step in the episode."""
    lengths: Lengths
    """The number of trained steps."""
    importance_weights: NDArray[np.floating]
    """The weight of the sequence in the loss."""


class Sampler(Protocol):
    """A sampling strategy. Every array has one entry per episode; `lengths` are step counts."""

    history_length: int
    """The number of frames before the first trained step that a sequence includes."""
    max_error: float
    """The largest TD error seen so far."""

    def compute_initial_priorities(self, lengths: Lengths) -> Priorities:
        """Return the priorities of new episodes with `lengths`."""

    def compute_priorities(self, errors: NDArray, lengths: Lengths) -> Priorities:
        """Return the priorities of episodes with TD `errors` and `lengths`; update `max_error`."""

    def sample_slices(
        self, lengths: Lengths, priorities: Priorities, rng: np.random.Generator
    ) -> SequenceSlices:
        """Choose one sequence from each sampled episode, given its `lengths` and `priorities`."""


class EpisodeSampler:
    """Samples complete episodes, in proportion to a power of their TD errors."""

    history_length = 0

    def __init__(self, settings: ReplaySettings) -> None:
        self._settings = settings
        self.max_error = 1.0

    def compute_initial_priorities(self, lengths: Lengths) -> Priorities:
        return self.compute_priorities(np.full(len(lengths), self.max_error / 2), lengths)

    def compute_priorities(self, errors: NDArray, lengths: Lengths) -> Priorities:
        self.max_error = float(errors.max(initial=self.max_error))
        return errors.astype(np.float64).clip(MIN_ERROR) ** self._settings.priority_exponent

    def sample_slices(
        self, lengths: Lengths, priorities: Priorities, rng: np.random.Generator
    ) -> SequenceSlices:
        importance_weights = (priorities.min() / priorities) ** self._settings.importance_exponent
        return SequenceSlices(np.zeros_like(lengths), lengths, importance_weights)


class StepSampler:
    """Samples single steps uniformly, each with its last `window` frames, as in the paper."""

    def __init__(self, window: int) -> None:
        self.history_length = window - 1
        self.max_error = 0.0

    def compute_initial_priorities(self, lengths: Lengths) -> Priorities:
        return lengths.astype(np.float64)

    def compute_priorities(self, errors: NDArray, lengths: Lengths) -> Priorities:
        return self.compute_initial_priorities(lengths)

    def sample_slices(
        self, lengths: Lengths, priorities: Priorities, rng: np.random.Generator
    ) -> SequenceSlices:
        starts = rng.integers(lengths, dtype=np.int32)
        return SequenceSlices(starts, np.ones_like(lengths), np.ones(len(lengths)))
