"""Tests the fake Minecraft and its faults, on which the other tests of the camera depend."""

import json
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from memq.minecraft.client.frame_grabber import FrameGrabber
from memq.minecraft.client.mission import build_layout
from memq.minecraft.client.protocol import ClientError
from memq.minecraft.client.session import open_session
from memq.world.maps import MapSet
from tests.fake_minecraft import FaultPlan, render_true_frame
from tests.fake_minecraft.frame_producer import FrameProducer
from tests.fake_minecraft.options import STONE_PATH, parse_render_settings
from tests.fake_minecraft.plan import FRAME_FAULTS, Fault
from tests.fake_minecraft.render import RenderSettings
from tests.fake_minecraft.world import Cuboid, Pose, Terrain
from tests.support.minecraft import install_fake_minecraft, make_fast_settings
from tests.support.worlds import parse_map


def render_room(yaw=0, pitch=45):
    """Return the ground truth of a stone room with one red block, from its northwest corner."""
    block_names = np.full((7, 6, 10), "stone", "U10")
    block_names[1:6, 1:5, 1:9] = "air"
    block_names[1, 0, 2] = "red"
    return render_true_frame(block_names, 1, 1, yaw, pitch, 24, 32)


def test_ground_truth_matches_game_geometry_and_shading():
    level_view = render_room(pitch=0)
    down_view = render_room()
    assert "red" not in level_view.blocks
    assert np.allclose(down_view.frame[down_view.blocks == "red"].mean(0), (150, 52, 48), rtol=0.05)
    # Looking south from the northwest corner, the near wall is on the right and faces east.
    assert (level_view.faces[12, -1], level_view.faces[12, 15]) == ("east", "north")
    assert np.isclose(level_view.frame[level_view.faces == "east"].mean(), 125 * 0.6, rtol=0.05)
    assert (render_room(yaw=-90).frame == render_room(yaw=270).frame).all()


@pytest.mark.parametrize(
    ("pack_format", "variant_count", "expected"), [(3, 1, False), (3, 2, True), (2, 1, True)]
)
def test_resource_pack_applies_only_if_valid(
    tmp_path, monkeypatch, pack_format, variant_count, expected
):
    monkeypatch.chdir(tmp_path)
    Path("resourcepacks").mkdir()
    with zipfile.ZipFile("resourcepacks/pack.zip", "w") as pack:
        metadata = {"pack_format": pack_format, "description": ""}
        pack.writestr("pack.mcmeta", json.dumps({"pack": metadata}))
        variants = [{"model": "stone"}] * variant_count
        pack.writestr(STONE_PATH, json.dumps({"variants": {"normal": variants}}))
    settings = parse_render_settings({"resourcePacks": '["absent","pack.zip"]'})
    assert settings.stone_variants == expected


@pytest.mark.parametrize("fault_type", sorted({*FRAME_FAULTS, "stale_blocks"}))
def test_frame_fault_corrupts_frames_for_its_duration(fault_type):
    injector = Mock(plan=FaultPlan(loading_steps=0), launch_faults={})
    injector.rng.getrandbits.return_value = 0
    stale_terrain = Terrain(["stone"])
    terrain = stale_terrain.with_cuboids([Cuboid((0, 0, 0), (3, 0, 3), "red")])
    producer = FrameProducer(RenderSettings(), terrain, stale_terrain, injector)

    def capture_frame(yaw):
        frame = producer.capture_frame(Pose(0.5, 1, 0.5, yaw, 45), night_vision=True)
        producer.decrement_fault_durations()
        return frame

    expected = capture_frame(yaw=0)
    rotated = capture_frame(yaw=90)
    producer.activate_faults({fault_type: Fault(fault_type, duration_steps=2)})
    is_correct = [capture_frame(yaw=0) == expected for _ in range(3)]
    assert is_correct == [False, False, fault_type != "stuck_sky"]
    assert capture_frame(yaw=90) == rotated


@pytest.mark.malmo
def test_unsupported_call_crashes_game_and_fails_test(tmp_path, minerl_source):
    def send_chat_message():
        with open_session(make_fast_settings()) as session:
            FrameGrabber(session, build_layout(MapSet([parse_map("### #S# ###")])), (32, 32))
            session.step(["chat hello"])
            with pytest.raises(ClientError):
                session.step()

    with (
        pytest.raises(AssertionError, match=r"(?s)does not support.*processChatMessage"),
        install_fake_minecraft(tmp_path, minerl_source),
    ):
        send_chat_message()
