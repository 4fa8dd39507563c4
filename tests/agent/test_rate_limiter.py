"""The rate limiter, driven by simulated actors and a simulated learner."""

import numpy as np
import pytest

from memq.agent.rate_limiter import RateLimiter
from memq.replay.settings import ReplaySettings

ENV_COUNT = 32
MAX_EPISODE_LENGTH = 50
MAX_ROLLOUT_STEPS = ENV_COUNT * MAX_EPISODE_LENGTH
MAX_GROUP_STEPS = 1500
WARMUP_STEPS = 1000
REPLAY_RATIO = 4


@pytest.mark.parametrize("actor_count", [1, 4, 32])
@pytest.mark.parametrize(
    "learner_probability", [0.01, 0.5, 0.99], ids=["slow learner", "equal speeds", "slow actors"]
)
def test_backlog_stays_bounded_at_any_relative_speed(actor_count, learner_probability):
    """`learner_probability` is the probability that the learner finishes before an actor."""
    settings = ReplaySettings(ratio=REPLAY_RATIO, warmup_steps=WARMUP_STEPS)
    limiter = RateLimiter(settings, ENV_COUNT, MAX_EPISODE_LENGTH)
    counters = limiter.counters
    episode_count = ENV_COUNT // actor_count
    rng = np.random.default_rng(0)
    while counters.steps < 100_000:
        while limiter.can_train():
            assert counters.steps > WARMUP_STEPS
            limiter.begin_update_group()
        while limiter.can_act():
            limiter.begin_rollout(episode_count)
        assert limiter.pending_episodes <= ENV_COUNT
        assert limiter.pending_update_groups <= 2
        assert limiter.pending_episodes or limiter.pending_update_groups, "deadlock"

        if limiter.pending_update_groups and (
            not limiter.pending_episodes or rng.random() < learner_probability
        ):
            limiter.end_update_group(1, int(MAX_GROUP_STEPS * rng.uniform(0.8, 1)))
        else:
            lengths = rng.integers(5, MAX_EPISODE_LENGTH + 1, episode_count)
            limiter.end_rollout(episode_count, int(lengths.sum()))
        backlog = REPLAY_RATIO * max(counters.steps - WARMUP_STEPS, 0) - counters.trained_steps
        assert backlog >= -2 * MAX_GROUP_STEPS
        assert backlog <= 2 * REPLAY_RATIO * MAX_ROLLOUT_STEPS + MAX_GROUP_STEPS


def test_fast_actors_keep_learner_busy_when_update_group_needs_many_rollouts():
    limiter = RateLimiter(ReplaySettings(ratio=1, warmup_steps=0), ENV_COUNT, MAX_EPISODE_LENGTH)
    for group_index in range(20):
        while limiter.can_act() or limiter.can_train():
            if limiter.can_train():
                limiter.begin_update_group()
            else:
                limiter.begin_rollout(ENV_COUNT)
                limiter.end_rollout(ENV_COUNT, MAX_ROLLOUT_STEPS)
        # At the start, the limiter does not yet know the size of an update group.
        assert limiter.pending_update_groups == 2 or group_index < 2
        limiter.end_update_group(8, 5 * MAX_ROLLOUT_STEPS)
