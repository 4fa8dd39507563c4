"""Tests that `ManagedClient` returns correct frames under every fault, or reports the cause."""

import time

import numpy as np
import pytest

from memq.errors import MemqError
from memq.minecraft.client.managed_client import ManagedClient
from memq.minecraft.client.self_test import SelfTestError
from memq.world.maps import MapSet
from tests.fake_minecraft import Fault, FaultPlan
from tests.support.minecraft import make_fast_settings, render_expected_frames
from tests.support.worlds import parse_map

# The maps are similar, so that a stale frame could pass validation.
MAPS = MapSet([parse_map("##### #S.1# #.+.# #####"), parse_map("##### #S.2# #+..# #####")])
POSES = np.arange(MAPS.pose_count)
STEP_AFTER_SELF_TEST = 220


@pytest.fixture
def make_client(fake_game):
    """A factory that injects `faults` into the fake game and returns a client for it."""
    clients = []

    def create_client(*faults, plan=None, **settings):
        fake_game.set_plan(FaultPlan(*faults, **plan or {}))
        clients.append(ManagedClient(make_fast_settings(**settings), (32, 32)))
        return clients[-1]

    yield create_client
    for client in clients:
        client.close()
    assert not fake_game.get_live_processes()


def assert_frames_correct(client, maps, poses):
    frames = client.capture_frames(maps, poses)
    np.testing.assert_array_equal(frames, render_expected_frames(maps, poses))


def get_fired_faults(fake_game):
    return {event["fault"] for event in fake_game.read_events("fault")}


@pytest.mark.parametrize("seed", range(2))
def test_client_waits_out_transient_frame_faults(make_client, fake_game, seed):
    faults = [
        Fault("dropped_teleport", probability=0.2),
        Fault("stale_blocks", duration_steps=20),
        Fault("sky", trigger="arrival", probability=0.3, duration_steps=5),
        Fault("chunk_sky", trigger="arrival", probability=0.3, duration_steps=12),
        Fault("stuck_sky", probability=0.02),
        Fault("frozen", probability=0.03, duration_steps=4),
        Fault("black", probability=0.02, duration_steps=3),
        Fault("pixel_noise", probability=0.02, duration_steps=3),
        Fault("empty_info", probability=0.03),
    ]
    client = make_client(*faults, plan={"seed": seed, "latency_ticks": (1, 4)})
    for maps in MAPS, MapSet(list(MAPS)[::-1]):  # the maps swap slots
        assert_frames_correct(client, maps, POSES)
    assert get_fired_faults(fake_game) == {fault.fault_type for fault in faults}
    assert len(fake_game.read_events("launch")) == 1
    assert len(fake_game.read_events("mission")) == 3


@pytest.mark.parametrize(
    "fault_types",
    [
        ("crash", "out_of_memory", "no_frame", "done", "black", "pixel_noise", "sky"),
        ("truncated_reply", "truncated_frame", "oversized_length", "invalid_info"),
        ("port_in_use", "drawing_fails", "dropped_teleport"),
        ("hang", "peek_hang", "ignore_quit"),
    ],
    ids=["game", "network", "commands", "timeouts"],
)
def test_client_restarts_failed_game_and_retries_pose(make_client, fake_game, caplog, fault_types):
    """Each launch has the next of `fault_types`, and the last launch has none."""
    occurrences = {
        "port_in_use": None,
        "ignore_quit": None,
        "peek_hang": 2,
        "drawing_fails": 2,
        "dropped_teleport": range(5, 1000),
    }
    faults = [
        Fault(
            fault_type,
            occurrences.get(fault_type, STEP_AFTER_SELF_TEST),
            launch=launch,
            duration_steps=1000,
        )
        for launch, fault_type in enumerate(fault_types, start=1)
    ]
    timeouts = {"step_timeout_seconds": 5, "mission_timeout_seconds": 15}
    client = make_client(*faults, attempts=4, **timeouts if "hang" in fault_types else {})
    poses = np.tile(POSES, 3)  # enough steps to reach the fault of every launch
    assert_frames_correct(client, MAPS, poses)
    assert get_fired_faults(fake_game) == set(fault_types)
    assert [process.pid for process in fake_game.get_live_processes()] == [
        fake_game.read_events("launch")[len(faults)]["pid"]
    ]
    assert caplog.text.count("last-failure.log") == len(faults)


def test_client_retries_busy_game_and_dropped_chat_command(make_client, fake_game):
    client = make_client(Fault("busy", occurrence=range(1, 4)), Fault("dropped_chat", occurrence=1))
    assert_frames_correct(client, MAPS, POSES[:8])
    assert get_fired_faults(fake_game) == {"busy", "dropped_chat"}
    assert len(fake_game.read_events("launch")) == 1


def test_self_test_names_cause_of_incorrect_rendering(make_client, fake_game):
    messages = {
        "flipped": "upside down",
        "mirrored": "mirrored",
        "bgr": "red and blue swapped",
        "ignore_fov": "field of view is about 130°, not 70°",
        "flying": "field of view is about 77°",
        "ignore_night_vision": "night vision",
        "ignore_pack": "when a map is built in another slot",
    }
    with fake_game.launch_headless() as address:
        for fault_type, message in messages.items():
            with pytest.raises(SelfTestError, match=message):
                make_client(Fault(fault_type), attach=address).start()
    assert len(fake_game.read_events("mission")) == len(messages)  # so none was retried


@pytest.mark.parametrize(
    ("fault_kind", "message"),
    [
        ("flipped", "upside down"),
        ("stock_malmo", "stock Malmo"),
        ("stock_bind", "listened on 0.0.0.0"),
        ("stock_command_bind", "listened on 0.0.0.0"),
        ("no_display", "could not open its display"),
        ("no_glx", "has no OpenGL"),
    ],
)
def test_client_rejects_misconfigured_game_with_cause(make_client, fake_game, fault_kind, message):
    with pytest.raises(MemqError, match=message):
        make_client(Fault(fault_kind)).start()
    assert len(fake_game.read_events("launch")) == 1
    assert not fake_game.get_live_processes()
    if fault_kind == "stock_bind":
        assert not fake_game.read_events("mission")


def test_client_times_out_if_game_never_starts(make_client, fake_game):
    start_time = time.monotonic()
    with pytest.raises(MemqError, match=r"2 times in a row.*launch_timeout_seconds=3\b"):
        make_client(Fault("never_ready"), launch_timeout_seconds=3, attempts=2).start()
    assert time.monotonic() - start_time < 40
    assert not fake_game.get_live_processes()


def test_client_rejects_restarted_game_that_renders_differently(make_client):
    client = make_client(
        Fault("crash", occurrence=STEP_AFTER_SELF_TEST), Fault("different_textures", launch=2)
    )
    with pytest.raises(MemqError, match="self-test frames differ from the previous game's"):
        client.capture_frames(MAPS, POSES)


def test_client_restarts_game_after_restart_steps(make_client, fake_game):
    client = make_client(restart_steps=1000)
    poses = np.tile(POSES, 6)
    expected = np.concatenate([render_expected_frames(MAPS, POSES)] * 6)
    np.testing.assert_array_equal(client.capture_frames(MAPS, poses), expected)
    assert len(fake_game.read_events("launch")) == 2


def test_client_reconnects_to_attached_game_and_leaves_it_running(make_client, fake_game):
    fault = Fault("truncated_reply", occurrence=STEP_AFTER_SELF_TEST)
    fake_game.set_plan(FaultPlan(fault))  # so that the game is launched behind the proxy
    with fake_game.launch_headless() as address:
        client = make_client(fault, attach=address)
        assert_frames_correct(client, MAPS, POSES)
        client.close()
        assert get_fired_faults(fake_game) == {"truncated_reply"}
        assert len(fake_game.read_events("mission_end")) == len(fake_game.read_events("mission"))
        assert len(fake_game.get_live_processes()) == len(fake_game.read_events("launch")) == 1
    with pytest.raises(MemqError, match=f"refused, while connecting to {address}"):
        make_client(attach=address).start()


def test_client_rejects_frozen_frames(make_client, fake_game):
    client = make_client(
        Fault("frozen", occurrence=range(STEP_AFTER_SELF_TEST, 10_000, 31), duration_steps=20)
    )
    assert_frames_correct(client, MAPS, POSES)
    assert len(fake_game.read_events("fault")) > 5


def test_client_raises_if_another_client_takes_over_game(make_client, fake_game):
    with fake_game.launch_headless() as address:
        first = make_client(attach=address)
        second = make_client(attach=address)
        first.capture_frames(MAPS, POSES[:1])
        second.capture_frames(MapSet(list(MAPS)[::-1]), POSES[:1])
        with pytest.raises(MemqError, match="another program has taken over"):
            first.capture_frames(MAPS, POSES[:1])


def test_mission_timeout_error_names_maps_per_mission(make_client):
    with pytest.raises(MemqError, match=r"smaller minecraft\.maps_per_mission"):
        make_client(Fault("peek_hang"), mission_timeout_seconds=10, attempts=1).start()


def test_self_test_detects_minerl_default_field_of_view(make_client, fake_game):
    with (
        fake_game.launch_headless(fov=1.5) as address,
        pytest.raises(MemqError, match=r"130°.*fov:0\.0"),
    ):
        make_client(attach=address).start()
