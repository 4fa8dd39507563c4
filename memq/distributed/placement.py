"""The resources that each process of a run requests, and whether the cluster can provide them."""

import logging
import math
import os
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from memq.config.schema import Config
from memq.distributed.cluster import ClusterInfo
from memq.distributed.nodes import UNKNOWN, list_live_nodes, list_possible_nodes
from memq.errors import InputError

_logger = logging.getLogger(__name__)

CORES_PER_GAME = 3  # its client, server and socket threads all busy-wait
STORE_BYTES = {"cpu": 512 << 20, "cuda": 2 << 30}  # object store, for weights and frames in transit
_MAX_LEARNER_THREADS = 8  # an update's matrix products are too small for more

Options = dict[str, Any]
"""Keyword arguments for a Ray actor's `options`."""


def count_local_cores() -> int:
    """Return the number of cores that this process may use. Only Linux reports an affinity."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return count or 1


def count_actor_cores(config: Config) -> int:
    return CORES_PER_GAME if config.is_live and not config.minecraft.attach else 1


def count_run_cores(config: Config) -> int:
    return 1 + config.actors * count_actor_cores(config)


def pin_to_this_node() -> Options:
    """Return options for an actor that uses this node's files. It reserves no CPU."""
    node_id = ray.get_runtime_context().get_node_id()
    return {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, False)}


class Placement:
    """The Ray options of a run's `learner` and of each `actor`, and the actors' device."""

    def __init__(self, config: Config, cluster: ClusterInfo) -> None:
        self._actor_count = config.actors
        self.actor_device = config.actor_device
        if self.actor_device == "auto":
            shares_gpu = not config.is_live and _fits_on_gpu_node(config, cluster)
            self.actor_device = config.device if shares_gpu else "cpu"

        gpu_actor_count = config.actors if self.actor_device == "cuda" else 0
        process_count = cluster.runs_per_gpu * (1 + gpu_actor_count)
        gpu_fraction = math.floor(10_000 / process_count) / 10_000  # Ray's resolution
        node_id = ray.get_runtime_context().get_node_id()
        self.learner: Options = {
            "num_cpus": 1,
            "num_gpus": gpu_fraction if config.device == "cuda" else 0,
            # On the replay's node if possible, and so not on a preemptible one.
            "scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, True, True),
        }
        self.actor: Options = {
            "num_cpus": count_actor_cores(config),
            "num_gpus": gpu_fraction if gpu_actor_count else 0,
            "scheduling_strategy": "SPREAD",
        }
        actors_per_node = math.ceil(config.actors / len(list_live_nodes()))
        free_cores = count_local_cores() // cluster.run_count - actors_per_node
        max_threads = 1 if config.device == "cuda" else _MAX_LEARNER_THREADS
        self.learner_threads = config.threads or min(max(free_cores, 1), max_threads)

    def check_capacity(self, is_quiet: bool = False) -> None:
        check_capacity(self._actor_count, self.actor, self.learner, is_quiet)


def check_capacity(
    actor_count: int, actor: Options, learner: Options | None, is_quiet: bool = False
) -> None:
    """Raise InputError unless the cluster at its maximum size fits `learner` and one `actor`.

    If it fits fewer than `actor_count`, those run, with a warning unless `is_quiet`.
    """
    nodes = list_possible_nodes()
    if UNKNOWN in nodes:
        return
    cpu_count = sum(node.cpus for node in nodes)
    capacity = f"at its largest, it has {cpu_count:g} CPUs on {len(nodes)} nodes"
    if learner:
        hosts = [node for node in nodes if node.cpus >= 1 and node.gpus >= learner["num_gpus"]]
        if not hosts:
            required = "a GPU and a CPU" if learner["num_gpus"] else "a CPU"
            raise InputError(f"no node of the cluster has {required} for the learner; {capacity}")
        nodes[nodes.index(hosts[0])] = hosts[0]._replace(cpus=hosts[0].cpus - 1)
    cpus, gpus = actor["num_cpus"], actor.get("num_gpus", 0)
    max_count = int(sum(node.cpus // cpus for node in nodes if node.gpus >= gpus))
    required = (f"{cpus} CPUs" if cpus > 1 else "1 CPU") + (" on a GPU node" if gpus else "")
    if not max_count:
        raise InputError(f"the cluster cannot fit an actor, which needs {required}; {capacity}")
    if max_count < actor_count and not is_quiet:
        _logger.warning(
            f"The cluster fits only {max_count} of the {actor_count} actors, each with {required}."
        )


def _fits_on_gpu_node(config: Config, cluster: ClusterInfo) -> bool:
    """Return whether some GPU node has the cores for all processes of the runs on its GPUs."""
    run_cores = count_run_cores(config)
    return not cluster.is_cluster or any(
        node.cpus >= run_cores * min(cluster.run_count, cluster.runs_per_gpu * node.gpus)
        for node in list_live_nodes()
        if node.gpus
    )
