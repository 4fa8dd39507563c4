"""The loss and its terms, on arrays that are small enough to check by hand."""

import numpy as np
import pytest
import torch

from memq.agent import losses
from memq.agent.optimizers import CenteredRMSProp, get_learning_rate
from memq.agent.settings import LearnerSettings
from memq.replay.buffer import Batch

# Sequence 0 has two steps and ends in a terminal state. Sequence 1 has one step and times out.
# There are two actions, and 99 marks padding.
BATCH = Batch(
    slots=torch.tensor([10, 11]),
    frame_indices=torch.tensor([[0, 1, 0], [1, 0, 0]]),
    actions=torch.tensor([[0, 1], [1, 0]]),
    rewards=torch.tensor([[1.0, 2], [-1, 99]]),
    lengths=torch.tensor([2, 1]),
    terminal=torch.tensor([True, False]),
    timed_out=torch.tensor([False, True]),
    importance_weights=torch.tensor([1, 0.5]),
)
Q_ONLINE = torch.tensor([[[2.0, 0], [3, 0], [5, 6]], [[0, 1], [0, 1], [99, 99]]])
Q_TARGET = torch.tensor([[[1.0, 3], [4, 8], [7, 7]], [[0, 2], [6, 2], [99, 99]]])
SETTINGS = {"discount": 0.5, "td_lambda": 0.5}


def test_compute_loss_matches_worked_example():
    q_online = Q_ONLINE.clone().requires_grad_()
    q_target = Q_TARGET.clone().requires_grad_()
    loss, errors = losses.compute_loss(q_online, q_target, BATCH, LearnerSettings(**SETTINGS))
    # Sequence 0: G1 = 2, since the last state is terminal, and δ1 = 2 − 0 = 2.
    #   At t = 1 the online network selects action 0, which the target network values at 4.
    #   G0 = 1 + 0.5 × (0.5 × 4 + 0.5 × 2) = 2.5, and δ0 = 2.5 − 2 = 0.5.
    # Sequence 1 bootstraps from action 1: G0 = −1 + 0.5 × 2 = 0, and δ0 = 0 − 1 = −1.
    # The Huber losses of 0.5, 2 and −1 are 0.125, 1.5 and 0.5, over 3 steps.
    assert loss.item() == pytest.approx((0.125 + 1.5 + 0.5 * 0.5) / 3)
    assert errors.tolist() == pytest.approx([0.9 * 2 + 0.1 * 1.25, 1])

    # Only the actions taken have a gradient: −importance weight × clip(δ, ±1) / 3.
    loss.backward()
    expected = torch.tensor([[[-0.5, 0], [0, -1], [0, 0]], [[0, 0.5], [0, 0], [0, 0]]]) / 3
    torch.testing.assert_close(q_online.grad, expected)
    assert q_target.grad is None


@pytest.mark.parametrize(
    ("overrides", "td_errors"),
    [
        ({}, [0.5, 2, -1]),  # δ0 and δ1 of sequence 0, then δ0 of sequence 1
        ({"double_q": False}, [1.5, 2, 1]),  # the next values are 8 and 6, not 4 and 2
        ({"bootstrap_timeouts": False}, [0.5, 2, -2]),  # sequence 1 has G0 = −1
        ({"td_lambda": 0}, [1, 2, -1]),  # sequence 0 has G0 = 1 + 0.5 × 4
        ({"clip_rewards": True}, [0.25, 1, -1]),  # sequence 0 has r1 = 1
        ({"action_gap": 0.5}, [-0.5, 2, -1]),  # the target's gaps are 2, 0 and 0
        ({"novelty_bonus": 0.75}, [0.8125, 1.25, -0.5]),  # the rewards are 1.5, 1.25 and −0.5
    ],
    ids=str,
)
def test_compute_loss_applies_setting(overrides, td_errors):
    settings = LearnerSettings(**SETTINGS | overrides, loss="sum")
    loss, _ = losses.compute_loss(Q_ONLINE, Q_TARGET, BATCH, settings)
    magnitudes = np.abs(td_errors)
    huber_losses = np.where(magnitudes < 1, magnitudes**2 / 2, magnitudes - 0.5)
    assert loss.item() == pytest.approx(huber_losses @ [1, 1, 0.5])


def test_compute_loss_reads_no_tensor_values_on_host():
    """Reading a meta tensor's value raises, as it would during the capture of a CUDA graph."""
    settings = LearnerSettings(
        action_gap=0.5, novelty_bonus=0.1, clip_rewards=True, bootstrap_timeouts=False
    )
    batch = Batch(*(field.to("meta") for field in BATCH))
    loss, errors = losses.compute_loss(Q_ONLINE.to("meta"), Q_TARGET.to("meta"), batch, settings)
    assert (loss.shape, errors.shape) == ((), (2,))


def test_lambda_returns_match_worked_example():
    r_t = torch.tensor([[1.0, 2, 99]])
    v_tp1 = torch.tensor([[8.0, 4, 99]])
    mask_t = torch.tensor([[True, True, False]])
    # G1 = 2 + 0.5 × 4 = 4, and G0 = 1 + 0.5 × (0.75 × 8 + 0.25 × 4) = 4.5.
    assert losses.lambda_returns(r_t, v_tp1, mask_t, 0.5, 0.25).tolist() == [[4.5, 4, 0]]


@pytest.mark.parametrize("td_lambda", [0, 0.8, 1])
def test_lambda_returns_match_recursion(td_lambda):
    torch.manual_seed(0)
    r_t, v_tp1 = torch.randn(2, 3, 9, dtype=torch.float64)
    lengths = torch.tensor([9, 4, 1])
    mask_t = torch.arange(9) < lengths[:, None]
    returns = losses.lambda_returns(r_t, v_tp1, mask_t, 0.9, td_lambda)
    for row, length in enumerate(lengths):
        expected = v_tp1[row, length - 1]
        for t in reversed(range(length)):
            expected = r_t[row, t] + 0.9 * ((1 - td_lambda) * v_tp1[row, t] + td_lambda * expected)
            assert returns[row, t].item() == pytest.approx(expected.item())


def test_greedy_values_separate_selection_from_evaluation():
    q_selector = torch.tensor([[[1.0, 3, 2]]])
    q_evaluator = torch.tensor([[[7.0, 5, 9]]])
    assert losses.greedy_values(q_selector, q_evaluator).item() == 5


def test_novelty_signs_mark_frames_new_to_sequence():
    frame_ids = torch.tensor([[7, 8, 8, 9, 7], [9, 7, 8, 6, 5]])
    assert losses.novelty_signs(frame_ids).tolist() == [[1, -1, 1, -1], [1, 1, 1, 1]]


def test_action_gap_is_zero_for_best_action():
    q_t = torch.tensor([[[1.0, 4, 2], [1, 4, 2]]])
    assert losses.action_gaps(q_t, torch.tensor([[1, 0]])).tolist() == [[0, 3]]


def test_sequence_errors_mix_max_and_mean():
    errors = losses.sequence_errors(torch.tensor([[1.0, -3, 0, 0]]), torch.tensor([2]))
    assert errors.item() == pytest.approx(0.9 * 3 + 0.1 * 2)


def test_rmsprop_is_centered_with_epsilon_inside_square_root():
    weights = torch.zeros(5, dtype=torch.float64)
    optimizer = CenteredRMSProp(weights, torch.tensor(0.5), weight_decay=0)
    expected = np.zeros(5)
    mean = mean_square = 0
    for gradient in np.random.default_rng(0).normal(size=(10, 5)):
        weights.grad = torch.tensor(gradient)
        optimizer.step()
        mean = 0.95 * mean + 0.05 * gradient
        mean_square = 0.95 * mean_square + 0.05 * gradient**2
        expected -= 0.5 * gradient / np.sqrt(mean_square - mean**2 + 0.01)
    np.testing.assert_allclose(weights, expected)


def test_learning_rate_is_constant_then_decays():
    settings = LearnerSettings(learning_rate=2, final_lr_fraction=0.1)
    rates = [get_learning_rate(settings, progress) for progress in (0, 0.5, 0.75, 1, 1.2)]
    assert rates == pytest.approx([2, 2, 1.1, 0.2, 0.2])
