"""Tests the behavior of MineRL's mod on which memq's client depends."""

import os
import subprocess
from pathlib import Path

import pytest

from memq.minecraft.client import session as session_module
from memq.minecraft.client.frame_grabber import FrameGrabber
from memq.minecraft.client.mission import build_layout, build_mission_xml
from memq.minecraft.client.protocol import ClientError
from memq.minecraft.client.session import open_session
from memq.world.maps import MapSet
from tests.fake_minecraft.launch import find_free_port
from tests.support.minecraft import make_fast_settings
from tests.support.processes import wait_until
from tests.support.worlds import parse_map

LAYOUT = build_layout(MapSet([parse_map("#### #S1# ####")]))
FRAME_SIZE = (32, 32)


def test_mission_without_force_reset_starts_only_in_new_game(fake_game, monkeypatch):
    def build_xml_without_reset(*arguments):
        return build_mission_xml(*arguments).replace('forceReset="true"', 'forceReset="false"')

    monkeypatch.setattr(session_module, "build_mission_xml", build_xml_without_reset)
    with open_session(make_fast_settings()) as session:
        FrameGrabber(session, LAYOUT, FRAME_SIZE).capture_frame(0)
        session.settings = make_fast_settings(mission_timeout_seconds=10)
        with pytest.raises(ClientError, match=r"did not reply .* while starting a mission"):
            FrameGrabber(session, LAYOUT, FRAME_SIZE)
        log_path = Path(fake_game.read_events("launch")[0]["cwd"], "game.log")
        wait_until(lambda: "ERROR_TIMED_OUT_WAITING_FOR_EPISODE_START" in log_path.read_text())
        assert log_path.read_text().count("SERVER enter state: BUILDING_WORLD") == 1


@pytest.mark.usefixtures("fake_game")
def test_teleport_shows_in_third_reply_and_rotation_in_first():
    target = LAYOUT.get_world_pose(0)
    with open_session(make_fast_settings()) as session:
        FrameGrabber(session, LAYOUT, FRAME_SIZE)
        start = session.pose
        poses = []
        for commands in [f"tp {target.x} {target.y} {target.z}", "camera 45 90"], [], []:
            session.step(commands)
            poses.append(session.pose)
        assert len(session.process.check_listening_ports()) == 2  # both on loopback
    assert poses == [pose._replace(yaw=90, pitch=45) for pose in (start, start, target)]


def test_minerl_launch_script_starts_game_that_memq_can_attach_to(fake_game, minerl_source):
    script = fake_game.game_directory / "launchClient.sh"
    script.write_bytes((minerl_source / "minerl/Malmo/Minecraft" / script.name).read_bytes())
    port = find_free_port()
    command = ["bash", script, "-port", str(port), "-env", "-runDir", script.with_name("run")]
    log_path = script.with_name("stdout.log")
    with (
        subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as xvfb,
        log_path.open("w") as log,
    ):
        environment = {
            "PATH": f"{fake_game.java_path.parent}:{os.environ['PATH']}",
            "DISPLAY": f":{xvfb.stdout.readline().strip()}",
        }
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            wait_until(lambda: "CLIENT enter state: DORMANT" in log_path.read_text(), process)
            with open_session(make_fast_settings(), ("127.0.0.1", port)) as session:
                session.start_mission([LAYOUT], LAYOUT.get_world_pose(0), FRAME_SIZE)
                assert session.step()
        finally:
            process.kill()
            process.wait()
            xvfb.terminate()
