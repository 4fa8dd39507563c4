"""The layers that the networks share. Equation numbers refer to Oh et al. (2016)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from memq.networks.settings import NetworkSettings

FrameShape = tuple[int, int, int]
"""(height, width, channels)"""


class Encoder(nn.Module):
    """Equation 1: two 4 × 4 convolutions with stride 2, over `stack` frames joined as channels.

    `features` is the size of the output. Tensors stay in channels-last layout throughout.
    """

    def __init__(self, settings: NetworkSettings, frame_shape: FrameShape, stack: int = 1) -> None:
        super().__init__()
        height, width, channels = frame_shape
        self.mean = settings.pixel_mean
        self.scale = settings.pixel_scale
        self.first = nn.Conv2d(stack * channels, settings.filters, 4, stride=2, padding=1)
        self.second = nn.Conv2d(settings.filters, 2 * settings.filters, 4, stride=2, padding=1)
        self.features = (height // 4) * (width // 4) * 2 * settings.filters

    def forward(self, frames: Tensor) -> Tensor:
        """Map `frames`, (count, height, width, channels) in 0..255, to (count, features)."""
        return self._apply_second_layer(self.first(self._normalize_pixels(frames)))

    def forward_stacks(self, frames: Tensor, stacks: Tensor) -> Tensor:
        """Compute `forward` on frame stacks without materializing them.

        `stacks`, (count, depth), holds indices into `frames`. The first convolution is a sum of
        one term per frame of a stack, so each frame's term is computed once per position, however
        many stacks use it. The terms, (frames, depth, height, width, filters), are summed in full
        precision, because their gradients are long sums.
        """
        conv = self.first
        assert conv.bias is not None
        depth = stacks.shape[1]
        kernels = conv.weight.unflatten(1, (depth, -1)).transpose(0, 1).flatten(0, 1)
        terms = F.conv2d(self._normalize_pixels(frames), kernels, None, conv.stride, conv.padding)
        terms = terms.unflatten(1, (depth, -1)).permute(0, 1, 3, 4, 2)
        table = terms.to(conv.weight.dtype, memory_format=torch.contiguous_format).flatten(0, 1)
        sums = F.embedding_bag(stacks * depth + torch.arange(depth), table.flatten(1), mode="sum")
        feature_maps = sums.view(-1, *table.shape[1:]) + conv.bias
        return self._apply_second_layer(feature_maps.permute(0, 3, 1, 2))

    def _normalize_pixels(self, frames: Tensor) -> Tensor:
        pixels = frames.to(self.first.weight.dtype, copy=True).sub_(self.mean).div_(self.scale)
        return pixels.permute(0, 3, 1, 2)

    def _apply_second_layer(self, feature_maps: Tensor) -> Tensor:
        return self.second(feature_maps.relu_()).relu_().permute(0, 2, 3, 1).flatten(1)


class Float32Linear(nn.Linear):
    """A linear layer that ignores autocast. In a Q head, bf16 would round away the action gaps."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return F.linear(input.to(self.weight.dtype), self.weight, self.bias)


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return the next hidden state and cell state, each (batch, units) like `cell`.

    `gates`, (batch, 4 × units), holds the pre-activations of the input, forget and output gates
    and of the candidate. The arithmetic is at least float32: a bf16 cell state would drift.
    """
    units = cell.shape[1]
    gates = gates.to(torch.promote_types(gates.dtype, torch.float32))
    input_gate, forget_gate, output_gate = gates[:, : 3 * units].sigmoid().chunk(3, dim=1)
    cell = forget_gate * cell + input_gate * gates[:, 3 * units :].tanh()
    return output_gate * cell.tanh(), cell


def read_memory(context: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the read vector, (batch, units), and the attention, (batch, slots): equations 4-5.

    `context` is (batch, units); `keys` and `values` are (batch, slots, units). An empty memory
    reads as zero.
    """
    attention = torch.bmm(context[:, None], keys.mT).softmax(dim=2)
    return torch.bmm(attention, values)[:, 0], attention[:, 0]


def write_memory(block: Tensor, entry: Tensor, max_slots: int | None) -> Tensor:
    """Append `entry`, (batch, units), to `block`, (batch, slots, units): equations 2-3.

    The oldest entry is dropped if there would be more than `max_slots`. None is no limit.
    """
    block = torch.cat([block, entry[:, None]], dim=1)
    return block if max_slots is None or block.shape[1] <= max_slots else block[:, 1:]
