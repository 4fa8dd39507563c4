"""Time from the start of the command to 99% success on I-Maze's training maps, on two cores."""

import contextlib
import json
import math
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import memq
from benchmarks.peers.timed_run import TARGET_SUCCESS, TIMEOUT_MINUTES
from benchmarks.timing import ResultRow, format_speedup, limit_cores
from memq.storage.evaluation_file import read_evaluation
from memq.storage.run_directory import RunDirectory

SEEDS = range(5, 10)  # not used in hyperparameter tuning
# Tuned for each network, as the baselines are. The `fast` preset is the same for all five.
_COMMON_OVERRIDES = "device=cpu steps=2e6 learner.action_gap=0"
OVERRIDES_BY_NET = {
    "frmqn": (
        f"{_COMMON_OVERRIDES} network.units=32 learner.learning_rate=2e-3"
        " learner.target_update_rate=1"
    ),
    "drqn": _COMMON_OVERRIDES,
}
MODULE_BY_BASELINE = {"RecurrentPPO": "recurrent_ppo", "RLlib's DQN": "rllib_dqn"}


def run_benchmark(output_directory: Path) -> Iterator[ResultRow]:
    """Yield the results. The runs and the baselines' curves are kept in `output_directory`."""
    with limit_cores(2):
        timings = []
        for baseline, module in MODULE_BY_BASELINE.items():
            solve_seconds = time_baseline(module, output_directory)
            timings.append((baseline, solve_seconds))
            yield ResultRow("I-Maze to 99%", "", f"{baseline}: {_format_seconds([solve_seconds])}")
        baseline, solve_seconds = min(timings, key=lambda timing: timing[1])
        yield from compare_with_baseline(output_directory, baseline, solve_seconds)


def compare_with_baseline(
    output_directory: Path, baseline: str, baseline_seconds: float
) -> Iterator[ResultRow]:
    """Train each network on all `SEEDS`, and yield its median time against `baseline_seconds`."""
    for net in OVERRIDES_BY_NET:
        runs = {seed: RunDirectory(output_directory / f"i-maze-{net}-{seed}") for seed in SEEDS}
        timings = [time_memq(net, seed, run) for seed, run in runs.items()]
        solve_seconds, command_seconds = zip(*timings, strict=True)
        speedup = min(baseline_seconds, 60 * TIMEOUT_MINUTES) / statistics.median(solve_seconds)
        prefix = "over " if math.isinf(baseline_seconds) else ""
        yield ResultRow(
            f"I-Maze to 99%, {net.upper()}",
            _format_seconds(solve_seconds),
            f"{baseline}: {_format_seconds([baseline_seconds])}",
            prefix + format_speedup(speedup),
        )
        solved_counts = ", ".join(str(_count_solved_lengths(run)) for run in runs.values())
        yield ResultRow(
            "Total command time; test lengths solved, of 13",
            f"{_format_seconds(command_seconds)}; {solved_counts}",
        )


def time_baseline(module: str, output_directory: Path) -> float:
    """Run `module` of `benchmarks.peers`. Return its seconds to the target, or infinity."""
    output_directory.mkdir(parents=True, exist_ok=True)
    curve_path = output_directory / f"{module}.jsonl"
    with curve_path.open("w") as file:
        command = [sys.executable, "-m", f"benchmarks.peers.{module}"]
        subprocess.run(command, stdout=file, check=True)
    last_record = json.loads(curve_path.read_text().splitlines()[-1])
    return last_record["seconds"] if last_record["success"] >= TARGET_SUCCESS else math.inf


def time_memq(net: str, seed: int, run: RunDirectory) -> tuple[float, float]:
    """Train `net` from scratch in `run`.

    Return the seconds until a checkpoint that reaches the target was on disk (or infinity), and
    the seconds until the command exited.
    """
    shutil.rmtree(run.path, ignore_errors=True)
    command = [sys.executable, "-m", "memq", "train", "i-maze", "--out", str(run.path)]
    command += [f"net={net}", f"seed={seed}", *OVERRIDES_BY_NET[net].split()]
    seconds_by_checkpoint: dict[bytes, float] = {}
    start_time = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            time.sleep(0.1)
            for name in "best", "last":
                with contextlib.suppress(FileNotFoundError):
                    checkpoint = run.get_checkpoint_path(name).read_bytes()
                    seconds_by_checkpoint.setdefault(checkpoint, time.monotonic() - start_time)
    command_seconds = time.monotonic() - start_time
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    for checkpoint, solve_seconds in seconds_by_checkpoint.items():
        if _reaches_target(run, checkpoint):
            return solve_seconds, command_seconds
    return math.inf, command_seconds


def _reaches_target(run: RunDirectory, checkpoint: bytes) -> bool:
    """Evaluate `checkpoint` like a baseline: greedily, on every training map at all four yaws."""
    copy_path = run.path.with_name("evaluated")
    run_copy = RunDirectory(shutil.copytree(run.path, copy_path, dirs_exist_ok=True))
    run_copy.get_checkpoint_path("last").write_bytes(checkpoint)
    run_copy.evaluation_file.unlink()
    results = memq.evaluate(copy_path, split="train", checkpoint="last")
    return results[0]["success"] >= TARGET_SUCCESS


def _count_solved_lengths(run: RunDirectory) -> int:
    results = read_evaluation(run) or []
    return sum(row["success"] == 1 for row in results if row["split"] == "unseen" and row["size"])


def _format_seconds(samples: Sequence[float]) -> str:
    """Format the median of `samples`, followed by all of them if there are several."""

    def format_sample(seconds: float, unit: str = "") -> str:
        return "not reached" if math.isinf(seconds) else f"{seconds:.0f}{unit}"

    median = format_sample(statistics.median(samples), " s")
    return f"{median} ({', '.join(map(format_sample, samples))})" if len(samples) > 1 else median
