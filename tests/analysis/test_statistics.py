"""Standard errors and confidence intervals, against values from statistical tables."""

import numpy as np
import pytest

from memq.analysis.statistics import Curve, average_curves, estimate_mean, estimate_proportions


def test_estimate_mean_has_standard_error_for_several_values():
    assert estimate_mean([0.2, 0.4]) == pytest.approx((0.3, 0.1))
    assert estimate_mean([0.2]) == (0.2, None)


def test_average_curves_has_t_interval_over_common_range():
    curves = [Curve(*np.array(xy, float)) for xy in ([(0, 10), (0, 10)], [(4, 20), (6, 22)])]
    x, y, (low, high) = average_curves(curves)
    assert (x[0], x[-1], y[0], y[-1]) == (4, 10, 5, 11)
    assert (low[0], high[0]) == pytest.approx((5 - 12.706205, 5 + 12.706205))
    assert average_curves(curves[:1]).interval is None


def test_estimate_proportions_has_wilson_interval():
    x, y, (low, high) = estimate_proportions([3] * 10 + [1], [True] * 8 + [False] * 3)
    assert (x.tolist(), y.tolist()) == ([1, 3], [0, 0.8])
    assert (low[1], high[1]) == pytest.approx((0.490, 0.943), abs=1e-3)
