"""Builds a network from its name: built-in, or `package.module:Class`."""

import ast
import inspect
import sys
from pathlib import Path

import xxhash

from memq.networks.base import QNetwork
from memq.networks.layers import FrameShape
from memq.networks.settings import NetworkSettings, get_network_info, parse_network_settings
from memq.networks.stacking import FrameStackNetwork, SlidingWindow
from memq.utils.plugins import import_class
from memq.world.engine import Action


def import_network(net: str) -> type[QNetwork]:
    """Return the class of the network called `net`."""
    return import_class("net", get_network_info(net).import_name, QNetwork)


def build_network(
    net: str, settings: NetworkSettings, frame_shape: FrameShape, action_count: int = len(Action)
) -> QNetwork:
    """Return a new network called `net`, inside a `SlidingWindow` if `settings.window` is set."""
    settings = parse_network_settings(net, settings.model_dump())
    network = import_network(net)(settings, frame_shape, action_count)
    if settings.window is None or isinstance(network, FrameStackNetwork):
        return network
    return SlidingWindow(network, settings.window, frame_shape)


def compute_code_digest(net: str) -> str:
    """Hash the source files that define the custom network `net` and its custom base classes.

    Comments and formatting do not affect the hash.
    """
    code = ""
    for module_name in dict.fromkeys(cls.__module__ for cls in import_network(net).__mro__):
        if module_name.partition(".")[0] not in ("memq", "torch", "abc", "builtins"):
            path = Path(inspect.getfile(sys.modules[module_name]))
            code += ast.unparse(ast.parse(path.read_bytes()))
    return xxhash.xxh3_64_hexdigest(code.encode())
