"""The data that a report shows of one run. `memq.analysis.analyzer` collects it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from memq.analysis.statistics import Curve
from memq.config.schema import Config
from memq.evaluation.attention import AttentionStats
from memq.evaluation.results import EvalResult
from memq.evaluation.traces import RecordedEpisode
from memq.tasks.base import Task
from memq.tasks.registry import get_task
from memq.training.saved_run import SavedRun
from memq.world.maps import MapSet
from memq.world.splits import TEST_SPLITS, Split


class EvaluatedSplit(NamedTuple):
    maps: MapSet
    digest: str
    oracle_bound: dict[int | None, float]
    """By map size. The size None is the whole split."""
    is_authors_set: bool


class GoalVisit(NamedTuple):
    """The end of an episode at a goal."""

    distance: int
    """The moves from the indicator to the correct goal."""
    is_correct: bool


@dataclass
class RunSummary:
    """What is stored in a run directory, and what running its network shows."""

    saved_run: SavedRun
    map_digests: dict[str, str]
    """By split, as recorded when training began."""
    code_digest: str | None
    """Of the source of a custom network."""
    texture_digest: str | None
    """None for the built-in textures."""
    step_count: int
    progress: float
    curves: dict[tuple[str, str], Curve]
    notes: list[str]
    results: list[EvalResult] = field(default_factory=list)
    splits: dict[Split, EvaluatedSplit] = field(default_factory=dict)
    goal_visits: list[GoalVisit] = field(default_factory=list)
    attention_stats: list[AttentionStats] = field(default_factory=list)
    attention_episode_count: int = 0
    """The episodes run for `attention_stats`, which has only those that reached the junction."""
    episodes: list[RecordedEpisode] = field(default_factory=list)
    """For the episode viewer."""

    @property
    def name(self) -> str:
        return self.saved_run.directory.path.resolve().name

    @property
    def config(self) -> Config:
        return self.saved_run.config

    @cached_property
    def task(self) -> Task:
        return get_task(self.config.task)


def select_test_splits(splits: Collection[Split]) -> list[Split]:
    """Return the test splits among `splits`, or the last split if there are none."""
    return [split for split in splits if split in TEST_SPLITS] or list(splits)[-1:]
