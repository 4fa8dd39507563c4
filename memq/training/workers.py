"""The actor and the learner, as an executor calls them. Weights are flat numpy vectors."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from memq.agent.actor import RolloutRequest, RolloutStats
from memq.agent.learner import LearnerState, LearnerStats
from memq.camera.textures import TextureSet
from memq.config.schema import Config
from memq.envs.camera_factory import CameraFactory
from memq.evaluation.evaluator import evaluate_network
from memq.evaluation.results import EvalResult
from memq.minecraft.capture.cameras import InMemoryCamera
from memq.networks.weights import Weights, flatten_parameters, load_weights
from memq.replay.buffer import InsertRequest, PriorityUpdate, SampleResponse
from memq.training import builder
from memq.world.maps import MapSet
from memq.world.splits import Split


class SplitData(NamedTuple):
    """The maps of one split, and what their camera needs from files that only the driver has."""

    maps: MapSet
    views: InMemoryCamera | None = None
    textures: TextureSet | None = None


Splits = dict[Split, SplitData]
"""`train`, and the splits that are evaluated during training."""


class ReplayClient(Protocol):
    """A `RunReplay`, or a proxy for one in another process."""

    def insert(self, request: InsertRequest, /) -> NDArray[np.int64]: ...

    def prefetch(
        self, last_response_id: int, update: PriorityUpdate | None, /
    ) -> Callable[[], SampleResponse]: ...


class ActorWorker:
    """Runs rollouts for the replay, and evaluations during training."""

    def __init__(
        self, config: Config, worker_index: int, splits: Splits, replay: ReplayClient
    ) -> None:
        self._config = config
        self._replay = replay
        self._camera_factory = CameraFactory(config.camera, config.minecraft, worker_index)
        self._eval_envs = {
            split: self._camera_factory.make_env(*data) for split, data in splits.items()
        }
        self.actor = builder.make_actor(config, self._eval_envs.pop("train"))
        self._weights = flatten_parameters(self.actor.network)
        self._eval_network = builder.make_network(config, "valid")
        self._eval_weights = flatten_parameters(self._eval_network)

    def act(self, request: RolloutRequest, weights: Weights) -> RolloutStats:
        load_weights(self._weights, weights)
        return self.actor.act(request, self._replay.insert)

    def validate(self, weights: Weights) -> list[EvalResult]:
        load_weights(self._eval_weights, weights)
        return [
            result
            for split, env in self._eval_envs.items()
            for result in evaluate_network(self._eval_network, env, split, self._config.eval)
        ]

    def close(self) -> None:
        self._camera_factory.close()


class LearnerWorker:
    """Trains on one group of batches while the replay samples the next."""

    def __init__(self, config: Config, max_episode_length: int, replay: ReplayClient) -> None:
        self.learner = builder.make_learner(config, max_episode_length)
        self._replay = replay
        self._priority_update: PriorityUpdate | None = None
        self._get_next_response: Callable[[], SampleResponse] | None = None

    def get_weights(self) -> Weights:
        return self.learner.get_weights()

    def get_state(self) -> LearnerState:
        return self.learner.get_state()

    def set_state(self, state: LearnerState | None) -> None:
        if state:
            self.learner.set_state(state)

    def train(self, progress: float) -> tuple[LearnerStats, Weights]:
        """Run one update group at the budget fraction `progress`, and return new weights too."""
        get_response = self._get_next_response or self._replay.prefetch(0, None)
        response = get_response()
        self._get_next_response = self._replay.prefetch(response.response_id, self._priority_update)
        stats, self._priority_update = self.learner.train(response, progress)
        return stats, self.get_weights()
