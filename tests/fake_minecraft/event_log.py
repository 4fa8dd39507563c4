"""The event log, from which tests learn what the fake game did."""

import json
import os
import time

EVENTS_FILE = "events.jsonl"


def read_events(home):
    """Return all events of the installation in `home` as dicts, oldest first."""
    path = home / EVENTS_FILE
    text = path.read_text() if path.exists() else ""
    complete_lines = text.split("\n")[:-1]  # the last line may be partially written
    return [json.loads(line) for line in complete_lines]


def _allocate_launch_number(directory):
    """Return the next launch number. Atomic file creation keeps concurrent launches distinct."""
    launch_number = 1
    while True:
        try:
            (directory / str(launch_number)).touch(exist_ok=False)
        except FileExistsError:
            launch_number += 1
        else:
            return launch_number


class EventLog:
    """Appends one process's events to the log that all launches of an installation share."""

    def __init__(self, home):
        self.file = (home / EVENTS_FILE).open("ab", buffering=0)  # SIGKILL would lose a buffer
        self.launch_number = _allocate_launch_number(home / "launches")
        self.pid = os.getpid()  # the JVM keeps it; the sidecar is a child process

    def record_event(self, event_type, **fields):
        """Append an event of `event_type` with the JSON-serializable `fields`."""
        event = {
            "type": event_type,
            "launch": self.launch_number,
            "pid": self.pid,
            "time": time.time(),
        }
        self.file.write(json.dumps(event | fields).encode() + b"\n")
