"""The actor and the learner as Ray actors. Each talks to the replay's process directly."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import ray
from numpy.typing import NDArray

from memq.config.schema import Config
from memq.distributed.allocator import configure_worker_process
from memq.replay.buffer import InsertRequest, PriorityUpdate, SampleResponse
from memq.training import workers


class RemoteReplay(NamedTuple):
    """The `ReplayClient` for a `RunReplay` that is a Ray actor."""

    handle: Any

    def insert(self, request: InsertRequest) -> NDArray[np.int64]:
        return ray.get(self.handle.insert.remote(request))

    def prefetch(
        self, last_response_id: int, update: PriorityUpdate | None
    ) -> Callable[[], SampleResponse]:
        response = self.handle.sample_group.remote(last_response_id, update)
        return lambda: ray.get(response)


class ActorWorker(workers.ActorWorker):
    def __init__(
        self, config: Config, worker_index: int, splits: workers.Splits, replay: Any
    ) -> None:
        configure_worker_process(1)
        super().__init__(config, worker_index, splits, RemoteReplay(replay))

    def warm_up(self) -> str:
        """Launch the game if steps are rendered live, and return this node's address."""
        self._camera_factory.warm_up()
        return ray.util.get_node_ip_address()


class LearnerWorker(workers.LearnerWorker):
    def __init__(
        self, config: Config, max_episode_length: int, thread_count: int, replay: Any
    ) -> None:
        configure_worker_process(thread_count)
        super().__init__(config, max_episode_length, RemoteReplay(replay))
