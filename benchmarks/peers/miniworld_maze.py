"""The environment baseline: MiniWorld's T-maze. It requires Xvfb and GLU, for OpenGL."""

import contextlib
import functools
import subprocess
import sys
import weakref
from collections.abc import Iterator
from unittest import mock

import gymnasium


@contextlib.contextmanager
def open_miniworld(size: int) -> Iterator[gymnasium.Env]:
    """Yield the T-maze on a virtual display, with frames of `size` × `size` pixels."""
    with mock.patch.dict("os.environ", DISPLAY=_start_display()):
        with contextlib.redirect_stdout(sys.stderr):  # keep its log out of the results table
            env = gymnasium.make("miniworld:MiniWorld-TMaze-v0", obs_width=size, obs_height=size)
        with env:
            yield env


@functools.cache
def _start_display() -> str:
    """Start Xvfb and return its DISPLAY. It is cached because pyglet keeps its first display."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    weakref.finalize(_start_display, server.terminate)
    assert server.stdout
    return f":{int(server.stdout.readline())}"
