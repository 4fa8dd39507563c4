"""Where a command runs: on this machine or on a cluster. It imports Ray only when needed."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from memq.config.resolution import has_local_gpu
from memq.config.schema import PLUGIN_KEYS, Config
from memq.storage.job_paths import is_ray_job
from memq.utils.settings import SettingValues

if TYPE_CHECKING:
    from memq.training.executor import Executor
    from memq.training.workers import Splits


class ClusterInfo(NamedTuple):
    is_cluster: bool = False
    """If false, Ray is private to this command, and is started with the resources that it needs."""
    run_count: int = 1
    """How many runs share this machine."""
    runs_per_gpu: int = 1

    def has_gpu(self) -> bool:
        if not self.is_cluster:
            return has_local_gpu()
        from memq.distributed.nodes import cluster_has_gpu

        return cluster_has_gpu()

    def open_executor(
        self, config: Config, splits: "Splits"
    ) -> "contextlib.AbstractContextManager[Executor]":
        """Return the executor that `config.executor` names: this is an `ExecutorFactory`."""
        if config.executor == "local":
            from memq.training.local_executor import LocalExecutor

            return contextlib.nullcontext(LocalExecutor(config, splits))
        from memq.distributed.ray_executor import open_ray_executor

        return open_ray_executor(config, splits, self)


@contextlib.contextmanager
def connect_cluster(
    address: str | None, layers: Iterable[SettingValues] = ()
) -> Iterator[ClusterInfo]:
    """Join the cluster at `address`, or the one that this Ray job was submitted to, if any.

    The custom networks and tasks that the settings in `layers` name are sent to its nodes.
    """
    if not address and not is_ray_job():
        yield ClusterInfo()
        return
    from memq.distributed.connection import join_cluster

    plugins = {(key, str(layer[key])) for layer in layers for key in PLUGIN_KEYS if key in layer}
    with join_cluster(address or "auto", plugins):
        yield ClusterInfo(is_cluster=True)
