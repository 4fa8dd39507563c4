"""The nodes that a cluster has, and those that its autoscaler can add."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import ray
import yaml


class Node(NamedTuple):
    cpus: float
    gpus: float


UNKNOWN = Node(math.inf, math.inf)
"""A node that has not joined yet, and whose resources the cluster's config does not declare."""


def list_live_nodes() -> list[Node]:
    """Return the nodes that are alive now."""
    return [_parse_node(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def list_possible_nodes() -> list[Node]:
    """Return the nodes at the cluster's maximum size, from the file that `ray up` leaves."""
    nodes = list_live_nodes()
    path = Path.home() / "ray_bootstrap_config.yaml"
    config = (path.is_file() and yaml.safe_load(path.read_text())) or {}
    if not (node_types := config.get("available_node_types")):
        return nodes
    max_workers = config.get("max_workers", 0)
    if config["provider"]["type"] == "local":
        return nodes + [UNKNOWN] * (1 + max_workers - len(nodes))
    workers = [
        _parse_node(node_type["resources"]) if node_type.get("resources") else UNKNOWN
        for node_type in node_types.values()
        for _ in range(min(node_type.get("max_workers", max_workers), max_workers))
    ]
    workers.sort(key=lambda node: (node.gpus, node.cpus), reverse=True)
    live_resources = (node["Resources"] for node in ray.nodes() if node["Alive"])
    [head] = (resources for resources in live_resources if "node:__internal_head__" in resources)
    return max(nodes, [_parse_node(head), *workers[:max_workers]], key=len)


def cluster_has_gpu() -> bool:
    return any(node.gpus for node in list_possible_nodes() if node != UNKNOWN)


def _parse_node(resources: dict[str, Any]) -> Node:
    return Node(resources.get("CPU", 0), resources.get("GPU", 0))
