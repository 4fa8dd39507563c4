"""One time step of the LSTM and the memory read, in Triton, with one program per sequence.

All sequences must have the same length, so the step at `time` is row
`time * batch_size + sequence`. Arithmetic is in float32, whatever the buffers' dtype. `d_x` is the
gradient of the loss with respect to `x`. `slots` is the memory's capacity in frames.

Triton reads annotations to find the compile-time constants, so other arguments have none.
"""

# mypy: allow-untyped-defs
# ruff: noqa: N803

from collections.abc import Callable
from functools import partial
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from memq.networks.kernels.buffers import ForwardBuffers, GradientBuffers

_TILE_SIZE = 8192  # elements of the memory that a program loads at once


def forward(
    buffers: ForwardBuffers, weight: Tensor, batch_sizes: list[int], units: int, slots: int
) -> None:
    """Fill `buffers` from `buffers.inputs` and the LSTM's recurrent `weight`."""
    launch = _bind_kernel(_forward, buffers, batch_sizes[0], units)
    gates = buffers.inputs[:, buffers.inputs.shape[1] - len(weight) :].split(batch_sizes)
    feedback = buffers.features[:, : weight.shape[1]].split(batch_sizes)
    for time in range(len(batch_sizes)):
        if time and len(weight):
            gates[time].addmm_(feedback[time - 1], weight.T)
        launch(time, max(time - slots, 0), buffers.scores.shape[1], *buffers)


def backward(
    buffers: ForwardBuffers,
    gradients: GradientBuffers,
    weight: Tensor,
    batch_sizes: list[int],
    units: int,
    slots: int,
) -> None:
    """Fill `gradients` from `gradients.features` and the `buffers` that `forward` filled."""
    launch = _bind_kernel(_backward, buffers, batch_sizes[0], units)
    d_gates = gradients.gates.split(batch_sizes)
    d_feedback = gradients.features[:, : weight.shape[1]].split(batch_sizes)
    for time in reversed(range(len(batch_sizes))):
        launch(time, max(time - slots, 0), buffers.scores.shape[1], *buffers, *gradients)
        if time and len(weight):
            d_feedback[time - 1].addmm_(d_gates[time], weight)


def _bind_kernel(kernel: Any, buffers: ForwardBuffers, batch_size: int, units: int) -> Callable:
    """Return `kernel` with its launch grid and compile-time constants set."""
    block_units = triton.next_power_of_2(units)
    return partial(
        kernel[(batch_size,)], num_warps=8, UNITS=units, BLOCK_UNITS=block_units,
        BLOCK_SLOTS=min(max(_TILE_SIZE // block_units, 2), 64),
        MEMORY=buffers.scores.shape[1] > 0, LSTM=buffers.cells.shape[1] > 0,
    )  # fmt: skip


@triton.jit
def _tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _load(pointer, mask):
    return tl.load(pointer, mask=mask, other=0).to(tl.float32)


@triton.jit
def _activate_gates(gates, mask, UNITS: tl.constexpr):
    input_gate = tl.sigmoid(_load(gates, mask))
    forget_gate = tl.sigmoid(_load(gates + UNITS, mask))
    output_gate = tl.sigmoid(_load(gates + 2 * UNITS, mask))
    return input_gate, forget_gate, output_gate, _tanh(_load(gates + 3 * UNITS, mask))


@triton.jit(do_not_specialize=["time", "oldest_time", "step_count"])
def _forward(
    time, oldest_time, step_count, inputs, cells, features, scores, normalizers,
    UNITS: tl.constexpr, BLOCK_UNITS: tl.constexpr, BLOCK_SLOTS: tl.constexpr,
    MEMORY: tl.constexpr, LSTM: tl.constexpr,
):  # fmt: skip
    """Run one step. The softmax is computed online, block by block, so any memory size fits."""
    sequence = tl.program_id(0).to(tl.int64)
    batch_size = tl.num_programs(0)
    row = time * batch_size + sequence
    unit = tl.arange(0, BLOCK_UNITS)
    mask = unit < UNITS
    input_width: tl.constexpr = (2 * MEMORY + 1 + 3 * LSTM) * UNITS
    gates = inputs + row * input_width + 2 * MEMORY * UNITS + unit
    output = features + row * (1 + MEMORY) * UNITS + unit

    if LSTM:
        input_gate, forget_gate, output_gate, candidate = _activate_gates(gates, mask, UNITS)
        previous_mask = unit < tl.minimum(time, 1) * UNITS  # all false at time 0
        previous_cell = _load(cells + (row - batch_size) * UNITS + unit, previous_mask)
        cell = forget_gate * previous_cell + input_gate * candidate
        tl.store(cells + row * UNITS + unit, cell, mask)
        context = output_gate * _tanh(cell)
    else:
        context = _load(gates, mask)
    tl.store(output, context, mask)

    if MEMORY:
        max_score = -float("inf")
        total = 0.0
        read = tl.zeros([BLOCK_UNITS], tl.float32)
        block_start = oldest_time
        while block_start < time:
            entry_time = block_start + tl.arange(0, BLOCK_SLOTS)
            slot_mask = entry_time < time
            entry_rows = (entry_time * batch_size + sequence)[:, None]
            entries = inputs + entry_rows * input_width + unit[None, :]
            entry_mask = slot_mask[:, None] & mask[None, :]
            keys = _load(entries, entry_mask)
            values = _load(entries + UNITS, entry_mask)
            score = tl.where(slot_mask, tl.sum(keys * context[None, :], 1), -float("inf"))
            tl.store(scores + row * step_count + entry_time, score, slot_mask)
            new_max_score = tl.maximum(max_score, tl.max(score, 0))
            rescale = tl.exp(max_score - new_max_score)
            weights = tl.exp(score - new_max_score)
            total = total * rescale + tl.sum(weights, 0)
            read = read * rescale + tl.sum(weights[:, None] * values, 0)
            max_score = new_max_score
            block_start += BLOCK_SLOTS
        total = tl.maximum(total, 1.0)  # below 1 only if the memory is empty
        tl.store(normalizers + row, max_score + tl.log(total))
        tl.store(output + UNITS, read / total, mask)


@triton.jit(do_not_specialize=["time", "oldest_time", "step_count"])
def _backward(
    time, oldest_time, step_count, inputs, cells, features, scores, normalizers,
    d_features, d_memory, d_gates, d_cells,
    UNITS: tl.constexpr, BLOCK_UNITS: tl.constexpr, BLOCK_SLOTS: tl.constexpr,
    MEMORY: tl.constexpr, LSTM: tl.constexpr,
):  # fmt: skip
    """Backpropagate one step. `mean` is the attention-weighted mean of d_read · value."""
    sequence = tl.program_id(0).to(tl.int64)
    batch_size = tl.num_programs(0)
    row = time * batch_size + sequence
    unit = tl.arange(0, BLOCK_UNITS)
    mask = unit < UNITS
    input_width: tl.constexpr = (2 * MEMORY + 1 + 3 * LSTM) * UNITS
    feature_offset = row * (1 + MEMORY) * UNITS + unit
    d_context = _load(d_features + feature_offset, mask)

    if MEMORY:
        context = _load(features + feature_offset, mask)
        d_read = _load(d_features + feature_offset + UNITS, mask)
        mean = tl.sum(d_read * _load(features + feature_offset + UNITS, mask), 0)
        normalizer = tl.load(normalizers + row)
        block_start = oldest_time
        while block_start < time:
            entry_time = block_start + tl.arange(0, BLOCK_SLOTS)
            slot_mask = entry_time < time
            entry_rows = (entry_time * batch_size + sequence)[:, None]
            entry_mask = slot_mask[:, None] & mask[None, :]
            entries = inputs + entry_rows * input_width + unit[None, :]
            d_entries = d_memory + entry_rows * 2 * UNITS + unit[None, :]
            keys = _load(entries, entry_mask)
            values = _load(entries + UNITS, entry_mask)
            d_keys = _load(d_entries, entry_mask)
            d_values = _load(d_entries + UNITS, entry_mask)
            score = tl.load(scores + row * step_count + entry_time, slot_mask, -float("inf"))
            attention = tl.exp(score - normalizer)
            d_score = attention * (tl.sum(values * d_read[None, :], 1) - mean)
            d_context += tl.sum(d_score[:, None] * keys, 0)
            tl.store(d_entries, d_keys + d_score[:, None] * context[None, :], entry_mask)
            tl.store(d_entries + UNITS, d_values + attention[:, None] * d_read[None, :], entry_mask)
            block_start += BLOCK_SLOTS

    if LSTM:
        gates = inputs + row * input_width + 2 * MEMORY * UNITS + unit
        input_gate, forget_gate, output_gate, candidate = _activate_gates(gates, mask, UNITS)
        tanh_cell = _tanh(_load(cells + row * UNITS + unit, mask))
        previous_mask = unit < tl.minimum(time, 1) * UNITS  # all false at time 0
        previous_cell = _load(cells + (row - batch_size) * UNITS + unit, previous_mask)
        d_cell_pointer = d_cells + sequence * UNITS + unit
        d_gate = d_gates + row * 4 * UNITS + unit
        d_cell = _load(d_cell_pointer, mask) + d_context * output_gate * (1 - tanh_cell * tanh_cell)
        tl.store(d_gate, d_cell * candidate * input_gate * (1 - input_gate), mask)
        tl.store(d_gate + UNITS, d_cell * previous_cell * forget_gate * (1 - forget_gate), mask)
        tl.store(d_gate + 2 * UNITS, d_context * tanh_cell * output_gate * (1 - output_gate), mask)
        tl.store(d_gate + 3 * UNITS, d_cell * input_gate * (1 - candidate * candidate), mask)
        # With more threads than units, threads share a unit: all must read it before one writes.
        tl.debug_barrier()
        tl.store(d_cell_pointer, d_cell * forget_gate, mask)
    else:
        tl.store(d_gates + row * UNITS + unit, d_context, mask)
