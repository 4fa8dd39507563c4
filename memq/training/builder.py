"""Builds a run's networks, actor, learner and rate limiter from its config."""

import torch

from memq.agent.actor import Actor
from memq.agent.learner import Learner
from memq.agent.rate_limiter import Counters, RateLimiter
from memq.config.schema import Config
from memq.envs.base import BatchedEnv
from memq.errors import InputError
from memq.networks.base import QNetwork
from memq.networks.registry import build_network
from memq.networks.weights import has_fast_bf16
from memq.training.replay import get_frame_capacity
from memq.world.maps import MapSet
from memq.world.splits import Split


def make_network(config: Config, split: Split = "train") -> QNetwork:
    """Return the network with the seed's initial weights, and the memory and window of `split`."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        settings = config.eval.get_network_settings(split, config.network)
        network = build_network(config.net, settings, config.frame_shape)
    torch.backends.cudnn.allow_tf32 = False  # so that float32 means the same on every device
    return network.to(config.device)


def make_actor(config: Config, env: BatchedEnv) -> Actor:
    # On a CPU, a step's matrix products are too small to gain from bf16.
    bf16 = config.device == "cuda" and _uses_bf16(config)
    return Actor(make_network(config), env, config.acting, config.seed, bf16)


def make_learner(config: Config, max_episode_length: int) -> Learner:
    max_length = 1 if config.replay.sampler == "steps" else max_episode_length
    table_shape = (get_frame_capacity(config), *config.frame_shape)
    network = make_network(config)
    return Learner(
        network, config.learner, table_shape, max_length, _uses_bf16(config), config.seed
    )


def make_rate_limiter(
    config: Config, maps: MapSet, counters: Counters | None = None
) -> RateLimiter:
    max_length = get_max_episode_length(config, maps)
    return RateLimiter(config.replay, config.acting.env_count, max_length, counters)


def check_replay_capacity(config: Config, maps: MapSet) -> None:
    """Raise InputError unless the replay can hold the largest rollout on `maps`."""
    step_count = config.envs_per_actor * (get_max_episode_length(config, maps) + 1)
    if step_count > config.replay.capacity:
        raise InputError(
            f"replay.capacity={config.replay.capacity} cannot hold one rollout;"
            f" raise it to {step_count}, or lower acting.env_count"
        )


def get_max_episode_length(config: Config, maps: MapSet) -> int:
    """Return the most steps that a training episode on `maps` can have."""
    step_limit = int(maps.step_limits.max())
    return min(step_limit, config.acting.step_limit or step_limit)


def _uses_bf16(config: Config) -> bool:
    return config.precision == "auto" and has_fast_bf16(config.device)
