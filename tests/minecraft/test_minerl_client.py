"""Runs MineRL's Python client against the fake game, and compares its requests with memq's.

MineRL's users have exercised only what its client sends for its own environments. So each way in
which memq differs from that is a risk in the real game, and must be listed here with its reason.
"""

import difflib
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import ChainMap
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import platformdirs
import pytest
from lxml import etree

from memq.minecraft.client.managed_client import ManagedClient
from memq.world.maps import MapSet
from tests.fake_minecraft import FaultPlan, render_true_frame
from tests.support.minecraft import install_fake_minecraft, make_fast_settings
from tests.support.processes import wait_until
from tests.support.requirements import skip_unless_ci
from tests.support.worlds import parse_map

pytestmark = pytest.mark.malmo

REQUIREMENTS_PATH = Path(__file__).with_name("minerl-requirements.txt")
CLIENT_SCRIPT = Path(__file__).parents[1] / "fake_minecraft" / "minerl_client.py"
UUID_PATTERN = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# "+" marks what only memq sends. "-" marks what memq omits, although every environment sends it.
MISSION_DIFFERENCES = {
    "+ Summary=memq": "a name, which the mod only logs",
    "+ ServerHandlers/DrawingDecorator": "builds the maps",
    "- ServerHandlers/ServerQuitFromTimeUp": "a mission lasts until its views are captured",
    "+ AgentSection@mode=Creative": "damage must not end a mission",
    "- AgentSection@mode=Survival": "the same",
    "+ AgentStart/Placement": "spawns the player in the start cell",
    "+ Width=32": "the paper's frame size",
    "+ Height=32": "the same",
    "+ AgentHandlers/ObservationFromNearbyEntities": "reports the pose under the mission's id",
    "+ AgentHandlers/AbsoluteMovementCommands": "handles tp",
    "+ AgentHandlers/ChatCommands": "handles chat",
    "- AgentHandlers/HumanLevelCommands": "handles key presses, of which memq sends none",
}
COMMAND_DIFFERENCES = {
    "+ tp": "moves the player to an exact position",
    "+ chat": "grants night vision",
    "+ (none)": "a step that waits for a stable frame",
    **{
        f"- {key}": "the player never walks or acts"
        for key in ("forward", "back", "left", "right", "jump", "sneak", "sprint", "attack")
    },
}
MESSAGE_DIFFERENCES = {
    "+ <Quit/>": "ends the last mission of an attached game, which otherwise keeps two cores busy",
}

BLOCK_NAMES = np.full((7, 6, 10), "stone", "U10")
BLOCK_NAMES[1:6, 1:5, 1:9] = "air"
BLOCK_NAMES[2, 0, 6] = "red"
TASK = {
    "drawing": """
        <DrawCuboid x1="0" y1="4" z1="0" x2="6" y2="9" z2="9" type="stone"/>
        <DrawCuboid x1="1" y1="5" z1="1" x2="5" y2="8" z2="8" type="air"/>
        <DrawBlock x="2" y="4" z="6" type="wool" colour="RED"/>""",
    "start": [1.5, 5, 1.5, 0, 0],
    "steps": [
        ["chat /effect @p minecraft:night_vision 1000000 0 true"],
        *[[]] * 3,
        ["tp 3.5 5 6.5", "setYaw 90", "setPitch 45"],
        *[[]] * 2,
    ],
}


@pytest.fixture(scope="module")
def client_packages():
    """Return a directory in the user's cache that holds the client's dependencies."""
    digest = hashlib.sha256(REQUIREMENTS_PATH.read_bytes() + sys.version.encode()).hexdigest()
    directory = platformdirs.user_cache_path("memq", ensure_exists=True) / f"minerl-{digest[:12]}"
    if not directory.exists():
        with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
            # The rename is atomic, so a failed install never leaves an incomplete cache entry.
            staging_directory = Path(temporary_directory, "packages")
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "-r", REQUIREMENTS_PATH]
            command = [*pip, "--target", staging_directory]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                skip_unless_ci(f"cannot install {REQUIREMENTS_PATH.name}: {result.stderr[-500:]}")
            if not directory.exists():
                staging_directory.rename(directory)
    return directory


@pytest.fixture(scope="module")
def recording(tmp_path_factory, minerl_source, client_packages):
    """Run two missions with MineRL's client, then two with memq's, all in one game."""
    directory = tmp_path_factory.mktemp("clients")
    (directory / "task.json").write_text(json.dumps(TASK))
    # Inherit no variables: a MINERL_* variable would make the client contact a name server.
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, (minerl_source, client_packages))),
        "HOME": str(directory),
        "TMPDIR": str(directory),
    }
    with install_fake_minecraft(directory, minerl_source) as fake_game:
        fake_game.set_plan(FaultPlan(record_requests=True))

        def read_requests():
            # Each connection is logged by its own thread, so their events may interleave.
            events = sorted(fake_game.read_events("request"), key=lambda event: event["connection"])
            return [event["messages"] for event in events]

        with fake_game.launch_headless() as address:
            port = address.split(":")[1]
            command = [sys.executable, "-PB", CLIENT_SCRIPT, port, "task.json", "result.json"]
            subprocess.run(command, cwd=directory, env=environment, check=True, timeout=300)
            minerl_request_count = len(read_requests())
            client = ManagedClient(make_fast_settings(attach=address, attempts=1), (32, 32))
            client.capture_frames(MapSet([parse_map("#### #S1# ####")]), np.arange(16))
            client.close()
            wait_until(lambda: read_requests()[-1] == ["<Disconnect/>"])
        requests = read_requests()
    return SimpleNamespace(
        **json.loads((directory / "result.json").read_text()),
        minerl_requests=requests[:minerl_request_count],
        memq_requests=requests[minerl_request_count:],
    )


def list_mission_features(xml):
    """Return each element, attribute and text of `xml`, mapped to the element that contains it."""

    def get_name(element):
        parent = element.getparent()
        prefix = "" if parent is None else f"{etree.QName(parent).localname}/"
        return prefix + etree.QName(element).localname

    features = {}
    for element in etree.fromstring(UUID_PATTERN.sub("UUID", xml)).iter("{*}*"):
        name = get_name(element)
        tag = etree.QName(element).localname
        features[name] = None if element.getparent() is None else get_name(element.getparent())
        features |= {f"{tag}@{key}={value}": name for key, value in element.items()}
        if text := (element.text or "").strip():
            features[f"{tag}={text}"] = name
    return features


def list_verbs(commands):
    verbs = [line.partition(" ")[0] for line in commands.splitlines()]
    return dict.fromkeys(verbs or ["(none)"])


def find_differences(memq_samples, minerl_samples):
    """Return what is in no sample of MineRL's, and what is in all of them but in none of memq's.

    A sample maps each feature to its parent or None. The children of a difference are omitted.
    """
    memq_features = dict(ChainMap(*memq_samples))
    minerl_features = dict(ChainMap(*minerl_samples))
    added = memq_features.keys() - minerl_features.keys()
    omitted = set.intersection(*map(set, minerl_samples)) - memq_features.keys()
    return {f"+ {name}" for name in added if memq_features[name] not in added} | {
        f"- {name}" for name in omitted if minerl_features[name] not in omitted
    }


def summarize_requests(requests):
    """Return `requests` without their missions, commands, UUIDs and repetitions."""
    summaries = []
    for message, *tokens in requests:
        summary = re.sub(r"(?s)(?<=^<MissionInit) .*|(?<=^<StepClient0>)[^<]*", "", message)
        summary = UUID_PATTERN.sub("UUID", " ".join([summary, *tokens]))
        if summary.startswith("<StepServer"):
            summaries[-1] += summary  # so that whole steps repeat
        else:
            summaries.append(summary)
    return [summary for summary, _ in groupby(summaries)]


@pytest.mark.parametrize("episode_index", [0, 1])
def test_minerl_client_receives_true_frames_after_reset(recording, episode_index):
    episode = recording.episodes[episode_index]
    assert episode["poses"][-2:] == [[1.5, 5, 1.5, 0, 0], [3.5, 5, 6.5, 90, 45]]
    truth_before = render_true_frame(BLOCK_NAMES, 1, 1, 0, 0, 24, 32)
    truth_after = render_true_frame(BLOCK_NAMES, 3, 6, 90, 45, 24, 32)
    assert "red" in truth_after.blocks
    np.testing.assert_array_equal(episode["frames"][-2:], [truth_before.frame, truth_after.frame])


def test_mission_xml_differs_from_minerl_only_as_listed(recording):
    missions = [text for text, *_ in recording.memq_requests if text.startswith("<MissionInit")]
    environments = recording.environments.values()
    assert len(environments) == 33
    differences = find_differences(
        [list_mission_features(xml) for xml in missions],
        [list_mission_features(environment["mission"]) for environment in environments],
    )
    assert differences == MISSION_DIFFERENCES.keys()


def test_commands_differ_from_minerl_only_as_listed(recording):
    steps = [re.match(r"<StepClient0>([^<]*)", text) for text, *_ in recording.memq_requests]
    differences = find_differences(
        [list_verbs(step[1]) for step in steps if step],
        [list_verbs(environment["commands"]) for environment in recording.environments.values()],
    )
    assert differences == COMMAND_DIFFERENCES.keys()


def test_message_order_differs_from_minerl_only_as_listed(recording):
    summaries = map(summarize_requests, (recording.minerl_requests, recording.memq_requests))
    differences = [line for line in difflib.ndiff(*summaries) if line[0] in "+-"]
    assert differences == list(MESSAGE_DIFFERENCES)
