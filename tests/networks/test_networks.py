"""The five networks: their equations, their unroll, and their checkpoint layout."""

import numpy as np
import pytest
import torch

from memq.networks.base import Sequences
from memq.networks.registry import build_network
from memq.networks.settings import NETWORKS, NetworkSettings
from memq.networks.weights import flatten_parameters, unwrap_network
from tests.support.reference import ReferenceNetwork

SMALL_SETTINGS = {"filters": 3, "units": 6, "stack": 3}
VARIANTS = [{}, {"memory": 2}, {"memory": 0}, {"window": 4}, {"window": 1}]

# The parameters of memq 0.2.0 with default settings, in order. Checkpoints store these names.
ENCODER_SHAPES = {
    "encoder.first.weight": (32, 3, 4, 4),
    "encoder.first.bias": (32,),
    "encoder.second.weight": (64, 32, 4, 4),
    "encoder.second.bias": (64,),
}
HIDDEN_SHAPES = {"hidden.weight": (256, 4096), "hidden.bias": (256,)}
HEAD_SHAPES = {"q.weight": (6, 256), "q.bias": (6,)}
RELEASED_SHAPES = {
    "dqn": {
        **ENCODER_SHAPES,
        "encoder.first.weight": (32, 36, 4, 4),
        **HIDDEN_SHAPES,
        **HEAD_SHAPES,
    },
    "drqn": {
        **ENCODER_SHAPES,
        **HIDDEN_SHAPES,
        "project.weight": (1024, 256),
        "project.bias": (1024,),
        "recurrent.weight": (1024, 256),
        "recurrent.bias": (1024,),
        **HEAD_SHAPES,
    },
    "mqn": {
        **ENCODER_SHAPES,
        "project.weight": (768, 4096),
        "project.bias": (768,),
        "mix.weight": (256, 256),
        **HEAD_SHAPES,
    },
    "rmqn": {
        **ENCODER_SHAPES,
        "project.weight": (1536, 4096),
        "project.bias": (1536,),
        "mix.weight": (256, 256),
        **HEAD_SHAPES,
        "recurrent.weight": (1024, 256),
        "recurrent.bias": (1024,),
    },
    "frmqn": {
        **ENCODER_SHAPES,
        "project.weight": (1536, 4096),
        "project.bias": (1536,),
        "mix.weight": (256, 256),
        **HEAD_SHAPES,
        "recurrent.weight": (1024, 512),
        "recurrent.bias": (1024,),
    },
}


def make_network(net, frame_shape=(8, 12, 3), gain=3, **values):
    """Return a float64 network and its settings. A `gain` of 3 makes attention non-uniform."""
    torch.manual_seed(0)
    settings = NetworkSettings(**values)
    network = build_network(net, settings, frame_shape).double()
    flatten_parameters(network).mul_(gain)
    return network, settings


def make_frames(count, frame_shape=(8, 12, 3)):
    pixels = np.random.default_rng(1).integers(256, size=(count, *frame_shape), dtype=np.uint8)
    return torch.from_numpy(pixels)


@torch.no_grad()
def run_steps(network, frames):
    """Return the Q-values and the attention at each step of one episode."""
    state = network.initial_state(1)
    outputs = []
    for frame in frames:
        q_values, state = network.step(network.encode(frame[None]), state)
        outputs.append((q_values[0], network.attention(state)))
    return outputs


def compute_stepped_q_values(network, frames):
    return torch.stack([q_values for q_values, _ in run_steps(network, frames)])


def assert_matches_reference(net, network, settings, frames):
    expected_outputs = ReferenceNetwork(net, unwrap_network(network), settings).run(frames.numpy())
    for output, expected_output in zip(run_steps(network, frames), expected_outputs, strict=True):
        q_values, attention = output
        expected_q_values, expected_attention = expected_output
        np.testing.assert_allclose(q_values, expected_q_values, atol=1e-9)
        if expected_attention is None:
            assert attention is None
        else:
            np.testing.assert_allclose(attention[0], expected_attention, atol=1e-9)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("net", NETWORKS)
def test_step_matches_paper_equations(net, variant):
    network, settings = make_network(net, **SMALL_SETTINGS, **variant)
    assert_matches_reference(net, network, settings, make_frames(6))


@pytest.mark.parametrize(
    ("net", "parameter_count"),
    list(zip(NETWORKS, [1_101_670, 1_611_110, 3_247_974, 6_657_638, 6_919_782], strict=True)),
)
def test_default_network_matches_paper_size_and_equations(net, parameter_count):
    network, settings = make_network(net, (32, 32, 3), gain=1)
    assert sum(parameter.numel() for parameter in network.parameters()) == parameter_count
    assert_matches_reference(net, network, settings, make_frames(4, (32, 32, 3)))


@pytest.mark.parametrize("window", [None, 4])
@pytest.mark.parametrize("net", NETWORKS)
def test_parameter_names_and_shapes_match_released_checkpoints(net, window):
    network = unwrap_network(build_network(net, NetworkSettings(window=window), (32, 32, 3)))
    shapes = [(name, tuple(tensor.shape)) for name, tensor in network.state_dict().items()]
    assert shapes == list(RELEASED_SHAPES[net].items())


@pytest.mark.parametrize("first", [0, 1, 3])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("net", NETWORKS)
def test_unroll_matches_step(net, variant, first):
    network, _ = make_network(net, **SMALL_SETTINGS, **variant)
    frames = make_frames(5)
    lengths = [9, 9, 6, 4]
    frame_indices = torch.randint(5, (4, 10))
    sequences = Sequences(frame_indices, torch.tensor(lengths), first)
    with torch.no_grad():
        q_values = network.unroll(network.encode(frames), sequences)
    assert q_values.shape == (4, 10 - first, 6)
    for row, length in enumerate(lengths):
        expected = compute_stepped_q_values(network, frames[frame_indices[row, :length]])
        torch.testing.assert_close(q_values[row, : length - first], expected[first:])
        assert not q_values[row, length - first :].any()


def test_weights_load_with_different_memory_size_or_window():
    trained, _ = make_network("frmqn", **SMALL_SETTINGS, memory=2)
    windowed, _ = make_network("frmqn", gain=0, **SMALL_SETTINGS, window=6)
    unwrap_network(windowed).load_state_dict(trained.state_dict())
    frames = make_frames(8)
    _, attention = run_steps(trained, frames)[-1]
    assert attention.shape == (1, 2)
    _, attention = run_steps(windowed, frames)[-1]
    assert attention.shape == (1, 5)
    assert attention.sum().item() == pytest.approx(1)
    assert attention.std() > 0.01


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("net", NETWORKS)
def test_bf16_step_and_unroll_are_close_to_float64(net, device):
    network, _ = make_network(net, gain=1, filters=8, units=64)
    network.to(device)
    frames = make_frames(50).to(device)
    expected = compute_stepped_q_values(network, frames)
    sequences = Sequences(torch.arange(50, device=device)[None], torch.tensor([50]))
    network.float()
    with torch.autocast(device, torch.bfloat16), torch.no_grad():
        stepped = compute_stepped_q_values(network, frames)
        unrolled = network.unroll(network.encode(frames), sequences)[0]
    for q_values in (stepped, unrolled):
        assert q_values.dtype == torch.float32
        assert (q_values - expected).norm() < 0.01 * expected.norm()
