"""The learner: it trains on batches from the replay buffer, and returns their new priorities."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from memq.agent.cuda_graphs import GraphedUpdate, pad_frames, pad_to_fixed_shape
from memq.agent.frame_cache import FrameCache
from memq.agent.losses import compute_loss
from memq.agent.optimizers import get_learning_rate, make_optimizer
from memq.agent.settings import LearnerSettings
from memq.errors import MemqError
from memq.networks.base import QNetwork, Sequences
from memq.networks.weights import flatten_parameters, load_weights
from memq.replay.buffer import Batch, PriorityUpdate, SampleResponse


class LearnerStats(NamedTuple):
    """Statistics of one update group. `loss` and `gradient_norm` are means over its updates."""

    updates: int
    trained_steps: int
    loss: float
    gradient_norm: float
    learning_rate: float
    min_importance_weight: float
    """The smallest importance weight: 1 if episodes are sampled uniformly."""


class LearnerState(NamedTuple):
    """The learner's part of a checkpoint."""

    updates: int
    trained_steps: int
    vectors: dict[str, NDArray[np.float32]]
    """By stored key: "weights", and optionally "target" and the moments "mean", "mean_square"."""
    optimizer_steps: int = 0


class Learner:
    """Trains `network` and updates its target network.

    `table_shape` is the shape of the replay buffer's frame table, (capacity, height, width, 3).
    `max_length` is the most trained steps in a sequence. `seed` seeds the pixel noise.
    """

    def __init__(
        self,
        network: QNetwork,
        settings: LearnerSettings,
        table_shape: tuple[int, ...],
        max_length: int,
        bf16: bool = False,
        seed: int = 0,
    ) -> None:
        self.network = network
        self.settings = settings
        self.bf16 = bf16
        self._seed = seed
        self.updates = self.trained_steps = 0
        self.target = copy.deepcopy(network) if settings.target_update_rate < 1 else None
        self._target_weights = flatten_parameters(self.target) if self.target else None
        self._weights = flatten_parameters(network)
        self._weights.grad = self._gradient = torch.zeros_like(self._weights)
        self.device = self._weights.device
        self.frames = FrameCache(table_shape, self.device)

        self._scheduled_learning_rate = torch.zeros((), device=self.device)
        self._learning_rate = torch.zeros((), device=self.device)
        shapes = [parameter.shape for parameter in network.parameters()]
        self._optimizer = make_optimizer(settings, self._weights, self._learning_rate, shapes, bf16)
        pad = partial(pad_to_fixed_shape, max_length=max_length)
        self._graphed_update = GraphedUpdate(self._update, pad) if self._weights.is_cuda else None

    def get_weights(self) -> NDArray[np.float32]:
        """Return a copy of the online network's parameters, as one vector."""
        return self._weights.to("cpu", copy=True).numpy()

    def get_state(self) -> LearnerState:
        """Return a copy of all state that is needed to resume training."""
        tensors = self._get_vectors()
        vectors = {key: tensor.to("cpu", copy=True).numpy() for key, tensor in tensors.items()}
        optimizer_steps = int(self._optimizer.step_count)
        return LearnerState(self.updates, self.trained_steps, vectors, optimizer_steps)

    def set_state(self, state: LearnerState) -> None:
        """Restore `state` into a new learner.

        If `state` has only weights, the target network copies them, and the moments stay zero.
        """
        self.updates = state.updates
        self.trained_steps = state.trained_steps
        saved_vectors = {"target": state.vectors["weights"]} | state.vectors
        for key, vector in self._get_vectors().items():
            if key in saved_vectors:
                load_weights(vector, saved_vectors[key])
        self._optimizer.step_count.fill_(state.optimizer_steps)

    def train(
        self, response: SampleResponse, progress: float
    ) -> tuple[LearnerStats, PriorityUpdate]:
        """Run one update for each batch of `response`.

        `progress` is the fraction of the run's budget that is used, and sets the learning rate. The
        pixel noise is seeded from the update count, so it has no state to checkpoint.
        """
        self.frames.put(response.slots, response.pixels)
        learning_rate = get_learning_rate(self.settings, progress)
        self._scheduled_learning_rate.fill_(learning_rate)
        if self.settings.pixel_noise:
            torch.manual_seed(np.random.default_rng([self._seed, self.updates]).integers(2**63))

        update = self._graphed_update or self._update_packed
        results = torch.stack([update(batch) for batch in response.batches]).cpu().numpy()
        if not np.isfinite(results).all():
            raise MemqError(
                "the loss or its gradient is no longer finite; try a lower learner.learning_rate"
            )
        loss, norm = results[:, :2].mean(axis=0).tolist()
        step_count = sum(int(batch.lengths.sum()) for batch in response.batches)
        self.updates += len(results)
        self.trained_steps += step_count
        min_weight = min(float(batch.importance_weights.min()) for batch in response.batches)
        stats = LearnerStats(len(results), step_count, loss, norm, learning_rate, min_weight)
        return stats, PriorityUpdate(response.episode_ids, results[:, 2:].ravel())

    def loss(self, fields: Sequence[Tensor], packed: bool) -> tuple[Tensor, Tensor]:
        """Run both networks on a batch, and return the result of `compute_loss`.

        `fields` are the fields of a `Batch`, as tensors. If `packed`, the networks skip padding,
        which requires reading the lengths on the host. Otherwise all shapes are static.
        """
        batch = Batch(*fields)
        batch_size, step_count = batch.actions.shape
        history = batch.frame_indices.shape[1] - step_count - 1
        lengths = batch.lengths if packed else torch.full((batch_size,), step_count)
        sequences = Sequences(batch.frame_indices, history + lengths + 1, history)
        frames = online_frames = self.frames.take(batch.slots)
        if self.settings.pixel_noise:
            online_frames = frames.float()
            online_frames.add_(torch.randn_like(online_frames), alpha=self.settings.pixel_noise)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            q_online = q_target = self.network.unroll(self.network.encode(online_frames), sequences)
            if self.target:
                with torch.no_grad():
                    q_target = self.target.unroll(self.target.encode(frames), sequences)
        dtype = self._weights.dtype  # a custom network's Q-values may be bf16
        return compute_loss(q_online.to(dtype), q_target.to(dtype), batch, self.settings)

    def _get_vectors(self) -> dict[str, Tensor]:
        moments = {"mean": self._optimizer.mean, "mean_square": self._optimizer.mean_square}
        target = {} if self._target_weights is None else {"target": self._target_weights}
        return {"weights": self._weights, **target, **moments}

    def _update_packed(self, batch: Batch) -> Tensor:
        """Run one update on a CPU.

        oneDNN compiles and caches a kernel for each frame count, so the count is rounded up:
        encoding a few duplicate frames costs less.
        """
        return self._update(*map(torch.tensor, pad_frames(batch, 1, bits=5)), packed=True)

    def _update(self, *fields: Tensor, packed: bool = False) -> Tensor:
        """Run one update, and return [loss, gradient norm, the TD error of each sequence...].

        A CUDA graph cannot branch, so an update with a non-finite loss or gradient is not skipped:
        it runs with a zero gradient and a zero learning rate.
        """
        loss, errors = self.loss(fields, packed)
        parameters = list(self.network.parameters())
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        torch.cat([gradient.reshape(-1) for gradient in gradients], out=self._gradient)
        norm = self._gradient.dot(self._gradient).sqrt()

        is_finite = (loss + norm).isfinite()
        clip_scale = (self.settings.max_gradient_norm / norm).clamp(max=1)
        self._gradient.mul_(clip_scale * is_finite).nan_to_num_(0, 0, 0)
        self._learning_rate.copy_(self._scheduled_learning_rate * is_finite)
        self._optimizer.step()
        if self._target_weights is not None:
            self._target_weights.lerp_(self._weights, self.settings.target_update_rate)
        return torch.cat([loss.detach()[None], norm[None], errors])
