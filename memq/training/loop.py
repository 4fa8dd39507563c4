"""The training loop: it schedules rollouts, updates and validations on an executor."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from memq.agent.actor import RolloutRequest, RolloutStats
from memq.agent.learner import LearnerState, LearnerStats
from memq.agent.rate_limiter import RateLimiter
from memq.config.schema import Config
from memq.errors import MemqError, RunWriteError, StoppedError
from memq.evaluation.results import EvalResult
from memq.networks.weights import Weights
from memq.training.executor import Executor
from memq.training.recorder import RunRecorder

_logger = logging.getLogger(__name__)
_POLL_SECONDS = 0.25  # the maximum latency of a stop request or a metrics record


class TrainingLoop:
    """Trains from the checkpoint of `recorder` until the budget is spent or `stop` is set."""

    def __init__(
        self,
        config: Config,
        executor: Executor,
        limiter: RateLimiter,
        recorder: RunRecorder,
        stop: threading.Event,
        on_checkpoint: Callable[[], None],
    ) -> None:
        self._config = config
        self._executor = executor
        self._limiter = limiter
        self._recorder = recorder
        self._stop = stop
        self._on_checkpoint = on_checkpoint
        self._schedule_validation()
        self._is_validation_due = False
        self._is_validating = False
        self._is_saving = False

    def run(self) -> None:
        """Train, validate the final weights, and save. On `stop`, save and raise StoppedError."""
        with self._executor.start_workers(self._recorder.take_learner_state(), self._check_stop):
            self._restore_replay()
            try:
                self._run_until_idle()
                if not self._limiter.counters.updates:
                    raise MemqError(
                        "the budget was spent before the first update; raise it, or lower"
                        " replay.warmup_steps"
                    )
                self._is_validation_due = True
                self._run_until_idle()
            except Exception as error:
                # After a stop request or an actor's error, the learner and replay are still valid.
                can_save = self._executor.is_learner_usable and not isinstance(error, RunWriteError)
                if can_save and self._limiter.counters.steps:
                    self._save_with_replay()
                raise
            self._recorder.save_checkpoint(self._executor.get_learner_state(), is_finished=True)

    def _run_until_idle(self) -> None:
        while self._run_iteration():
            self._check_stop()

    def _run_iteration(self) -> bool:
        """Submit the work that the limiter allows, and handle one result. Return False if idle."""
        self._submit_work()
        idle_count, busy_count = self._executor.count_actors()
        is_pending = busy_count or self._limiter.pending_update_groups
        if not (is_pending or self._is_validation_due or self._needs_steps()):
            return False
        is_budgeted = idle_count + busy_count > 0 and not self._limiter.refill_steps_left
        self._executor.wait(_POLL_SECONDS)
        self._recorder.advance_clock(is_budgeted)
        if self._recorder.is_record_due():
            self._recorder.write_record({"acting/actors": sum(self._executor.count_actors())})
        if self._recorder.is_checkpoint_due() and not self._is_saving:
            self._is_saving = True
            self._executor.submit_state_request(self._on_learner_state)
        return True

    def _submit_work(self) -> None:
        limiter, executor = self._limiter, self._executor
        # `step_count=0` checks only the time budget: updates continue after the last rollout.
        while limiter.can_train() and self._recorder.get_progress(step_count=0) < 1:
            limiter.begin_update_group()
            executor.submit_updates(self._recorder.get_progress(), self._on_updates)
        if self._is_validation_due and self._has_idle_actor() and not self._is_validating:
            self._submit_validation()
        while self._has_idle_actor() and limiter.can_act() and self._needs_steps():
            env_count = self._config.envs_per_actor
            progress = self._recorder.get_progress()
            request = RolloutRequest(
                limiter.begin_rollout(env_count), env_count, limiter.counters.steps, progress
            )
            executor.submit_rollout(
                request, self._on_rollout, partial(limiter.cancel_rollout, env_count)
            )

    def _submit_validation(self) -> None:
        counters = replace(self._limiter.counters)

        def on_done(results: list[EvalResult], weights: Weights) -> None:
            self._is_validating = False
            self._recorder.record_validation(counters, results, weights)

        def on_lost() -> None:
            self._is_validating = False
            self._is_validation_due = True

        self._is_validating = True
        self._is_validation_due = False
        self._executor.submit_validation(on_done, on_lost)

    def _on_rollout(self, stats: RolloutStats) -> None:
        self._limiter.end_rollout(self._config.envs_per_actor, stats.step_count)
        self._recorder.rollout_stats.append(stats)
        if self._next_validation_progress <= self._recorder.get_progress() < 1:
            self._is_validation_due = True
            self._schedule_validation()

    def _on_updates(self, stats: LearnerStats) -> None:
        self._limiter.end_update_group(stats.updates, stats.trained_steps)
        self._recorder.learner_stats.append(stats)

    def _on_learner_state(self, state: LearnerState) -> None:
        self._recorder.save_checkpoint(state)
        self._is_saving = False
        self._on_checkpoint()

    def _schedule_validation(self) -> None:
        interval = self._config.eval.interval_fraction
        self._next_validation_progress = (self._recorder.get_progress() // interval + 1) * interval

    def _has_idle_actor(self) -> bool:
        return self._executor.count_actors()[0] > 0

    def _needs_steps(self) -> bool:
        step_count = 0 if self._limiter.refill_steps_left else self._limiter.expected_steps
        return self._recorder.get_progress(step_count) < 1

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise StoppedError

    def _restore_replay(self) -> None:
        counters, settings = self._limiter.counters, self._config.replay
        if (
            not self._executor.load_replay(self._recorder.run.replay_file, counters)
            and counters.steps
        ):
            # Filling the whole replay from a live game would take days.
            target = max(settings.warmup_steps, 1) if self._config.is_live else settings.capacity
            self._limiter.refill_steps_left = min(counters.steps, target)
            _logger.info(f"Refilling the replay with {self._limiter.refill_steps_left:,} steps.")

    def _save_with_replay(self) -> None:
        counters = self._recorder.save_checkpoint(self._executor.get_learner_state())
        if not self._limiter.refill_steps_left:
            self._executor.save_replay(self._recorder.run.replay_file, counters)
