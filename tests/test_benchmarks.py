"""The benchmarks' entry point, and that the learner baseline does the same work as memq."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch

from benchmarks.__main__ import PARTS
from benchmarks.peers.plain_torch import PlainLearner
from memq.networks.settings import NETWORKS
from tests.support.components import Components
from tests.support.configs import make_config


@pytest.mark.parametrize("name", ["environments", "replay", "learner", "gpu", "waits", "race"])
def test_documented_part_has_module(name):
    assert find_spec(PARTS[name].module)


@pytest.mark.parametrize("is_padded", [False, True], ids=["packed", "padded"])
@pytest.mark.parametrize("net", NETWORKS)
def test_plain_learner_matches_memq_learner(net, is_padded):
    small = "task=single camera.width=8 camera.height=8 precision=float32 acting.step_limit=12"
    loss_terms = "learner.weight_decay=0.1 learner.action_gap=0.5 learner.novelty_bonus=0.1"
    components = Components(make_config(f"{small} net={net} {loss_terms}"))
    components.act()
    baseline = PlainLearner(components.config, 14, is_padded)
    initial_weights = components.learner.get_weights()
    response = components.fetch()

    components.train(response)
    baseline_errors = baseline.train(response)

    np.testing.assert_allclose(baseline_errors, components.priority_update.errors, atol=1e-4)
    baseline_parameters = baseline.learner.network.parameters()
    baseline_weights = torch.nn.utils.parameters_to_vector(baseline_parameters).detach().numpy()
    memq_weights = components.learner.get_weights()
    update_norm = np.linalg.norm(memq_weights - initial_weights)
    assert np.linalg.norm(baseline_weights - memq_weights) < 0.01 * update_norm


def test_plain_learner_overrides_only_existing_methods():
    """After a rename in memq, a stale override would leave the baseline on the fast path."""
    network = PlainLearner(make_config("net=dqn"), 14).learner.network
    overrides = [
        (type(module), name)
        for module in network.modules()
        for name, value in vars(module).items()
        if callable(value)
    ]
    assert len(overrides) == 2
    assert all(hasattr(module_class, name) for module_class, name in overrides)
