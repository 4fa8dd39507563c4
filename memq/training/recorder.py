"""Writes a run's metrics and checkpoints, and reads them back when the run resumes."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from memq.agent.actor import RolloutStats
from memq.agent.learner import LearnerState, LearnerStats
from memq.agent.rate_limiter import Counters
from memq.config.schema import Config
from memq.errors import MemqError, RunWriteError
from memq.evaluation.results import EvalResult
from memq.networks.weights import Weights, flatten_parameters, load_weights
from memq.storage.checkpoints import Score, read_score, save_checkpoint
from memq.storage.metrics_log import MetricsRecord, MetricsWriter, truncate_metrics
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import RunProgress, load_snapshot, save_snapshot
from memq.training.builder import make_network
from memq.training.metrics import summarize_rollouts, summarize_updates, summarize_validation

METRICS_INTERVAL_SECONDS = 2
CHECKPOINT_INTERVAL_SECONDS = (5, 20)  # within this range, saving takes 2% of the time
_NO_SCORE = (-math.inf, -math.inf)

MetricsCallback = Callable[[MetricsRecord], None]


class RunRecorder:
    """Opens `run` at its last checkpoint, and drops the metrics records after that."""

    def __init__(self, run: RunDirectory, config: Config, on_metrics: MetricsCallback) -> None:
        self.run = run
        self._config = config
        self._on_metrics = on_metrics
        self._network = make_network(config.model_copy(update={"device": "cpu"}))
        progress, self._learner_state = load_snapshot(run, self._network)
        self._weights = flatten_parameters(self._network)
        self.counters = progress.counters
        self._saved_counters = replace(progress.counters)
        records = truncate_metrics(run, self.counters.to_record() | {"seconds": progress.seconds})
        if math.isinf(progress.seconds):  # only weights were loaded, and those have no times
            last = records[-1] if records else {"seconds": 0, "progress": 0}
            progress = RunProgress(
                self.counters, last["seconds"], last["seconds"], last["progress"] == 1
            )
        self._seconds = progress.seconds
        self._budget_seconds = progress.budget_seconds
        self.is_finished = progress.is_finished(config)
        # `best` may be newer than the checkpoint, so its own header takes precedence.
        validations = (record for record in records if "valid/success" in record)
        scores = [(record["valid/success"], record["valid/reward"]) for record in validations]
        logged_score = max(scores, default=_NO_SCORE)
        self._best_score = read_score(run.get_checkpoint_path("best"), logged_score) or _NO_SCORE
        self.rollout_stats: list[RolloutStats] = []
        self.learner_stats: list[LearnerStats] = []
        self._writer: MetricsWriter | None = None
        self._now = self._record_time = self._checkpoint_time = time.monotonic()
        self._checkpoint_interval_seconds: float = CHECKPOINT_INTERVAL_SECONDS[0]

    def take_learner_state(self) -> LearnerState | None:
        """Return the checkpoint's learner state, or None in a new run, and release its memory."""
        state, self._learner_state = self._learner_state, None
        return state

    def get_progress(self, step_count: float | None = None) -> float:
        """Return the fraction of the budget that is spent now, or would be at `step_count`."""
        step_count = self.counters.steps if step_count is None else step_count
        return self._config.get_progress(step_count, self._budget_seconds)

    def advance_clock(self, is_budgeted: bool) -> None:
        """Count the time since the last call, against `minutes` only if `is_budgeted`."""
        elapsed_seconds = time.monotonic() - self._now
        self._now += elapsed_seconds
        self._seconds += elapsed_seconds
        if is_budgeted:
            self._budget_seconds += elapsed_seconds

    def is_record_due(self) -> bool:
        return self._now - self._record_time >= METRICS_INTERVAL_SECONDS

    def is_checkpoint_due(self) -> bool:
        now, saved = self.counters, self._saved_counters
        has_changed = now.updates > 0 and (now.steps, now.updates) != (saved.steps, saved.updates)
        return (
            has_changed and self._now - self._checkpoint_time >= self._checkpoint_interval_seconds
        )

    def write_record(self, extra_values: MetricsRecord) -> None:
        """Write the counters, the statistics since the last record, and `extra_values`."""
        counters = self.counters.to_record() | {"seconds": round(self._seconds, 2)}
        values = summarize_rollouts(self.rollout_stats) | summarize_updates(self.learner_stats)
        values |= {"progress": self.get_progress(), **extra_values}
        with self._explain_write_errors():
            self._writer = self._writer or MetricsWriter(self.run, self._saved_counters.steps)
            self._writer.write(counters, values)
        self.rollout_stats.clear()
        self.learner_stats.clear()
        self._record_time = self._now
        self._on_metrics(counters | values)

    def save_checkpoint(self, state: LearnerState, is_finished: bool = False) -> Counters:
        """Save `state`. Return the saved counters, whose update counts are those of `state`."""
        if not all(np.isfinite(vector).all() for vector in state.vectors.values()):
            raise MemqError("the weights are no longer finite; try a lower learner.learning_rate")
        self._checkpoint_time = time.monotonic()
        counters = replace(self.counters, updates=state.updates, trained_steps=state.trained_steps)
        progress = RunProgress(counters, round(self._seconds, 2), self._budget_seconds, is_finished)
        with self._explain_write_errors():
            for outdated in self.run.evaluation_file, self.run.replay_file:
                outdated.unlink(missing_ok=True)
            save_snapshot(self.run, progress, state, self._network)
        self._save_weights("last", state.vectors["weights"], counters)
        self._saved_counters = counters
        interval_seconds = 50 * (time.monotonic() - self._checkpoint_time)
        self._checkpoint_interval_seconds = np.clip(interval_seconds, *CHECKPOINT_INTERVAL_SECONDS)
        return counters

    def record_validation(
        self, counters: Counters, results: list[EvalResult], weights: Weights
    ) -> None:
        """Log the `results` of `weights` from `counters`, and save them as `best` if they are.

        Only `valid` counts. Ties go to the later weights, and so does any success of 100%: there,
        a slightly higher return matters less than a lower learning rate.
        """
        values = summarize_validation(results)
        score = values["valid/success"], values["valid/reward"]
        if counters.updates and (score >= self._best_score or values["valid/success"] == 1):
            self._best_score = score
            self.run.evaluation_file.unlink(missing_ok=True)
            if not self.run.get_checkpoint_path("last").exists():
                self._save_weights("last", weights, counters)
            self._save_weights("best", weights, counters, score)
        self.write_record({"valid/steps": counters.steps, **values})

    def close(self) -> None:
        if self._writer:
            with self._explain_write_errors():
                self._writer.close()

    def _save_weights(
        self, name: str, weights: Weights, counters: Counters, score: Score | None = None
    ) -> None:
        load_weights(self._weights, weights)
        with self._explain_write_errors():
            save_checkpoint(self.run.get_checkpoint_path(name), self._network, counters, score)

    @contextlib.contextmanager
    def _explain_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunWriteError(
                f"cannot write to {self.run.path}: {error.strerror}. Its last checkpoint is intact,"
                " and the same command resumes from it"
            ) from None
