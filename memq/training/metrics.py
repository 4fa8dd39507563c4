"""Reduces the workers' statistics to the values of one metrics record."""

import numpy as np

from memq.agent.actor import RolloutStats
from memq.agent.learner import LearnerStats
from memq.evaluation.results import EvalResult
from memq.storage.metrics_log import MetricsRecord


def summarize_rollouts(rollouts: list[RolloutStats]) -> MetricsRecord:
    if not rollouts:
        return {}
    outcomes = zip(*(stats.outcomes for stats in rollouts), strict=True)
    returns, success, fail = map(np.concatenate, outcomes)
    epsilons = np.concatenate([stats.epsilons for stats in rollouts])
    values = {
        "acting/reward": returns.mean(),
        "acting/success": success.mean(),
        "acting/fail": fail.mean(),
        "acting/length": sum(stats.step_count for stats in rollouts) / len(returns),
        "acting/epsilon_min": epsilons.min(),
        "acting/epsilon_max": epsilons.max(),
        "acting/frames_sent": sum(stats.sent_frame_count for stats in rollouts),
    }
    return {key: float(value) for key, value in values.items()}


def summarize_updates(groups: list[LearnerStats]) -> MetricsRecord:
    values = {
        "learner/loss": [stats.loss for stats in groups],
        "learner/gradient_norm": [stats.gradient_norm for stats in groups],
        "learner/learning_rate": [stats.learning_rate for stats in groups],
        "learner/min_importance_weight": [stats.min_importance_weight for stats in groups],
    }
    return {key: float(np.mean(samples)) for key, samples in values.items() if samples}


def summarize_validation(results: list[EvalResult]) -> MetricsRecord:
    values: MetricsRecord = {}
    for result in results:
        split, size = result["split"], result["size"]
        if size is None:
            values |= {f"{split}/{key}": result[key] for key in ("success", "fail", "reward")}
        else:
            values[f"{split}/success_{size}"] = result["success"]
    return values
