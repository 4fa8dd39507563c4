"""Measures whether an agent attends to the indicator at the junction, where it chooses a goal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.evaluation.indicators import shows_indicator
from memq.evaluation.traces import EpisodeTrace
from memq.tasks.base import Task
from memq.world.maps import MapSet


class AttentionStats(NamedTuple):
    """One episode's attention on the frames that show the indicator, averaged over steps."""

    at_junction: float
    """During the agent's first stay at the junction."""
    by_chance: float
    """What `at_junction` would be with uniform attention over the memory slots."""
    in_corridor: float
    """In the corridor that leads to the junction."""


def measure_attention(
    task: Task, maps: MapSet, traces: Sequence[EpisodeTrace], frame_shape: tuple[int, ...]
) -> list[AttentionStats]:
    """Return the statistics of each of `traces` that reaches the junction. They need attention."""
    poses = [trace.poses for trace in traces]
    is_visible = shows_indicator(maps, np.concatenate(poses), frame_shape)
    masks = np.split(is_visible, np.cumsum(list(map(len, poses)))[:-1])
    stats = []
    for trace, mask in zip(traces, masks, strict=True):
        if junction := task.find_junction_steps(maps, trace.poses[:-1]):
            corridor = task.find_corridor_steps(maps, trace.poses[: junction.start])
            in_corridor, _ = _average_attention(trace, mask, corridor)
            stats.append(AttentionStats(*_average_attention(trace, mask, junction), in_corridor))
    return stats


def attends_to_indicator(stats: Sequence[AttentionStats]) -> bool:
    """Return whether attention averages at least twice chance, and exceeds it in 75% of `stats`."""
    if not stats:
        return False
    at_junction, by_chance, _ = np.mean(stats, axis=0).tolist()
    return at_junction >= 2 * by_chance and compute_fraction_above_chance(stats) >= 0.75


def compute_fraction_above_chance(stats: Sequence[AttentionStats]) -> float:
    """Return the fraction of the episodes in `stats` whose junction attention exceeds chance."""
    # Without the margin, rounding errors could put uniform attention above chance.
    return float(np.mean([episode.at_junction > episode.by_chance + 1e-4 for episode in stats]))


def _average_attention(
    trace: EpisodeTrace, mask: NDArray[np.bool_], steps: Sequence[int]
) -> tuple[float, float]:
    """Return the attention on the frames in `mask`, and its chance level, as means over `steps`."""
    assert trace.attention is not None
    attention = chance = 0.0
    for step in steps:
        oldest, weights = trace.get_attention(step)
        attention += float(weights[mask[oldest:step]].sum())
        chance += np.count_nonzero(mask[oldest:step]) / max(len(trace.attention[step]), 1)
    return attention / max(len(steps), 1), chance / max(len(steps), 1)
