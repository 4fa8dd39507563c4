"""Shows an environment in the terminal, and steps it with the keyboard."""

import os
import re
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console, Group
from rich.text import Text

from memq.camera.protocol import Frame
from memq.envs.maze_env import MazeEnv
from memq.errors import InputError
from memq.visualization.terminal import render_frame_text
from memq.world.engine import Action

_ACTION_BY_KEY = {
    "w": Action.FORWARD, "s": Action.BACKWARD, "a": Action.TURN_LEFT, "d": Action.TURN_RIGHT,
    "r": Action.LOOK_UP, "f": Action.LOOK_DOWN,
}  # fmt: skip
_KEY_BY_ARROW_CODE = {"A": "w", "B": "s", "D": "a", "C": "d"}
_HELP = "arrows or WASD: move and turn   R, F: look up, down   N: next   Q: quit"
_RESERVED_ROW_COUNT = 3  # for the text below the frame


def play_in_terminal(env: MazeEnv, options: dict[str, Any], seed: int | None) -> None:
    """Run episodes of `env` until the user quits. `options` and `seed` go to `env.reset`."""
    console = Console(highlight=False)
    if console.color_system is None or console.no_color or console.options.ascii_only:
        raise InputError("play needs a UTF-8 terminal with color")
    frame, _ = env.reset(seed=seed, options=options)
    successes: list[bool] = []
    rewards: list[float] = []
    outcome = ""
    with _open_keyboard() as keys, console.screen() as screen, suppress(KeyboardInterrupt):
        while True:
            assert env.state
            last_reward = f" ({rewards[-1]:+g})" if rewards else ""
            status = f"Map {env.maps.get_map_index(env.state.pose)}, return {sum(rewards):.2f}"
            prompt = f"{outcome}. Press N." if outcome else f"{env.state.steps_left} steps left."
            view = render_frame_text(_resize_to_fit(frame, console), console)
            status_line = Text(f"{status}{last_reward}. {prompt}", "bold")
            screen.update(Group(view, status_line, Text(_HELP, "dim")))

            if (key := next(keys, "q")) == "q":
                break
            if key == "n":
                frame, _ = env.reset(options=options)
                rewards = []
                outcome = ""
            elif key in _ACTION_BY_KEY and not outcome:
                frame, reward, terminated, truncated, info = env.step(_ACTION_BY_KEY[key])
                rewards.append(reward)
                if terminated or truncated:
                    successes.append(info["success"])
                    outcome = "Success" if successes[-1] else "Failure" if terminated else "Timeout"
    print(f"Successful episodes: {sum(successes)} of {len(successes)}.")


@contextmanager
def _open_keyboard() -> Iterator[Iterator[str]]:
    """Yield an iterator of key presses, in lowercase, that ends when the terminal closes."""

    def read_keys() -> Iterator[str]:
        while data := os.read(terminal, 4096).decode("latin-1"):
            for code, key in re.findall(r"\x1b[\[O][\d;]*(.)|(.)", data):
                yield _KEY_BY_ARROW_CODE.get(code, "") if code else key.lower().replace("\x04", "q")

    terminal = sys.stdin.fileno()
    previous_attributes = tty.setcbreak(terminal)
    try:
        yield read_keys()
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, previous_attributes)


def _resize_to_fit(frame: Frame, console: Console) -> Frame:
    """Scale `frame` to fill `console`, by an integer factor unless it must shrink."""
    height, width, _ = frame.shape
    scale = min(2 * (console.height - _RESERVED_ROW_COUNT) / height, console.width / width)
    scale = int(scale) or scale
    size = max(round(width * scale), 1), max(round(height * scale / 2), 1) * 2
    return np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.NEAREST))
