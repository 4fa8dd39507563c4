"""Throughput measurement, CPU pinning, and the rows of the results table."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import psutil
import torch

TABLE_HEADER = "| Benchmark | memq | Baseline | Speedup |\n|---|---|---|---|"

Workload = Callable[[], int]
"""Runs one iteration of a benchmark, and returns the number of items that it processed."""


class ResultRow(NamedTuple):
    """The formatted cells of one row under `TABLE_HEADER`."""

    title: str
    memq_result: str
    baseline_result: str = ""
    speedup: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


def compare_rates(title: str, memq_rate: float, baseline: str, baseline_rate: float) -> ResultRow:
    """Return a row with both rates, in items per second, and memq's speedup over `baseline`."""
    baseline_result = f"{baseline}: {format_rate(baseline_rate)}"
    speedup = format_speedup(memq_rate / baseline_rate)
    return ResultRow(title, format_rate(memq_rate), baseline_result, speedup)


def format_rate(rate: float) -> str:
    """Format `rate` to three significant digits, as in "675,000/s"."""
    rounded = float(f"{rate:.3g}")
    return f"{rounded:,.0f}/s"


def format_speedup(speedup: float) -> str:
    """Format `speedup` to two significant digits, as in "130×"."""
    rounded = float(f"{speedup:.2g}")
    return f"{rounded:g}×"


def measure_rates(
    *workloads: Workload, sample_seconds: float = 0.5, sample_count: int = 7
) -> list[float]:
    """Return each workload's median items per second over `sample_count` samples.

    One extra sample warms up. The workloads are interleaved, so that drift in the machine's speed
    affects them equally.
    """
    samples = [
        [_sample_rate(workload, sample_seconds) for workload in workloads]
        for _ in range(1 + sample_count)
    ]
    return np.median(samples[1:], axis=0).tolist()


def _sample_rate(workload: Workload, sample_seconds: float) -> float:
    item_count = 0
    start_time = time.perf_counter()
    while (elapsed_seconds := time.perf_counter() - start_time) < sample_seconds:
        item_count += workload()
    return item_count / elapsed_seconds


@contextlib.contextmanager
def limit_cores(core_count: int) -> Iterator[None]:
    """Pin this process, and the threads and processes that it starts, to `core_count` cores."""
    cores = sorted(os.sched_getaffinity(0))
    thread_count = torch.get_num_threads()
    _set_affinity(cores[:core_count], core_count)
    try:
        yield
    finally:
        _set_affinity(cores, thread_count)


def _set_affinity(cores: list[int], torch_thread_count: int) -> None:
    torch.set_num_threads(torch_thread_count)
    for thread in psutil.Process().threads():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)
