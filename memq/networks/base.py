"""The interface between a Q-network and the actors and learner that run it."""

from abc import ABC, abstractmethod
from inspect import getattr_static
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from memq.networks.settings import NetworkSettings

State = tuple[Tensor, ...]
"""A network's recurrent state. The first axis of each tensor is the batch."""


class Sequences(NamedTuple):
    """A batch of frame sequences, sorted by decreasing length.

    A *packed* tensor has one row per step and none for padding, in time-major order: the first
    step of every sequence, then every second step, and so on.
    """

    shown: Tensor
    """(batch, time): each step's frame, as an index into the encoded frames."""
    lengths: Tensor
    """(batch,): the step count of each sequence, on the CPU."""
    first: int = 0
    """The first step that needs Q-values. Earlier steps are history: they only set the state."""

    def pack(self, padded: Tensor) -> PackedSequence:
        """Pack `padded`, of shape (batch, time, ...)."""
        return pack_padded_sequence(padded, self.lengths, batch_first=True)

    def without_history(self) -> "Sequences":
        """Return these sequences without the steps before `first`."""
        return Sequences(self.shown[:, self.first :], self.lengths - self.first)

    def pad(self, packed: Tensor, batch_sizes: Tensor) -> Tensor:
        """Unpack `packed`, with `batch_sizes[t]` rows at step t, to (batch, time, ...)."""
        sequence = PackedSequence(packed, batch_sizes)
        return pad_packed_sequence(sequence, batch_first=True, total_length=self.shown.shape[1])[0]


class QNetwork(nn.Module, ABC):
    """A Q-network in three stages: `encode`, `advance` and `head`.

    In training, `encode` runs once per distinct frame, `advance` once per time step, and `head`
    once per batch. memq constructs a subclass as `Class(settings, frame_shape, action_count)`.
    docs/python.md has an example.
    """

    settings_class: ClassVar[type[NetworkSettings]] = NetworkSettings
    """The type of `settings`. Each field of a subclass is a `network.*` setting."""

    @abstractmethod
    def encode(self, frames: Tensor) -> Tensor:
        """Encode each of `frames` independently: (count, height, width, 3) uint8 → (count, ...)."""

    @abstractmethod
    def initial_state(self, batch: int) -> State:
        """Return the state of `batch` episodes before their first frame."""

    @abstractmethod
    def advance(self, encoded: Tensor, state: State) -> tuple[Tensor, State]:
        """Return the features for `head` and the next state, given `encoded`, (batch, ...)."""

    @abstractmethod
    def head(self, features: Tensor) -> Tensor:
        """Map `features`, (count, ...), to Q-values, (count, actions)."""

    def attention(self, state: State) -> Tensor | None:
        """Return the last step's attention on earlier frames: (batch, slots), oldest first."""
        return None

    def step(self, encoded: Tensor, state: State) -> tuple[Tensor, State]:
        """Return the Q-values, (batch, actions), and next state, given `encoded`, (batch, ...)."""
        features, state = self.advance(encoded, state)
        return self.head(features), state

    def unroll(self, encoded: Tensor, sequences: Sequences) -> Tensor:
        """Return the Q-values that `step` computes along `sequences` from the initial state.

        `encoded` is (frames, ...). The result is (batch, time − first, actions), 0 on padding.
        """
        frame_indices, batch_sizes, *_ = sequences.pack(sequences.shown)
        features = self.advance_packed(encoded, frame_indices, batch_sizes.tolist())
        history_row_count = sequences.first * len(sequences.shown)
        q_values = self.head(features[history_row_count:] if history_row_count else features)
        return sequences.without_history().pad(q_values, batch_sizes[sequences.first :])

    def advance_packed(self, encoded: Tensor, index: Tensor, batch_sizes: list[int]) -> Tensor:
        """Return the packed features of all steps. A network may override this for speed.

        `index` holds each packed step's row of `encoded`. Step t has `batch_sizes[t]` sequences.
        """
        state = self.initial_state(batch_sizes[0])
        features = []
        for inputs in encoded.index_select(0, index).split(batch_sizes):
            state = tuple(tensor[: len(inputs)] for tensor in state)
            step_features, state = self.advance(inputs, state)
            features.append(step_features)
        return torch.cat(features)

    def zeros(self, *shape: int) -> Tensor:
        """Return zeros of `shape` on the network's device, in the dtype of its layers' outputs."""
        weight = next(self.parameters())
        device = weight.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        return weight.new_zeros(shape, dtype=dtype)


def overrides_methods(network: QNetwork, *names: str) -> bool:
    """Return whether `network` overrides any method in `names` of its nearest built-in class.

    A fast path that reimplements those methods is only valid if this is false.
    """
    base = next(cls for cls in type(network).__mro__ if cls.__module__.startswith("memq.networks."))
    return any(getattr_static(network, name, None) != getattr(base, name, None) for name in names)
