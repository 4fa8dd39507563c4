"""A pool of Ray actors. Each takes calls once it is ready, and is replaced if it dies or hangs."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import ray

from memq.errors import MemqError

_logger = logging.getLogger(__name__)

MAX_CONSECUTIVE_FAILURES = 5  # for one worker index
MIN_CALL_TIMEOUT_SECONDS = 20.0  # Ray itself takes over a minute to notice a lost node
FIRST_CALL_TIMEOUT_SECONDS = 120.0  # a worker's first call of a method may compile kernels
_UNMEASURED_TIMEOUT_SECONDS = 3600.0  # until any worker has finished a call of that method


class CallDispatcher:
    """Pending remote calls, each with the callback that receives its finished reference."""

    def __init__(self) -> None:
        self._callbacks: dict[ray.ObjectRef, Callable[[ray.ObjectRef], None]] = {}

    def add(self, result: ray.ObjectRef, callback: Callable[[ray.ObjectRef], None]) -> None:
        self._callbacks[result] = callback

    def remove(self, result: ray.ObjectRef) -> None:
        del self._callbacks[result]

    def wait(self, timeout_seconds: float) -> None:
        """Run the callback of one call, if one finishes within `timeout_seconds`."""
        if not self._callbacks:
            time.sleep(timeout_seconds)
        for result in ray.wait(list(self._callbacks), timeout=timeout_seconds)[0]:
            self._callbacks.pop(result)(result)


class RemoteCall(NamedTuple):
    method: str
    arguments: tuple[object, ...]
    on_done: Callable[[Any], None]
    """Receives the result. By then the worker is idle again."""
    on_lost: Callable[[], None]


class _PendingCall(NamedTuple):
    call: RemoteCall
    result: ray.ObjectRef
    start_time: float
    timeout_seconds: float


class WorkerPool:
    """`make_worker(index)` returns an actor with `close`, and `warm_up`, which returns its node.

    A worker that raises one of `tolerated_errors` is removed, and the others continue. With
    `logs_nodes`, each worker's node is logged when it is ready.
    """

    def __init__(
        self,
        dispatcher: CallDispatcher,
        make_worker: Callable[[int], Any],
        logs_nodes: bool,
        tolerated_errors: tuple[type[Exception], ...] = (),
    ) -> None:
        self._dispatcher = dispatcher
        self._make_worker = make_worker
        self._logs_nodes = logs_nodes
        self._tolerated_errors = tolerated_errors
        self.idle: deque[int] = deque()
        self.actors: dict[int, Any] = {}
        self._pending: dict[int, _PendingCall] = {}
        self._last_call_seconds: dict[int, dict[str, float]] = {}  # by worker, then by method
        self._failure_counts: Counter[int] = Counter()

    @property
    def busy_count(self) -> int:
        return len(self._pending)

    def start_worker(self, index: int) -> None:
        """Start the worker `index`. It may wait for a node indefinitely, and blocks nothing."""
        self.actors[index] = self._make_worker(index)
        self._last_call_seconds[index] = {}
        self._dispatcher.add(self.actors[index].warm_up.remote(), partial(self._on_finished, index))

    def send(self, index: int, call: RemoteCall, extra_seconds: float = 0) -> None:
        """Send `call` to the idle worker `index`. `extra_seconds` extends its timeout."""
        self.idle.remove(index)
        result = getattr(self.actors[index], call.method).remote(*call.arguments)
        timeout_seconds = self._get_timeout_seconds(index, call.method) + extra_seconds
        self._pending[index] = _PendingCall(call, result, time.monotonic(), timeout_seconds)
        self._dispatcher.add(result, partial(self._on_finished, index))

    def replace_timed_out(self) -> None:
        for index, pending in list(self._pending.items()):
            if time.monotonic() > pending.start_time + pending.timeout_seconds:
                self._dispatcher.remove(pending.result)
                self._replace_worker(index, f"it timed out after {pending.timeout_seconds:.0f} s")

    def close(self) -> None:
        """Kill all workers. Idle ones are closed first, since an attached game outlives them."""
        if results := [self.actors[index].close.remote() for index in self.idle]:
            ray.wait(results, num_returns=len(results), timeout=3)
        for actor in self.actors.values():
            ray.kill(actor)

    def _get_timeout_seconds(self, index: int, method: str) -> float:
        if method in self._last_call_seconds[index]:
            return max(MIN_CALL_TIMEOUT_SECONDS, 10 * self._last_call_seconds[index][method])
        if durations := [
            last[method] for last in self._last_call_seconds.values() if method in last
        ]:
            return max(FIRST_CALL_TIMEOUT_SECONDS, 10 * max(durations))
        return _UNMEASURED_TIMEOUT_SECONDS

    def _on_finished(self, index: int, result: ray.ObjectRef) -> None:
        try:
            value = ray.get(result)
        except ray.exceptions.RayTaskError as error:
            if not isinstance(error.cause, self._tolerated_errors):
                raise
            self._remove_worker(index, str(error.cause))
        except ray.exceptions.RayError as error:
            self._replace_worker(index, summarize_error(error))
        else:
            self.idle.append(index)
            if pending := self._pending.pop(index, None):
                self._failure_counts[index] = 0
                seconds = time.monotonic() - pending.start_time
                self._last_call_seconds[index][pending.call.method] = seconds
                pending.call.on_done(value)
            elif self._logs_nodes:
                _logger.info(f"Actor {index} is running on {value}.")

    def _replace_worker(self, index: int, reason: str) -> None:
        self._failure_counts[index] += 1
        if (count := self._failure_counts[index]) >= MAX_CONSECUTIVE_FAILURES:
            self._remove_worker(
                index, f"an actor died {count} times in a row; last error: {reason}"
            )
        else:
            self._kill_worker(index)
            _logger.warning(f"Actor {index} was lost. Starting a replacement.")
            self.start_worker(index)

    def _remove_worker(self, index: int, reason: str) -> None:
        self._kill_worker(index)
        if not self.actors:
            raise MemqError(reason) from None
        _logger.warning(f"Actor {index} was removed, and the others take its work: {reason}")

    def _kill_worker(self, index: int) -> None:
        ray.kill(self.actors.pop(index))
        if pending := self._pending.pop(index, None):
            pending.call.on_lost()


def summarize_error(error: Exception) -> str:
    """Return the last line of `error`, without the traceback that Ray puts before it."""
    return str(error).strip().splitlines()[-1][:300]
