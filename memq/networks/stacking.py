"""Networks whose input is a fixed number of recent frames: DQN, and the paper's sliding window."""

from abc import abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from memq.networks.base import QNetwork, Sequences, State, overrides_methods
from memq.networks.layers import Encoder, Float32Linear, FrameShape
from memq.networks.settings import NetworkSettings


class FrameStackNetwork(QNetwork):
    """A network whose state is the last `depth` encoded frames, initially all black.

    `unroll` gathers all steps' stacks at once, unless a subclass overrides `initial_state` or
    `advance`, which that bypasses.
    """

    def __init__(self, depth: int, frame_shape: FrameShape) -> None:
        super().__init__()
        self.depth = depth
        self.frame_shape = frame_shape

    def initial_state(self, batch: int) -> State:
        black = self._encode_black_frame()
        return (black.expand(batch, self.depth, *black.shape[1:]),)

    def advance(self, encoded: Tensor, state: State) -> tuple[Tensor, State]:
        stacks = torch.cat([state[0][:, 1:], encoded[:, None]], dim=1)
        return stacks, (stacks,)

    def unroll(self, encoded: Tensor, sequences: Sequences) -> Tensor:
        if overrides_methods(self, "initial_state", "advance"):
            return super().unroll(encoded, sequences)
        frame_indices = sequences.shown
        if (padding_count := self.depth - 1 - sequences.first) > 0:
            frame_indices = F.pad(frame_indices, (padding_count, 0), value=len(encoded))
            encoded = torch.cat([encoded, self._encode_black_frame()])
        output_steps = sequences.without_history()
        windows = frame_indices.unfold(1, self.depth, 1)[:, -output_steps.shown.shape[1] :]
        packed_windows, batch_sizes, *_ = output_steps.pack(windows)
        return output_steps.pad(self.evaluate_windows(encoded, packed_windows), batch_sizes)

    @abstractmethod
    def evaluate_windows(self, encoded: Tensor, windows: Tensor) -> Tensor:
        """Return the Q-values of `windows`, (count, depth), which holds indices into `encoded`."""

    def _encode_black_frame(self) -> Tensor:
        return self.encode(self.zeros(1, *self.frame_shape).to(torch.uint8))


class DQN(FrameStackNetwork):
    """Figure 3a of Oh et al. (2016): a feedforward network over frames stacked as channels."""

    def __init__(self, settings: NetworkSettings, frame_shape: FrameShape, actions: int) -> None:
        super().__init__(settings.stack, frame_shape)
        self.encoder = Encoder(settings, frame_shape, settings.stack)
        self.hidden = nn.Linear(self.encoder.features, settings.units)
        self.q = Float32Linear(settings.units, actions)

    def encode(self, frames: Tensor) -> Tensor:
        return frames

    def initial_state(self, batch: int) -> State:
        return (_stack_as_channels(*super().initial_state(1)).expand(batch, -1, -1, -1),)

    def advance(self, encoded: Tensor, state: State) -> tuple[Tensor, State]:
        channels = torch.cat([state[0][..., encoded.shape[3] :], encoded], dim=3)
        return channels, (channels,)

    def head(self, features: Tensor) -> Tensor:
        return self._compute_q_values(self.encoder(features))

    def evaluate_windows(self, encoded: Tensor, windows: Tensor) -> Tensor:
        """Bypass `head` on a CPU if `windows` share many frames, unless `head` is overridden.

        A batch of episodes has about as many windows as distinct frames, or more. A batch of
        single steps has far fewer, and gains nothing from sharing the first convolution.
        """
        shares_frames = len(encoded) < 2 * len(windows)
        if encoded.is_cpu and shares_frames and not overrides_methods(self, "head"):
            return self._compute_q_values(self.encoder.forward_stacks(encoded, windows))
        return self.head(_stack_as_channels(encoded[windows]))

    def _compute_q_values(self, conv_features: Tensor) -> Tensor:
        return self.q(self.hidden(conv_features).relu())


def _stack_as_channels(stacks: Tensor) -> Tensor:
    """Rearrange (count, depth, height, width, 3) to (count, height, width, depth × 3)."""
    return stacks.permute(0, 2, 3, 1, 4).flatten(3)


class SlidingWindow(FrameStackNetwork):
    """Reruns `inner` at every step, from its initial state, over the last `depth` frames."""

    def __init__(self, inner: QNetwork, depth: int, frame_shape: FrameShape) -> None:
        super().__init__(depth, frame_shape)
        self.inner = inner

    def encode(self, frames: Tensor) -> Tensor:
        return self.inner.encode(frames)

    def head(self, features: Tensor) -> Tensor:
        indices = torch.arange(len(features) * self.depth, device=features.device)
        return self.evaluate_windows(features.flatten(0, 1), indices.view(-1, self.depth))

    def evaluate_windows(self, encoded: Tensor, windows: Tensor) -> Tensor:
        lengths = torch.full((len(windows),), self.depth)
        return self.inner.unroll(encoded, Sequences(windows, lengths, self.depth - 1))[:, 0]

    def attention(self, state: State) -> Tensor | None:
        inner_state = self.inner.initial_state(len(state[0]))
        for encoded in state[0].unbind(1):
            _, inner_state = self.inner.advance(encoded, inner_state)
        return self.inner.attention(inner_state)
