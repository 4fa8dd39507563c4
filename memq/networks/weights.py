"""A network's weights as one flat vector."""

import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from memq.networks.base import QNetwork
from memq.networks.stacking import SlidingWindow

Weights = NDArray[np.float32]
"""All parameters of a network, concatenated into one vector."""


def unwrap_network(network: QNetwork) -> QNetwork:
    """Return `network` without its `SlidingWindow`, so that parameter names do not depend on it."""
    return network.inner if isinstance(network, SlidingWindow) else network


def flatten_parameters(network: QNetwork) -> Tensor:
    """Make the parameters of `network` views of one vector, for bulk updates, and return it."""
    with torch.no_grad():
        vector = parameters_to_vector(network.parameters())
    vector_to_parameters(vector, network.parameters())
    return vector


def load_weights(vector: Tensor, weights: Weights) -> None:
    """Copy `weights` into `vector`, a result of `flatten_parameters`.

    PyTorch's warning about a read-only array is suppressed, because `weights` is only read.
    """
    with warnings.catch_warnings(action="ignore"):
        vector.copy_(torch.from_numpy(weights))


def has_fast_bf16(device: str) -> bool:
    """Return whether `device`, "cpu" or "cuda", has native bfloat16 instructions."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
