"""The private Ray instance. tests/cli checks that a training run's sockets are all on loopback."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import ray
from ray._private import ray_constants
from ray._private.node import Node

from memq.distributed.local_ray import start_local_ray
from tests.support.processes import wait_for_exit, wait_until

RESOURCES = {"cpus": 1, "gpus": 0, "store_bytes": 100 << 20}
SECOND_INSTANCE_SCRIPT = f"""
import os, sys
from memq.distributed.local_ray import start_local_ray
with start_local_ray(**{RESOURCES}):
    print(os.environ["MEMQ_RAY_HOME"], flush=True)
    sys.stdin.read()
"""


def find_descendants(command_text, ancestor_pid=None):
    """Return the descendants whose executable, script or title contains `command_text`."""
    matches = []
    for process in psutil.Process(ancestor_pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if command_text in " ".join(process.cmdline()[:3]):
                matches.append(process)
    return matches


def get_global_state():
    return dict(os.environ), dict(vars(Node)), dict(vars(ray_constants))


def get_worker_home():
    return ray.get(ray.remote(lambda: os.environ["HOME"]).remote(), timeout=120)


class TestRunningInstance:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def user_home(cls):
        user_home = str(Path.home())
        with start_local_ray(**RESOURCES):
            yield user_home

    def test_gcs_rejects_client_without_token(self, tmp_path):
        # With authentication disabled the client sends its request, so the server must refuse it.
        environment = os.environ | {"HOME": str(tmp_path), "RAY_AUTH_MODE": "disabled"}
        del environment["RAY_AUTH_TOKEN"]
        address = ray.get_runtime_context().gcs_address
        command = [sys.executable, "-c", f"import ray; ray.init(address={address!r})"]
        client = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=120
        )
        assert client.returncode == 1
        assert "AuthenticationError" in client.stderr

    def test_head_omits_api_server_and_monitor(self):
        node = ray._private.worker.global_worker.node
        assert set(node.all_processes) - {"reaper"} == {"gcs_server", "log_monitor", "raylet"}
        assert not find_descendants("dashboard.py")

    def test_daemon_home_contains_bootstrap_stub(self, user_home):
        [gcs_server] = find_descendants("gcs_server")
        daemon_home = gcs_server.environ()["HOME"]
        assert daemon_home != user_home
        assert Path(daemon_home, "ray_bootstrap_config.yaml").read_text() == "{}\n"

    def test_driver_and_workers_keep_user_home(self, user_home):
        assert os.environ["HOME"] == user_home
        assert get_worker_home() == user_home

    def test_raylet_requests_free_agent_port(self):
        [raylet] = find_descendants("raylet/raylet")
        assert "--listen-port=0 " in " ".join(raylet.cmdline())

    def test_reaper_cleans_up_only_killed_instance(self):
        wait_until(lambda: len(find_descendants("Agent")) == 2)
        first_agents = find_descendants("Agent")
        command = [sys.executable, "-c", SECOND_INSTANCE_SCRIPT]
        with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
            second_home = Path(owner.stdout.readline().decode().strip())
            wait_until(lambda: len(find_descendants("Agent", owner.pid)) == 2, owner)
            second_processes = owner.children(recursive=True)
            owner.kill()
        assert wait_for_exit(second_processes, 20)
        assert not second_home.exists()
        assert all(agent.status() != psutil.STATUS_ZOMBIE for agent in first_agents)
        assert get_worker_home()


def test_start_local_ray_restores_global_state_after_each_start(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    original_state = get_global_state()
    for _ in range(2):
        with start_local_ray(**RESOURCES):
            assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
            assert ray.cluster_resources()["CPU"] == 1
            ray_home = Path(os.environ["MEMQ_RAY_HOME"])
        assert get_global_state() == original_state
        assert not ray.is_initialized()
        assert not ray_home.exists()


@pytest.mark.parametrize(
    ("target", "name"),
    [
        (Node, "start_api_server"),
        (Node, "start_monitor"),
        (ray_constants, "ENABLE_RAY_CLUSTER"),
        (ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
    ],
)
def test_start_local_ray_fails_before_init_if_ray_attribute_is_missing(monkeypatch, target, name):
    monkeypatch.delattr(target, name)
    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("ray.init was called"))
    original_state = get_global_state()
    expected_message = f"unsupported Ray .* has no {name}"
    with pytest.raises(RuntimeError, match=expected_message), start_local_ray(**RESOURCES):
        pass
    assert get_global_state() == original_state
