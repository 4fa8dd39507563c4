"""The actor: runs ε-greedy rollouts, and sends them to the replay buffer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.agent.rollout import Outcomes, Rollout, run_rollout
from memq.agent.settings import ActingSettings
from memq.envs.base import BatchedEnv
from memq.networks.base import QNetwork
from memq.replay.buffer import InsertRequest

_CURRICULUM_DELAY = 2 / 7  # the fraction of the curriculum that uses only the initial maps
_GREEDY = -1

Insert = Callable[[InsertRequest], NDArray[np.int64]]
"""`ReplayBuffer.insert`, in this process or another."""


class RolloutRequest(NamedTuple):
    """With the weights, it determines a rollout, whichever actor runs it.

    The exception is a live game, where the map also depends on those that the actor has loaded.
    """

    rollout_id: int
    episode_count: int
    step_count: int
    """The run's environment steps so far."""
    progress: float = 0
    """The fraction of the run's budget that is spent."""


class RolloutStats(NamedTuple):
    step_count: int
    outcomes: Outcomes
    epsilons: NDArray[np.float64]
    sent_frame_count: int


@dataclass
class Actor:
    network: QNetwork
    env: BatchedEnv
    settings: ActingSettings
    seed: int
    bf16: bool = False

    def act(self, request: RolloutRequest, insert: Insert) -> RolloutStats:
        """Run the rollout of `request`, and send its episodes through `insert`."""
        rng = np.random.default_rng([self.seed, request.rollout_id])
        epsilons = sample_epsilons(self.settings, request, rng)
        explore = EpsilonGreedy(self.settings, epsilons, self.env.spec.action_count, rng)
        level_count = get_curriculum_size(self.settings, self.env.level_count, request.progress)
        starts = self.env.sample_starts(rng, request.episode_count, level_count)
        step_limit = self.settings.step_limit
        rollout = run_rollout(self.network, self.env, starts, explore, step_limit, self.bf16)
        sent_count = send_rollout(request.rollout_id, rollout, insert)
        step_count = int(rollout.episodes.lengths.sum())
        return RolloutStats(step_count, rollout.outcomes, epsilons, sent_count)


class EpsilonGreedy:
    """The `Exploration` of one rollout, with one of `epsilons` for each episode."""

    def __init__(
        self,
        settings: ActingSettings,
        epsilons: NDArray,
        action_count: int,
        rng: np.random.Generator,
    ) -> None:
        self._repeat_probability = settings.action_repeat_probability
        self._epsilons = epsilons
        self._action_count = action_count
        self._rng = rng
        max_steps = settings.max_random_start_steps
        self._random_start_steps = rng.integers(-(max_steps // 2), max_steps + 1, len(epsilons))
        self._repeated_actions = np.full(len(epsilons), _GREEDY)

    def __call__(self, time: int, running: NDArray, greedy_actions: NDArray) -> NDArray:
        count = len(running)
        is_random = self._rng.random(count) < self._epsilons[running]
        is_random |= time < self._random_start_steps[running]
        actions = np.where(is_random, self._rng.integers(self._action_count, size=count), _GREEDY)
        if self._repeat_probability:
            repeated = self._repeated_actions[running]
            actions = np.where(repeated == _GREEDY, actions, repeated)
            will_repeat = self._rng.random(count) < self._repeat_probability
            self._repeated_actions[running] = np.where(will_repeat, actions, _GREEDY)
        return np.where(actions == _GREEDY, greedy_actions, actions)


def sample_epsilons(
    settings: ActingSettings, request: RolloutRequest, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return an ε for each episode: Ape-X's distribution, annealed from 1.

    Sampling per episode makes the distribution independent of the number of actors.
    """
    exponents = 1 + settings.epsilon_alpha * rng.random(request.episode_count)
    by_steps = request.step_count / settings.anneal_steps if settings.anneal_steps else 1
    by_budget = request.progress / settings.anneal_fraction if settings.anneal_fraction else 0
    annealed_fraction = min(1, max(by_steps, by_budget))
    return 1 + annealed_fraction * (settings.epsilon**exponents - 1)


def get_curriculum_size(settings: ActingSettings, map_count: int, progress: float) -> int:
    """Return the curriculum size at `progress`, between `initial_map_count` and `map_count`."""
    initial_count = min(settings.initial_map_count or map_count, map_count)
    growth = np.interp(progress / settings.curriculum_fraction, (_CURRICULUM_DELAY, 1), (0, 1))
    return round(initial_count * (map_count / initial_count) ** growth)


def send_rollout(rollout_id: int, rollout: Rollout, insert: Insert) -> int:
    """Insert `rollout` with the frames that the replay reports missing. Return their count."""
    message = rollout.episodes.to_bytes()
    attached = np.empty(0, np.int64)
    sent_count = 0
    while True:
        missing = insert(InsertRequest(rollout_id, message, attached, rollout.frames[attached]))
        if not len(missing):
            return sent_count
        # The replay may evict frames between two requests. `attached` only grows, so this ends.
        attached = np.union1d(attached, missing)
        sent_count += len(attached)
