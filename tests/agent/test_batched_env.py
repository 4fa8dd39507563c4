"""Actors and evaluation need nothing of an environment but `BatchedEnv`."""

import numpy as np
import pytest
import torch

from memq.agent.actor import Actor, RolloutRequest
from memq.agent.settings import ActingSettings
from memq.camera.frames import hash_frames
from memq.envs.base import BatchedEnv, EnvSpec, Observations, StepResult
from memq.evaluation.evaluator import evaluate_network
from memq.evaluation.settings import EvalSettings
from memq.networks.registry import build_network
from memq.networks.settings import NetworkSettings
from memq.replay.episodes import Episodes

FRAMES = np.arange(10, dtype=np.uint8).repeat(4 * 4 * 3).reshape(10, 4, 4, 3)


class CountdownEnv(BatchedEnv):
    """Shows the steps left. An episode succeeds if its last action is 1, and fails otherwise."""

    spec = EnvSpec((4, 4, 3), np.uint8, 2)
    max_episode_length = 9
    max_batch_size = 2

    def __init__(self, device):
        self._frames = torch.tensor(FRAMES, device=device)

    def sample_starts(self, rng, count, level_count):
        return rng.integers(1, 10, count)

    def make_eval_starts(self, count, seed):
        return np.array([3, 5, 3, 9])

    def get_sizes(self, starts):
        return starts

    def reset(self, starts, step_limit=None):
        self._steps_left = starts.copy()
        return Observations(self._steps_left, hash_frames(FRAMES), self._frames)

    def step(self, actions):
        observations = self.reset(self._steps_left - 1)
        ended = self._steps_left == 0
        never = np.zeros_like(ended)
        return StepResult(
            observations, actions / 1, ended, never, ended & (actions == 1), ended & (actions == 0)
        )

    def keep(self, env_indices):
        self._steps_left = self._steps_left[env_indices]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def network(device):
    network = build_network("frmqn", NetworkSettings(filters=2, units=4), (4, 4, 3), action_count=2)
    network.q.bias.data[1] = 100
    return network.to(device)


def test_evaluation_reports_each_size_of_foreign_env(network, device):
    results = evaluate_network(network, CountdownEnv(device), "valid", EvalSettings())
    rows = [(row["size"], row["episodes"], row["success"], row["reward"]) for row in results]
    assert rows == [(None, 4, 1, 5), (3, 2, 1, 3), (5, 1, 1, 5), (9, 1, 1, 9)]


def test_actor_sends_each_frame_of_foreign_env_once(network, device):
    requests = []

    def insert(request):
        requests.append(request)
        return np.arange(10) if len(requests) == 1 else []

    actor = Actor(network, CountdownEnv(device), ActingSettings(), seed=0)
    stats = actor.act(RolloutRequest(0, 100, 0), insert)
    episodes = Episodes.from_bytes(requests[-1].episodes)
    assert stats.sent_frame_count == 10
    assert set(episodes.actions) == {0, 1}
    expected = np.concatenate([np.arange(length, -1, -1) for length in episodes.lengths])
    np.testing.assert_array_equal(requests[-1].pixels[episodes.frame_indices], FRAMES[expected])
    np.testing.assert_array_equal(stats.outcomes.fail, ~stats.outcomes.success)
