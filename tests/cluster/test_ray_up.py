"""The commands of docs/clusters.md, with the real `ray up` and cluster/ssh.yaml, on three hosts."""

import json
import re
import shlex
import shutil
import sys
import sysconfig
import time
import venv
from pathlib import Path

import pytest
import yaml

from tests.cluster.docs import ROOT, find_documented_command
from tests.cluster.network import (
    HOME,
    can_create_namespaces,
    create_network,
    wait_for_output,
)
from tests.support.requirements import skip_unless_ci

pytestmark = pytest.mark.cluster

BUDGET_MINUTES = 30


def copy_checkout(destination, head, workers):
    """Copy the checkout, fill in ssh.yaml, and add `secret` files that must not reach a node."""
    for directory in ("memq", "cluster"):
        shutil.copytree(ROOT / directory, destination / directory)
    for file in (".python-version", "README.md", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / file, destination)
    for directory in (".", ".venv", "runs", "cluster"):
        (destination / directory).mkdir(exist_ok=True)
        (destination / directory / "secret").touch()
    config = yaml.safe_load((destination / "cluster/ssh.yaml").read_text())
    worker_ips = [worker.address for worker in workers]
    config["provider"] |= {"head_ip": head.address, "worker_ips": worker_ips}
    config["auth"]["ssh_user"] = "root"
    (destination / "cluster/ssh.yaml").write_text(yaml.safe_dump(config))


def create_offline_venv(host, cpu_count):
    """Create a venv on `host` with this environment's libraries, pip and `ray`, but not memq."""
    environment = host.home / "memq-cluster/venv"
    venv.create(environment, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    (site_packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    for name, module in (("pip", "pip"), ("ray", "ray.scripts.scripts")):
        script = environment / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {HOME}/memq-cluster/venv/bin/python -m {module} "$@"\n')
        script.chmod(0o755)
    (host.home / "bin").mkdir()
    (host.home / f"bin/python3.{sys.version_info.minor}").symlink_to(Path(sys.executable).resolve())
    variables = {
        "PATH": f"{HOME}/bin:/usr/bin:/bin",
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip inverts this: 0 disables isolation
        "RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": cpu_count, "GPU": 0}),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    }
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    (host.home / ".bashrc").write_text("".join(exports))


@pytest.fixture
def machines(tmp_path):
    for tool in ("ip", "rsync", "ssh", "sshd"):
        if not shutil.which(tool, path="/usr/sbin:/usr/bin:/sbin:/bin"):
            skip_unless_ci(f"needs {tool}")
    if not can_create_namespaces():
        pytest.skip("needs root, and permission to create namespaces")
    with create_network(tmp_path, "laptop", "head", "first", "second") as machines:
        laptop, head, *workers = machines
        copy_checkout(laptop.home / "checkout", head, workers)
        create_offline_venv(head, cpu_count=1)  # for the learner
        for worker in workers:
            create_offline_venv(worker, cpu_count=2)
        yield machines


def adapt_command(line):
    """Adapt the documented command `line` to run in the copied checkout with ssh.yaml."""
    return f"cd checkout && {line}".replace("cluster/config.yaml", "cluster/ssh.yaml")


def replace_train_command(line, options):
    """Replace the `memq train` command in `line` with a debug run that has `options`."""
    train_command = f"memq train i-maze --preset debug --out runs/mine actors=2 {options}"
    return re.sub(r"memq train [^']*", train_command, line)


def wait_until(condition, process):
    """Wait for `condition`. Fail with the output of `process` if it exits first, or on timeout."""
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.log.read_text()
        assert time.monotonic() < deadline, process.log.read_text()
        time.sleep(0.2)


def find_actor_addresses(job):
    return re.findall(r"Actor \d is running on ([\d.]+)\.", job.log.read_text())


def read_metrics(run_directory):
    file = run_directory / "metrics.jsonl"
    complete_lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [json.loads(line) for line in complete_lines]


def start_cluster(laptop, head, workers):
    laptop.run_command(adapt_command(find_documented_command("ray up")))
    monitor = head.start_command("tail -F /tmp/ray/session_latest/logs/monitor.{log,out,err}")
    wait_until(lambda: all(worker.is_running("raylet") for worker in workers), monitor)
    for host in (head, *workers):
        names = {path.name for path in (host.home / "memq-cluster").glob("**/*")}
        assert "pyproject.toml" in names
        assert "secret" not in names


def submit_via_tunnel_and_stop(laptop, head, run_directory):
    tunnel = laptop.start_command(adapt_command(find_documented_command("ray dashboard")))
    wait_until(lambda: "127.0.0.1:8265" in laptop.run_command("ss -ltn"), tunnel)
    request_code = "from urllib.request import urlopen; urlopen('http://127.0.0.1:8265/api/jobs/')"
    request = laptop.start_command(f"python -c {shlex.quote(request_code)}")
    assert "401" in wait_for_output(request, exit_code=1)
    assert re.findall(r"(\S+):8265", head.run_command("ss -ltn")) == ["127.0.0.1"]

    (laptop.home / "checkout/my-files").mkdir()
    (laptop.home / "checkout/my-files/mine.yaml").write_text(f"minutes: {BUDGET_MINUTES}")
    submit_command = find_documented_command("ray job submit")
    submit_command = replace_train_command(submit_command, "--config mine.yaml")
    job = laptop.start_command(adapt_command(submit_command))
    wait_until(lambda: len(find_actor_addresses(job)) == 2, job)
    wait_until(lambda: any(record["updates"] for record in read_metrics(run_directory)), job)

    # A large replay is slow to save. Simulate that by pausing beyond Ray's default 3 seconds.
    [pid] = head.run_command("pgrep -x memq").split()
    head.run_command(f"kill -STOP {pid}")
    job_id = re.search(r"raysubmit_\w+", job.log.read_text())[0]
    stop_command = find_documented_command("ray exec cluster/config.yaml 'ray job stop")
    stopper = laptop.start_command(adapt_command(stop_command.replace("JOB_ID", job_id)))
    wait_until(lambda: stopper.log.read_text().count("Job has not exited yet") > 5, stopper)
    head.run_command(f"kill -CONT {pid}")
    wait_for_output(stopper)
    # This is the last file that a stopped run saves.
    assert (run_directory / "replay.npz").exists(), wait_for_output(job)


def test_job_stops_resumes_and_survives_worker_loss(machines):
    laptop, head, surviving_worker, failing_worker = machines
    run_directory = head.home / "runs/mine"
    start_cluster(laptop, head, (surviving_worker, failing_worker))
    submit_via_tunnel_and_stop(laptop, head, run_directory)
    metrics_before_stop = read_metrics(run_directory)

    # Train for 36 more seconds, which covers the 20-second timeout of an unresponsive actor.
    budget = f"minutes={metrics_before_stop[-1]['progress'] * BUDGET_MINUTES + 0.6:.2f}"
    submit_command = find_documented_command("ray exec cluster/config.yaml 'ray job submit")
    job = laptop.start_command(adapt_command(replace_train_command(submit_command, budget)))
    wait_until(lambda: len(find_actor_addresses(job)) == 2, job)
    assert set(find_actor_addresses(job)) == {surviving_worker.address, failing_worker.address}
    failing_worker.run_command("ip link set eth0 down")  # so that no connection is closed cleanly
    failing_worker.power_off()
    wait_until(lambda: "was lost. Starting a replacement" in job.log.read_text(), job)
    record_after_loss = read_metrics(run_directory)[-1]
    wait_for_output(job)

    laptop.run_command(adapt_command(find_documented_command("ray rsync-down")))
    fetched = laptop.home / "checkout/fetched" / run_directory.name
    metrics = read_metrics(fetched)
    assert metrics[: len(metrics_before_stop)] == metrics_before_stop
    assert metrics[-1]["updates"] > record_after_loss["updates"]
    assert metrics[-1]["progress"] == 1
    assert json.loads((fetched / "evaluation.json").read_text())["rows"]

    # The run is finished, so this only joins the cluster and prints its table.
    direct_command = find_documented_command("ray exec cluster/config.yaml 'memq train")
    direct_command = replace_train_command(direct_command, f"{budget} --address auto")
    assert "unseen" in laptop.run_command(adapt_command(direct_command))

    assert head.is_running("raylet")
    laptop.run_command(adapt_command(find_documented_command("ray down")))
    assert not head.is_running("raylet")
    assert run_directory.exists()
