"""Peak memory of each process over a long training run in which no frame repeats.

    python -m benchmarks.memory [MINUTES] [KEY=VALUE ...]

For a process, this reports private resident memory. For Ray's object store, it reports every page
that has been written to.
"""

import contextlib
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil

WORKER_ROLES = ("Actor", "Replay", "Learner")
PERIOD_COUNT = 6
SAMPLE_INTERVAL_SECONDS = 2
OVERRIDES = (
    "camera.cache_megabytes=16",  # the views of `valid` would take hours to fill a larger cache
    "replay.capacity=400000",  # so that the frame table fills before the replay buffer does
)


def sample_mebibytes(driver: psutil.Process) -> dict[str, float]:
    """Return the MiB that `driver` and its descendants use, summed by role."""
    mebibytes_by_role: dict[str, float] = defaultdict(float)
    for process in driver, *driver.children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):
            memory = process.memory_info()
            role = "Driver" if process is driver else _get_role(process)
            mebibytes_by_role[role] += (memory.rss - memory.shared) / 2**20
            if process.name() == "raylet":
                mebibytes_by_role["Object store"] = _count_object_store_bytes(process) / 2**20
    return mebibytes_by_role


def _get_role(process: psutil.Process) -> str:
    title = " ".join(process.cmdline()[:1])  # Ray puts a worker's class name in its title
    return next((role for role in WORKER_ROLES if role in title), "Ray services")


def _count_object_store_bytes(raylet: psutil.Process) -> int:
    descriptors = Path(f"/proc/{raylet.pid}/fd").iterdir()
    statuses = (path.stat() for path in descriptors if "plasma" in str(path.readlink()))
    block_count_by_inode = {status.st_ino: status.st_blocks for status in statuses}
    return sum(block_count_by_inode.values()) * 512


def main(minutes: str = "30", *overrides: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "tests.support.instrumented", "fresh-frames", "train"]
        command += ["seq", "--out", directory, f"minutes={minutes}", *OVERRIDES, *overrides]
        driver = psutil.Popen(command)
        samples = []
        deadline = time.monotonic() + 60 * float(minutes)
        while time.monotonic() < deadline and driver.poll() is None:
            time.sleep(SAMPLE_INTERVAL_SECONDS)
            samples.append(sample_mebibytes(driver))
        if driver.poll() is None:
            driver.terminate()
        driver.wait()

    print(f"\nPeak MiB in each of {PERIOD_COUNT} equal periods:")
    for role in samples[-1]:
        periods = np.array_split([sample[role] for sample in samples], PERIOD_COUNT)
        print(f"{role:<13}", *(f"{period.max():7.0f}" for period in periods))


if __name__ == "__main__":
    main(*sys.argv[1:])
