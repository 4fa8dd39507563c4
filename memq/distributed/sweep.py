"""Executes a sweep's runs as one job. Each has a driver process, which isolates its failures."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import ray
import torch

from memq.config.schema import Config
from memq.distributed.allocator import configure_worker_process
from memq.distributed.cluster import ClusterInfo
from memq.distributed.connection import ensure_ray
from memq.distributed.nodes import UNKNOWN, Node, list_live_nodes, list_possible_nodes
from memq.distributed.placement import (
    STORE_BYTES,
    count_actor_cores,
    count_local_cores,
    count_run_cores,
    pin_to_this_node,
)
from memq.distributed.worker_pool import CallDispatcher, summarize_error
from memq.errors import StoppedError
from memq.evaluation.results import EvalResult
from memq.storage.metrics_log import MetricsRecord
from memq.storage.run_directory import RunDirectory
from memq.training.run_spec import RunSpec
from memq.training.runner import RunCallbacks, execute_run
from memq.utils.logs import collect_messages
from memq.utils.signals import handle_stop_signals

_logger = logging.getLogger(__name__)

RUNS_PER_GPU = 4  # more add almost no throughput, and each takes about 6 GB
MAX_ATTEMPTS = 3  # for a run whose driver dies
POLL_INTERVAL_SECONDS = 0.5


@dataclass
class Trial:
    """One run of a sweep, and its state."""

    spec: RunSpec
    run: RunDirectory
    config: Config
    state: Literal["waiting", "running", "finished", "failed", "stopped"] = "waiting"
    metrics: MetricsRecord = field(default_factory=dict)
    """The latest value of each metric."""
    results: list[EvalResult] = field(default_factory=list)
    error: str = ""
    attempt_count: int = 0

    @property
    def progress(self) -> float:
        """The fraction of the budget that is used, or 1 if the trial has finished or failed."""
        return 1 if self.state in ("finished", "failed") else self.metrics.get("progress", 0)


class RunDriver:
    """The Ray actor that executes one run. `poll` and `stop` run concurrently with `execute`."""

    def __init__(self) -> None:
        configure_worker_process(1)
        self._metrics: MetricsRecord = {}
        self._messages: deque[str] = deque()
        self._stop = threading.Event()

    def execute(self, spec: RunSpec, run: RunDirectory, cluster: ClusterInfo) -> list[EvalResult]:
        """Execute `run` without capturing views: the sweep has already captured them."""
        monitor = contextlib.nullcontext(self._metrics.update)
        callbacks = RunCallbacks(lambda *_: None, lambda _: monitor, self._stop)
        with collect_messages(self._messages, logging.INFO):
            return execute_run(spec, run, cluster.open_executor, callbacks, cluster.is_cluster)

    def poll(self) -> tuple[MetricsRecord, list[str]]:
        """Return the latest metrics, and the log messages since the previous call."""
        return dict(self._metrics), [self._messages.popleft() for _ in range(len(self._messages))]

    def stop(self) -> None:
        self._stop.set()


def choose_parallelism(configs: list[Config], is_cluster: bool, requested_count: int | None) -> int:
    """Return how many of the runs with `configs` execute concurrently.

    That is `requested_count`, or else as many as the cores fit, up to `RUNS_PER_GPU` per GPU.
    On a cluster it is limited so that learners cannot take every CPU from the actors.
    """
    if not configs:
        return 0
    if any(config.is_live and config.minecraft.attach for config in configs):
        return 1  # runs cannot share attached games
    cpu_count, gpu_count = _count_resources(is_cluster)
    count = requested_count or min(
        int(cpu_count // max(map(count_run_cores, configs))), count_local_cores()
    )
    if not requested_count and any(config.device == "cuda" for config in configs):
        count = min(count, RUNS_PER_GPU * int(gpu_count))
    if is_cluster and UNKNOWN not in list_possible_nodes():
        if any(config.actor_device == "cuda" for config in configs):
            cpu_count = sum(node.cpus for node in list_possible_nodes() if node.gpus)
        count = min(count, int(cpu_count // (1 + max(map(count_actor_cores, configs)))))
    return max(1, min(count, len(configs)))


def _count_resources(is_cluster: bool) -> Node:
    """Return the total CPUs and GPUs of this machine, or of the cluster at its maximum size."""
    if not is_cluster:
        return Node(count_local_cores(), torch.cuda.device_count())
    nodes = list_possible_nodes()
    return Node(*map(sum, zip(*(list_live_nodes() if UNKNOWN in nodes else nodes), strict=True)))


def run_trials(
    trials: list[Trial], parallelism: int, is_cluster: bool, on_progress: Callable[[], None]
) -> None:
    """Execute `trials`, `parallelism` at a time, updating them in place and calling `on_progress`.

    Ctrl-C and SIGTERM stop and save the running trials, and then raise StoppedError.
    """
    waiting = deque(trials)
    running: dict[int, tuple[Trial, Any]] = {}  # each trial and its driver, by the trial's id
    gpu_count = int(_count_resources(is_cluster).gpus)
    cluster = ClusterInfo(is_cluster, parallelism, math.ceil(parallelism / max(gpu_count, 1)))
    dispatcher = CallDispatcher()
    stop = threading.Event()

    def start_trial(trial: Trial) -> None:
        options = {"max_concurrency": 2, **pin_to_this_node()}
        if trial.config.executor == "local" and trial.config.device == "cuda" and not is_cluster:
            options["num_gpus"] = 1 / cluster.runs_per_gpu  # the learner is in the driver
        driver: Any = ray.remote(RunDriver).options(**options).remote()
        running[id(trial)] = trial, driver
        trial.state = "running"
        trial.attempt_count += 1
        call = driver.execute.remote(trial.spec, trial.run, cluster)
        dispatcher.add(call, partial(finish_trial, trial))

    def finish_trial(trial: Trial, call: ray.ObjectRef) -> None:
        _, driver = running.pop(id(trial))
        _apply_poll_result(trial, driver.poll.remote())
        ray.kill(driver)
        try:
            trial.results = ray.get(call)
            trial.state = "finished"
        except ray.exceptions.RayTaskError as error:
            trial.state = "stopped" if isinstance(error.cause, StoppedError) else "failed"
            trial.error = str(error.cause) or type(error.cause).__name__
        except ray.exceptions.RayError as error:
            trial.state = "waiting" if trial.attempt_count < MAX_ATTEMPTS else "failed"
            trial.error = f"its driver died: {summarize_error(error)}"
            if trial.state == "waiting":
                waiting.appendleft(trial)

    cpu_count = parallelism * max(count_run_cores(trial.config) for trial in trials)
    store_bytes = parallelism * max(STORE_BYTES[trial.config.device] for trial in trials)
    plugins = {plugin for trial in trials for plugin in trial.config.plugins}
    with ensure_ray(cpu_count, gpu_count, store_bytes, plugins), handle_stop_signals(stop):
        last_poll_time = 0.0
        while running or (waiting and not stop.is_set()):
            while waiting and len(running) < parallelism and not stop.is_set():
                start_trial(waiting.popleft())
            if time.monotonic() - last_poll_time > POLL_INTERVAL_SECONDS:
                last_poll_time = time.monotonic()
                for trial, driver in running.values():
                    dispatcher.add(driver.poll.remote(), partial(_apply_poll_result, trial))
                    if stop.is_set():
                        driver.stop.remote()
            dispatcher.wait(POLL_INTERVAL_SECONDS / 2)
            on_progress()
    if stop.is_set():
        raise StoppedError


def _apply_poll_result(trial: Trial, call: ray.ObjectRef) -> None:
    """Store the metrics and log the messages. `finish_trial` handles the death of a driver."""
    with contextlib.suppress(ray.exceptions.RayError):
        trial.metrics, messages = ray.get(call)
        for message in messages:
            _logger.warning(f"{trial.run.path.name}: {message}")
