"""Tests of `memq play`, on a pseudoterminal."""

import os
import re
import termios

import gymnasium
import numpy as np
import pytest

from memq.world.oracle import Oracle
from tests.support.commands import Terminal, run_memq, start_memq
from tests.support.processes import wait_until
from tests.support.resource_packs import STONE_NAME, encode_png, write_pack

KEYS = ["a", "\x1b[C", "r", "F", "\x1bOA", "s"]  # by action, with both encodings of arrow keys


@pytest.mark.parametrize("camera", ["builtin", pytest.param("minecraft", marks=pytest.mark.malmo)])
def test_play_succeeds_with_oracle_keys_and_restores_terminal(request, camera):
    fake_game = request.getfixturevalue("fake_game") if camera == "minecraft" else None
    env = gymnasium.make("memq/IMaze-v0").unwrapped
    env.reset(seed=3, options={"map": 1})
    actions = [3, 2, *Oracle(env.maps).shortest_win(env.state)]

    terminal = Terminal()
    termios.tcsetwinsize(terminal.device, (40, 100))
    initial_attributes = termios.tcgetattr(terminal.device)
    environment = {key: os.environ[key] for key in os.environ.keys() - {"NO_COLOR", "LINES"}}
    environment |= {"TERM": "xterm-256color", "PYTHONUTF8": "1"}
    command = f"play i-maze --map 1 --seed 3 --camera {camera}"
    process = start_memq(command, stdin=terminal.device, stdout=terminal.device, env=environment)

    wait_until(lambda: "50 steps left" in terminal.read_output(), process)
    assert terminal.read_output().count("▀") == 64 * 32  # the frame fits the window at scale 2
    terminal.send_keys("".join(["x", *(KEYS[action] for action in actions), "w"]))
    expected_status = f"return {1 - 0.04 * (len(actions) - 1):.2f} (+1). Success"
    wait_until(lambda: expected_status in terminal.read_output(), process)
    terminal.send_keys("nq")
    wait_until(lambda: "Successful episodes: 1 of 1." in terminal.read_output())
    assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
    assert termios.tcgetattr(terminal.device) == initial_attributes
    assert not fake_game or (fake_game.read_events("step") and not fake_game.get_live_processes())


def test_play_requires_terminal():
    assert "needs a terminal" in run_memq("play", "i-maze", input="").stderr


def test_play_shows_textures(tmp_path):
    stone = encode_png(np.full((16, 16, 3), (250, 0, 0), np.uint8))
    pack = write_pack(tmp_path / "pack.zip", {STONE_NAME: stone})
    terminal = Terminal()
    termios.tcsetwinsize(terminal.device, (40, 100))
    environment = {key: os.environ[key] for key in os.environ.keys() - {"NO_COLOR", "LINES"}}
    environment |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PYTHONUTF8": "1"}
    command = f"play i-maze camera.textures={pack}:builtin"
    process = start_memq(command, stdin=terminal.device, stdout=terminal.device, env=environment)
    wait_until(lambda: "steps left" in terminal.read_output(), process)
    terminal.send_keys("q")
    wait_until(lambda: terminal.read_output() and process.poll() is not None)
    assert re.search(r"38;2;(150|200);0;0", terminal.read_output())  # the shades of walls
