"""End-to-end tests of `memq train` and `memq eval`, and of the progress display."""

import contextlib
import ipaddress
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
import yaml

import memq
from memq.errors import InputError
from tests.support.commands import MEMQ, Terminal, run_memq, start_memq
from tests.support.processes import wait_until

PAUSED_NETWORK = """
import sys
from memq.networks.recurrent import DRQN

class Paused(DRQN):
    has_paused = False

    def encode(self, frames):
        if "memq.training.local_executor" in sys.modules and not Paused.has_paused:
            Paused.has_paused = True  # once, after training has started
            breakpoint()
        return super().encode(frames)
"""
LOGGING_COMMAND = """
import logging, sys, time
from memq.cli.main import app, main
from memq.cli.progress import open_display

@app.command()
def log():
    with open_display(sys.stdout, "Starting") as update:
        update(0.5, "Running", False)
        time.sleep(1)  # until the display has been drawn
        logging.getLogger("memq").info("A message")

main()
"""


def monitor_process(process, until=lambda: False):
    """Return the process tree of `process`, and the IP addresses of all its sockets.

    Both are collected until `process` exits or `until()` is true.
    """
    processes = set()
    addresses = set()
    deadline = time.monotonic() + 120
    while process.poll() is None and not until():
        assert time.monotonic() < deadline
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(process.pid)
            processes |= {root, *root.children(recursive=True)}
        for member in processes:
            with contextlib.suppress(psutil.Error):
                for connection in member.net_connections():
                    addresses |= {end.ip for end in (connection.laddr, connection.raddr) if end}
        time.sleep(0.2)
    return processes, addresses


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Train a debug run with an empty HOME, and a local socket as the proxy for HTTP requests."""
    directory = tmp_path_factory.mktemp("work")
    home = tmp_path_factory.mktemp("home")
    settings = "seed: 1\nnet: rmqn\nlearner:\n  learning_rate: 0.5\n  batch_size: 4\n"
    (directory / "settings.yaml").write_text(settings)
    command = (
        "train i-maze --preset debug --config settings.yaml --seed 3"
        " learner.learning_rate=1e-3 device=cpu"
    )
    with socket.create_server(("127.0.0.1", 0)) as proxy, (directory / "log").open("w") as log:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environment = {key: text for key, text in os.environ.items() if "proxy" not in key.lower()}
        environment |= {"HOME": str(home), "http_proxy": address, "https_proxy": address}
        environment |= {"no_proxy": "127.0.0.1,localhost"}
        process = subprocess.Popen(
            [*MEMQ, *command.split()], cwd=directory, env=environment, stdout=log
        )
        processes, addresses = monitor_process(process)
        used_proxy = bool(select.select([proxy], [], [], 0)[0])
    assert process.returncode == 0
    return SimpleNamespace(
        run=directory / "runs" / "i-maze-rmqn",
        output=(directory / "log").read_text(),
        home=home,
        processes=processes,
        addresses=addresses,
        used_proxy=used_proxy,
    )


def test_train_prints_plain_progress_then_results(trained):
    assert "\x1b" not in trained.output
    assert "narrower than the paper's" in trained.output
    assert "valid success" in trained.output
    splits = [line.split()[0] for line in trained.output.splitlines() if " all " in line]
    assert splits == ["train", "valid", "unseen"]


def test_train_saves_resolved_config(trained):
    config = yaml.safe_load((trained.run / "config.yaml").read_text())
    assert (config["seed"], config["net"], config["network"]["units"]) == (3, "rmqn", 16)
    assert (config["learner"]["learning_rate"], config["learner"]["batch_size"]) == (1e-3, 4)


def test_private_ray_uses_only_loopback_and_cleans_up(trained):
    ips = map(ipaddress.ip_address, trained.addresses)
    assert {(getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in ips} == {True}
    assert not trained.used_proxy
    assert not list(trained.home.glob("*ray*"))
    assert len(trained.processes) > 5
    assert not psutil.wait_procs(trained.processes, timeout=10)[1]


def test_finished_run_reprints_results_and_keeps_config(trained):
    saved_config = (trained.run / "config.yaml").read_text()
    arguments = ["--config", trained.run / "config.yaml", "--out", trained.run, "steps=500"]
    output = run_memq("train", "i-maze", *arguments, check=True).stdout
    assert "is finished" in output
    assert output.splitlines()[-20:-1] == trained.output.splitlines()[-20:-1]
    assert (trained.run / "config.yaml").read_text() == saved_config


def test_eval_json_is_deterministic(trained):
    command = ("eval", trained.run, "--split", "unseen", "--episodes", 52, "--json")
    first, second = (run_memq(*command, check=True).stdout for _ in range(2))
    assert first == second
    rows = [(row["split"], row["size"], row["episodes"]) for row in json.loads(first)]
    lengths = [4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 35, 40]
    assert rows == [("unseen", None, 52), *(("unseen", length, 4) for length in lengths)]


def test_eval_on_paper_i_mazes_matches_generated_maps(trained, archive):
    command = ("eval", trained.run, "--split", "unseen", "--json")
    assert run_memq(*command, "--maps", archive, check=True).stdout == run_memq(*command).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train imaze", "Did you mean 'i-maze'"),
        ("train seq learner.rat=1", "Did you mean 'learner.learning_rate'"),
        ("train seq --seed x", "seed='x'"),
        ("train seq --maps nowhere device=cpu", "no map file or directory"),
        ("train seq --config nowhere", "No such file"),
        ("train i-maze replay.capacity=100 device=cpu", "cannot hold one rollout"),
        ("train seq --address http://127.0.0.1:8265", "use `ray job submit`"),
        ("train seq sync_uri=bucket/run", "sync_uri='bucket/run'"),
        ("train seq mirror=s3://bucket/run", "mirror was renamed to sync_uri"),
        ("sweep task=seq nowhere.yaml", "one existing sweep file"),
        ("eval .", "not a run directory"),
        ("eval . --split test", "unknown split 'test'"),
    ],
)
def test_invalid_input_prints_one_line_and_creates_no_directory(tmp_path, command, message):
    result = run_memq(*command.split(), cwd=tmp_path)
    assert result.returncode
    [line] = result.stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_train_rejects_renamed_on_line_argument(tmp_path):
    with pytest.raises(InputError, match="on_line was renamed to on_metrics"):
        memq.train("i-maze", out=tmp_path / "run", on_line=print)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["train seq seed=x", "eval . seed=x", "sweep task=seq seed=x"])
def test_invalid_setting_is_reported_before_heavy_imports(command):
    result = run_memq(*command.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "seed='x'" in result.stderr
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert imported & {"pydantic", "torch", "ray", "numba"} == {"pydantic"}


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_train_shows_live_display_and_saves_weights_on_signal(tmp_path, stop_signal):
    terminal = Terminal()
    process = start_memq(
        f"train seq --preset debug --out {tmp_path} minutes=5",
        stdout=terminal.device,
        env=os.environ | {"TERM": "xterm"},
        process_group=0,
        # If a shell runs the tests in the background, SIGINT is ignored, and that is inherited.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    processes, _ = monitor_process(process, until=lambda: "loss" in terminal.read_output())
    send_signal = os.killpg if stop_signal == signal.SIGINT else os.kill  # Ctrl-C signals the group
    send_signal(process.pid, stop_signal)
    stderr = process.communicate(timeout=60)[1]
    assert "\x1b[" in terminal.read_output()
    assert stderr == f"Stopped. Run the same command to resume from {tmp_path}.\n"
    assert process.returncode == 130
    assert not psutil.wait_procs(processes, timeout=10)[1]
    assert run_memq("eval", tmp_path, "--split", "valid").returncode == 0


def test_local_executor_leaves_terminal_to_debugger(tmp_path):
    (tmp_path / "paused.py").write_text(PAUSED_NETWORK)
    terminal = Terminal()
    process = start_memq(
        "train i-maze --net paused:Paused --preset debug executor=local device=cpu",
        stdin=terminal.device,
        stdout=terminal.device,
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm", "PYTHONBREAKPOINT": ""},
    )
    wait_until(lambda: "(Pdb) " in terminal.read_output(), process)
    terminal.send_keys("p 6 * 7 * 1001\n")
    wait_until(lambda: "42042" in terminal.read_output(), process)
    terminal.send_keys("continue\n")
    wait_until(lambda: "The run is in" in terminal.read_output() or process.poll() is not None)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    assert re.search(r"^100% .*valid success \d+%\r$", terminal.read_output(), re.MULTILINE)


@pytest.mark.parametrize("stderr_is_terminal", [True, False])
def test_log_message_does_not_garble_live_display(stderr_is_terminal):
    terminal = Terminal()
    result = subprocess.run(
        [sys.executable, "-c", LOGGING_COMMAND, "log"],
        stdout=terminal.device,
        stderr=terminal.device if stderr_is_terminal else subprocess.PIPE,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    if stderr_is_terminal:  # the display is erased first, and redrawn below the message
        assert re.search(r"\x1b\[2KA message\r\n.*50%", terminal.read_output())
    else:
        assert result.stderr == b"A message\n"
        assert "A message" not in terminal.read_output()
