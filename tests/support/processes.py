"""Finds the processes that a test has started, and waits for them."""

import contextlib
import time

import psutil


def find_workers(class_name, ancestor=None):
    """Return the Ray workers of `class_name` under `ancestor`, which defaults to this process."""
    workers = []
    for process in (ancestor or psutil.Process()).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):  # it may have exited since the listing
            # Ray sets a worker's process title to its class name.
            if f"ray::{class_name}" in "".join(process.cmdline()[:1]):
                workers.append(process)
    return workers


def wait_until(condition, process=None, timeout_seconds=180):
    """Poll `condition`, and return its first true result. Fail if `process` exits before that."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def wait_for_exit(processes, timeout_seconds=10):
    """Return whether all `processes` exit within `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(_is_alive, processes))


def _is_alive(process):
    """A zombie counts as exited: without an init process, nothing reaps an orphan."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
