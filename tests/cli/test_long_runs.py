"""End-to-end tests of sweeps, S3 sync and the output paths of Ray jobs."""

import json
import signal

import boto3
import psutil
import pytest
import yaml
from moto.server import ThreadedMotoServer

from memq.storage.job_paths import resolve_output_path
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import read_progress
from tests.support.commands import run_memq, start_memq
from tests.support.processes import find_workers, wait_for_exit, wait_until
from tests.support.runs import read_metrics
from tests.support.s3 import configure_boto3

PLUGIN_MODULE = """
import memq
from memq.networks.recurrent import DRQN
from memq.tasks.registry import load_maps

class Corridors(memq.Task):
    def generate_maps(self, split, settings):
        return list(load_maps("i-maze", "train"))

class ScaledSettings(memq.NetworkSettings):
    scale: float = 1

class Scaled(DRQN):
    settings_class = ScaledSettings
"""


def test_sweep_survives_failed_run_killed_driver_and_sigterm(tmp_path):
    # The runs with replay.capacity=100 fail, since that is less than one rollout.
    command = "sweep task=i-maze --preset debug device=cpu minutes=5 --parallel 2 seed=0-1"
    full_command = f"{command} replay.capacity=100,5000"
    directory = tmp_path / "runs" / "sweep"
    runs = [
        RunDirectory(directory / f"i-maze-frmqn-seed{seed}-replay.capacity=5000") for seed in (0, 1)
    ]
    process = start_memq(full_command, cwd=tmp_path)
    wait_until(lambda: runs[0].snapshots[0].exists(), process)
    children = psutil.Process(process.pid).children(recursive=True)
    assert "another process is using" in run_memq(*full_command.split(), cwd=tmp_path).stderr
    process.send_signal(signal.SIGTERM)
    assert "Run the same command to resume" in process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert wait_for_exit(children)

    process = start_memq(f"{full_command} minutes=0.2", cwd=tmp_path)
    wait_until(lambda: find_workers("LearnerWorker", psutil.Process(process.pid)), process)
    for driver in find_workers("RunDriver", psutil.Process(process.pid)):
        driver.kill()
    output, errors = process.communicate(timeout=240)
    assert process.returncode == 1
    assert errors.count("failed: replay.capacity=100 cannot hold one rollout") == 2
    assert [line.split()[1] for line in output.splitlines()[-4:]] == ["failed", "finished"] * 2
    assert [read_metrics(run)[-1]["progress"] for run in runs] == [1, 1]

    # With one value of replay.capacity the names would be shorter, but the runs are still found.
    arguments = f"{command} replay.capacity=5000 minutes=0.2".split()
    repeated = run_memq(*arguments, cwd=tmp_path, check=True)
    assert "2 runs" in repeated.stdout
    assert "0 waiting" in repeated.stdout
    conflict = run_memq(*f"{full_command} learner.learning_rate=0.1".split(), cwd=tmp_path)
    assert "learner.learning_rate=0.0005 (not 0.1)" in conflict.stderr


def test_sweep_supports_custom_task_network_setting_and_local_executor(tmp_path):
    (tmp_path / "plugins.py").write_text(PLUGIN_MODULE)
    command = (
        "sweep task=plugins:Corridors net=plugins:Scaled network.scale=1,2 executor=local"
        " --preset debug device=cpu"
    )
    result = run_memq(*command.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    names = [f"corridors-scaled-seed0-network.scale={scale}" for scale in (1, 2)]
    states = [line.split()[:2] for line in result.stdout.splitlines()[-2:]]
    assert states == [[name, "finished"] for name in names]
    for name, scale in zip(names, (1, 2), strict=True):
        config = yaml.safe_load((tmp_path / "runs/sweep" / name / "config.yaml").read_text())
        assert (config["executor"], config["network"]["scale"]) == ("local", scale)
    assert "0 waiting" in run_memq(*command.split(), cwd=tmp_path, check=True).stdout


@pytest.fixture
def bucket(monkeypatch):
    """Start a mock S3 server on loopback, point boto3 at it, and return a bucket on it."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    configure_boto3("http://{}:{}".format(*server.get_host_and_port()), monkeypatch)
    yield boto3.Session().resource("s3").create_bucket(Bucket="results")
    server.stop()


def test_new_machine_resumes_from_sync_uri(tmp_path, bucket):
    machines = [tmp_path / name for name in ("old", "new", "third")]
    for machine in machines:
        machine.mkdir()
    old_run, new_run = (RunDirectory(machine / "run") for machine in machines[:2])
    command = (
        "train i-maze --preset debug --out run device=cpu replay.capacity=5000"
        " sync_uri=s3://results/a/run"
    )
    process = start_memq(f"{command} minutes=5", cwd=machines[0])
    wait_until(lambda: list(bucket.objects.filter(Prefix="a/run/checkpoints/resume")), process)
    process.kill()
    process.communicate()
    update_count = int(bucket.Object("a/run/checkpoints/resume.safetensors").metadata["updates"])

    resumed = run_memq(*f"{command} minutes=0.2".split(), cwd=machines[1], check=True)
    assert f"and {update_count:,} updates" in resumed.stdout
    assert read_metrics(new_run)[0] == read_metrics(old_run)[0]
    stored = json.load(bucket.Object("a/run/evaluation.json").get()["Body"])
    assert stored["updates"] == read_progress(new_run.snapshots[0]).counters.updates > update_count

    # The old machine downloads the newer state instead of uploading its older one.
    assert "is finished" in run_memq(*f"{command} minutes=0.2".split(), cwd=machines[0]).stdout
    assert read_metrics(old_run) == read_metrics(new_run)

    bucket.put_object(Key="unrelated/config.yaml", Body=b"not a run")
    for override, message in {
        "sync_uri=s3://results/unrelated": "has a config.yaml, but no complete run",
        "seed=1": "s3://results/a/run holds a run with seed=0 (not 1); use another sync_uri",
        "sync_uri=s3://missing/run": "cannot use sync_uri=s3://missing/run",
    }.items():
        [line] = run_memq(*command.split(), override, cwd=machines[2]).stderr.splitlines()
        assert message in line
    assert not list(machines[2].iterdir())


def test_ray_job_resolves_output_paths_against_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    relative = tmp_path.relative_to(tmp_path.parent)
    assert resolve_output_path(relative) == relative
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    assert resolve_output_path(relative) == tmp_path / relative
    assert resolve_output_path(tmp_path) == tmp_path
