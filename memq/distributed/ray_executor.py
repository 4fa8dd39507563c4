"""`executor=ray`: each actor, the replay and the learner in a process of its own."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ray
import torch

from memq.agent.actor import RolloutRequest
from memq.agent.learner import LearnerState
from memq.agent.rate_limiter import Counters
from memq.config.schema import Config
from memq.distributed.cluster import ClusterInfo
from memq.distributed.connection import ensure_ray
from memq.distributed.placement import STORE_BYTES, Placement, count_run_cores, pin_to_this_node
from memq.distributed.worker_pool import CallDispatcher, RemoteCall, WorkerPool, summarize_error
from memq.distributed.workers import ActorWorker, LearnerWorker
from memq.errors import MemqError
from memq.training.builder import get_max_episode_length
from memq.training.executor import Executor, WorkerDiedError
from memq.training.replay import RunReplay
from memq.training.workers import Splits

_logger = logging.getLogger(__name__)
_SAVE_TIMEOUT_SECONDS = 120  # for the learner's state, and again for the replay
_WAIT_MESSAGE_INTERVAL_SECONDS = 30


@contextlib.contextmanager
def open_ray_executor(config: Config, splits: Splits, cluster: ClusterInfo) -> Iterator[Executor]:
    """Use the Ray that this process is connected to, or else a private one."""
    view_bytes = sum(array.nbytes for data in splits.values() for array in data.views or ())
    gpu_count = int(config.device == "cuda")
    with ensure_ray(
        count_run_cores(config), gpu_count, STORE_BYTES[config.device] + view_bytes, config.plugins
    ):
        executor = RayExecutor(config, splits, cluster)
        splits.clear()  # the object store holds the views now
        yield executor


class RayExecutor(Executor):
    """Only references to weights pass through this process, and only the latest is kept."""

    def __init__(self, config: Config, splits: Splits, cluster: ClusterInfo) -> None:
        self._config = config
        self._cluster = cluster
        self._max_episode_length = get_max_episode_length(config, splits["train"].maps)
        self._splits = ray.put(splits)

    @contextlib.contextmanager
    def start_workers(self, state: LearnerState | None, check_stop: Callable) -> Iterator[None]:
        config = self._config
        self.is_learner_usable = True
        self._check_stop = check_stop
        self._waiting_since = time.monotonic()
        self._has_had_actor = False
        self._placement = placement = Placement(config, self._cluster)
        if self._cluster.is_cluster:
            placement.check_capacity()
        with _unwrap_errors(), contextlib.ExitStack() as stack:
            self._replay = _start_actor(RunReplay, pin_to_this_node(), config)
            stack.callback(ray.kill, self._replay)
            arguments = config, self._max_episode_length, placement.learner_threads, self._replay
            self._learner = _start_actor(LearnerWorker, placement.learner, *arguments)
            stack.callback(ray.kill, self._learner)
            restored = self._learner.set_state.remote(state)
            del state  # it is large
            self._weights = self._learner.get_weights.remote()
            self._calls = CallDispatcher()
            self._pool = WorkerPool(self._calls, self._start_actor_worker, self._cluster.is_cluster)
            stack.callback(self._pool.close)
            if self._cluster.is_cluster:  # or else the actors might take every CPU first
                self._wait_for(restored, "the learner")
            for worker_index in range(config.actors):
                self._pool.start_worker(worker_index)
            self._wait_for(restored, "the learner")
            yield

    def count_actors(self) -> tuple[int, int]:
        return len(self._pool.idle), self._pool.busy_count

    def submit_rollout(self, request: RolloutRequest, on_done: Callable, on_lost: Callable) -> None:
        self._send(
            self._pool.idle[0], RemoteCall("act", (request, self._weights), on_done, on_lost)
        )

    def submit_validation(self, on_done: Callable, on_lost: Callable) -> None:
        weights = self._weights
        call = RemoteCall(
            "validate", (weights,), lambda results: on_done(results, ray.get(weights)), on_lost
        )
        # Use the actor that finished last: it is furthest ahead, so pausing it costs the least.
        self._send(self._pool.idle[-1], call)

    def submit_updates(self, progress: float, on_done: Callable) -> None:
        def on_finished(stats: ray.ObjectRef) -> None:
            on_done(self._get_from_learner(stats))
            self._weights = weights

        stats, weights = self._learner.train.options(num_returns=2).remote(progress)
        self._calls.add(stats, on_finished)

    def submit_state_request(self, on_done: Callable) -> None:
        state = self._learner.get_state.remote()
        self._calls.add(state, lambda state: on_done(self._get_from_learner(state)))

    def wait(self, timeout_seconds: float) -> None:
        self._calls.wait(timeout_seconds)
        self._pool.replace_timed_out()
        if sum(self.count_actors()):
            self._waiting_since = time.monotonic()
            self._has_had_actor = True
        else:
            self._log_long_wait("an actor")

    def get_learner_state(self) -> LearnerState:
        return ray.get(self._learner.get_state.remote(), timeout=_SAVE_TIMEOUT_SECONDS)

    def load_replay(self, path: Path, counters: Counters) -> bool:
        is_loaded = self._replay.load.remote(path.absolute(), counters.steps, counters.updates)
        return self._wait_for(is_loaded, "the replay")

    def save_replay(self, path: Path, counters: Counters) -> None:
        saved = self._replay.save.remote(path.absolute(), counters.steps, counters.updates)
        with contextlib.suppress(ray.exceptions.RayError):  # the run can resume without the file
            ray.get(saved, timeout=_SAVE_TIMEOUT_SECONDS)

    def _start_actor_worker(self, worker_index: int) -> Any:
        config = self._config.model_copy(update={"device": self._placement.actor_device})
        return _start_actor(
            ActorWorker, self._placement.actor, config, worker_index, self._splits, self._replay
        )

    def _send(self, worker_index: int, call: RemoteCall) -> None:
        # A live game has its own timeouts, and may need minutes to restart.
        self._pool.send(worker_index, call, math.inf if self._config.is_live else 0)

    def _get_from_learner(self, result: ray.ObjectRef) -> Any:
        try:
            return ray.get(result)
        except ray.exceptions.RayError:
            self.is_learner_usable = False
            raise

    def _wait_for(self, result: ray.ObjectRef, worker_name: str) -> Any:
        while not ray.wait([result], timeout=0.25)[0]:
            self._check_stop()
            self._log_long_wait(worker_name)
        return ray.get(result)

    def _log_long_wait(self, worker_name: str) -> None:
        waited_seconds = time.monotonic() - self._waiting_since
        if self._cluster.is_cluster and waited_seconds > _WAIT_MESSAGE_INTERVAL_SECONDS:
            self._waiting_since = time.monotonic()
            # Expected nodes may have joined and be too small. Nodes that left may still return.
            if not self._has_had_actor:
                self._placement.check_capacity(is_quiet=True)
            _logger.info(f"Waiting for the cluster to schedule {worker_name}.")


def _start_actor(worker_class: type, options: dict[str, Any], *arguments: object) -> Any:
    return ray.remote(worker_class).options(**options).remote(*arguments)


@contextlib.contextmanager
def _unwrap_errors() -> Iterator[None]:
    """Raise a worker's error for the user without the tracebacks that Ray wraps it in."""
    try:
        yield
    except ray.exceptions.RayError as error:
        cause: BaseException = error
        while isinstance(cause, ray.exceptions.RayTaskError):
            cause = cause.cause
        if isinstance(cause, MemqError | MemoryError | torch.OutOfMemoryError):
            raise cause from None
        if isinstance(cause, ray.exceptions.RayError):
            raise WorkerDiedError(summarize_error(cause)) from error
        if isinstance(cause, OSError):  # in a worker, so it is not about the run's directory
            raise MemqError(f"a worker failed: {cause}") from error
        raise
