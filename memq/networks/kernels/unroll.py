"""The autograd function around the CPU and GPU kernels: their buffers and weight gradients."""

import functools
import importlib.util
import shutil
import sysconfig
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from memq.networks.kernels import cpu
from memq.networks.kernels.buffers import ForwardBuffers, GradientBuffers


def select_kernels(encoded: Tensor, batch_sizes: list[int]) -> ModuleType | None:
    """Return the kernel module for the device of `encoded`, or None if none can run.

    The GPU kernels need sequences of equal length, that is, constant `batch_sizes`.
    """
    if not encoded.is_cuda:
        return cpu
    return _import_gpu_kernels() if batch_sizes[0] == batch_sizes[-1] else None


@functools.cache
def _import_gpu_kernels() -> ModuleType | None:
    """Return None without Triton (Linux only) or the compiler and headers for its launchers."""
    compiler = shutil.which("gcc") or shutil.which("clang")
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if compiler and has_headers and importlib.util.find_spec("triton"):
        return importlib.import_module("memq.networks.kernels.gpu")
    return None


def compute_fused_features(
    kernels: ModuleType,
    encoded: Tensor,
    index: Tensor,
    batch_sizes: list[int],
    recurrent: nn.Linear | None,
    units: int,
    slots: int | None,
) -> Tensor:
    """Compute `QNetwork.advance_packed(encoded, index, batch_sizes)` with `kernels`.

    `recurrent`, `units` and `slots` are the attributes of a `RecurrentNetwork`.
    """
    weight, bias = (recurrent.weight, recurrent.bias) if recurrent else (None, None)
    slots = len(batch_sizes) if slots is None else slots
    with torch.autocast(encoded.device.type, enabled=False):
        return _FusedUnroll.apply(encoded, weight, bias, index, batch_sizes, units, slots, kernels)


class _FusedUnroll(torch.autograd.Function):
    """The unroll as one autograd node. `d_x` is the gradient of the loss with respect to `x`."""

    @staticmethod
    def forward(
        ctx: Any,
        encoded: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        index: Tensor,
        batch_sizes: list[int],
        units: int,
        slots: int,
        kernels: ModuleType,
    ) -> Tensor:
        memory_width = encoded.shape[1] - (units if weight is None else 4 * units)
        ctx.constants = batch_sizes, units, slots, kernels, memory_width, len(encoded)
        ctx.matmul_dtype = encoded.dtype
        if not encoded.is_cuda:  # numba does not support bf16
            encoded = encoded.to(torch.promote_types(encoded.dtype, torch.float32))
        buffers = ForwardBuffers(
            inputs=encoded.index_select(0, index),
            cells=_make_accumulator(encoded, len(index), 0 if weight is None else units),
            features=encoded.new_empty(len(index), 2 * units if memory_width else units),
            scores=_make_accumulator(encoded, len(index), len(batch_sizes) if memory_width else 0),
            normalizers=_make_accumulator(encoded, len(index)),
        )
        if bias is not None:
            buffers.inputs[:, memory_width:].add_(bias)
        weight = encoded.new_empty(0, 0) if weight is None else weight.to(encoded.dtype)
        kernels.forward(buffers, weight, batch_sizes, units, slots)
        ctx.save_for_backward(weight, index, *buffers)
        return buffers.features

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_features: Tensor) -> tuple[Tensor | None, ...]:
        weight, index, *saved_buffers = ctx.saved_tensors
        batch_sizes, units, slots, kernels, memory_width, frame_count = ctx.constants
        buffers = ForwardBuffers(*saved_buffers)
        row_count, width = buffers.inputs.shape
        gradients = GradientBuffers(
            features=d_features.clone(memory_format=torch.contiguous_format),
            memory=_make_accumulator(buffers.inputs, row_count, memory_width),
            gates=buffers.inputs.new_empty(row_count, width - memory_width),
            cell=_make_accumulator(buffers.inputs, batch_sizes[0], units),
        )
        kernels.backward(buffers, gradients, weight, batch_sizes, units, slots)

        # Many steps share a frame, so their gradients are summed in full precision.
        d_inputs = torch.cat([gradients.memory, gradients.gates], dim=1)
        d_encoded = _make_accumulator(d_inputs, frame_count, width).index_add_(0, index, d_inputs)
        d_weight = d_bias = None
        if len(weight):
            feedback = _drop_last_steps(buffers.features[:, : weight.shape[1]], batch_sizes)
            d_gates = gradients.gates[batch_sizes[0] :]
            d_weight = _sum_outer_products(d_gates, feedback, ctx.matmul_dtype)
            d_bias = d_encoded[:, memory_width:].sum(dim=0)
        return d_encoded, d_weight, d_bias, None, None, None, None, None


def _sum_outer_products(left: Tensor, right: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `left.T @ right`, computed in `dtype`.

    For bf16 on a CPU, oneDNN compiles a kernel per row count, so rows are padded to a multiple
    of 64.
    """
    if left.dtype != dtype:
        padding = (0, 0, 0, -len(left) % 64)
        left = F.pad(left.to(dtype), padding)
        right = F.pad(right.to(dtype), padding)
    return left.T @ right


def _drop_last_steps(packed: Tensor, batch_sizes: list[int]) -> Tensor:
    """Return `packed` without the last step of each sequence."""
    spans = zip(accumulate(batch_sizes, initial=0), batch_sizes[1:], strict=False)
    return torch.cat([packed[:0], *(packed[start : start + size] for start, size in spans)])


def _make_accumulator(like: Tensor, *shape: int) -> Tensor:
    """Return zeros of `shape` with the device and dtype of `like`, but at least float32."""
    return like.new_zeros(shape, dtype=torch.promote_types(like.dtype, torch.float32))
