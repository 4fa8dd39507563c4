"""Clusters of several Ray nodes on the loopback interface. tests/cluster uses separate hosts."""

import contextlib
import os
import subprocess
import sys
from unittest import mock

import pytest
import ray
import yaml
from ray.cluster_utils import Cluster

from memq.distributed import nodes
from memq.distributed.cluster import ClusterInfo
from memq.distributed.connection import join_cluster
from memq.distributed.local_ray import isolate_ray_environment
from memq.distributed.placement import Placement
from memq.distributed.sweep import choose_parallelism
from memq.errors import InputError, StoppedError
from tests.support.configs import make_config
from tests.support.runs import Trainer

NODE_ARGUMENTS = {"resources": {"TPU": 0}, "object_store_memory": 200 << 20}
CLUSTER = ClusterInfo(is_cluster=True)
THREE_LIVE_ACTORS = "actors=3 camera.kind=minecraft minecraft.cache=false"


@pytest.fixture(scope="module")
def cluster():
    """A cluster whose head node has two CPUs, and declares a GPU that need not exist."""
    with isolate_ray_environment() as home, mock.patch.dict(os.environ, HOME=home):
        head_arguments = NODE_ARGUMENTS | {"num_cpus": 2, "num_gpus": 1, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head_arguments)
        with contextlib.ExitStack() as stack:
            stack.callback(cluster.shutdown)
            stack.enter_context(join_cluster(cluster.address))
            yield cluster


def make_gpu_config(overrides=""):
    return make_config(overrides).model_copy(update={"device": "cuda"})


def test_gpu_fractions_of_three_runs_fill_one_gpu(cluster):
    placement = Placement(
        make_gpu_config("actors=2 actor_device=auto"), ClusterInfo(runs_per_gpu=3)
    )
    run_fractions = [placement.learner["num_gpus"], *[placement.actor["num_gpus"]] * 2]
    groups = [ray.util.placement_group([{"GPU": fraction}]) for fraction in run_fractions * 3]
    assert all(group.wait(30) for group in groups)
    groups.append(ray.util.placement_group([{"GPU": run_fractions[0]}]))
    assert not groups[-1].wait(0.5)
    for group in groups:
        ray.util.remove_placement_group(group)


def test_actors_use_cpu_unless_all_fit_on_gpu_node(cluster):
    devices = [
        Placement(make_gpu_config(f"actors={count}"), CLUSTER).actor_device for count in (1, 2)
    ]
    assert devices == ["cuda", "cpu"]
    shared_cluster = ClusterInfo(is_cluster=True, run_count=2, runs_per_gpu=2)
    assert Placement(make_gpu_config(), shared_cluster).actor_device == "cpu"


def write_autoscaler_config(home, provider, worker_cpu_count, max_worker_count):
    """Write the file that `ray up` leaves on a head node, for at most 4 workers in total."""
    node_types = {
        "head": {"resources": {"CPU": 2, "GPU": 1}, "max_workers": 0},
        "worker": {"resources": {"CPU": worker_cpu_count}, "max_workers": max_worker_count},
    }
    config = {"provider": {"type": provider}, "max_workers": 4, "available_node_types": node_types}
    (home / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize(
    ("autoscaler", "message"),
    [
        (None, "cannot fit an actor, which needs 3 CPUs; at its largest, it has 2 CPUs"),
        (("aws", 2, 9), "cannot fit.*it has 10 CPUs on 5 nodes"),
    ],
)
def test_check_capacity_rejects_actor_that_fits_no_node(
    cluster, tmp_path, monkeypatch, autoscaler, message
):
    monkeypatch.setenv("HOME", str(tmp_path))
    if autoscaler:
        write_autoscaler_config(tmp_path, *autoscaler)
    placement = Placement(make_gpu_config(THREE_LIVE_ACTORS), CLUSTER)
    with pytest.raises(InputError, match=message):
        placement.check_capacity()
    assert nodes.cluster_has_gpu()


@pytest.mark.parametrize(
    ("autoscaler", "expected_warnings"),
    [
        (("aws", 4, 2), ["only 2 of the 3"]),
        (("aws", 4, 9), []),
        (("local", 1, 4), []),  # these workers have not joined yet
    ],
)
def test_check_capacity_counts_nodes_that_autoscaler_can_add(
    cluster, tmp_path, monkeypatch, caplog, autoscaler, expected_warnings
):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_autoscaler_config(tmp_path, *autoscaler)
    Placement(make_gpu_config(THREE_LIVE_ACTORS), CLUSTER).check_capacity()
    for expected, message in zip(expected_warnings, caplog.messages, strict=True):
        assert expected in message
    assert nodes.cluster_has_gpu()


def test_sweep_parallelism_reserves_cpus_for_actors(cluster):
    assert choose_parallelism([make_config()] * 5, is_cluster=True, requested_count=5) == 1


def test_custom_network_is_sent_to_nodes_that_cannot_import_it(cluster, tmp_path):
    (tmp_path / "lib" / "lab").mkdir(parents=True)
    (tmp_path / "lib" / "lab" / "__init__.py").touch()
    (tmp_path / "lib" / "lab" / "nets.py").write_text(
        "from memq.networks.recurrent import MQN\nclass Net(MQN): pass"
    )
    # Only the driver has the package on its `sys.path`.
    script = (
        "import sys, memq; sys.path.append('lib'); from lab.nets import Net\n"
        f"memq.train('i-maze', net=Net, preset='debug', device='cpu', address='{cluster.address}')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "runs" / "i-maze-net" / "evaluation.json").exists()


# This test must be last: Ray keeps counting a removed node for a while.
def test_actor_count_follows_added_and_removed_node(cluster, tmp_path):
    trainer = Trainer(tmp_path, is_cluster=True)
    node = None
    updates_at_removal = None

    def on_metrics(record):
        nonlocal node, updates_at_removal
        actor_count = record["acting/actors"]
        if node is None:
            if actor_count == 1 and record["updates"]:
                node = cluster.add_node(num_cpus=2, **NODE_ARGUMENTS)
        elif updates_at_removal is None:
            if actor_count == 3:
                cluster.remove_node(node, allow_graceful=False)
                updates_at_removal = record["updates"]
        elif actor_count == 1 and record["updates"] > updates_at_removal + 50:
            trainer.stop.set()

    with pytest.raises(StoppedError):
        trainer.train("actors=3 minutes=3 eval.interval_fraction=1", on_metrics)
    assert trainer.messages[0] == "The cluster fits only 1 of the 3 actors, each with 1 CPU."
    assert sum("is running on" in message for message in trainer.messages) == 3
    assert sum("was lost" in message for message in trainer.messages) >= 2
