"""Evaluation starts and results."""

import numpy as np
import pytest
import torch

from memq.camera.settings import CameraSettings
from memq.envs.camera_factory import CameraFactory
from memq.envs.starts import make_eval_starts
from memq.evaluation.evaluator import evaluate_network
from memq.evaluation.settings import EvalSettings
from memq.networks.registry import build_network
from memq.networks.settings import NetworkSettings
from memq.tasks.registry import load_maps
from memq.world.engine import Action
from memq.world.maps import VIEW_COUNT, MapSet
from tests.support.worlds import parse_map


@pytest.mark.parametrize("episodes", [None, 7, 26, 1000])
def test_eval_starts_cover_maps_and_yaws_evenly(episodes):
    maps = load_maps("i-maze", "unseen")
    floor_indices, views = np.divmod(make_eval_starts(maps, episodes, seed=0).pose, VIEW_COUNT)
    counts = np.zeros((26, 4), int)
    np.add.at(counts, (maps.floor_map[floor_indices], views // 2), 1)
    assert counts.sum() == (episodes or 104)
    assert np.ptp(counts.sum(axis=1)) <= 1
    assert np.ptp(counts) <= 1


def test_eval_starts_are_seeded_and_default_to_one_per_maze():
    maps = load_maps("seq", "unseen")
    first, repeated, other = (make_eval_starts(maps, None, seed).pose for seed in (0, 0, 1))
    assert np.array_equal(first, repeated)
    assert set(first) != set(other)
    assert sorted(maps.floor_map[first // VIEW_COUNT]) == list(range(1000))


def test_evaluate_network_counts_outcomes_by_size():
    # Moving forward reaches cyan from one yaw on the first map, and red from two on the second.
    maps = MapSet([parse_map("##### #S.2# #####"), parse_map("#### #1.# #S1# ####")])
    network = build_network("mqn", NetworkSettings(filters=2, units=2), (32, 32, 3))
    with torch.no_grad():
        network.q.bias[Action.FORWARD] = 100
    env = CameraFactory(CameraSettings()).make_env(maps)
    rows = evaluate_network(network, env, "unseen", EvalSettings(episodes=16))
    assert [list(row) for row in rows] == [
        ["split", "size", "episodes", "success", "fail", "reward"]
    ] * 3
    assert [list(row.values()) for row in rows] == [
        ["unseen", None, 16, 0.125, 0.25, pytest.approx((0.96 - 2 - 5 * 2) / 8)],
        ["unseen", 1, 8, 0.25, 0, pytest.approx((0.96 - 3 * 2) / 4)],
        ["unseen", 2, 8, 0, 0.5, pytest.approx((-2 - 2 * 2) / 4)],
    ]
