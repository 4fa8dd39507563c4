"""Resuming a run: what is restored, which run a command resumes, and what it rejects."""

import json
import logging
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from memq.agent.rate_limiter import Counters
from memq.config.parsing import parse_overrides
from memq.config.resolution import build_config, resolve_config
from memq.errors import InputError
from memq.storage.run_directory import RUN_FORMAT, RunDirectory, lock_directory
from memq.tasks.registry import load_maps
from memq.training.recorder import RunRecorder
from memq.training.run_evaluation import evaluate_run
from memq.training.run_spec import RunSpec
from memq.utils.logs import collect_messages
from tests.support.components import Components
from tests.support.configs import make_config
from tests.support.runs import read_metrics

FORMAT_1_RUN = Path(__file__).parents[1] / "data" / "release-0.1.0-run"
FORMAT_1_OVERRIDES = "preset=debug net=drqn network.units=4 network.filters=2"
HOLD_LOCK_SCRIPT = """
import pathlib, sys
from memq.storage.run_directory import lock_directory
with lock_directory(pathlib.Path(sys.argv[1])):
    input("\\n")
"""


@pytest.fixture
def format_1_run(tmp_path):
    """A copy of a run that memq 0.1.0 wrote. It has weights, but no optimizer state."""
    return RunDirectory(shutil.copytree(FORMAT_1_RUN, tmp_path / "run"))


def open_recorder(path, config):
    """Open or create the run at `path`. Return its recorder, and the messages that this logs."""
    run = RunDirectory(path)
    if not run.exists():
        run.create(config, {})
    messages = []
    with collect_messages(messages, logging.INFO):
        return RunRecorder(run, config, lambda record: None), messages


def run_iterations(components, progress_values):
    """Run one rollout and one update group at each budget fraction in `progress_values`."""
    for progress in progress_values:
        components.act()
        components.train(components.fetch(), progress)


def train_and_save(recorder, components, step_count):
    """Run one iteration, then write a record and a checkpoint at `step_count`."""
    run_iterations(components, [0])
    state = components.learner.get_state()
    recorder.counters.steps = step_count
    recorder.counters.rollouts = components.rollout_count
    recorder.counters.updates = state.updates
    recorder.counters.trained_steps = state.trained_steps
    recorder.advance_clock(is_budgeted=True)
    recorder.write_record({"marker": step_count})
    return recorder.save_checkpoint(state)


def make_spec(overrides, has_gpu=False):
    return RunSpec((parse_overrides(overrides.split()),), lambda: has_gpu)


def create_run(path, overrides, has_gpu=False):
    config = make_spec(overrides, has_gpu).resolve_for_new_run()
    digests = {
        split: load_maps(config.task, split, config.maps).compute_digest()
        for split in ("train", "valid")
    }
    run = RunDirectory(path)
    run.create(config, digests)
    return run


@pytest.mark.parametrize(
    "overrides",
    [
        "learner.pixel_noise=4 replay.capacity=1500 learner.optimizer=muon"
        " acting.action_repeat_probability=0.4",
        "task=seq replay.megabytes=1 net=mqn learner.target_update_rate=1",
        "net=drqn network.window=3 replay.sampler=steps learner.optimizer=rmsprop",
    ],
)
def test_restored_training_equals_uninterrupted_training(tmp_path, overrides):
    config = make_config(overrides)
    first_half, second_half = np.split(np.linspace(0, 1, 16, endpoint=False), 2)
    uninterrupted = Components(config)
    run_iterations(uninterrupted, [*first_half, 0, *second_half])

    interrupted = Components(config)
    run_iterations(interrupted, first_half)
    recorder, _ = open_recorder(tmp_path, config)
    counters = train_and_save(recorder, interrupted, 2500)
    replay_file = recorder.run.replay_file
    interrupted.replay.save(replay_file, counters.steps, counters.updates)

    torch.manual_seed(99)
    restored = Components(config)
    recorder, _ = open_recorder(tmp_path, config)
    assert recorder.counters == counters
    restored.learner.set_state(recorder.take_learner_state())
    restored.rollout_count = recorder.counters.rollouts
    assert not restored.replay.load(replay_file, counters.steps, counters.updates + 1)
    assert restored.replay.load(replay_file, counters.steps, counters.updates)
    restored.priority_update = interrupted.priority_update  # a real stop discards this update
    run_iterations(restored, second_half)

    actual = restored.learner.get_state()
    expected = uninterrupted.learner.get_state()
    assert (actual.updates, actual.trained_steps) == (expected.updates, expected.trained_steps)
    np.testing.assert_equal(actual.vectors, expected.vectors)


@pytest.mark.parametrize("corruption", ["bit flip", "truncated", "empty", "deleted"])
def test_corrupt_checkpoint_falls_back_and_drops_later_metrics(tmp_path, corruption):
    config = make_config()
    recorder, _ = open_recorder(tmp_path, config)
    run = recorder.run
    components = Components(config)
    saved_counters = [train_and_save(recorder, components, steps) for steps in (800, 1600, 2400)]
    recorder.close()
    snapshot_file = run.snapshots[0]
    if corruption == "deleted":  # as after a kill between the two renames of a save
        snapshot_file.unlink()
    else:
        flipped = bytearray(snapshot_file.read_bytes())
        flipped[-1000] ^= 1
        contents = {"bit flip": flipped, "truncated": flipped[:-9], "empty": b""}
        snapshot_file.write_bytes(contents[corruption])
    with run.metrics_file.open("a") as file:
        file.write('{"steps": 24')

    recorder, messages = open_recorder(tmp_path, config)
    assert recorder.counters == saved_counters[1]
    assert len(messages) == (0 if corruption == "deleted" else 1)
    assert all("resume.safetensors is corrupt" in message for message in messages)
    recorder.write_record({"marker": 1})
    assert [record["marker"] for record in read_metrics(run)] == [800, 1600, 1]


def test_tensorboard_purges_dropped_metrics(tmp_path):
    config = make_config()
    components = Components(config)
    recorder, _ = open_recorder(tmp_path, config)
    train_and_save(recorder, components, 800)
    recorder.counters.steps += 500
    recorder.write_record({"marker": -1})

    resumed_recorder, _ = open_recorder(tmp_path, config)
    train_and_save(resumed_recorder, components, 1600)
    events = EventAccumulator(str(recorder.run.tensorboard)).Reload().Scalars("marker")
    assert [event.value for event in events] == [800, 1600]


def test_run_without_valid_checkpoint_is_rejected_and_unchanged(tmp_path):
    config = make_config()
    recorder, _ = open_recorder(tmp_path, config)
    run = recorder.run
    train_and_save(recorder, Components(config), 800)
    for path in run.snapshots[0].parent.iterdir():
        path.write_bytes(b"corrupt")
    with pytest.raises(InputError, match="no valid checkpoint"):
        open_recorder(tmp_path, config)
    assert len(read_metrics(run)) == 1
    assert run.snapshots[0].exists()


def test_run_with_only_best_checkpoint_is_not_restarted(format_1_run):
    format_1_run.get_checkpoint_path("last").unlink()
    with pytest.raises(InputError, match="no valid checkpoint"):
        open_recorder(format_1_run.path, build_config(format_1_run.read_settings()))


def test_corrupt_metrics_record_does_not_truncate_file(format_1_run):
    corrupt_metrics = b"x" + format_1_run.metrics_file.read_bytes()
    format_1_run.metrics_file.write_bytes(corrupt_metrics)
    _, messages = open_recorder(format_1_run.path, build_config(format_1_run.read_settings()))
    assert "Line 1 of" in messages[-1]
    assert format_1_run.metrics_file.read_bytes() == corrupt_metrics


def test_best_checkpoint_survives_worse_validation_after_crash(tmp_path):
    config = make_config()
    weights = Components(config).learner.get_weights()
    best_contents = []
    for success in (0.9, 0.5):  # reopening drops each record, since no checkpoint follows it
        recorder, _ = open_recorder(tmp_path, config)
        recorder.counters.updates = 1
        result = {"split": "valid", "size": None, "success": success, "fail": 0, "reward": 0}
        recorder.record_validation(Counters(steps=800, updates=1), [result], weights + success)
        best_contents.append(recorder.run.get_checkpoint_path("best").read_bytes())
    assert best_contents[0] == best_contents[1]


def test_format_1_run_evaluates_and_resumes_from_its_weights(format_1_run):
    run = format_1_run
    old_records = read_metrics(run)
    mean_return = evaluate_run(run, ["valid"])[0]["reward"]
    assert mean_return == pytest.approx(old_records[-1]["valid/reward"])
    overrides = f"task=i-maze {FORMAT_1_OVERRIDES}"
    recorder, _ = open_recorder(run.path, make_spec(overrides).resolve_for_resume(run))
    assert recorder.is_finished

    config = make_spec(f"{overrides} steps=9000").resolve_for_resume(run)
    recorder, [message] = open_recorder(run.path, config)
    assert "optimizer is reset" in message
    assert not recorder.is_finished
    assert recorder.counters.updates == old_records[-1]["updates"]
    learner = Components(config).learner
    state = recorder.take_learner_state()
    learner.set_state(state)
    np.testing.assert_array_equal(learner.get_state().vectors["target"], state.vectors["weights"])
    recorder.write_record({})
    assert read_metrics(run)[:-1] == old_records


def test_run_without_generator_setting_keeps_first_generator(format_1_run):
    config_file = format_1_run.config_file
    config_file.write_text(config_file.read_text().replace("i-maze", "single"))
    spec = make_spec(f"task=single {FORMAT_1_OVERRIDES}")

    def compute_train_digest(config):
        map_settings = config.maps.model_copy(update={"train": 500})
        return load_maps("single", "train", map_settings).compute_digest()

    first_generator_digest = "701cd0f3d04d686f8c9b86337bc296c8"
    assert compute_train_digest(spec.resolve_for_resume(format_1_run)) == first_generator_digest
    assert compute_train_digest(spec.resolve_for_new_run()) != first_generator_digest


def test_resume_on_other_device_keeps_original_preset(tmp_path):
    run = create_run(tmp_path, "task=i-maze", has_gpu=True)
    saved_config = build_config(run.read_settings())
    config = make_spec("task=i-maze actors=2").resolve_for_resume(run)
    assert config == saved_config.model_copy(update={"device": "cpu", "actors": 2})
    assert config.network != make_spec("task=i-maze").resolve_for_new_run().network


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("task=i-maze seed=1 learner.learning_rate=0.1", r"seed=0 \(not 1\)"),
        ("task=i-maze", r"learner.learning_rate=0.1 \(not 0.001\)"),
        ("task=i-maze learner.learning_rate=0.1 camera.kind=minecraft", "camera.kind=builtin"),
    ],
)
def test_resume_error_names_conflicting_setting(tmp_path, overrides, message):
    run = create_run(tmp_path, "task=i-maze learner.learning_rate=0.1")
    with pytest.raises(InputError, match=message):
        make_spec(overrides).resolve_for_resume(run)


def test_resume_accepts_moved_maps_and_rejects_different_maps(tmp_path, archive):
    run = create_run(tmp_path / "run", f"task=single maps.source={archive}")
    moved_archive = shutil.copy(archive, tmp_path / "moved.tar.gz")
    config = make_spec(f"task=single maps.source={moved_archive}").resolve_for_resume(run)
    assert config.maps.source == str(moved_archive)
    with pytest.raises(InputError, match=r"maps\.source="):
        make_spec("task=single").resolve_for_resume(run)


@pytest.mark.parametrize(
    ("overrides", "expected_name"),
    [
        ("steps=5000", "run"),
        ("steps=9000 actors=2", "run"),
        ("steps=5000 seed=1", "run-2"),
        ("steps=4000", "run-4"),
        ("minutes=9", "run-4"),
        ("steps=5000 seed=2", "run-4"),
    ],
)
def test_find_directory_returns_matching_run_or_unused_name(tmp_path, overrides, expected_name):
    create_run(tmp_path / "run", "task=i-maze steps=5000")
    create_run(tmp_path / "run-2", "task=i-maze steps=5000 seed=1")
    (tmp_path / "run-3").write_text("an unrelated file")
    directory = make_spec(f"task=i-maze {overrides}").find_directory(tmp_path, "run", "run")
    assert directory.name == expected_name


def test_find_directory_skips_run_whose_swept_setting_differs(tmp_path):
    create_run(tmp_path / "run", "task=i-maze steps=5000")
    create_run(tmp_path / "run-steps=6000", "task=i-maze steps=6000")

    def find_name(overrides, swept_keys=()):
        spec = make_spec(f"task=i-maze {overrides}")
        return spec.find_directory(tmp_path, "run", "new", (), swept_keys).name

    assert find_name("steps=6000", ["steps"]) == "run-steps=6000"
    assert find_name("steps=9000", ["steps"]) == "new"
    assert find_name("steps=5000 actors=2") == "run"
    assert find_name("steps=5000 actors=2", ["actors"]) == "new"
    shutil.rmtree(tmp_path / "run")
    assert find_name("steps=9000") == "new"


def test_concurrent_commands_get_distinct_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        make_spec("task=seq").reserve_directory(None) as first_run,
        make_spec("task=seq seed=1").reserve_directory(None) as second_run,
    ):
        assert (first_run.path.name, second_run.path.name) == ("seq-frmqn", "seq-frmqn-2")
    assert not list(tmp_path.iterdir())


def test_directory_lock_is_exclusive_and_released_on_kill(tmp_path):
    command = [sys.executable, "-c", HOLD_LOCK_SCRIPT, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lock_holder:
        lock_holder.stdout.readline()
        with (
            pytest.raises(InputError, match=f"another process is using {tmp_path}"),
            lock_directory(tmp_path),
        ):
            pass
        lock_holder.kill()
    with lock_directory(tmp_path):
        RunDirectory(tmp_path).create(make_config(), {})
    assert json.loads((tmp_path / "run.json").read_text())["format"] == RUN_FORMAT


def test_resume_keeps_stored_preset_after_preset_changes(tmp_path):
    spec = make_spec("task=i-maze")
    old_preset = {"steps": 12_345, "learner.learning_rate": 0.123}
    config = resolve_config(*spec.layers, has_gpu=spec.has_gpu, preset_values=old_preset)
    run = RunDirectory(tmp_path / "i-maze-frmqn")
    run.create(config, {}, old_preset)
    assert spec.resolve_for_resume(run) == config
    assert spec.resolve_for_new_run() != config
    assert spec.find_directory(tmp_path, run.path.name, run.path.name) == run.path
    with pytest.raises(InputError, match=r"learner\.learning_rate=0\.123 \(not 0\.5\)"):
        make_spec("task=i-maze learner.learning_rate=0.5").resolve_for_resume(run)


def test_resume_from_stored_config_ignores_newer_preset_setting(tmp_path):
    spec = make_spec("task=i-maze acting.action_repeat_probability=0")
    config = spec.resolve_for_new_run()
    run = RunDirectory(tmp_path)
    run.create(config, {})
    config_text = run.config_file.read_text()
    run.config_file.write_text(config_text.replace("  action_repeat_probability: 0.0\n", ""))
    stored_values = run.read_settings()
    assert "acting.action_repeat_probability" not in stored_values
    assert RunSpec((stored_values,), spec.has_gpu).resolve_for_resume(run) == config


def test_replay_capacity_scales_with_episode_length():
    corridor_task = Path(__file__).parents[2] / "maps" / "winding-corridor.yaml"
    default_config = make_spec("task=i-maze").resolve_for_new_run()
    corridor_config = make_spec(f"task={corridor_task}").resolve_for_new_run()
    assert corridor_config.replay.capacity == 10 * default_config.replay.capacity
