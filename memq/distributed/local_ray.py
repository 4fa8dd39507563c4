"""A private Ray instance: loopback only, token authentication, no usage or metadata requests.

The head is started in this process, by `ray.init`. A child process with an explicit environment
would need more code and would not remove the overrides of Ray's private attributes:

- `ray start --head` has no option to omit the API server, which queries the cloud providers'
  metadata addresses and sends a usage report even when usage statistics are disabled.
- A script of our own would need the same `Node` overrides, and would import Ray a second time.
- Either way, this process is the driver. It needs the token in `os.environ`, and it has read
  `ray_constants` from the environment already, when it imported Ray.

`_override_ray_attributes` applies every override, and raises if Ray no longer has the attribute.
"""

import contextlib
import logging
import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants
from ray._private.node import Node

from memq.distributed import reaper

# Ray caches the first token that a process reads, so every start must use the same one.
_AUTH_TOKEN = secrets.token_hex(32)


@contextlib.contextmanager
def start_local_ray(
    cpus: int, gpus: int, store_bytes: int, runtime_env: dict[str, Any] | None = None
) -> Iterator[None]:
    """Start a private Ray instance, connect to it, and shut it down on exit.

    `cpus` and `gpus` are logical resources, so `cpus` may exceed the core count. `store_bytes` is
    the size of the object store, and `runtime_env` is passed to `ray.init`.
    """
    node_overrides = _build_node_overrides(user_home=str(Path.home()))
    with isolate_ray_environment() as ray_home, contextlib.ExitStack() as stack:
        stack.callback(ray.shutdown)
        with _override_environment(HOME=ray_home), _override_ray_attributes(Node, **node_overrides):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                resources={"TPU": 0},  # TPU detection can query a metadata address too
                object_store_memory=store_bytes,
                include_dashboard=False,
                logging_level=logging.ERROR,
                runtime_env=runtime_env,
            )
        yield


@contextlib.contextmanager
def isolate_ray_environment() -> Iterator[str]:
    """Configure this process for a private Ray instance, and yield a temporary home directory.

    Start Ray's daemons inside this context, with that directory as `HOME`. It contains a stub
    `ray_bootstrap_config.yaml`: without one, Ray's API server queries the cloud providers'
    metadata addresses, even when usage statistics are disabled. The reaper process removes the
    directory when the context exits or this process is killed.
    """
    ray_home = tempfile.mkdtemp(prefix="memq-ray-")
    reaper_command = [sys.executable, "-P", reaper.__file__, ray_home]
    with (
        subprocess.Popen(reaper_command, stdin=subprocess.PIPE, start_new_session=True),
        _override_environment(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # loopback only, on Linux too
            RAY_USAGE_STATS_ENABLED="0",
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=_AUTH_TOKEN,
            PYTHONUSERBASE=site.getuserbase(),  # keeps the user's site-packages importable
            MEMQ_RAY_HOME=ray_home,  # the reaper identifies this instance's processes by it
            SPT_NOENV="1",  # otherwise setproctitle overwrites /proc/PID/environ
        ),
        # Ray read these two from the environment on import. Under `uv run`, the second makes it
        # copy the working directory and build a new Python environment for its workers.
        _override_ray_attributes(
            ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False
        ),
    ):
        Path(ray_home, "ray_bootstrap_config.yaml").write_text("{}\n")
        yield ray_home


def _build_node_overrides(user_home: str) -> dict[str, Any]:
    """Return replacements for the `Node` methods that start processes, by method name.

    The API server and the monitor are not started: here they would only report usage and
    autoscale, and each takes most of a second to start. The raylet gets `user_home` as `HOME`,
    which workers inherit for numba's and Triton's caches. Its agent listens on any free port,
    since a second instance would wait for the default one.
    """
    original_start_raylet = Node.start_raylet

    def start_raylet(node: Any, *args: Any) -> None:
        parameters = {"dashboard_agent_listen_port": 0, "env_vars": {"HOME": user_home}}
        with _override_ray_attributes(node._ray_params, **parameters):
            original_start_raylet(node, *args)

    skipped_methods = dict.fromkeys(["start_api_server", "start_monitor"], lambda *_, **__: None)
    return {"start_raylet": start_raylet, **skipped_methods}


@contextlib.contextmanager
def _override_ray_attributes(target: object, **overrides: object) -> Iterator[None]:
    """Set attributes of `target`, a private object of Ray, and restore them on exit.

    Raise `RuntimeError` if one does not exist, since setting it would silently have no effect.
    """
    with contextlib.ExitStack() as stack:
        for name, value in overrides.items():
            if not hasattr(target, name):
                raise RuntimeError(f"unsupported Ray {ray.__version__}: {target} has no {name}")
            stack.callback(setattr, target, name, getattr(target, name))
            setattr(target, name, value)
        yield


@contextlib.contextmanager
def _override_environment(**variables: str) -> Iterator[None]:
    """Set `variables` in `os.environ`. On exit, restore all of it, since Ray sets some too."""
    original_environment = os.environ.copy()
    try:
        os.environ.update(variables)
        yield
    finally:
        for name in os.environ.keys() - original_environment.keys():
            del os.environ[name]
        os.environ.update(original_environment)
