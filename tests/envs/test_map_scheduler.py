"""`MapScheduler` loads few batches, and samples all maps equally."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.stats import chisquare

from memq.envs.map_scheduler import MapScheduler


def sample_episodes(scheduler, candidates, episode_count, seed=0):
    """Sample as an actor does, with a new generator per episode. Return the maps and batches."""
    map_indices = []
    batches = []
    for episode in range(episode_count):
        [map_index] = scheduler.sample_maps(np.random.default_rng([seed, episode]), candidates, 1)
        assert map_index in scheduler.batch
        map_indices.append(map_index)
        batches.append(scheduler.batch)
    return np.array(map_indices), batches


@given(strategies.integers(1, 40), strategies.integers(1, 12), strategies.integers(1, 20))
def test_each_pass_samples_every_map_equally(map_count, capacity, episodes_per_batch):
    candidates = 3 * np.arange(map_count)
    batch_count = -(-map_count // capacity)
    round_count = -(-episodes_per_batch // (map_count // batch_count))
    scheduler = MapScheduler(capacity, episodes_per_batch)
    for seed in range(2):
        map_indices, batches = sample_episodes(scheduler, candidates, round_count * map_count, seed)
        np.testing.assert_array_equal(np.sort(map_indices), candidates.repeat(round_count))
        episode_counts = [len(list(group)) for _, group in groupby(batches)]
        assert len(episode_counts) == batch_count
        assert min(episode_counts) >= episodes_per_batch
        assert max(map(len, batches)) <= capacity


def test_restarted_actors_sample_uniformly_without_finishing_pass():
    # 10 maps give batches of 4, 3 and 3, and the last episode is on an actor's second batch.
    samples = [
        sample_episodes(MapScheduler(4, 3), np.arange(10), 5, seed)[0] for seed in range(999)
    ]
    for map_indices in np.transpose(samples):
        assert chisquare(np.bincount(map_indices, minlength=10)).pvalue > 0.001


def test_curriculum_adds_maps_at_next_batch_and_keeps_sampling_old_maps():
    scheduler = MapScheduler(capacity=8, episodes_per_batch=16)
    rng = np.random.default_rng(0)
    batches = []
    quantiles = []
    for level_count in np.geomspace(4, 4000, 4000).astype(int):
        [map_index] = scheduler.sample_maps(rng, np.arange(level_count), 1)
        assert map_index < level_count
        batches.append(scheduler.batch)
        quantiles.append((map_index + 0.5) / level_count)
    assert len(list(groupby(batches))) <= 4000 / 16
    np.testing.assert_allclose(np.histogram(quantiles, 4, (0, 1))[0], 1000, rtol=0.15)


def test_changing_candidates_keep_batch_while_it_contains_one():
    scheduler = MapScheduler(capacity=20, episodes_per_batch=100)
    rng = np.random.default_rng(0)
    scheduler.sample_maps(rng, np.arange(100), 1)
    batch = scheduler.batch
    for episode in range(99):
        candidates = np.arange(episode % 2, 100, 2)
        assert scheduler.sample_maps(rng, candidates, 1)[0] in candidates
        assert scheduler.batch == batch
    scheduler.sample_maps(rng, np.arange(100), 1)
    assert scheduler.sample_maps(rng, np.array([100]), 1) == [100]


@pytest.mark.parametrize("env_count", [2, 7, 100])
def test_concurrent_episodes_and_batch_fit_capacity(env_count):
    scheduler = MapScheduler(capacity=8, episodes_per_batch=4)
    rng = np.random.default_rng(0)
    candidates = np.arange(30)
    map_indices = scheduler.sample_maps(rng, candidates, env_count)
    sampled_maps = set()
    for _ in range(3000):
        assert len({*map_indices, *scheduler.batch}) <= 8
        has_ended = rng.random(env_count) < 0.2
        running_maps = map_indices[~has_ended].tolist()
        ended_count = has_ended.sum()
        map_indices[has_ended] = scheduler.sample_maps(rng, candidates, ended_count, running_maps)
        sampled_maps.update(map_indices)
    assert sampled_maps == set(candidates)
