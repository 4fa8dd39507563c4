"""Connects this process to Ray: to a running cluster, or to a private instance."""

import contextlib
import logging
import re
import signal
import socket
from collections.abc import Iterable, Iterator
from typing import Any

import ray

from memq.distributed.local_ray import start_local_ray
from memq.errors import InputError, MemqError
from memq.utils.plugins import find_source_paths, import_class, is_import_name
from memq.utils.signals import handle_signals

Plugins = Iterable[tuple[str, str]]
"""Pairs of a setting's key and its value, which may name a custom class."""


@contextlib.contextmanager
def join_cluster(address: str, plugins: Plugins = ()) -> Iterator[None]:
    """Connect to `address`. The caller must be on a node, which holds the run and its replay."""
    if address != "auto":
        _check_listening(address)
    runtime_env = _make_runtime_env(plugins)
    try:
        with _preserve_sigterm_handler():
            ray.init(address=address, logging_level=logging.ERROR, runtime_env=runtime_env)
    except (ConnectionError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        reason = str(error).strip().splitlines()[0]
        raise MemqError(f"cannot join the Ray cluster at {address}: {reason}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def ensure_ray(
    cpu_count: int, gpu_count: int, store_bytes: int, plugins: Plugins = ()
) -> Iterator[None]:
    """Start a private Ray with these resources for the block, unless Ray is already connected."""
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            runtime_env = _make_runtime_env(plugins)
            with _preserve_sigterm_handler():
                stack.enter_context(start_local_ray(cpu_count, gpu_count, store_bytes, runtime_env))
        yield


def _preserve_sigterm_handler() -> contextlib.AbstractContextManager[None]:
    """Undo the handler that `ray.init` installs, which would exit without saving."""
    return handle_signals(signal.getsignal(signal.SIGTERM) or signal.SIG_DFL, signal.SIGTERM)


def _make_runtime_env(plugins: Plugins) -> dict[str, Any]:
    """Return the `runtime_env` that copies the source of custom classes to every worker."""
    names = []
    for key, name in plugins:
        if is_import_name(name):
            import_class(key, name, object)
            names.append(name)
    return {"py_modules": paths} if (paths := find_source_paths(names)) else {}


def _check_listening(address: str) -> None:
    """Fail at once if nothing listens at `address`. Ray itself would retry for minutes."""
    if not (match := re.fullmatch(r"\[?([\w.:-]{1,63}(?:\.[\w-]{1,63})*)]?:(\d{1,5})", address)):
        raise InputError(
            f"--address takes `auto` or the head's HOST:PORT, on a node of the cluster, not"
            f" {address!r}; from elsewhere, use `ray job submit`"
        )
    try:
        socket.create_connection((match[1], int(match[2])), timeout=5).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise MemqError(f"there is no Ray cluster at {address}: {error}") from None
