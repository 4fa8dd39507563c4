"""Wall time of common commands on two cores, each the median of three runs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import memq
from benchmarks.learner import MAX_EPISODE_LENGTH
from benchmarks.timing import ResultRow, format_rate, limit_cores
from benchmarks.workloads import make_config
from memq.storage.metrics_log import MetricsRecord
from memq.storage.run_directory import RunDirectory
from memq.training import builder
from memq.training.recorder import RunRecorder

REPEAT_COUNT = 3
_TRAIN_DEBUG = "train i-maze --preset debug device=cpu"
_TRAIN_SEQ = "train seq device=cpu steps=12000 eval.interval_fraction=1 eval.episodes=10"


def run_benchmark(output_directory: Path) -> Iterator[ResultRow]:
    """Yield the results. This part's runs are temporary, so `output_directory` is unused."""
    with limit_cores(2):
        samples = [dict(_time_commands()) for _ in range(REPEAT_COUNT)]
        for title in samples[0]:
            median_seconds = statistics.median(sample[title] for sample in samples)
            yield ResultRow(title, f"{median_seconds:.2g} s")
        for size in 32, 64:
            title = f"`memq train seq`, {size} × {size}, environment steps"
            yield ResultRow(title, format_rate(_measure_step_rate(size)))


def _time_commands() -> Iterator[tuple[str, float]]:
    """Yield a title and the seconds for each command, starting from an empty numba cache."""
    with tempfile.TemporaryDirectory() as directory:
        time_command = partial(_time_command, directory)
        yield "`memq --help`", time_command("--help")
        yield "`debug` preset, empty numba cache", time_command(f"{_TRAIN_DEBUG} --out first")
        yield "`debug` preset, 3,000 steps", time_command(f"{_TRAIN_DEBUG} --out run")
        yield "Resuming it for 3,000 steps", time_command(f"{_TRAIN_DEBUG} steps=6000 --out run")
        time_command(f"{_TRAIN_SEQ} --out seq")
        eval_seconds = time_command("eval seq --split large --episodes 2000")
        yield "`memq eval`, 2,000 large mazes", eval_seconds
        yield "Saving a checkpoint at the paper's width", _time_checkpoint(Path(directory, "saved"))


def _time_command(directory: str, arguments: str) -> float:
    command = [sys.executable, "-m", "memq", *arguments.split()]
    environment = os.environ | {"NUMBA_CACHE_DIR": directory}
    start_time = time.monotonic()
    subprocess.run(command, cwd=directory, env=environment, capture_output=True, check=True)
    return time.monotonic() - start_time


def _time_checkpoint(run_path: Path) -> float:
    config = make_config("network.filters=32 network.units=256")
    run = RunDirectory(run_path)
    run.create(config, {})
    recorder = RunRecorder(run, config, print)
    learner = builder.make_learner(config, MAX_EPISODE_LENGTH)
    start_time = time.monotonic()
    recorder.save_checkpoint(learner.get_state())
    return time.monotonic() - start_time


def _measure_step_rate(frame_size: int) -> float:
    """Return the environment steps per second of a short run, from its first update on."""
    records: list[MetricsRecord] = []
    settings = {"camera.width": frame_size, "camera.height": frame_size, "eval.episodes": 10}
    with tempfile.TemporaryDirectory() as directory:
        memq.train(
            "seq", settings, out=directory, minutes=0.3, device="cpu", on_metrics=records.append
        )
    first, *_, last = (record for record in records if record["updates"])
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])
