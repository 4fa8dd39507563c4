"""Cleans up after a private Ray instance when the process that started it exits.

    python reaper.py RAY_HOME

When that process is killed, the kernel kills Ray's daemons, but not the two agents that the raylet
started. This script waits for its stdin to close, kills the agents whose `MEMQ_RAY_HOME` equals
`RAY_HOME`, which spares those of other instances, and removes that directory.
"""

import contextlib
import re
import shutil
import signal
import sys

import psutil

# Matches an agent's process title, or its command line before it has set the title.
_AGENT_PATTERN = r"^ray::\w+Agent|/ray/(dashboard/agent|_private/runtime_env/agent/main)\.py"

if __name__ == "__main__":
    [_, ray_home] = sys.argv
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager signals all processes at once
    sys.stdin.read()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            is_same_instance = process.environ().get("MEMQ_RAY_HOME") == ray_home
            if is_same_instance and re.search(_AGENT_PATTERN, " ".join(process.cmdline())):
                process.kill()
    shutil.rmtree(ray_home, ignore_errors=True)
