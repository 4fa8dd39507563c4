"""Groups result files by everything but the seed, and selects the best learning rates.

`memq.analysis.groups` does a similar job for run directories, whose maps and code it compares.
Result files hold neither.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from experiments.records import EvalCondition, RunRecord
from memq.analysis.statistics import Estimate, estimate_mean
from memq.analysis.tables import Column
from memq.networks.settings import NETWORKS
from memq.tasks.registry import BUILTIN_TASKS


class RunGroup(NamedTuple):
    """Runs of one sweep that differ only in their seed, sorted by it."""

    runs: list[RunRecord]

    @property
    def first_run(self) -> RunRecord:
        return self.runs[0]

    def estimate_score(self, condition: EvalCondition, column: Column) -> Estimate | None:
        """Return the mean of `column` over the seeds under `condition`, or None without scores."""
        scores = (run.get_score(condition, column.split, column.size) for run in self.runs)
        values = [getattr(score, column.metric) for score in scores if score]
        return estimate_mean(values) if values else None


def group_records(records: Iterable[RunRecord]) -> list[RunGroup]:
    """Group `records`, in order of task, sweep, device, network and learning rate."""

    def get_sort_key(run: RunRecord) -> tuple[object, ...]:
        task_index = list(BUILTIN_TASKS).index(run.task)
        net_index = list(NETWORKS).index(run.net)
        return task_index, run.sweep, run.device, net_index, run.learning_rate, run.seed

    runs_by_settings = defaultdict(list)
    for run in sorted(records, key=get_sort_key):
        settings = {key: value for key, value in run.settings.items() if key != "seed"}
        runs_by_settings[run.sweep, repr(settings)].append(run)
    return [RunGroup(runs) for runs in runs_by_settings.values()]


def select_best_learning_rates(groups: Iterable[RunGroup]) -> list[RunGroup]:
    """Return the best of `groups` for each sweep, task, network and device.

    Only the first seed's success rate on `valid` counts: its maximum, then its mean over training.
    """

    def get_validation_score(group: RunGroup) -> tuple[float, float]:
        success_rates = [point.valid_success for point in group.first_run.curve]
        return max(success_rates), fmean(success_rates)

    candidates_by_key = defaultdict(list)
    for group in groups:
        run = group.first_run
        candidates_by_key[run.sweep, run.task, run.net, run.device].append(group)
    return [max(candidates, key=get_validation_score) for candidates in candidates_by_key.values()]
