"""Replay throughput on one core: sampling batches, copying their frames, and updating priorities.

Episodes are inserted at the preset's replay ratio, so memq always has new frames to transfer.
Insertion is not timed.
"""

import ctypes
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Protocol

import numpy as np
import psutil
import torch

from benchmarks.peers.cpprb_replay import CpprbReplay
from benchmarks.timing import ResultRow, compare_rates, limit_cores
from benchmarks.workloads import (
    CPU_OVERRIDES,
    count_steps,
    generate_maze_rollouts,
    generate_noise_rollouts,
    make_config,
)
from memq.agent.actor import send_rollout
from memq.agent.frame_cache import FrameCache
from memq.agent.rollout import Rollout
from memq.config.schema import Config
from memq.replay.buffer import PriorityUpdate
from memq.training.replay import RunReplay, get_frame_capacity

_ROLLOUTS_PER_SAMPLE = 3


class Replay(Protocol):
    """The operations that are benchmarked."""

    def insert(self, rollout: Rollout) -> None:
        """Store the episodes of `rollout`."""

    def sample_group(self) -> int:
        """Sample one update group, set random priorities, and return its step count."""


class MemqReplay:
    """memq's replay buffer, with the learner's frame cache.

    With `gathers_batches`, each batch's frames are also copied from the cache into one array.
    """

    def __init__(self, config: Config, gathers_batches: bool = True) -> None:
        self._gathers_batches = gathers_batches
        self._replay = RunReplay(config)
        self._rollout_ids = count()
        cache_shape = (get_frame_capacity(config), *config.frame_shape)
        self._frame_cache = FrameCache(cache_shape, torch.device("cpu"))
        self._last_response_id = 0
        self._priority_update: PriorityUpdate | None = None
        self._rng = np.random.default_rng(0)

    def insert(self, rollout: Rollout) -> None:
        send_rollout(next(self._rollout_ids), rollout, self._replay.insert)

    def sample_group(self) -> int:
        response = self._replay.sample_group(self._last_response_id, self._priority_update)
        self._frame_cache.put(response.slots, response.pixels)
        if self._gathers_batches:
            for batch in response.batches:
                self._frame_cache.take(torch.from_numpy(batch.slots))
        errors = self._rng.random(len(response.episode_ids), np.float32)
        self._last_response_id = response.response_id
        self._priority_update = PriorityUpdate(response.episode_ids, errors)
        return count_steps(response)


def run_benchmark(output_directory: Path) -> Iterator[ResultRow]:
    """Yield the results. The run that generates the episodes is kept in `output_directory`."""
    config = make_config(CPU_OVERRIDES)
    generators = {
        "maze episodes": generate_maze_rollouts(output_directory, config.acting.env_count),
        "unique frames": generate_noise_rollouts(config.acting.env_count),
    }
    for case, generator in generators.items():
        frames_per_rollout = len(next(generator).episodes.frame_indices)
        rollouts = list(islice(generator, 3 * config.replay.capacity // frames_per_rollout))
        with limit_cores(1):
            yield from _compare_replays(case, config, rollouts)


def _compare_replays(case: str, config: Config, rollouts: list[Rollout]) -> Iterator[ResultRow]:
    """Warm up each replay on the first two thirds of `rollouts`, and time it on the rest."""
    lengths = np.concatenate([rollout.episodes.lengths for rollout in rollouts])
    episode_capacity = int(config.replay.capacity / (lengths + 1).mean())
    factories: list[Callable[[], Replay]] = [
        partial(MemqReplay, config, gathers_batches=False),
        partial(MemqReplay, config),
        partial(CpprbReplay, config, episode_capacity, int(lengths.max())),
    ]
    warmup_count = 2 * (len(rollouts) // 3)
    replays = []
    megabytes = []
    for make_replay in factories:
        initial_megabytes = _get_resident_megabytes()
        replays.append(make_replay())
        _measure_step_rate(replays[-1], rollouts[:warmup_count], config.replay.ratio)
        megabytes.append(_get_resident_megabytes() - initial_megabytes)

    samples = []
    for stop in range(warmup_count + _ROLLOUTS_PER_SAMPLE, len(rollouts) + 1, _ROLLOUTS_PER_SAMPLE):
        chunk = rollouts[stop - _ROLLOUTS_PER_SAMPLE : stop]
        samples.append(
            [_measure_step_rate(replay, chunk, config.replay.ratio) for replay in replays]
        )
    cache_rate, gather_rate, cpprb_rate = np.median(samples, axis=0)
    yield compare_rates(f"Replay, {case}, into the frame cache", cache_rate, "cpprb", cpprb_rate)
    yield compare_rates(f"Replay, {case}, into batches", gather_rate, "cpprb", cpprb_rate)
    _, memq_megabytes, cpprb_megabytes = megabytes
    yield ResultRow(
        f"Replay, {case}, memory",
        f"{memq_megabytes:,.0f} MB",
        f"cpprb: {cpprb_megabytes:,.0f} MB",
        f"{memq_megabytes / cpprb_megabytes:.2f} of the memory",
    )


def _measure_step_rate(replay: Replay, rollouts: list[Rollout], replay_ratio: float) -> float:
    """Insert `rollouts` and sample at `replay_ratio`. Return steps per second of sampling."""
    inserted_count = 0
    sampled_count = 0
    sampling_seconds = 0.0
    for rollout in rollouts:
        replay.insert(rollout)
        inserted_count += int(rollout.episodes.lengths.sum())
        start_time = time.perf_counter()
        while sampled_count < replay_ratio * inserted_count:
            sampled_count += replay.sample_group()
        sampling_seconds += time.perf_counter() - start_time
    return sampled_count / sampling_seconds


def _get_resident_megabytes() -> float:
    ctypes.CDLL(None).malloc_trim(0)
    return psutil.Process().memory_info().rss / 1e6
