"""Compares the fused kernels with autograd through the networks' `advance`."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from memq.networks.base import QNetwork
from memq.networks.kernels import cpu, vector_math
from memq.networks.kernels.unroll import compute_fused_features
from memq.networks.registry import build_network
from memq.networks.settings import NetworkSettings
from memq.networks.weights import flatten_parameters

RECURRENT_NETS = ["drqn", "mqn", "rmqn", "frmqn"]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # without a GPU, Triton is interpreted
FRAME_COUNT = 11


def compute_outputs(network, encoded, features):
    """Return `features` and the gradients of a fixed projection of them, in float64."""
    cotangent = torch.randn(features.shape, generator=torch.Generator().manual_seed(1))
    inputs = [encoded, *(network.recurrent.parameters() if network.recurrent else ())]
    gradients = torch.autograd.grad((features * cotangent.to(features)).sum(), inputs)
    return [output.detach().cpu().double() for output in (features, *gradients)]


def compute_relative_errors(kernels, net, batch_sizes, dtype, device, **settings):
    """Return the relative error of `kernels` in the features, then in each gradient."""
    torch.manual_seed(0)
    reference = build_network(net, NetworkSettings(filters=2, **settings), (4, 4, 3)).double()
    flatten_parameters(reference).mul_(2)
    encoded = torch.randn(FRAME_COUNT, reference.project.out_features) * 2 / reference.units**0.25
    encoded = encoded.to(dtype).double().requires_grad_()
    frame_indices = torch.randint(FRAME_COUNT, (sum(batch_sizes),))
    features = QNetwork.advance_packed(reference, encoded, frame_indices, batch_sizes)
    expected_outputs = compute_outputs(reference, encoded, features)

    fused = copy.deepcopy(reference).to(device, torch.promote_types(dtype, torch.float32))
    encoded = encoded.detach().to(device, dtype).requires_grad_()
    arguments = frame_indices.to(device), batch_sizes, fused.recurrent, fused.units, fused.slots
    outputs = compute_outputs(fused, encoded, compute_fused_features(kernels, encoded, *arguments))
    return torch.stack(
        [
            (actual - expected).norm() / expected.norm().clamp(min=1e-9)
            for actual, expected in zip(outputs, expected_outputs, strict=True)
        ]
    )


@pytest.mark.parametrize("batch_sizes", [[19, 19, 16, 11, 8, 2, 1], [3]], ids=["ragged", "short"])
@pytest.mark.parametrize("memory", [None, 3, 0])
@pytest.mark.parametrize("net", RECURRENT_NETS)
def test_cpu_kernels_match_autograd(net, memory, batch_sizes):
    settings = {"units": 22, "memory": memory}
    for dtype, tolerance in ((torch.float64, 1e-12), (torch.float32, 1e-5)):
        errors = compute_relative_errors(cpu, net, batch_sizes, dtype, "cpu", **settings)
        assert (errors < tolerance).all()


def test_cpu_tanh_matches_libm_and_propagates_nan():
    inputs = np.float32([*np.linspace(-12, 12, 20_001), *np.logspace(-30, 38, 99), -np.inf])
    actual = np.array([vector_math.tanh(x) for x in inputs])
    np.testing.assert_allclose(actual, np.tanh(inputs.astype(np.float64)), rtol=4e-7, atol=0)
    assert np.isnan(vector_math.tanh(np.float32("nan")))


@pytest.mark.parametrize("memory", [None, 3, 0])
@pytest.mark.parametrize("net", RECURRENT_NETS)
def test_gpu_kernels_match_autograd(net, memory, monkeypatch):
    pytest.importorskip("triton")
    from memq.networks.kernels import gpu

    monkeypatch.setattr(gpu, "_TILE_SIZE", 4 * 32)  # so that a few steps span several blocks
    settings = {"units": 22, "memory": memory}
    errors = compute_relative_errors(gpu, net, [2] * 7, torch.float32, DEVICE, **settings)
    assert (errors < 1e-5).all()


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 4e-2)])
@pytest.mark.parametrize("net", RECURRENT_NETS)
def test_gpu_kernels_match_autograd_at_paper_size(net, dtype, tolerance):
    from memq.networks.kernels import gpu

    assert (compute_relative_errors(gpu, net, [32] * 51, dtype, "cuda") < tolerance).all()


GRADIENT_SCRIPT = """
import torch
from memq.networks.kernels import cpu
from memq.networks.kernels.unroll import compute_fused_features

torch.manual_seed(0)
recurrent = torch.nn.Linear(32, 64)
encoded = torch.randn(11, 96, requires_grad=True)
batch_sizes = [19, 19, 16, 11, 8, 2, 1]
index = torch.randint(11, (sum(batch_sizes),))
features = compute_fused_features(cpu, encoded, index, batch_sizes, recurrent, 16, None)
print(torch.autograd.grad((features * torch.randn_like(features)).sum(), encoded)[0].tolist())
"""


def test_cpu_kernels_give_identical_gradients_when_compiled_and_cached(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", GRADIENT_SCRIPT]
    compiled = subprocess.check_output(command, env=environment)
    assert list(tmp_path.rglob("*.nbc"))
    assert subprocess.check_output(command, env=environment) == compiled
