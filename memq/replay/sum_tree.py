"""A sum tree, for sampling in proportion to priorities in logarithmic time."""

import numpy as np
from numpy.typing import NDArray


class SumTree:
    """A binary tree with a weight in each leaf, and the sum of its children in every other node.

    Node 1 is the root, node n has the children 2n and 2n + 1, and the leaves are the second half.
    A parent is always recomputed from its children, so rounding errors do not accumulate.
    """

    def __init__(self, leaf_count: int) -> None:
        self._depth = (leaf_count - 1).bit_length()
        self._first_leaf = 1 << self._depth
        self._nodes = np.zeros(2 * self._first_leaf)

    @property
    def total(self) -> float:
        """The sum of all weights."""
        return float(self._nodes[1])

    def get(self, leaves: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the weights at the indices `leaves`."""
        return self._nodes[leaves + self._first_leaf]

    def set(self, leaves: NDArray[np.int64], weights: NDArray[np.floating] | float) -> None:
        """Store `weights` at the indices `leaves`, and update their ancestors."""
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise ValueError("weights must be finite and non-negative")
        nodes = leaves + self._first_leaf
        self._nodes[nodes] = weights
        for _ in range(self._depth):
            sums = self._nodes.take(nodes) + self._nodes.take(nodes ^ 1)
            nodes >>= 1
            self._nodes[nodes] = sums

    def find(self, fractions: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the leaves where the cumulative weight passes `fractions` (0..1) of the total.

        The result has the shape of `fractions`, and never includes a leaf of zero weight.
        """
        targets = fractions * self.total
        nodes = np.ones(fractions.shape, np.int64)
        for _ in range(self._depth):
            nodes <<= 1
            left_sums = self._nodes[nodes]
            goes_right = (targets >= left_sums) & (self._nodes[nodes + 1] > 0)
            targets -= left_sums * goes_right
            nodes += goes_right
        return nodes - self._first_leaf
