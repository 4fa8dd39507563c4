"""Runs the `memq` command in a subprocess."""

import os
import select
import subprocess
import sys

MEMQ = [sys.executable, "-m", "memq"]


def run_memq(*arguments, **options):
    """Run `memq` to completion, and capture its output. `options` go to `subprocess.run`."""
    return subprocess.run([*MEMQ, *map(str, arguments)], capture_output=True, text=True, **options)


def start_memq(command, **options):
    """Start `memq` with the words of `command`. `options` go to `subprocess.Popen`."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*MEMQ, *command.split()], **pipes | options)


class Terminal:
    """A pseudoterminal. Pass `device` to a subprocess as its stdin, stdout or stderr."""

    def __init__(self):
        self._controller, self.device = os.openpty()
        self._output = bytearray()

    def read_output(self):
        """Return all that has been written to `device` so far, without blocking."""
        while select.select([self._controller], [], [], 0)[0]:
            self._output.extend(os.read(self._controller, 1 << 16))
        return self._output.decode(errors="replace")

    def send_keys(self, text):
        os.write(self._controller, text.encode())
