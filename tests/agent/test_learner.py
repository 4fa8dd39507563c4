"""The learner's loss and updates, compared with slow reference implementations."""

import copy
from functools import partial

import numpy as np
import pytest
import torch

from memq.agent.cuda_graphs import pad_to_fixed_shape
from memq.agent.optimizers import Muon
from memq.errors import MemqError
from memq.networks.settings import NETWORKS
from memq.networks.weights import flatten_parameters
from memq.training import builder
from tests.support.components import Components
from tests.support.configs import make_config

SMALL = "task=single camera.width=8 camera.height=8 precision=float32 acting.step_limit=12"
FAST = "learner.batch_size=24 learner.action_gap=0.5 learner.novelty_bonus=0.05"
PAPER = (
    "replay.sampler=steps network.window=3 network.stack=3 learner.loss=sum learner.td_lambda=0"
    " learner.double_q=false learner.bootstrap_timeouts=false learner.clip_rewards=true"
    " learner.optimizer=rmsprop learner.batch_size=200 task=seq"
)


def make_trained_components(overrides=""):
    """Return components after two update groups, and the last response (its frames are cached)."""
    config = make_config(f"{SMALL} acting.env_count=32 learner.target_update_rate=0.1 {overrides}")
    components = Components(config)
    components.act()
    components.train(components.fetch())
    response = components.fetch()
    components.train(response)
    return components, response


def compute_loss(learner, batch, packed=True):
    return learner.loss([torch.tensor(field, device=learner.device) for field in batch], packed)


def compute_gradient(learner, loss):
    gradients = torch.autograd.grad(loss, list(learner.network.parameters()))
    return torch.cat([gradient.ravel() for gradient in gradients]).cpu()


def compute_stepped_q_values(network, frames):
    state = network.initial_state(1)
    q_values = []
    for frame in frames:
        q, state = network.step(network.encode(frame[None]), state)
        q_values.append(q[0])
    return q_values


def compute_reference_loss(learner, batch):
    """Compute the loss and errors one sequence and one step at a time, encoding every frame."""
    settings = learner.settings
    history = batch.frame_indices.shape[1] - batch.actions.shape[1] - 1
    total_loss = 0
    errors = []
    for row, length in enumerate(batch.lengths):
        slots = batch.slots[batch.frame_indices[row, : history + length + 1]]
        frames = learner.frames.take(torch.tensor(slots))
        q_online = compute_stepped_q_values(learner.network, frames)[history:]
        q_target = compute_stepped_q_values(learner.target, frames)[history:]
        q_selector = q_online if settings.double_q else q_target
        values = [q_target[t][q_selector[t].argmax()].item() for t in range(length + 1)]
        if batch.terminal[row] or (batch.timed_out[row] and not settings.bootstrap_timeouts):
            values[-1] = 0
        lambda_return = values[-1]
        magnitudes = []
        for t in reversed(range(length)):
            action = batch.actions[row, t]
            reward = float(batch.rewards[row, t])
            if settings.clip_rewards:
                reward = min(max(reward, -1), 1)
            *earlier_frames, next_frame = frames[: history + t + 2]
            is_new = not any(torch.equal(next_frame, frame) for frame in earlier_frames)
            bonus = min(settings.novelty_bonus, abs(reward) / 2) * (1 if is_new else -1)
            td_lambda = settings.td_lambda
            bootstrap = (1 - td_lambda) * values[t + 1] + td_lambda * lambda_return
            lambda_return = reward + bonus + settings.discount * bootstrap
            gap = (q_target[t].max() - q_target[t][action]).item()
            magnitude = (lambda_return - settings.action_gap * gap - q_online[t][action]).abs()
            huber_loss = magnitude**2 / 2 if magnitude < 1 else magnitude - 0.5
            total_loss += float(batch.importance_weights[row]) * huber_loss
            magnitudes.append(magnitude.item())
        errors.append(0.9 * max(magnitudes) + 0.1 * np.mean(magnitudes))
    return total_loss / (batch.lengths.sum() if settings.loss == "mean" else 1), errors


@pytest.mark.parametrize("hyperparameters", [FAST, PAPER], ids=["fast", "paper"])
@pytest.mark.parametrize("net", NETWORKS)
def test_packed_and_padded_loss_and_gradient_match_reference(net, hyperparameters):
    components, response = make_trained_components(f"net={net} {hyperparameters}")
    learner = components.learner
    batch = response.batches[0]
    end_types = np.arange(len(batch.lengths)) % 3
    batch = batch._replace(
        rewards=batch.rewards * 3,  # beyond the clipping range and the Huber threshold
        terminal=end_types == 1,
        timed_out=end_types == 2,
    )
    expected_loss, expected_errors = compute_reference_loss(learner, batch)
    expected_gradient = compute_gradient(learner, expected_loss)
    for input_batch, packed in ((batch, True), (pad_to_fixed_shape(batch, 50), False)):
        loss, errors = compute_loss(learner, input_batch, packed)
        assert loss.item() == pytest.approx(expected_loss.item(), rel=1e-4)
        np.testing.assert_allclose(errors, expected_errors, atol=1e-5)
        gradient = compute_gradient(learner, loss)
        assert (gradient - expected_gradient).norm() < 1e-4 * expected_gradient.norm()


@pytest.mark.parametrize("net", NETWORKS)
def test_bf16_preserves_gradient_direction(net):
    components, response = make_trained_components(f"net={net} learner.double_q=false")
    gradients = []
    for bf16 in (False, True):
        components.learner.bf16 = bf16
        loss, _ = compute_loss(components.learner, response.batches[0])
        gradients.append(compute_gradient(components.learner, loss))
    assert not torch.equal(*gradients)
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_loss_encodes_distinct_frames_once_and_skips_padding():
    components, response = make_trained_components("learner.batch_size=24")
    batch = response.batches[0]
    row_counts = {}
    for name in ("encoder", "q"):
        getattr(components.learner.network, name).register_forward_hook(
            lambda _, inputs, __, name=name: row_counts.update({name: len(inputs[0])})
        )
    compute_loss(components.learner, batch)
    frames = components.learner.frames.take(torch.tensor(batch.slots))
    assert row_counts["encoder"] == len(frames.unique(dim=0))
    assert row_counts["encoder"] < row_counts["q"] == (batch.lengths + 1).sum()
    assert row_counts["q"] < batch.frame_indices.size


@pytest.mark.parametrize("net", ["dqn", "frmqn"])
def test_pixel_noise_applies_only_to_online_network(net, monkeypatch):
    components, response = make_trained_components(f"net={net} learner.pixel_noise=8")
    encoder_inputs = []

    def record_frames(encode, frames):
        if frames.any():  # ignore the black frame that pads an episode's start
            encoder_inputs.append(frames)
        return encode(frames)

    for network in (components.learner.network, components.learner.target):
        monkeypatch.setattr(network, "encode", partial(record_frames, network.encode))
    compute_loss(components.learner, response.batches[0])
    online_frames, target_frames = encoder_inputs
    assert target_frames.dtype == torch.uint8
    assert (online_frames - target_frames).std().item() == pytest.approx(8, rel=0.05)


def test_priorities_do_not_depend_on_importance_weights():
    components, response = make_trained_components()
    batch = response.batches[0]
    loss, errors = compute_loss(components.learner, batch)
    scaled_batch = batch._replace(importance_weights=batch.importance_weights / 4)
    scaled_loss, scaled_errors = compute_loss(components.learner, scaled_batch)
    assert torch.equal(errors, scaled_errors)
    assert scaled_loss.item() == pytest.approx(loss.item() / 4)


def test_update_matches_adamw_with_clipping_and_polyak_averaging():
    config = make_config(f"{SMALL} learner.target_update_rate=0.25 learner.max_gradient_norm=1e-3")
    components = Components(config)
    components.act()
    learner = components.learner
    response = components.fetch()
    reference = builder.make_learner(config, 12)
    reference.frames.put(response.slots, response.pixels)
    parameters = list(reference.network.parameters())
    learning_rate = config.learner.learning_rate
    optimizer = torch.optim.AdamW(parameters, learning_rate, eps=1e-6, weight_decay=0)
    for batch in response.batches:
        optimizer.zero_grad()
        compute_loss(reference, batch)[0].backward()
        assert torch.nn.utils.clip_grad_norm_(parameters, 1e-3) > 1e-3
        optimizer.step()
        for target, online in zip(reference.target.parameters(), parameters, strict=True):
            target.data += 0.25 * (online.data - target.data)
    learner.train(response, progress=0)
    np.testing.assert_allclose(learner.get_weights(), reference.get_weights(), atol=1e-6)
    torch.testing.assert_close(
        flatten_parameters(learner.target), flatten_parameters(reference.target), atol=1e-6, rtol=0
    )


def test_muon_matches_pytorch_muon_on_matrices_and_adamw_elsewhere():
    torch.manual_seed(0)
    shapes = [torch.Size(shape) for shape in [(8, 3, 4, 4), (8,), (40, 10), (6, 10)]]
    parameters = [torch.randn(shape) for shape in shapes]
    parameters[0] = parameters[0].flatten(1)  # PyTorch's Muon only accepts matrices
    initial_weights = torch.cat([parameter.ravel() for parameter in parameters])
    weights = initial_weights.clone()
    weights.grad = torch.zeros_like(weights)
    optimizers = (
        Muon(weights, torch.tensor(0.01), 0.3, shapes, bf16=False),
        # PyTorch's updates have a root mean square of 0.2, and are computed in bf16.
        torch.optim.Muon(
            parameters[::2], 0.05, 0.06, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"
        ),
        torch.optim.AdamW(parameters[1::2], 0.01, eps=1e-6, weight_decay=0.3),
    )
    for _ in range(5):
        for parameter in parameters:
            parameter.grad = torch.randn_like(parameter)
        torch.cat([parameter.grad.ravel() for parameter in parameters], out=weights.grad)
        for optimizer in optimizers:
            optimizer.step()
    sizes = [shape.numel() for shape in shapes]
    for actual, expected, initial in zip(
        weights.split(sizes), parameters, initial_weights.split(sizes), strict=True
    ):
        assert (actual - expected.ravel()).norm() < 0.03 * (actual - initial).norm()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("optimizer", ["adamw", "muon", "rmsprop"])
@pytest.mark.parametrize("reward", [np.nan, np.inf])
def test_non_finite_loss_raises_and_preserves_weights(reward, optimizer, device):
    overrides = f"learner.optimizer={optimizer} learner.weight_decay=1 device={device}"
    components, response = make_trained_components(overrides)
    weights_before = components.learner.get_weights()
    for batch in response.batches:
        batch.rewards[0, 0] = reward
    with pytest.raises(MemqError, match="no longer finite"):
        components.train(response)
    assert np.array_equal(components.learner.get_weights(), weights_before)


def test_pad_to_fixed_shape_produces_few_shapes():
    _, response = make_trained_components()
    padded_counts = set()
    for frame_count in range(1, 5000):
        batch = response.batches[0]._replace(slots=np.arange(frame_count))
        padded_count = len(pad_to_fixed_shape(batch, 50).slots)
        assert padded_count >= frame_count
        padded_counts.add(padded_count)
    assert len(padded_counts) < 25


@pytest.mark.gpu
@pytest.mark.parametrize("hyperparameters", [FAST, PAPER], ids=["fast", "paper"])
@pytest.mark.parametrize("net", NETWORKS)
def test_cuda_graph_updates_match_cpu(net, hyperparameters):
    components = Components(
        make_config(f"{SMALL} net={net} learner.target_update_rate=0.1 {hyperparameters}")
    )
    cpu_learner = components.learner
    gpu_learner = builder.make_learner(components.config.model_copy(update={"device": "cuda"}), 12)
    initial_weights = cpu_learner.get_weights()
    for progress in (0, 0.6, 0.8, 0.9):
        components.act()
        response = components.fetch()
        cpu_stats, cpu_update = cpu_learner.train(copy.deepcopy(response), progress)
        gpu_stats, gpu_update = gpu_learner.train(copy.deepcopy(response), progress)
        assert gpu_stats.loss == pytest.approx(cpu_stats.loss, rel=1e-2)
        np.testing.assert_allclose(gpu_update.errors, cpu_update.errors, atol=5e-3)
    weight_change = cpu_learner.get_weights() - initial_weights
    device_difference = gpu_learner.get_weights() - cpu_learner.get_weights()
    assert np.linalg.norm(device_difference) < 0.02 * np.linalg.norm(weight_change)
