"""`executor=local`: reproducible, debuggable, and without Ray."""

import os
import signal
import subprocess
import sys

import pytest
import torch

import memq
from memq.config.resolution import resolve_config
from memq.errors import InputError
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import read_progress
from memq.training import recorder
from memq.training.run_spec import RunSpec
from memq.training.runner import execute_run
from memq.training.workers import ActorWorker
from tests.support.commands import run_memq

BREAKPOINT_NETWORK = """
import torch
from memq.networks.recurrent import DRQN

class Paused(DRQN):
    def head(self, features):
        if {condition}:
            row_count = len(features)
            breakpoint()
        return super().head(features)
"""
# The fast preset, whose pixel noise and action repeats use random numbers, at a small size.
SMALL_SETTINGS = {
    "network.units": 8,
    "network.filters": 2,
    "acting.env_count": 8,
    "learner.batch_size": 4,
}


def train_weights(directory, seed, **arguments):
    run_path, _ = memq.train(
        "i-maze",
        SMALL_SETTINGS,
        out=directory,
        seed=seed,
        steps=4000,
        executor="local",
        device="cpu",
        **arguments,
    )
    assert read_progress(RunDirectory(run_path).snapshots[0]).counters.updates > 10
    network = memq.load_policy(run_path, checkpoint="last").network
    return torch.nn.utils.parameters_to_vector(network.parameters())


def test_same_seed_gives_identical_weights_at_any_checkpoint_interval(tmp_path, monkeypatch):
    weights = train_weights(tmp_path / "first", seed=1)
    monkeypatch.setattr(recorder, "CHECKPOINT_INTERVAL_SECONDS", (0, 0))
    monkeypatch.setattr(recorder, "METRICS_INTERVAL_SECONDS", 0)
    assert torch.equal(weights, train_weights(tmp_path / "same-seed", seed=1))
    assert not torch.equal(weights, train_weights(tmp_path / "other-seed", seed=2))


def test_local_preset_has_no_time_budget():
    values = {"task": "i-maze", "device": "cpu"}
    assert resolve_config(values).minutes == 5
    assert resolve_config(values | {"executor": "local"}).minutes is None


def test_training_restores_thread_count_and_random_state(tmp_path):
    thread_count = torch.get_num_threads()
    random_state = torch.get_rng_state()
    train_weights(tmp_path, seed=0, threads=thread_count + 1)
    assert torch.get_num_threads() == thread_count
    assert torch.equal(torch.get_rng_state(), random_state)


def test_training_imports_no_ray(tmp_path):
    script = (
        "import sys, memq; memq.train('i-maze', preset='debug', executor='local', device='cpu')\n"
        "assert 'ray' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("condition", "caller"),
    [
        ("torch.is_inference_mode_enabled()", "actor.py"),
        # `check_network` also computes gradients, on fewer rows than a batch has.
        ("features.requires_grad and len(features) > 50", "learner.py"),
    ],
)
def test_breakpoint_in_custom_network_stops_in_worker(tmp_path, condition, caller):
    (tmp_path / "paused.py").write_text(BREAKPOINT_NETWORK.format(condition=condition))
    result = run_memq(
        *["train", "i-maze", "--net", "paused:Paused", "--preset", "debug", "executor=local"],
        input="p f'rows={row_count > 1}'\nwhere\nimport sys; sys.breakpointhook = int\ncontinue\n",
        cwd=tmp_path,
        env=os.environ | {"PYTHONBREAKPOINT": ""},
    )
    assert "rows=True" in result.stdout
    assert caller in result.stdout
    assert result.returncode == 0, result.stderr


def test_interrupted_run_resumes_with_its_replay(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "METRICS_INTERVAL_SECONDS", 0)
    settings = {"preset": "debug", "executor": "local", "device": "cpu", "steps": 6000}
    is_interrupted = False

    def interrupt_once(record):
        nonlocal is_interrupted
        if record["updates"] > 4 and not is_interrupted:
            is_interrupted = True
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        memq.train("i-maze", settings, out=tmp_path, on_metrics=interrupt_once)
    run = RunDirectory(tmp_path)
    assert run.replay_file.exists()
    assert not read_progress(run.snapshots[0]).finished
    memq.train("i-maze", settings, out=tmp_path)
    progress = read_progress(run.snapshots[0])
    assert (progress.finished, progress.counters.refill_steps) == (True, 0)


def test_actor_os_error_is_raised_after_saving(tmp_path, monkeypatch):
    act = ActorWorker.act

    def fail_after_warmup(worker, request, weights):
        if request.step_count > 1500:
            raise OSError("camera failed")
        return act(worker, request, weights)

    monkeypatch.setattr(ActorWorker, "act", fail_after_warmup)
    with pytest.raises(OSError, match="camera failed"):
        memq.train("i-maze", preset="debug", executor="local", device="cpu", out=tmp_path)
    run = RunDirectory(tmp_path)
    assert read_progress(run.snapshots[0]).counters.steps > 1500
    assert run.replay_file.exists()


def test_local_executor_rejects_cluster(tmp_path):
    spec = RunSpec(({"task": "i-maze", "executor": "local", "device": "cpu"},))
    with pytest.raises(InputError, match=r"executor=local .* cannot use a cluster"):
        execute_run(spec, RunDirectory(tmp_path), None, None, is_cluster=True)
