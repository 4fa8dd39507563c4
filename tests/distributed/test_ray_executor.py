"""Training on the Ray executor. The tests of this file share one Ray instance."""

import logging
import time

import numpy as np
import pytest
import ray
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from memq.distributed import ray_executor, worker_pool, workers
from memq.distributed.local_ray import start_local_ray
from memq.errors import InputError, MemqError, StoppedError
from memq.storage.checkpoints import load_checkpoint
from memq.storage.snapshots import load_snapshot, read_progress
from memq.training import recorder
from memq.training.builder import make_network
from memq.training.run_evaluation import evaluate_run
from memq.utils.logs import collect_messages
from tests.support.processes import find_workers
from tests.support.runs import Trainer, get_column, read_metrics

# These follow from the debug preset, and from episodes of at most 50 steps.
REPLAY_RATIO = 2
WARMUP_STEPS = 200
MAX_ROLLOUT_STEPS = 8 * 50
MAX_GROUP_STEPS = 16 * 50
MAX_BACKLOG = 2 * REPLAY_RATIO * MAX_ROLLOUT_STEPS + MAX_GROUP_STEPS


@pytest.fixture(scope="module", autouse=True)
def _start_ray():
    with start_local_ray(cpus=4, gpus=0, store_bytes=200 << 20):
        yield


@pytest.fixture(autouse=True)
def _write_record_every_iteration(monkeypatch):
    monkeypatch.setattr(recorder, "METRICS_INTERVAL_SECONDS", 0)


@pytest.fixture
def trainer(tmp_path):
    return Trainer(tmp_path / "run")


class Trigger:
    """A metrics callback that calls `action` once, on the first record that meets `condition`."""

    def __init__(self, condition, action):
        self._condition = condition
        self._action = action
        self.record = None

    def __call__(self, record):
        if self.record is None and self._condition(record):
            self.record = record
            self._action()


def train_until(trainer, overrides, condition):
    """Stop training on the first record that meets `condition`. Return the saved counters."""
    with pytest.raises(StoppedError):
        trainer.train(overrides, Trigger(condition, lambda: trainer.stop.set()))
    return read_progress(trainer.run.snapshots[0]).counters


def compute_backlogs(records):
    """Return, for each record, the trained steps that the replay ratio still requires."""
    due_steps = REPLAY_RATIO * (get_column(records, "steps") - WARMUP_STEPS).clip(0)
    return due_steps - get_column(records, "trained_steps")


def test_two_actors_keep_replay_ratio_and_epsilon_range(trainer):
    records = trainer.train(
        "task=seq actors=2 steps=20000 acting.epsilon=0.5 acting.epsilon_alpha=3"
        " eval.interval_fraction=0.25"
    )
    assert 20_000 <= records[-1]["steps"] <= 20_000 + MAX_ROLLOUT_STEPS
    backlogs = compute_backlogs(records)
    assert -2 * MAX_GROUP_STEPS <= backlogs.min() <= backlogs.max() <= MAX_BACKLOG

    annealed_records = [record for record in records if record["steps"] > 2000]
    assert 0.5**4 <= get_column(annealed_records, "acting/epsilon_min").min() < 0.5**3.9
    assert 0.5 >= get_column(annealed_records, "acting/epsilon_max").max() > 0.5**1.1
    assert get_column(records, "learner/min_importance_weight").min() < 0.99
    assert get_column(records, "acting/frames_sent").sum() < 10_000

    success_rates = get_column(records, "valid/success")
    assert 2 <= len(success_rates) <= 4  # a slow validation may cause the next to be skipped
    counters = load_checkpoint(
        trainer.run.get_checkpoint_path("last"), make_network(trainer.config)
    )
    assert counters.updates == records[-1]["updates"]
    best_score = max(zip(success_rates, get_column(records, "valid/reward"), strict=True))
    result = evaluate_run(trainer.run, ["valid"], {"device": "cpu"})[0]
    assert (result["success"], result["reward"]) == best_score
    events = EventAccumulator(str(trainer.run.tensorboard)).Reload().Scalars("learner/loss")
    tensorboard_losses = [event.value for event in events]
    np.testing.assert_allclose(tensorboard_losses, get_column(records, "learner/loss"), rtol=1e-6)


def test_slow_learner_throttles_actors_without_leaking_references(trainer, monkeypatch):
    class SlowLearner(workers.LearnerWorker):
        def train(self, progress):
            time.sleep(0.1)
            return super().train(progress)

    monkeypatch.setattr(ray_executor, "LearnerWorker", SlowLearner)
    core_worker = ray._private.worker.global_worker.core_worker
    reference_counts = []
    records = trainer.train(
        "net=drqn actors=2 steps=15000 replay.priority_exponent=0",
        lambda _: reference_counts.append(len(core_worker.get_all_reference_counts())),
    )
    assert compute_backlogs(records).max() <= MAX_BACKLOG
    assert len(reference_counts) > 50
    assert max(reference_counts) <= reference_counts[0] + 20
    assert set(get_column(records, "learner/min_importance_weight")) == {1}


def test_step_sampler_trains_until_time_budget_ends(trainer):
    records = trainer.train(
        "task=pattern-matching net=dqn replay.sampler=steps network.stack=3 minutes=0.05"
    )
    assert records[-1]["trained_steps"] == 8 * records[-1]["updates"] > 0
    assert records[-1]["progress"] == 1
    assert get_column(records, "valid/steps")[-1] == records[-1]["steps"]


def test_validation_also_logs_test_splits_with_test_curves(trainer):
    records = trainer.train("task=single eval.test_curves=true")
    assert len(get_column(records, "large/success")) == len(get_column(records, "valid/steps")) == 2
    result = evaluate_run(trainer.run, ["unseen"], {"device": "cpu"}, "last")[0]
    assert get_column(records, "unseen/reward")[-1] == result["reward"]


def test_worker_input_error_reaches_caller_unwrapped(trainer):
    with pytest.raises(InputError, match=r"^one rollout .* acting\.env_count$"):
        trainer.train("replay.capacity=100")


def test_run_without_updates_raises(trainer):
    with pytest.raises(MemqError, match="before the first update"):
        trainer.train("minutes=0.005 replay.warmup_steps=1e9")
    assert not trainer.run.get_checkpoint_path("best").exists()


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_learner_continues_while_failed_actor_is_replaced(trainer, monkeypatch, fault):
    if fault == "suspend":
        monkeypatch.setattr(worker_pool, "MIN_CALL_TIMEOUT_SECONDS", 5)
        monkeypatch.setattr(worker_pool, "FIRST_CALL_TIMEOUT_SECONDS", 20)

    def are_both_actors_running(record):
        return record.get("acting/actors") == 2 and record["updates"] > 100

    def inject_fault():
        getattr(find_workers("ActorWorker")[0], fault)()

    fault_trigger = Trigger(are_both_actors_running, inject_fault)
    updates_after_detection = []

    def on_metrics(record):
        fault_trigger(record)
        if trainer.messages:
            updates_after_detection.append(record["updates"])
            if are_both_actors_running(record):
                trainer.stop.set()

    with pytest.raises(StoppedError):
        trainer.train("actors=2 minutes=2 eval.interval_fraction=1", on_metrics)
    message_endings = {message[len("Actor 0") :] for message in trainer.messages}
    assert message_endings == {" was lost. Starting a replacement."}
    assert updates_after_detection[-1] > updates_after_detection[0] + 10
    if fault == "suspend":  # the learner also continued until the call timed out
        assert updates_after_detection[0] > fault_trigger.record["updates"] + 10


def test_repeated_actor_failures_end_run(trainer, monkeypatch):
    class FailingActor:
        def __init__(self, *_):
            raise ImportError("memq is not on this node")

        warm_up = workers.ActorWorker.warm_up

    monkeypatch.setattr(ray_executor, "ActorWorker", FailingActor)
    monkeypatch.setattr(worker_pool, "MAX_CONSECUTIVE_FAILURES", 2)
    with pytest.raises(MemqError, match=r"died 2 times in a row.*memq is not on this node"):
        trainer.train("")


def test_resume_restores_saved_replay_and_refills_corrupt_replay(trainer):
    def train_until_update(update_count):
        overrides = "steps=10000000 replay.capacity=3000"
        return train_until(trainer, overrides, lambda record: record["updates"] >= update_count)

    first_stop = train_until_update(40)
    second_stop = train_until_update(first_stop.updates + 10)
    assert second_stop.refill_steps == 0
    assert trainer.messages == []

    trainer.run.replay_file.write_bytes(trainer.run.replay_file.read_bytes()[:-100])
    third_stop = train_until_update(second_stop.updates + 10)
    assert 3000 <= third_stop.refill_steps <= 3000 + MAX_ROLLOUT_STEPS
    counters_during_refill = {
        (record["steps"], record["updates"])
        for record in read_metrics(trainer.run)
        if 0 < record["refill_steps"] < third_stop.refill_steps
    }
    assert counters_during_refill == {(second_stop.steps, second_stop.updates)}


def test_stop_before_first_update_saves_steps_and_replay(trainer):
    overrides = "minutes=2 replay.warmup_steps=1e9"
    counters = train_until(trainer, overrides, lambda record: record["steps"] > 1000)
    assert counters.steps > 1000
    assert trainer.run.replay_file.exists()


def test_larger_budget_extends_finished_run(trainer):
    old_records = trainer.train("steps=2000")
    assert trainer.train("steps=2000") == old_records
    records = trainer.train("steps=6000")
    assert records[: len(old_records)] == old_records
    assert records[len(old_records)]["progress"] < 0.5
    assert get_column(records, "valid/steps")[-1] == records[-1]["steps"] >= 6000


@pytest.mark.parametrize(
    ("fault", "message"),
    [("NaN", "no longer finite"), ("full disk", "No space left.*checkpoint is intact")],
    ids=["NaN", "full disk"],
)
def test_fatal_error_reports_cause_and_keeps_valid_checkpoint(
    trainer, tmp_path, monkeypatch, fault, message
):
    nan_marker_file = tmp_path / "NaN"

    class DivergingLearner(workers.LearnerWorker):
        def train(self, progress):
            if nan_marker_file.exists():
                self.learner._weights.fill_(np.nan)
            return super().train(progress)

    monkeypatch.setattr(ray_executor, "LearnerWorker", DivergingLearner)
    monkeypatch.setattr(recorder, "CHECKPOINT_INTERVAL_SECONDS", (0.5, 0.5))
    snapshot_file = trainer.run.snapshots[0]
    updates_before_fault = None

    def inject_fault():
        nonlocal updates_before_fault
        updates_before_fault = read_progress(snapshot_file).counters.updates
        if fault == "NaN":
            nan_marker_file.touch()
        else:
            snapshot_file.with_name(".resume.safetensors.partial").symlink_to("/dev/full")

    with pytest.raises(MemqError, match=message):
        trainer.train("minutes=2", Trigger(lambda _: snapshot_file.exists(), inject_fault))
    with collect_messages(trainer.messages, logging.INFO):
        snapshot = load_snapshot(trainer.run, make_network(trainer.config))
    assert not trainer.messages
    assert snapshot.learner.updates >= updates_before_fault
    assert all(np.isfinite(vector).all() for vector in snapshot.learner.vectors.values())
