"""Updates on a GPU: batches padded to a few fixed shapes, with one CUDA graph for each shape."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from memq.replay.buffer import Batch

Update = Callable[..., Tensor]
"""A function that runs one update, given the fields of a `Batch` as tensors."""


def round_up_size(size: int, min_size: int, bits: int) -> int:
    """Round `size` up to `bits` significant binary digits, and to at least `min_size`."""
    multiple = 1 << max(size.bit_length() - bits, 0)
    return max(min_size, size + -size % multiple)


def pad_frames(batch: Batch, min_count: int, bits: int) -> Batch:
    """Repeat the last of `batch.slots` until there are `round_up_size(count, min_count, bits)`."""
    padding = round_up_size(len(batch.slots), min_count, bits) - len(batch.slots)
    return batch._replace(slots=np.pad(batch.slots, (0, padding), mode="edge"))


def pad_to_fixed_shape(batch: Batch, max_length: int) -> Batch:
    """Pad the frames and steps of `batch` to one of a few shapes, up to `max_length` steps."""
    length = batch.actions.shape[1]
    padded_length = min(round_up_size(length, 16, bits=2), max_length)
    padding = (0, 0), (0, max(padded_length - length, 0))
    return pad_frames(batch, 128, bits=3)._replace(
        frame_indices=np.pad(batch.frame_indices, padding),
        actions=np.pad(batch.actions, padding),
        rewards=np.pad(batch.rewards, padding),
    )


class GraphedUpdate:
    """Runs `update` as a CUDA graph, on batches that `pad` reduces to a few shapes.

    Launching an update's many small kernels takes longer than running them, and a graph needs one
    launch. The graphs share a memory pool, since they run one at a time and keep no state in it.
    """

    def __init__(self, update: Update, pad: Callable[[Batch], Batch]) -> None:
        self._update = update
        self._pad = pad
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
        self._stream = torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Batch) -> Tensor:
        """Run the update on `batch`, copying it from pinned memory so as not to block the host."""
        batch = self._pad(batch)
        fields = [torch.tensor(field).pin_memory() for field in batch]
        shape = (len(batch.slots), *batch.frame_indices.shape)
        if shape not in self._graphs:
            return self._run_and_capture(shape, [field.cuda() for field in fields])
        graph, inputs, output = self._graphs[shape]
        for graph_input, field in zip(inputs, fields, strict=True):
            graph_input.copy_(field, non_blocking=True)
        graph.replay()
        return output.clone()

    def _run_and_capture(self, shape: tuple[int, ...], inputs: list[Tensor]) -> Tensor:
        """Run the update eagerly, as the warm-up for a capture, then capture it without running."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = self._update(*inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream):
            output = self._update(*inputs)
        self._graphs[shape] = graph, inputs, output
        return result
