"""Simulated machines on a private network, built from Linux namespaces, with no outside route."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil

HOME = Path("/run/home")
"""The home directory on every machine. Python may be in /root or /home, so those are untouched."""

_UNSHARE = ["unshare", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
_ENVIRONMENT = {
    "HOME": str(HOME),
    "LANG": "C.UTF-8",
    "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
    "PYTHONUNBUFFERED": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}


def can_create_namespaces():
    probe = [*_UNSHARE, "ip", "link", "add", "lan", "type", "bridge"]
    return os.geteuid() == 0 and not subprocess.run(probe, capture_output=True).returncode


class Machine:
    """A simulated host with its own network, /tmp and home directory, which runs sshd.

    It also has its own PID namespace. Otherwise `ray stop` would kill every Ray on the real host.
    """

    def __init__(self, directory, address):
        self.address = address
        self.home = directory / "home"
        self._directory = directory
        self._processes = []
        for path in (self.home / ".ssh", directory / "tmp"):
            path.mkdir(parents=True)
        boot_script = Path(__file__).with_name("boot.sh")
        self._init_process = subprocess.Popen(
            [*_UNSHARE, "bash", boot_script, directory, address, sys.prefix, sys.base_prefix],
            env=_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._init_process.stdout.readline() == b"booted\n"
        self.pid = psutil.Process(self._init_process.pid).children()[0].pid

    def start_command(self, command):
        """Start `command` in the home directory and return the process. Its `log` is its output."""
        log = self._directory / f"command-{len(self._processes)}.log"
        nsenter = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--ipc", "--pid", "--mount"]
        with log.open("w") as output:
            process = subprocess.Popen(
                [*nsenter, "bash", "-c", f"cd && {command}"],
                env=_ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self._processes.append(process)
        return process

    def run_command(self, command):
        """Run `command` to completion, and return its output."""
        return wait_for_output(self.start_command(command))

    def is_running(self, program):
        return self.start_command(f"pgrep -x {program}").wait() == 0

    def power_off(self):
        self._init_process.stdin.close()
        self._init_process.stdout.close()
        self._init_process.wait()
        for process in self._processes:
            process.wait()


def wait_for_output(process, exit_code=0):
    """Wait for `process`, assert that it exits with `exit_code`, and return its output."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(timeout=180)
    output = process.log.read_text()
    assert process.returncode == exit_code, output
    return output


@contextlib.contextmanager
def create_network(directory, *names):
    """Yield one machine per name, at 10.77.0.1 and up.

    The first also hosts the network bridge, and can ssh to the others.
    """
    with contextlib.ExitStack() as stack:
        machines = []
        for index, name in enumerate(names, 1):
            machines.append(Machine(directory / name, f"10.77.0.{index}"))
            stack.callback(machines[-1].power_off)
        first, *others = machines
        first.run_command(
            "ssh-keygen -q -t ed25519 -N '' -f .ssh/memq && ip link add eth0 type bridge"
        )
        public_key = (first.home / ".ssh/memq.pub").read_text()
        for index, machine in enumerate(others):
            veth_arguments = f"port{index} up master eth0 type veth peer eth0 netns {machine.pid}"
            nsenter = ["nsenter", f"--target={first.pid}", "--net"]
            subprocess.run([*nsenter, "ip", "link", "add", *veth_arguments.split()], check=True)
            (machine.home / ".ssh/authorized_keys").write_text(public_key)
        for machine in machines:
            machine.run_command(
                f"ip address add {machine.address}/24 dev eth0 && ip link set eth0 up"
            )
        yield machines
