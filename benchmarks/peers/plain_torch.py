"""The learner baseline: memq's networks and loss, trained with ordinary PyTorch.

Every step's frame is encoded, autograd differentiates a Python loop over time, and the optimizer
is from `torch.optim`. It is AdamW even where memq uses Muon, whose step is more expensive.
"""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from memq.agent.cuda_graphs import GraphedUpdate, pad_frames
from memq.config.schema import Config
from memq.networks.base import QNetwork
from memq.networks.stacking import DQN
from memq.replay.buffer import Batch, SampleResponse
from memq.training import builder


class PlainLearner:
    """Uses the networks, frame cache and loss of a memq `learner`, without its optimizations.

    With `is_padded`, every batch is padded to `max_episode_length` steps. All batches then have
    one shape, and on a GPU they run as one CUDA graph.
    """

    def __init__(self, config: Config, max_episode_length: int, is_padded: bool = False) -> None:
        self.learner = builder.make_learner(config, max_episode_length)
        self._max_episode_length = max_episode_length
        self._is_padded = is_padded
        self._settings = config.learner
        for network in filter(None, (self.learner.network, self.learner.target)):
            for module in network.modules():
                _disable_fast_paths(module)
        self._parameters = list(self.learner.network.parameters())
        self._optimizer = _make_optimizer(config, self._parameters)
        self._graphed_update = None
        if is_padded and config.device == "cuda":
            self._graphed_update = GraphedUpdate(self._update, lambda batch: batch)

    def train(self, response: SampleResponse) -> NDArray[np.float32]:
        """Run one update for each batch of `response`, and return each sequence's TD error."""
        self.learner.frames.put(response.slots, response.pixels)
        update = self._graphed_update or self._update_eagerly
        errors = [update(self._duplicate_frames(batch)) for batch in response.batches]
        return torch.cat(errors).cpu().numpy()

    def _duplicate_frames(self, batch: Batch) -> Batch:
        """Undo the deduplication of `batch`, so that each step has a frame of its own to encode."""
        if self._is_padded:
            padding = (0, 0), (0, self._max_episode_length - batch.actions.shape[1])
            batch = batch._replace(
                frame_indices=np.pad(batch.frame_indices, padding),
                actions=np.pad(batch.actions, padding),
                rewards=np.pad(batch.rewards, padding),
            )
        frame_count = batch.frame_indices.shape[1]
        history_length = frame_count - batch.actions.shape[1] - 1
        mask = (np.arange(frame_count) <= history_length + batch.lengths[:, None]) | self._is_padded
        frame_indices = np.cumsum(mask).reshape(mask.shape) - 1
        return batch._replace(
            slots=batch.slots[batch.frame_indices[mask]], frame_indices=frame_indices
        )

    def _update_eagerly(self, batch: Batch) -> Tensor:
        device = self.learner.device
        # As in memq's learner, padding keeps oneDNN from compiling for every frame count.
        fields = (torch.tensor(field, device=device) for field in pad_frames(batch, 1, bits=5))
        return self._update(*fields, is_packed=not self._is_padded and device.type == "cpu")

    def _update(self, *fields: Tensor, is_packed: bool = False) -> Tensor:
        loss, errors = self.learner.loss(fields, is_packed)
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._parameters, self._settings.max_gradient_norm)
        self._optimizer.step()
        if target_network := self.learner.target:
            pairs = zip(target_network.parameters(), self._parameters, strict=True)
            with torch.no_grad():
                for target_parameter, parameter in pairs:
                    target_parameter.lerp_(parameter, self._settings.target_update_rate)
        return errors


def _make_optimizer(config: Config, parameters: list[torch.nn.Parameter]) -> torch.optim.Optimizer:
    learning_rate = config.learner.learning_rate
    if config.learner.optimizer == "rmsprop":
        return torch.optim.RMSprop(parameters, learning_rate, alpha=0.95, eps=0.1, centered=True)
    return torch.optim.AdamW(
        parameters,
        learning_rate,
        eps=1e-6,
        weight_decay=config.learner.weight_decay,
        fused=True,
        capturable=config.device == "cuda",
    )


def _disable_fast_paths(module: torch.nn.Module) -> None:
    """Replace the fused recurrence of `module`, and DQN's stack encoder, with plain PyTorch."""
    if isinstance(module, QNetwork):
        module.advance_packed = partial(QNetwork.advance_packed, module)  # type: ignore[method-assign]
    if isinstance(module, DQN):
        module.encoder.forward_stacks = lambda frames, stacks: module.encoder(  # type: ignore[method-assign]
            frames[stacks].permute(0, 2, 3, 1, 4).flatten(3)
        )
