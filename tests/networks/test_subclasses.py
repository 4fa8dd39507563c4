"""Subclasses of the built-in networks use a fast path only if it computes their function."""

from unittest.mock import Mock

import pytest
import torch

from memq.networks import recurrent
from memq.networks.check import check_network
from memq.networks.recurrent import DRQN, FRMQN, MQN, RMQN
from memq.networks.settings import NetworkSettings
from memq.networks.stacking import DQN, SlidingWindow

FRAME_SHAPE = (8, 8, 3)
RECURRENT_CLASSES = [DRQN, MQN, RMQN, FRMQN]


class CustomAdvance:
    def advance(self, encoded, state):
        return super().advance(encoded.flip(1), state)


class CustomInitialState:
    def initial_state(self, batch):
        return tuple(tensor + 100 for tensor in super().initial_state(batch))


class CustomContext:
    def context(self, inputs, *lstm_state):
        return super().context(-inputs, *lstm_state)


class CustomHead:
    def head(self, features):
        return -super().head(features)


def make_network(*bases):
    torch.manual_seed(0)
    network_class = type("CustomNetwork", bases, {})
    return network_class(NetworkSettings(filters=2, units=8, stack=3), FRAME_SHAPE, 6)


@pytest.fixture
def fused_unroll(monkeypatch):
    spy = Mock(wraps=recurrent.compute_fused_features)
    monkeypatch.setattr(recurrent, "compute_fused_features", spy)
    return spy


@pytest.mark.parametrize(
    ("mixin", "base"),
    [
        *((CustomAdvance, base) for base in RECURRENT_CLASSES),
        *((CustomInitialState, base) for base in RECURRENT_CLASSES),
        *((CustomContext, base) for base in (MQN, RMQN, FRMQN)),
    ],
)
def test_overridden_recurrence_disables_fused_kernels(mixin, base, fused_unroll):
    network = make_network(mixin, base)
    check_network(network, FRAME_SHAPE)
    check_network(SlidingWindow(network, 3, FRAME_SHAPE), FRAME_SHAPE)
    fused_unroll.assert_not_called()


def test_method_replaced_on_instance_disables_fused_kernels(fused_unroll):
    network = make_network(MQN)
    network.context = lambda inputs: (-inputs, None)
    check_network(network, FRAME_SHAPE)
    fused_unroll.assert_not_called()


def test_replaced_recurrent_layer_disables_fused_kernels(fused_unroll):
    network = make_network(DRQN)
    network.recurrent = torch.nn.Sequential(network.recurrent, torch.nn.Tanh())
    check_network(network, FRAME_SHAPE)
    fused_unroll.assert_not_called()


@pytest.mark.parametrize("mixins", [(), (CustomHead,)], ids=["unchanged", "head"])
@pytest.mark.parametrize("base", RECURRENT_CLASSES)
def test_inherited_recurrence_keeps_fused_kernels(base, mixins, fused_unroll):
    check_network(make_network(*mixins, base), FRAME_SHAPE)
    fused_unroll.assert_called()


@pytest.mark.parametrize("mixin", [CustomAdvance, CustomInitialState, CustomHead, None])
def test_dqn_shares_first_convolution_only_without_overrides(mixin):
    network = make_network(mixin, DQN) if mixin else make_network(DQN)
    network.encoder.forward_stacks = spy = Mock(wraps=network.encoder.forward_stacks)
    check_network(network, FRAME_SHAPE)
    assert spy.called == (mixin is None)
