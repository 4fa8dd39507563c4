"""DRQN and the three memory networks. Figure and equation numbers refer to Oh et al. (2016)."""

import torch
from torch import Tensor, nn

from memq.networks import layers
from memq.networks.base import QNetwork, State, overrides_methods
from memq.networks.kernels.unroll import compute_fused_features, select_kernels
from memq.networks.layers import Encoder, Float32Linear, FrameShape
from memq.networks.settings import NetworkSettings


class RecurrentNetwork(QNetwork):
    """A network that trains with fused kernels, which reimplement its recurrence.

    A subclass that overrides `initial_state`, `advance` or `context`, or whose `recurrent` is not
    a plain `nn.Linear`, has a different recurrence. It trains with the unroll of `QNetwork`.
    """

    units: int
    recurrent: nn.Linear | None
    """The LSTM's recurrent weights, or None without an LSTM."""
    slots: int | None = None
    """The memory's capacity in frames. None is no limit."""

    def advance_packed(self, encoded: Tensor, index: Tensor, batch_sizes: list[int]) -> Tensor:
        kernels = select_kernels(encoded, batch_sizes)
        if kernels is None or self._has_custom_recurrence():
            return super().advance_packed(encoded, index, batch_sizes)
        recurrence = self.recurrent, self.units, self.slots
        return compute_fused_features(kernels, encoded, index, batch_sizes, *recurrence)

    def _has_custom_recurrence(self) -> bool:
        has_custom_layer = self.recurrent is not None and type(self.recurrent) is not nn.Linear
        return has_custom_layer or overrides_methods(self, "initial_state", "advance", "context")


class DRQN(RecurrentNetwork):
    """Figure 3b: DQN's layers on a single frame, then an LSTM. The state is (hidden, cell)."""

    recurrent: nn.Linear

    def __init__(self, settings: NetworkSettings, frame_shape: FrameShape, actions: int) -> None:
        super().__init__()
        self.units = units = settings.units
        self.encoder = Encoder(settings, frame_shape)
        self.hidden = nn.Linear(self.encoder.features, units)
        self.project = nn.Linear(units, 4 * units)
        self.recurrent = nn.Linear(units, 4 * units)
        self.q = Float32Linear(units, actions)

    def encode(self, frames: Tensor) -> Tensor:
        return self.project(self.hidden(self.encoder(frames)).relu())

    def initial_state(self, batch: int) -> State:
        return self.zeros(batch, self.units), self.zeros(batch, self.units)

    def advance(self, encoded: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, cell = state
        hidden, cell = layers.lstm_cell(encoded + self.recurrent(hidden), cell)
        return hidden, (hidden, cell)

    def head(self, features: Tensor) -> Tensor:
        return self.q(features)


class MQN(RecurrentNetwork):
    """Figure 3c: the context that queries the memory depends only on the current frame.

    The state is (keys, values, attention), followed by the LSTM's state in subclasses. The
    features are [context, read]. `project` computes a frame's key (equation 2), its value (3) and
    its input to the context (6-8) in one matrix product.
    """

    context_width = 1
    """The size of the input to `context`, in multiples of `units`."""

    def __init__(self, settings: NetworkSettings, frame_shape: FrameShape, actions: int) -> None:
        super().__init__()
        self.units = units = settings.units
        self.slots = settings.memory
        self.encoder = Encoder(settings, frame_shape)
        self.project = nn.Linear(self.encoder.features, (2 + self.context_width) * units)
        self.recurrent = None
        self.mix = Float32Linear(units, units, bias=False)
        self.q = Float32Linear(units, actions)

    def encode(self, frames: Tensor) -> Tensor:
        return self.project(self.encoder(frames))

    def initial_state(self, batch: int) -> State:
        empty_block = self.zeros(batch, 0, self.units)
        return empty_block, empty_block, self.zeros(batch, 0)

    def advance(self, encoded: Tensor, state: State) -> tuple[Tensor, State]:
        keys, values, _, *lstm_state = state
        key, value, inputs = encoded.tensor_split([self.units, 2 * self.units], dim=1)
        context, cell = self.context(inputs, *lstm_state)
        read, attention = layers.read_memory(context, keys, values)
        features = torch.cat([context, read], dim=1)
        keys = layers.write_memory(keys, key, self.slots)
        values = layers.write_memory(values, value, self.slots)
        return features, (keys, values, attention, *(() if cell is None else (features, cell)))

    def context(self, inputs: Tensor, *lstm_state: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the context vector, (batch, units), and the LSTM's next cell state, if any."""
        return inputs, None  # equation 6

    def head(self, features: Tensor) -> Tensor:
        context, read = features.chunk(2, dim=1)
        linear, rectified = (self.mix(context) + read).chunk(2, dim=1)
        return self.q(torch.cat([linear, rectified.relu()], dim=1))  # equation 9

    def attention(self, state: State) -> Tensor:
        return state[2]


class RMQN(MQN):
    """Figure 3d: an LSTM computes the context (equation 7). Its state is (features, cell)."""

    recurrent: nn.Linear
    context_width = 4
    fed_back = 1
    """How many vectors of the previous step's [context, read] are inputs to the LSTM."""

    def __init__(self, settings: NetworkSettings, frame_shape: FrameShape, actions: int) -> None:
        super().__init__(settings, frame_shape, actions)
        self.recurrent = nn.Linear(self.fed_back * self.units, 4 * self.units)

    def initial_state(self, batch: int) -> State:
        features = self.zeros(batch, 2 * self.units)
        return *super().initial_state(batch), features, self.zeros(batch, self.units)

    def context(self, inputs: Tensor, *lstm_state: Tensor) -> tuple[Tensor, Tensor]:
        features, cell = lstm_state
        feedback = features[:, : self.recurrent.in_features]
        return layers.lstm_cell(inputs + self.recurrent(feedback), cell)


class FRMQN(RMQN):
    """Figure 3e: the previous read vector is also an input to the LSTM (equation 8)."""

    fed_back = 2
