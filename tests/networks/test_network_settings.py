"""Each network's settings class, and the metadata in `NETWORKS`."""

import pytest
from pydantic import PositiveInt

from memq.errors import InputError
from memq.networks.check import check_network, uses_memory_setting
from memq.networks.recurrent import MQN
from memq.networks.registry import build_network, import_network
from memq.networks.settings import (
    NETWORKS,
    NetworkInfo,
    NetworkSection,
    NetworkSettings,
    get_network_info,
    parse_network_settings,
)
from memq.networks.stacking import FrameStackNetwork

FRAME_SHAPE = (8, 8, 3)
CUSTOM_NET = f"{__name__}:CustomNetwork"


class CustomSettings(NetworkSettings):
    head_count: PositiveInt = 2
    gated: bool = False


class CustomNetwork(MQN):
    settings_class = CustomSettings

    def __init__(self, settings, frame_shape, actions):
        super().__init__(settings, frame_shape, actions)
        self.head_count = settings.head_count


class NonScalarSettings(NetworkSettings):
    widths: tuple[int, ...] = (4, 4)


class NonScalarNetwork(MQN):
    settings_class = NonScalarSettings


def test_custom_setting_has_default():
    settings = parse_network_settings(CUSTOM_NET, {"units": 8})
    assert settings == CustomSettings(units=8, head_count=2, gated=False)


def test_custom_setting_parses_text():
    settings = parse_network_settings(CUSTOM_NET, {"head_count": "4", "gated": "true"})
    assert settings.head_count == 4
    assert settings.gated is True


def test_build_network_passes_custom_setting():
    section = NetworkSection(filters=2, units=8, head_count=3)
    assert build_network(CUSTOM_NET, section, FRAME_SHAPE).head_count == 3


def test_check_network_uses_settings_class():
    check_network(CustomNetwork, FRAME_SHAPE)


def test_unknown_setting_suggests_custom_key():
    pattern = r"unknown .* 'network\.head_cuont'\. Did you mean 'network\.head_count'\?"
    with pytest.raises(InputError, match=pattern):
        parse_network_settings(CUSTOM_NET, {"head_cuont": 4})


def test_builtin_network_rejects_custom_setting():
    with pytest.raises(InputError, match=r"unknown setting of mqn, 'network\.head_count'"):
        parse_network_settings("mqn", {"head_count": 4})


@pytest.mark.parametrize(
    ("value", "reason"), [(0, "greater than 0"), ("many", "valid integer"), ([1], "valid integer")]
)
def test_invalid_value_names_key_and_reason(value, reason):
    with pytest.raises(InputError, match=rf"network\.head_count: .*{reason}"):
        parse_network_settings(CUSTOM_NET, {"head_count": value})


def test_non_scalar_setting_is_rejected():
    with pytest.raises(InputError, match=r"network\.widths of .* must be a number, string"):
        parse_network_settings(f"{__name__}:NonScalarNetwork", {})


def test_custom_network_info_leaves_class_properties_unknown():
    expected = NetworkInfo(CUSTOM_NET, settings_class=None, stacks_frames=False, has_memory=None)
    assert get_network_info(CUSTOM_NET) == expected


@pytest.mark.parametrize("net", NETWORKS)
def test_builtin_network_info_matches_class(net):
    info = get_network_info(net)
    network_class = import_network(net)
    assert network_class.__name__.lower() == net
    assert info.settings_class is network_class.settings_class
    assert info.stacks_frames == issubclass(network_class, FrameStackNetwork)
    settings = NetworkSettings(filters=2, units=8)
    assert info.has_memory == uses_memory_setting(net, settings, FRAME_SHAPE)
