"""Throughput of the learner on a GPU, and of a full training run."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch

import memq
from benchmarks.learner import MAX_EPISODE_LENGTH, make_memq_workload, make_training_workload
from benchmarks.peers.plain_torch import PlainLearner
from benchmarks.timing import ResultRow, compare_rates, format_rate, measure_rates
from benchmarks.workloads import (
    SEED,
    generate_maze_rollouts,
    generate_noise_rollouts,
    make_config,
    sample_responses,
)
from memq.analysis.curves import read_metrics
from memq.storage.run_directory import RunDirectory

_NOISE_TITLE = "GPU learner, 128 × 50 unique frames, trained steps"
_MAZE_TITLE = "GPU learner, 128 maze episodes, trained steps"
_PAPER_TITLE = "GPU learner, `paper` preset, updates"
_FULL_RUN_TITLE = "Full run of `seq`, `fast` preset, environment steps"


def run_benchmark(output_directory: Path) -> Iterator[ResultRow]:
    """Yield the results. The run that generates the episodes is kept in `output_directory`."""
    if torch.cuda.is_available():
        yield from run_with_overrides("device=cuda", output_directory)
    else:
        for title in _NOISE_TITLE, _MAZE_TITLE, _PAPER_TITLE, _FULL_RUN_TITLE:
            yield ResultRow(title, "not measured: no GPU")


def run_with_overrides(overrides: str, output_directory: Path) -> Iterator[ResultRow]:
    """Yield the results under space-separated KEY=VALUE `overrides`, which set the device."""
    noise_rollouts = list(islice(generate_noise_rollouts(128), 8))
    maze_rollouts = list(islice(generate_maze_rollouts(output_directory, 128), 32))
    config = make_config(f"learner.updates_per_fetch=8 {overrides}")
    for title, rollouts in (_NOISE_TITLE, noise_rollouts), (_MAZE_TITLE, maze_rollouts):
        responses = sample_responses(config, rollouts, 4)
        baseline = PlainLearner(config, MAX_EPISODE_LENGTH, is_padded=True)
        baseline_workload = make_training_workload(baseline.train, responses)
        memq_workload = make_memq_workload(config, responses)
        memq_rate, baseline_rate = measure_rates(memq_workload, baseline_workload)
        yield compare_rates(title, memq_rate, "PyTorch in one CUDA graph", baseline_rate)

    config = make_config(f"preset=paper {overrides}")
    responses = sample_responses(config, maze_rollouts, 4)
    step_rates = measure_rates(
        make_memq_workload(config, responses),
        make_training_workload(PlainLearner(config, 1).train, responses),
    )
    # This preset samples single steps, so an update trains on `batch_size` steps.
    memq_rate, baseline_rate = (rate / config.learner.batch_size for rate in step_rates)
    yield compare_rates(_PAPER_TITLE, memq_rate, "eager PyTorch", baseline_rate)

    yield _measure_full_run(overrides)


def _measure_full_run(overrides: str) -> ResultRow:
    settings = dict(override.split("=") for override in overrides.split())
    with tempfile.TemporaryDirectory() as directory:
        memq.train("seq", settings, out=directory, seed=SEED)
        totals = read_metrics(RunDirectory(Path(directory)).metrics_file)[-1]
    replay_ratio = totals["trained_steps"] / totals["steps"]
    title = f"{_FULL_RUN_TITLE}, at a replay ratio of {replay_ratio:.1f}"
    return ResultRow(title, format_rate(totals["steps"] / totals["seconds"]))
