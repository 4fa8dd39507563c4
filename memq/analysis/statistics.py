"""Means over seeds, with standard errors and confidence intervals.

`scipy.stats` is slow to import, so only commands that analyze runs should import this module.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[np.float64]

_CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float
    standard_error: float | None = None
    """None for a single seed."""


class Curve(NamedTuple):
    x: Array
    y: Array
    interval: tuple[Array, Array] | None = None
    """The lower and upper bounds of the 95% confidence interval of `y`."""


def estimate_mean(values: Sequence[float]) -> Estimate:
    """Return the mean of `values` and its standard error."""
    error = float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else None
    return Estimate(float(np.mean(values)), error)


def average_curves(curves: Sequence[Curve], point_count: int = 100) -> Curve | None:
    """Return the mean of `curves` with Student's t interval, or None if they share no x range.

    Seeds are evaluated at different steps, so each is interpolated linearly at `point_count`
    points of the range that all of them cover.
    """
    if len(curves) == 1:
        return curves[0]
    start = max(curve.x[0] for curve in curves)
    stop = min(curve.x[-1] for curve in curves)
    if start > stop:
        return None
    x = np.unique(np.linspace(start, stop, point_count))
    samples = np.array([np.interp(x, curve.x, curve.y) for curve in curves])
    mean = samples.mean(axis=0)
    standard_error = samples.std(axis=0, ddof=1) / len(curves) ** 0.5
    margin = stats.t.ppf((1 + _CONFIDENCE) / 2, len(curves) - 1) * standard_error
    return Curve(x, mean, (mean - margin, mean + margin))


def estimate_proportions(keys: Sequence[int], outcomes: Sequence[bool]) -> Curve:
    """Return the fraction of true `outcomes` for each distinct key, with Wilson's interval."""
    x, inverse, trial_counts = np.unique(keys, return_inverse=True, return_counts=True)
    success_counts = np.bincount(inverse, outcomes).astype(int)
    tests = map(stats.binomtest, success_counts.tolist(), trial_counts.tolist())
    low, high = np.transpose([test.proportion_ci(_CONFIDENCE, "wilson") for test in tests])
    return Curve(x.astype(np.float64), success_counts / trial_counts, (low, high))
