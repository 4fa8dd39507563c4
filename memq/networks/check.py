"""Checks that a network meets the `QNetwork` contract that acting and learning rely on."""

import torch
from torch import Tensor

from memq.errors import InputError
from memq.networks.base import QNetwork, Sequences
from memq.networks.layers import FrameShape
from memq.networks.registry import build_network, import_network
from memq.networks.settings import NetworkSettings
from memq.networks.stacking import SlidingWindow
from memq.world.engine import Action

_EPISODE_LENGTHS = (7, 7, 5, 3)
_FRAME_COUNT = 6
_TOLERANCE = 1e-3  # relative to the largest expected magnitude


def check_network(
    network: QNetwork | type[QNetwork] | str, frame_shape: FrameShape = (32, 32, 3)
) -> None:
    """Raise InputError, a ValueError, unless acting step by step equals the training unroll.

    `network` is an instance on the CPU, or a class or its name, which is built with its default
    settings. `frame_shape` is (height, width, 3).
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if isinstance(network, str):
            network = import_network(network)
        if isinstance(network, type):
            network = network(network.settings_class(), frame_shape, len(Action))
        if violation := _find_violation(network, frame_shape):
            raise InputError(f"{type(network).__name__} {violation}")


@torch.no_grad()
def uses_memory_setting(net: str, settings: NetworkSettings, frame_shape: FrameShape) -> bool:
    """Return whether the Q-values of `net` differ between `memory=0` and an unlimited memory."""

    def compute_q_values(memory: int | None) -> Tensor:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            frames = torch.randint(256, (4, *frame_shape), dtype=torch.uint8)
            overrides = {"memory": memory, "window": None}
            network = build_network(net, settings.model_copy(update=overrides), frame_shape)
        episode = Sequences(torch.arange(len(frames))[None], torch.tensor([len(frames)]))
        return network.unroll(network.encode(frames), episode)

    return not torch.equal(compute_q_values(0), compute_q_values(None))


def _find_violation(network: QNetwork, frame_shape: FrameShape) -> str | None:
    """Describe the first requirement that `network` violates, or return None."""
    parameters = list(network.parameters())
    if not parameters or not all(parameter.requires_grad for parameter in parameters):
        return "must have parameters, all with requires_grad=True; register constants as buffers"
    initial_buffers = [buffer.clone() for buffer in network.buffers()]
    frames = torch.randint(256, (_FRAME_COUNT, *frame_shape), dtype=torch.uint8)
    frame_indices = torch.randint(_FRAME_COUNT, (len(_EPISODE_LENGTHS), max(_EPISODE_LENGTHS)))

    stepped_q = torch.zeros(*frame_indices.shape, len(Action))
    for episode, length in enumerate(_EPISODE_LENGTHS):
        state = network.initial_state(1)
        for time in range(length):
            if not isinstance(state, tuple) or any(tensor.shape[:1] != (1,) for tensor in state):
                return "must have a state that is a tuple of tensors, each with the batch first"
            encoded = network.encode(frames[frame_indices[episode, time, None]])
            q, state = network.step(encoded, state)
            if q.shape != (1, len(Action)):
                return f"must return Q-values of shape (1, {len(Action)}), not {tuple(q.shape)}"
            # A sliding window also attends to the black frames that pad the episode's start.
            attention = None if isinstance(network, SlidingWindow) else network.attention(state)
            if attention is not None and (attention.ndim != 2 or attention.shape[1] > time):
                return (
                    "must return attention as (batch, earlier frames), without the current one;"
                    f" after {time} earlier frames its shape is {tuple(attention.shape)}"
                )
            stepped_q[episode, time] = q[0]
    if not all(map(torch.equal, initial_buffers, network.buffers())):
        return "changes a buffer as it runs, as BatchNorm does, but actors only receive parameters"

    for first_step in 0, 2:
        sequences = Sequences(frame_indices, torch.tensor(_EPISODE_LENGTHS), first_step)
        expected = stepped_q[:, first_step:]
        unrolled_q = network.unroll(network.encode(frames), sequences)
        if not _is_close(expected, unrolled_q):
            return (
                "returns different Q-values from `unroll` and `step`. Check for dropout, state"
                " kept outside `state`, operations across the batch, or an incorrect `unroll`"
            )
        cotangent = torch.randn_like(expected)
        gradients = [_compute_gradient(q, cotangent, parameters) for q in (expected, unrolled_q)]
        if not _is_close(*gradients):
            return "has a different gradient through `unroll` than through `step`"
    return None


def _compute_gradient(q: Tensor, cotangent: Tensor, parameters: list[torch.nn.Parameter]) -> Tensor:
    """Return the gradient of `(q * cotangent).sum()` with respect to `parameters`, flattened."""
    loss = (cotangent * q).sum()
    gradients = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients])


def _is_close(expected: Tensor, actual: Tensor) -> bool:
    atol = _TOLERANCE * expected.abs().max().item()
    return expected.shape == actual.shape and torch.allclose(expected, actual, rtol=0, atol=atol)
