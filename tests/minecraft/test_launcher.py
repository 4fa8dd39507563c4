"""Tests that each game has its own port, directory and display, and exits with its parent."""

import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from memq.errors import MemqError
from memq.minecraft.client import session
from memq.minecraft.client.launcher import GameProcess
from memq.minecraft.client.managed_client import ManagedClient
from memq.minecraft.client.mission import build_mission_xml
from memq.minecraft.install.discovery import JAR_PATH, JNDI_LOOKUP
from tests.fake_minecraft import FaultPlan
from tests.support.minecraft import make_fast_settings
from tests.support.processes import wait_for_exit

PARENT_SCRIPT = """
from memq.minecraft.client.launcher import GameProcess
game = GameProcess(30)
print(flush=True)
input()
"""


def test_game_processes_are_isolated(fake_game):
    games = [GameProcess(30), GameProcess(30)]
    first, second = fake_game.read_events("launch")
    assert all(first[key] != second[key] for key in ("port", "cwd", "display"))
    assert (first["options"]["snooperEnabled"], first["options"]["ao"]) == ("false", "0")
    assert "disableVersionCheck=true" in Path(first["cwd"], "config", "forge.cfg").read_text()
    descendants = psutil.Process().children(recursive=True)
    for game in games:
        game.close()
    assert wait_for_exit(
        [child for child in descendants if not child.is_running() or child.name() == "Xvfb"]
    )
    assert not fake_game.get_live_processes()
    assert not Path(first["cwd"]).exists()


@pytest.mark.parametrize("also_killed", ["nothing", "children", "supervisor"])
def test_game_exits_when_parent_is_killed(fake_game, also_killed):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-c", PARENT_SCRIPT], stdin=pipe, stdout=pipe
    ) as process:
        process.stdout.readline()
        parent = psutil.Process(process.pid)
        [game] = fake_game.get_live_processes()
        descendants = parent.children(recursive=True)
        assert "Xvfb" in [child.name() for child in descendants]
        targets = {"children": parent.children(), "supervisor": [game.parent()]}
        for target in *targets.get(also_killed, ()), parent:
            target.kill()
    assert wait_for_exit(descendants)
    if also_killed != "supervisor":
        assert not Path(fake_game.read_events("launch")[0]["cwd"]).exists()


def test_launcher_rejects_build_with_log4shell(fake_game):
    with zipfile.ZipFile(fake_game.game_directory / JAR_PATH, "a") as jar:
        jar.writestr(JNDI_LOOKUP, b"")
    with pytest.raises(MemqError, match=r"Log4Shell.*setup --from"):
        GameProcess(30)
    assert not fake_game.read_events()


def test_invalid_mission_is_not_resubmitted(fake_game, monkeypatch):
    def build_invalid_xml(*arguments):
        return build_mission_xml(*arguments).replace("LIME", "TEAL")

    monkeypatch.setattr(session, "build_mission_xml", build_invalid_xml)
    fake_game.set_plan(FaultPlan(record_requests=True))
    with pytest.raises(MemqError, match=r"rejected memq's mission.*TEAL"):
        ManagedClient(make_fast_settings(mission_timeout_seconds=60), (32, 32)).start()
    requests = [event["messages"][0] for event in fake_game.read_events("request")]
    assert sum(request.startswith("<MissionInit") for request in requests) == 1
