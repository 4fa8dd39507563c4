"""Time `memq report` on copies of a finished run, which stand for other seeds and agents.

python benchmarks/report.py RUN [RUN_COUNT ...]
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from memq.storage.run_directory import RunDirectory

AGENT_COUNT = 5


def copy_run(run_path: Path, output_directory: Path, copy_count: int) -> None:
    """Copy the run `copy_count` times, with other seeds and `AGENT_COUNT` learning rates."""
    settings = RunDirectory(run_path).read_settings()
    learning_rate = float(str(settings["learner.learning_rate"]))
    for index in range(copy_count):
        copy_path = output_directory / f"run-{index}"
        shutil.copytree(run_path, copy_path, ignore=shutil.ignore_patterns("*.npz"))
        seed, agent_index = divmod(index, AGENT_COUNT)
        overrides = {"seed": seed, "learner.learning_rate": learning_rate * (1 + agent_index)}
        (copy_path / "config.yaml").write_text(yaml.safe_dump({**settings, **overrides}))


def get_child_cpu_seconds() -> float:
    """Return the CPU time of all child processes that have exited."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(run_path: Path, run_counts: list[int]) -> None:
    for run_count in run_counts:
        with tempfile.TemporaryDirectory() as directory:
            copy_run(run_path, Path(directory), run_count)
            page_path = Path(directory, "report.html")
            command = [sys.executable, "-m", "memq", "report", directory, "--out", str(page_path)]
            start_time = time.monotonic()
            start_cpu_seconds = get_child_cpu_seconds()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            elapsed_seconds = time.monotonic() - start_time
            cpu_seconds = get_child_cpu_seconds() - start_cpu_seconds
            print(
                f"{run_count} runs: {elapsed_seconds:.1f} s, {cpu_seconds:.1f} s of CPU time,"
                f" {page_path.stat().st_size / 1e6:.1f} MB of HTML"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(argument) for argument in sys.argv[2:]] or [15])
