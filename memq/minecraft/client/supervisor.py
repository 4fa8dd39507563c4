"""Runs a game and its Xvfb display while the parent process lives, then removes their directory.

    python supervisor.py DIRECTORY LOG_PATH XVFB COMMAND...

It prints the game's pid. It stops both processes when stdin receives a byte or is closed, which
happens however the parent exits. If the supervisor itself is killed, the kernel kills them.
It is a standalone script so that it starts quickly and uses little memory.
"""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from typing import IO, Any

_PR_SET_PDEATHSIG = 1


def supervise_game(directory: str, log_path: str, xvfb: str, *command: str) -> None:
    """Run `command` in `directory`, logging to `log_path`. If `xvfb` is empty, keep DISPLAY."""
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        log = stack.enter_context(open(log_path, "ab"))  # noqa: PTH123
        if xvfb:
            # Xvfb selects a free display, and writes its number to the pipe when it is ready.
            read_fd, write_fd = os.pipe()
            options = f"-displayfd {write_fd} -screen 0 1280x1024x24 -nolisten tcp -noreset"
            display = _start_process([xvfb, *options.split()], log, pass_fds=[write_fd])
            stack.callback(_stop_process, display, signal.SIGTERM)  # so that it removes its socket
            os.close(write_fd)
            if read_fd not in select.select([read_fd, sys.stdin], [], [])[0]:
                return
            os.environ["DISPLAY"] = ":" + os.fdopen(read_fd).readline().strip()
        game = _start_process(list(command), log, cwd=directory)
        stack.callback(_stop_process, game, signal.SIGKILL)  # it has no state to save
        print(game.pid, flush=True)
        os.read(sys.stdin.fileno(), 1)


def _start_process(command: list[str], log: IO[bytes], **options: Any) -> subprocess.Popen:
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        process_group=0,
        preexec_fn=lambda: ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        **options,
    )


def _stop_process(process: subprocess.Popen, signal_number: signal.Signals) -> None:
    os.killpg(process.pid, signal_number)  # the whole group, in case `java` is a wrapper
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()


if __name__ == "__main__":
    # Ray kills an actor's direct children, so fork: the grandchild survives to clean up.
    if os.fork():
        os.wait()
    else:
        supervise_game(*sys.argv[1:])
