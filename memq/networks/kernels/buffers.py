"""The tensors that the kernels read and write. Each has one row per packed step, unless noted."""

from typing import NamedTuple

from torch import Tensor


class ForwardBuffers(NamedTuple):
    """The activations saved for the backward pass. A tensor that is unused has zero columns."""

    inputs: Tensor
    """[key, value] if there is a memory, followed by the four gates (LSTM) or the context (MQN)."""
    cells: Tensor
    """The LSTM's cell states."""
    features: Tensor
    """[context], or [context, read] if there is a memory."""
    scores: Tensor
    """Context · key, for each earlier time step. The CPU kernel stores their softmax instead."""
    normalizers: Tensor
    """The log-sum-exp of `scores`. Only the GPU kernel uses it."""


class GradientBuffers(NamedTuple):
    """The gradients of the loss with respect to the activations."""

    features: Tensor
    memory: Tensor
    """For [key, value], accumulated over all later steps."""
    gates: Tensor
    """For the remaining columns of `inputs`."""
    cell: Tensor
    """One row per sequence: the gradient that flows into the cell state from the next step."""
