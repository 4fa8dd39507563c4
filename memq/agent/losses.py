"""The loss and its terms, as pure functions of tensors of shape (batch, time, ...).

A suffix gives a tensor's time step: `a_t` is the action taken in the state whose Q-values are
`q_t`, `r_t` is its reward, and `v_tp1` is the value of the state at t + 1. Updates are captured in
CUDA graphs, so no function here may read a tensor's value on the host.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from memq.agent.settings import LearnerSettings
from memq.replay.buffer import Batch


def compute_loss(
    q_online: Tensor, q_target: Tensor, batch: Batch[Tensor], settings: LearnerSettings
) -> tuple[Tensor, Tensor]:
    """Return the Q(λ) loss of `batch`, a scalar, and the TD error for each priority, (batch,).

    `q_online` and `q_target` are (batch, steps + 1, actions): the two networks' Q-values before
    each trained step, and after the last. No gradient flows into `q_target`.

    With the λ-return G_t, the TD error is δ_t = G_t − action_gap × gap_t − Q(s_t, a_t). The gap
    term is advantage learning (Bellemare et al. 2016). The loss is the importance-weighted sum or
    mean of Huber(δ_t), whose gradient is δ_t clipped to ±1.
    """
    q_target = q_target.detach()
    a_t = batch.actions
    steps_left_t = batch.lengths[:, None] - torch.arange(a_t.shape[1], device=a_t.device)
    mask_t = steps_left_t > 0

    q_selector = q_online if settings.double_q else q_target
    v_tp1 = greedy_values(q_selector[:, 1:], q_target[:, 1:])
    terminal = batch.terminal if settings.bootstrap_timeouts else batch.terminal | batch.timed_out
    v_tp1 = torch.where((steps_left_t == 1) & terminal[:, None], 0, v_tp1)

    r_t = shaped_rewards(batch, settings)
    target_t = lambda_returns(r_t, v_tp1, mask_t, settings.discount, settings.td_lambda)
    if settings.action_gap:
        target_t = target_t - settings.action_gap * action_gaps(q_target[:, :-1], a_t)
    td_error_t = torch.where(mask_t, target_t - action_values(q_online[:, :-1], a_t), 0)

    loss_t = F.huber_loss(td_error_t, torch.zeros_like(td_error_t), reduction="none")
    loss = (batch.importance_weights * loss_t.sum(dim=1)).sum()
    if settings.loss == "mean":
        loss = loss / batch.lengths.sum()
    return loss, sequence_errors(td_error_t.detach(), batch.lengths)


def action_values(q_t: Tensor, a_t: Tensor) -> Tensor:
    """Return Q(s_t, a_t), (batch, time), from `q_t`, (batch, time, actions)."""
    return q_t.gather(2, a_t[..., None])[..., 0]


def greedy_values(q_selector: Tensor, q_evaluator: Tensor) -> Tensor:
    """Return the value in `q_evaluator` of the best action in `q_selector` (double Q-learning)."""
    return action_values(q_evaluator, q_selector.argmax(dim=2))


def action_gaps(q_t: Tensor, a_t: Tensor) -> Tensor:
    """Return max_a Q(s_t, a) − Q(s_t, a_t), (batch, time), from `q_t`, (batch, time, actions)."""
    return q_t.amax(dim=2) - action_values(q_t, a_t)


def shaped_rewards(batch: Batch[Tensor], settings: LearnerSettings) -> Tensor:
    """Return the rewards of `batch`, (batch, steps), with clipping and the novelty bonus applied.

    The bonus is capped at half the reward's magnitude: if it exceeded the step penalty, prolonging
    an episode would raise the return. Slots identify frames, because the frame table has no
    duplicates.
    """
    r_t = batch.rewards.clamp(-1, 1) if settings.clip_rewards else batch.rewards
    if not settings.novelty_bonus:
        return r_t
    sign_t = novelty_signs(batch.slots[batch.frame_indices])[:, -r_t.shape[1] :]
    return r_t + sign_t * (r_t.abs() / 2).clamp(max=settings.novelty_bonus)


def novelty_signs(frame_ids: Tensor) -> Tensor:
    """Return 1 for each step whose next frame is new in its sequence, else −1.

    `frame_ids` is (batch, time + 1), and the result is (batch, time).
    """
    is_repeat = (frame_ids[:, :, None] == frame_ids[:, None, :]).tril(-1).any(dim=2)
    return 1 - 2 * is_repeat[:, 1:].int()


def lambda_returns(
    r_t: Tensor, v_tp1: Tensor, mask_t: Tensor, discount: float, td_lambda: float
) -> Tensor:
    """Return Peng's Q(λ) returns: G_t = r_t + γ ((1 − λ) v_t+1 + λ G_t+1).

    At a sequence's last step, G_t = r_t + γ v_t+1. All tensors are (batch, time). `v_tp1` is 0 for
    a terminal state, and `mask_t` is false on padding. The recursion is computed as one product
    with a triangular matrix of powers of γλ.
    """
    mask_tp1 = torch.cat([mask_t[:, 1:], torch.zeros_like(mask_t[:, :1])], dim=1)
    terms = r_t + discount * torch.where(mask_tp1, (1 - td_lambda) * v_tp1, v_tp1)
    time = torch.arange(r_t.shape[1], device=r_t.device, dtype=v_tp1.dtype)
    powers = torch.tril((discount * td_lambda) ** (time[:, None] - time).clamp(min=0))
    return torch.where(mask_t, terms, 0) @ powers


def sequence_errors(td_error_t: Tensor, lengths: Tensor) -> Tensor:
    """Return 0.9 max |δ| + 0.1 mean |δ| for each sequence (Kapturowski et al. 2019).

    `td_error_t` is (batch, time) and 0 on padding. `lengths` and the result are (batch,).
    """
    magnitudes = td_error_t.abs()
    return 0.9 * magnitudes.amax(dim=1) + 0.1 * magnitudes.sum(dim=1) / lengths
