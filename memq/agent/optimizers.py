"""Optimizers that update one flat vector of weights, and the learning rate schedule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from memq.agent.settings import LearnerSettings
from memq.world.engine import Action


class Optimizer(ABC):
    """Updates `weights` from `weights.grad`, with decoupled `weight_decay`.

    `learning_rate` is a scalar tensor, so that a captured CUDA graph sees changes to it. `mean`
    and `mean_square` are the gradient's moving moments.
    """

    def __init__(self, weights: Tensor, learning_rate: Tensor, weight_decay: float) -> None:
        self.weights = weights
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.mean = torch.zeros_like(weights)
        self.mean_square = torch.zeros_like(weights)
        self.step_count = weights.new_zeros(())  # only AdamW's bias correction uses it

    @abstractmethod
    def step(self) -> None:
        """Update `weights` in place."""


class CenteredRMSProp(Optimizer):
    """DQN's RMSProp. Unlike `torch.optim.RMSprop`, it adds epsilon inside the square root."""

    DECAY = 0.95
    EPSILON = 0.01

    def step(self) -> None:
        gradient = self.weights.grad
        assert gradient is not None
        self.mean.lerp_(gradient, 1 - self.DECAY)
        self.mean_square.mul_(self.DECAY).addcmul_(gradient, gradient, value=1 - self.DECAY)
        variance = torch.addcmul(self.mean_square, self.mean, self.mean, value=-1)
        direction = variance.add_(self.EPSILON).rsqrt_().mul_(gradient)
        if self.weight_decay:
            direction.add_(self.weights, alpha=self.weight_decay)
        self.weights.addcmul_(direction, self.learning_rate, value=-1)


class AdamW(Optimizer):
    """PyTorch's functional AdamW. The `torch.optim.AdamW` class takes over a second to load."""

    MOMENTUM = 0.9

    def step(self) -> None:
        assert self.weights.grad is not None
        adamw(
            [self.weights], [self.weights.grad], [self.mean], [self.mean_square], [],
            [self.step_count], fused=True, capturable=self.weights.is_cuda,
            amsgrad=False, maximize=False, beta1=self.MOMENTUM, beta2=0.999, eps=1e-6,
            lr=self.learning_rate, weight_decay=self.weight_decay,
        )  # fmt: skip


class Muon(AdamW):
    """Updates each weight matrix along its orthogonalized momentum (Jordan et al. 2024).

    Frames of stone walls are highly correlated, so a few directions dominate each gradient, and
    AdamW learns slowly along the others. AdamW still updates the biases, and thin matrices such
    as the Q head. `shapes` lists the parameters in `weights`. `bf16` orthogonalizes in bfloat16.
    """

    def __init__(
        self,
        weights: Tensor,
        learning_rate: Tensor,
        weight_decay: float,
        shapes: Sequence[torch.Size],
        bf16: bool,
    ) -> None:
        super().__init__(weights, learning_rate, weight_decay)
        assert weights.grad is not None
        self._dtype = torch.bfloat16 if bf16 else weights.dtype
        sizes = [shape.numel() for shape in shapes]
        split_vectors = (vector.split(sizes) for vector in (weights, weights.grad, self.mean))
        self._matrices = [
            [view.view(shape[0], -1) for view in views]
            for shape, *views in zip(shapes, *split_vectors, strict=True)
            if min(shape[:1].numel(), shape[1:].numel()) > len(Action)
        ]

    def step(self) -> None:
        """Run AdamW on all of `weights`, then overwrite the matrices with Muon's result.

        Nesterov momentum is the moving mean updated twice with the current gradient. The
        orthogonalized direction is scaled so that its entries have a root mean square near 1.
        """
        updated_matrices = []
        for matrix, gradient, mean in self._matrices:
            nesterov_momentum = gradient.lerp(mean, self.MOMENTUM**2)
            direction = orthogonalize(nesterov_momentum.to(self._dtype)).to(matrix.dtype)
            direction.mul_(max(matrix.shape) ** 0.5).add_(matrix, alpha=self.weight_decay)
            updated_matrices.append(matrix.addcmul(direction, self.learning_rate, value=-1))
        super().step()
        for (matrix, *_), updated_matrix in zip(self._matrices, updated_matrices, strict=True):
            matrix.copy_(updated_matrix)


def orthogonalize(matrix: Tensor) -> Tensor:
    """Return `matrix` with the same singular vectors, and singular values of about 1.

    This runs four steps of Jordan's quintic Newton-Schulz iteration, which leaves the smallest
    singular values well below 1.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        higher_order_terms = gram.addmm(gram, gram, beta=-4.775, alpha=2.0315)
        matrix = matrix.addmm(higher_order_terms, matrix, beta=3.4445)
    return matrix


def make_optimizer(
    settings: LearnerSettings,
    weights: Tensor,
    learning_rate: Tensor,
    shapes: Sequence[torch.Size],
    bf16: bool,
) -> Optimizer:
    """Return `settings.optimizer` for `weights`, which concatenates parameters of `shapes`."""
    if settings.optimizer == "muon":
        return Muon(weights, learning_rate, settings.weight_decay, shapes, bf16)
    optimizer_class = CenteredRMSProp if settings.optimizer == "rmsprop" else AdamW
    return optimizer_class(weights, learning_rate, settings.weight_decay)


def get_learning_rate(settings: LearnerSettings, progress: float) -> float:
    """Return the learning rate at `progress` (0..1): constant until 0.5, then a linear decay."""
    decay_progress = min(max(2 * progress - 1, 0), 1)
    return settings.learning_rate * (1 + decay_progress * (settings.final_lr_fraction - 1))
