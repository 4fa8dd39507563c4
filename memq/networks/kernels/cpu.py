"""The LSTM and the memory read over all time steps of a packed batch, in numba.

The step of `sequence` at `time` is row `starts[time] + sequence`. `d_x` is the gradient of the
loss with respect to `x`. `slots` is the memory's capacity in frames.
"""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from memq.networks.kernels.buffers import ForwardBuffers, GradientBuffers
from memq.networks.kernels.vector_math import add_product, add_scaled, dot, kernel, sigmoid, tanh

_GROUP_SIZE = 8
"""Sequences that are unrolled together: few enough that their memories fit in the CPU cache."""


def forward(
    buffers: ForwardBuffers, weight: Tensor, batch_sizes: list[int], units: int, slots: int
) -> None:
    """Fill `buffers` from `buffers.inputs` and the LSTM's recurrent `weight`."""
    _forward(units, slots, *_make_arrays(batch_sizes, weight.T.contiguous(), *buffers[:4]))


def backward(
    buffers: ForwardBuffers,
    gradients: GradientBuffers,
    weight: Tensor,
    batch_sizes: list[int],
    units: int,
    slots: int,
) -> None:
    """Fill `gradients` from `gradients.features` and the `buffers` that `forward` filled."""
    _backward(units, slots, *_make_arrays(batch_sizes, weight, *buffers[:4], *gradients))


def _make_arrays(batch_sizes: list[int], *tensors: Tensor) -> list[NDArray]:
    """Return `starts`, then a numpy view of each of `tensors`."""
    starts = np.fromiter(accumulate(batch_sizes, initial=0), np.int64)
    return [starts, *(tensor.detach().numpy() for tensor in tensors)]


@kernel
def _forward(
    units: int,
    slots: int,
    starts: NDArray[np.int64],
    weight_transposed: NDArray,
    inputs: NDArray,
    cells: NDArray,
    features: NDArray,
    attentions: NDArray,
) -> None:
    memory_width = 2 * units if attentions.shape[1] else 0
    for group_start in range(0, starts[1], _GROUP_SIZE):
        for time in range(len(starts) - 1):
            start = starts[time] + group_start
            previous_start = starts[max(time - 1, 0)] + group_start
            row_count = min(_GROUP_SIZE, starts[time + 1] - start)
            if row_count <= 0:
                break
            if time:
                feedback = features[previous_start : previous_start + row_count]
                group_inputs = inputs[start : start + row_count]
                add_product(group_inputs, memory_width, feedback, weight_transposed)
            for offset in range(row_count):
                row = start + offset
                gates = inputs[row, memory_width:]
                context = features[row, :units]
                if cells.shape[1]:
                    # At time 0 the previous row is this row, whose cell state is still zero.
                    _lstm_forward(gates, cells[previous_start + offset], cells[row], context)
                else:
                    for unit in range(units):
                        context[unit] = gates[unit]
                if memory_width:
                    oldest = max(time - slots, 0)
                    entries = inputs[group_start + offset :]
                    attention = attentions[row, oldest:time]
                    read = features[row, units:]
                    _read_memory(context, entries, starts[oldest:time], attention, read)


@kernel
def _lstm_forward(gates: NDArray, previous_cell: NDArray, cell: NDArray, hidden: NDArray) -> None:
    """Fill `cell` and `hidden`. Overwrite `gates` with their activations, for the backward pass."""
    units = len(cell)
    input_gate = gates
    forget_gate = gates[units:]
    output_gate = gates[2 * units :]
    candidate = gates[3 * units :]
    for unit in range(3 * units):
        gates[unit] = sigmoid(gates[unit])
    for unit in range(units):
        candidate[unit] = tanh(candidate[unit])
    for unit in range(units):
        cell[unit] = forget_gate[unit] * previous_cell[unit] + input_gate[unit] * candidate[unit]
    for unit in range(units):
        hidden[unit] = output_gate[unit] * tanh(cell[unit])


@kernel
def _read_memory(
    context: NDArray, entries: NDArray, rows: NDArray[np.int64], attention: NDArray, read: NDArray
) -> None:
    """Fill `attention` and `read` (equations 4-5) from the [key, value] in `entries[rows]`."""
    units = len(read)
    max_score = np.float32(-np.inf)
    for slot in range(len(rows)):
        attention[slot] = dot(context, entries[rows[slot]])
        max_score = max(max_score, attention[slot])
    total = np.float32(0)
    for slot in range(len(rows)):
        attention[slot] = np.exp(attention[slot] - max_score)
        total += attention[slot]
    for unit in range(units):
        read[unit] = 0
    for slot in range(len(rows)):
        attention[slot] /= total
        add_scaled(read, attention[slot], entries[rows[slot], units:])


@kernel
def _backward(
    units: int,
    slots: int,
    starts: NDArray[np.int64],
    weight: NDArray,
    inputs: NDArray,
    cells: NDArray,
    features: NDArray,
    attentions: NDArray,
    d_features: NDArray,
    d_memory: NDArray,
    d_gates: NDArray,
    d_cells: NDArray,
) -> None:
    memory_width = d_memory.shape[1]
    for group_start in range(0, starts[1], _GROUP_SIZE):
        for time in range(len(starts) - 2, -1, -1):
            start = starts[time] + group_start
            previous_start = starts[max(time - 1, 0)] + group_start
            row_count = max(min(_GROUP_SIZE, starts[time + 1] - start), 0)
            for offset in range(row_count):
                row = start + offset
                sequence = group_start + offset
                context = features[row, :units]
                d_context = d_features[row, :units]
                d_read = d_features[row, units:]
                mean = dot(d_read, features[row, units:])  # of d_read · value, under the attention
                for entry_time in range(max(time - slots, 0), time if memory_width else 0):
                    entry_row = starts[entry_time] + sequence
                    attention = attentions[row, entry_time]
                    d_score = attention * (dot(d_read, inputs[entry_row, units:]) - mean)
                    add_scaled(d_context, d_score, inputs[entry_row])
                    add_scaled(d_memory[entry_row, :units], d_score, context)
                    add_scaled(d_memory[entry_row, units:], attention, d_read)

                if cells.shape[1]:
                    _lstm_backward(
                        inputs[row, memory_width:],
                        cells[previous_start + offset],
                        cells[row],
                        d_context,
                        d_gates[row],
                        d_cells[sequence],
                    )
                    if not time:  # the initial cell state is zero, so the forget gate has no effect
                        for unit in range(units, 2 * units):
                            d_gates[row, unit] = 0
                else:
                    for unit in range(units):
                        d_gates[row, unit] = d_context[unit]
            if time and row_count:
                d_feedback = d_features[previous_start : previous_start + row_count]
                group_d_gates = d_gates[start : start + row_count]
                # With a literal 0, numba would compile `add_product` a second time.
                add_product(d_feedback, np.int64(0), group_d_gates, weight)  # type: ignore[arg-type]


@kernel
def _lstm_backward(
    gates: NDArray,
    previous_cell: NDArray,
    cell: NDArray,
    d_hidden: NDArray,
    d_gates: NDArray,
    d_cell: NDArray,
) -> None:
    """Fill `d_gates`, and backpropagate `d_cell` in place from the next step to the previous one.

    There are three loops because LLVM only vectorizes a loop if it can prove that the arrays in it
    do not overlap, and it gives up on more arrays than these.
    """
    units = len(cell)
    one = np.float32(1)
    input_gate = gates
    forget_gate = gates[units:]
    output_gate = gates[2 * units :]
    candidate = gates[3 * units :]
    d_forget_gate = d_gates[units:]
    d_output_gate = d_gates[2 * units :]
    d_candidate = d_gates[3 * units :]
    for unit in range(units):
        tanh_cell = tanh(cell[unit])
        d_tanh_cell = d_hidden[unit] * output_gate[unit]
        d_output_gate[unit] = d_tanh_cell * tanh_cell * (one - output_gate[unit])
        d_cell[unit] += d_tanh_cell * (one - tanh_cell * tanh_cell)
    for unit in range(units):
        d_activation = d_cell[unit] * input_gate[unit]
        activation = candidate[unit]
        d_gates[unit] = d_activation * activation * (one - input_gate[unit])
        d_candidate[unit] = d_activation * (one - activation * activation)
    for unit in range(units):
        d_cell[unit] = d_previous_cell = d_cell[unit] * forget_gate[unit]
        d_forget_gate[unit] = d_previous_cell * previous_cell[unit] * (one - forget_gate[unit])
