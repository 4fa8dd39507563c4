"""Evaluates a network on greedy, seeded episodes."""

import numpy as np

from memq.agent.rollout import Outcomes, run_rollout
from memq.envs.base import BatchedEnv
from memq.evaluation.results import EvalResult, summarize_outcomes
from memq.evaluation.settings import EvalSettings
from memq.networks.base import QNetwork


def evaluate_network(
    network: QNetwork, env: BatchedEnv, split: str, settings: EvalSettings
) -> list[EvalResult]:
    """Return the results of `network` in `env`, labeled `split`: the total, then each size."""
    starts = env.make_eval_starts(settings.episodes, settings.seed)
    # The policy and the environment are deterministic, so equal starts run once.
    distinct_starts, inverse = np.unique(starts, return_inverse=True)
    batches = env.plan_rollouts(distinct_starts)
    by_batch = [run_rollout(network, env, distinct_starts[batch]).outcomes for batch in batches]
    rows = np.argsort(np.concatenate(batches))[inverse]
    outcomes = Outcomes(*(np.concatenate(field)[rows] for field in zip(*by_batch, strict=True)))
    return summarize_outcomes(split, env.get_sizes(starts), outcomes)
