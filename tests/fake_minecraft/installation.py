"""The interface for tests: a `java` wrapper and a MineRL build that launch the fake game."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.fake_minecraft.build import build_jar
from tests.fake_minecraft.event_log import read_events
from tests.fake_minecraft.fault_injector import write_plan
from tests.fake_minecraft.launch import CORE_MOD_FLAG, HEADLESS_FLAG, find_free_port
from tests.fake_minecraft.options import CONFIG_PATH, OPTIONS_PATH, PACK_FORMAT, STONE_PATH
from tests.fake_minecraft.plan import FaultPlan

JAR_PATH = Path("build", "libs", "MalmoMod-0.37.0-fat.jar")
LAUNCH_TIMEOUT_SECONDS = 60
_DEFAULT_OPTIONS = {"fov": 0.0, "renderDistance": 4, "ao": 0, "resourcePacks": '["plain"]'}
_JAVA_TEMPLATE = """#!/bin/sh
if [ "$1" = -version ]; then
    exec {java} -version
fi
export PYTHONPATH={root} OPENBLAS_NUM_THREADS=1
exec {command} "$@"
"""


class FakeMinecraft:
    """A fake installation under `directory`. Exiting its context kills its remaining processes.

    `minerl_source` is MineRL's unpacked source, and `jdk_directory` is the home of a JDK 8.
    With the variables in `environment` set, memq launches this installation.
    """

    def __init__(self, directory, minerl_source, jdk_directory, plan=None):
        malmo_directory = Path(minerl_source, "minerl", "Malmo").absolute()
        self.home = Path(directory, "fake-minecraft").absolute()
        self.java_path = self.home / "jdk" / "bin" / "java"
        self.game_directory = self.home / "game" / "Minecraft"
        self.environment = {
            "JAVA_HOME": str(self.java_path.parents[1]),
            "MEMQ_MINECRAFT": str(self.game_directory.parent),
        }
        (self.home / "launches").mkdir(parents=True)
        self.set_plan(plan or FaultPlan())

        real_java = str(jdk_directory / "bin" / "java")
        command = [sys.executable, "-P", "-m", __package__, str(self.home), real_java]
        root = shlex.quote(str(Path(__file__).parents[2]))
        script = _JAVA_TEMPLATE.format(
            java=shlex.quote(real_java), root=root, command=shlex.join(command)
        )
        _write_file(self.java_path, script)
        self.java_path.chmod(0o755)

        shutil.copytree(malmo_directory / "Minecraft" / "run", self.game_directory / "run")
        (self.game_directory / "run" / "gradle" / "caches" / "minecraft").mkdir(parents=True)
        (self.game_directory / JAR_PATH).parent.mkdir(parents=True)
        shutil.copyfile(build_jar(minerl_source, jdk_directory), self.game_directory / JAR_PATH)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.get_live_processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for event in self.read_events("bug"):
            raise AssertionError(f"the fake game failed:\n{event['stack_trace']}")

    def set_plan(self, plan):
        """Set `plan`. A running game loads it at its next tick, and resets its trigger counts.

        Only a game that was launched with `plan.needs_proxy` can inject the proxy's faults.
        """
        write_plan(self.home, plan)

    def read_events(self, event_type=None):
        """Return the logged events of `event_type` (default: all) of all launches, oldest first."""
        return [event for event in read_events(self.home) if event_type in (None, event["type"])]

    def get_live_processes(self):
        """Return a `psutil.Process` for each launch that is still running."""
        processes = []
        for event in self.read_events("launch"):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(event["pid"])
                if str(self.home) in " ".join(process.cmdline()):  # not a zombie or a reused pid
                    processes.append(process)
        return processes

    @contextlib.contextmanager
    def launch_headless(self, **options):
        """Launch a correctly configured headless game, and yield "127.0.0.1:PORT".

        `options` override entries of options.txt. The game's output goes to `stdout.log` in its
        working directory, which is the "cwd" of its "launch" event.
        """
        working_directory = Path(tempfile.mkdtemp(prefix="run-", dir=self.home))
        port = find_free_port()
        _write_game_config(working_directory, port, _DEFAULT_OPTIONS | options)
        stdout_path = working_directory / "stdout.log"
        with stdout_path.open("wb") as stdout:
            process = subprocess.Popen(
                [
                    self.java_path,
                    CORE_MOD_FLAG,
                    HEADLESS_FLAG,
                    "-jar",
                    self.game_directory / JAR_PATH,
                ],
                cwd=working_directory,
                env=os.environ | {"GRADLE_USER_HOME": str(self.game_directory / "run" / "gradle")},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.STDOUT,
            )
        try:
            _wait_until_ready(process, stdout_path)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


def _wait_until_ready(process, stdout_path):
    deadline = time.monotonic() + LAUNCH_TIMEOUT_SECONDS
    while "CLIENT enter state: DORMANT" not in (output := stdout_path.read_text()):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(
                f"the fake game (pid {process.pid}) exited, or was not ready within"
                f" {LAUNCH_TIMEOUT_SECONDS} s. Its output:\n{output}"
            )
        time.sleep(0.02)


def _write_game_config(directory, port, options):
    """Write options.txt, the mod's configuration and the resource pack into `directory`."""
    option_lines = [f"{key}:{value}\n" for key, value in options.items()]
    _write_file(directory / OPTIONS_PATH, "".join(option_lines))
    config = f"malmoports {{\n  I:portOverride={port}\n}}\nenvtype {{\n  B:env=true\n}}\n"
    _write_file(directory / CONFIG_PATH, config)
    pack_directory = directory / "resourcepacks" / "plain"
    metadata = {"pack_format": PACK_FORMAT, "description": "Stone with one variant"}
    _write_file(pack_directory / "pack.mcmeta", json.dumps({"pack": metadata}))
    block_state = {"variants": {"normal": {"model": "stone"}}}
    _write_file(pack_directory / STONE_PATH, json.dumps(block_state))


def _write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
