"""The sum tree, compared with cumulative sums."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memq.replay.sum_tree import SumTree


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40).filter(any), st.integers(0, 1023))
def test_find_matches_cumulative_sum(weights, numerator):
    fraction = numerator / 1024
    tree = SumTree(len(weights))
    tree.set(np.arange(len(weights)), np.array(weights, float))
    expected = np.searchsorted(np.cumsum(weights), fraction * sum(weights), side="right")
    assert tree.find(np.array([fraction])) == expected


def test_total_is_exact_after_million_updates_with_duplicates():
    rng = np.random.default_rng(0)
    tree = SumTree(300)
    for _ in range(1000):
        tree.set(rng.integers(300, size=1000), 10 ** rng.uniform(-12, 12, 1000))
    weights = rng.random(300) * 1e-9
    tree.set(np.arange(300), weights)
    assert tree.total == pytest.approx(math.fsum(weights), rel=1e-14, abs=0)


def test_find_at_interval_boundaries_returns_nonzero_leaves():
    leaves = np.array([3, 4, 17, 40])
    weights = np.array([0.1, 0.2, 1e-17, 0.7])
    tree = SumTree(64)
    tree.set(leaves, weights)
    bounds = np.append(0, np.cumsum(weights) / tree.total)
    fractions = np.concatenate([bounds, np.nextafter(bounds, 0), np.nextafter(bounds, 2)])
    assert set(tree.find(fractions)) <= set(leaves)


@pytest.mark.parametrize("invalid_weight", [np.nan, np.inf, -1.0])
def test_set_rejects_invalid_weight_without_changes(invalid_weight):
    tree = SumTree(4)
    tree.set(np.array([0]), 2.0)
    with pytest.raises(ValueError, match="finite"):
        tree.set(np.array([1, 2]), np.array([1.0, invalid_weight]))
    assert tree.total == 2
