"""Memory Q-networks in Minecraft mazes. Importing memq registers its Gymnasium environments."""

import importlib
from typing import TYPE_CHECKING

from memq.envs import register_environments

if TYPE_CHECKING:
    from memq.api.runs import evaluate as evaluate
    from memq.api.runs import load_policy as load_policy
    from memq.api.runs import train as train
    from memq.evaluation.policy import Policy as Policy
    from memq.networks.base import QNetwork as QNetwork
    from memq.networks.check import check_network as check_network
    from memq.networks.layers import Encoder as Encoder
    from memq.networks.settings import NetworkSettings as NetworkSettings
    from memq.tasks.base import Task as Task
    from memq.world.maps import Map as Map
    from memq.world.rules import RewardChain as RewardChain
    from memq.world.rules import Rules as Rules

_MODULES = {
    "evaluate": "api.runs", "load_policy": "api.runs", "train": "api.runs", "Task": "tasks.base",
    "Policy": "evaluation.policy", "QNetwork": "networks.base", "Encoder": "networks.layers",
    "check_network": "networks.check", "NetworkSettings": "networks.settings",
    "Map": "world.maps", "Rules": "world.rules", "RewardChain": "world.rules",
}  # fmt: skip
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    """Import a public name on first use, since most of them import PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'memq' has no attribute {name!r}")
    return getattr(importlib.import_module(f"memq.{_MODULES[name]}"), name)


register_environments()
