"""The interface between the training loop and the processes that do its work."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from memq.agent.actor import RolloutRequest, RolloutStats
from memq.agent.learner import LearnerState, LearnerStats
from memq.agent.rate_limiter import Counters
from memq.config.schema import Config
from memq.evaluation.results import EvalResult
from memq.networks.weights import Weights
from memq.training.workers import Splits


class WorkerDiedError(Exception):
    """The learner's or the replay's process died. The run restarts from its checkpoint."""


class Executor(ABC):
    """Runs actors, a replay buffer and a learner, and holds the learner's latest weights.

    The `submit_` methods return at once. Their callbacks run inside `wait`, or immediately if the
    result is ready. `on_lost` runs instead of `on_done` if the actor dies.
    """

    is_learner_usable = True
    """False once a call to the learner has failed, so that its state must not be saved."""

    @abstractmethod
    def start_workers(
        self, state: LearnerState | None, check_stop: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """Keep workers alive in the block, with the learner at `state`. Waits call `check_stop`."""

    @abstractmethod
    def count_actors(self) -> tuple[int, int]:
        """Return the numbers of idle actors and of busy actors."""

    @abstractmethod
    def submit_rollout(
        self, request: RolloutRequest, on_done: Callable[[RolloutStats], None], on_lost: Callable
    ) -> None:
        """Have an idle actor run `request` with the latest weights."""

    @abstractmethod
    def submit_validation(
        self, on_done: Callable[[list[EvalResult], Weights], None], on_lost: Callable
    ) -> None:
        """Have an idle actor evaluate the latest weights. `on_done` also receives those weights."""

    @abstractmethod
    def submit_updates(self, progress: float, on_done: Callable[[LearnerStats], None]) -> None:
        """Queue one update group at the learner. `progress` sets its learning rate."""

    @abstractmethod
    def submit_state_request(self, on_done: Callable[[LearnerState], None]) -> None:
        """Queue a request for the learner's state."""

    @abstractmethod
    def wait(self, timeout_seconds: float) -> None:
        """Run the callback of one finished call, if one finishes within `timeout_seconds`."""

    @abstractmethod
    def get_learner_state(self) -> LearnerState:
        """Return the learner's state now, without running any callback."""

    @abstractmethod
    def load_replay(self, path: Path, counters: Counters) -> bool:
        """Load the replay saved at `counters` from `path`. Return whether that succeeded."""

    @abstractmethod
    def save_replay(self, path: Path, counters: Counters) -> None:
        """Save the replay to `path`, for the checkpoint at `counters`."""


ExecutorFactory = Callable[[Config, Splits], AbstractContextManager[Executor]]
