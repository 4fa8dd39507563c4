"""`executor=local`: one actor, the replay and the learner, taking turns in the calling process.

The order of work depends on nothing but step counts, so a run on a CPU is bit-reproducible.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from memq.agent.actor import RolloutRequest
from memq.agent.learner import LearnerState
from memq.agent.rate_limiter import Counters
from memq.config.schema import Config
from memq.training.builder import get_max_episode_length
from memq.training.executor import Executor
from memq.training.replay import RunReplay
from memq.training.workers import ActorWorker, LearnerWorker, Splits


class LocalExecutor(Executor):
    """Calls run in the order of submission, one for each `wait`."""

    def __init__(self, config: Config, splits: Splits) -> None:
        self._config = config
        self.replay = RunReplay(config)
        max_length = get_max_episode_length(config, splits["train"].maps)
        self.learner_worker = LearnerWorker(config, max_length, self.replay)
        device = "cpu" if config.actor_device == "cpu" else config.device
        actor_config = config.model_copy(update={"device": device})
        self.actor_worker = ActorWorker(actor_config, 0, splits, self.replay)
        self._calls: deque[Callable[[], None]] = deque()
        self._is_actor_busy = False

    @contextlib.contextmanager
    def start_workers(self, state: LearnerState | None, check_stop: Callable) -> Iterator[None]:
        self.learner_worker.set_state(state)
        self._weights = self.learner_worker.get_weights()
        with contextlib.ExitStack() as stack:
            stack.callback(self.actor_worker.close)
            # The learner reseeds PyTorch, and the thread count affects rounding. Restore both.
            stack.enter_context(torch.random.fork_rng([0] if self._config.device == "cuda" else []))
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self._config.threads or 1)
            yield

    def count_actors(self) -> tuple[int, int]:
        return (0, 1) if self._is_actor_busy else (1, 0)

    def submit_rollout(self, request: RolloutRequest, on_done: Callable, on_lost: Callable) -> None:
        self._submit_to_actor(lambda: on_done(self.actor_worker.act(request, self._weights)))

    def submit_validation(self, on_done: Callable, on_lost: Callable) -> None:
        weights = self._weights  # those of the caller's counters, before any queued update
        self._submit_to_actor(lambda: on_done(self.actor_worker.validate(weights), weights))

    def submit_updates(self, progress: float, on_done: Callable) -> None:
        def train() -> None:
            self.is_learner_usable = False  # and it stays so if the update raises
            stats, self._weights = self.learner_worker.train(progress)
            self.is_learner_usable = True
            on_done(stats)

        self._calls.append(train)

    def submit_state_request(self, on_done: Callable) -> None:
        # At once: when a checkpoint is due depends on time, which must not affect the queue.
        on_done(self.get_learner_state())

    def wait(self, timeout_seconds: float) -> None:
        if self._calls:
            self._calls.popleft()()

    def get_learner_state(self) -> LearnerState:
        return self.learner_worker.get_state()

    def load_replay(self, path: Path, counters: Counters) -> bool:
        return self.replay.load(path, counters.steps, counters.updates)

    def save_replay(self, path: Path, counters: Counters) -> None:
        with contextlib.suppress(OSError):  # the run can resume without the file
            self.replay.save(path, counters.steps, counters.updates)

    def _submit_to_actor(self, call: Callable[[], None]) -> None:
        def run_call() -> None:
            self._is_actor_busy = False
            call()

        self._is_actor_busy = True
        self._calls.append(run_call)
