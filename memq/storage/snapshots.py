"""Snapshots: one file with all the state that a run needs to resume, on any device."""

import json
import logging
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
import xxhash

from memq.agent.learner import LearnerState
from memq.agent.rate_limiter import Counters
from memq.config.schema import Config
from memq.errors import CorruptFileError, InputError
from memq.networks.base import QNetwork
from memq.networks.weights import flatten_parameters, unwrap_network
from memq.storage.checkpoints import load_checkpoint
from memq.storage.run_directory import RunDirectory
from memq.utils.files import open_atomic

_logger = logging.getLogger(__name__)

SNAPSHOT_FORMAT = "1"
_PROGRESS_KEY = "standing"  # in the header
_STORED_KEYS = ("totals", "seconds", "budget_seconds", "finished")  # of `RunProgress`'s fields


class RunProgress(NamedTuple):
    counters: Counters
    seconds: float = 0
    budget_seconds: float = 0
    """The part of `seconds` that counts against `minutes`."""
    finished: bool = False

    def is_finished(self, config: Config) -> bool:
        """Return whether the run has ended, and `config` does not extend its budget."""
        return self.finished and config.get_progress(self.counters.steps, self.budget_seconds) == 1


class Snapshot(NamedTuple):
    progress: RunProgress
    learner: LearnerState | None = None


def save_snapshot(
    run: RunDirectory, progress: RunProgress, state: LearnerState, network: QNetwork
) -> None:
    """Save `state` under the parameter names of `network`, and keep the previous snapshot."""
    arrays = {"optimizer_steps": np.array([state.optimizer_steps])}
    shapes = _get_parameter_shapes(network)
    offsets = np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1]
    for vector_name, vector in state.vectors.items():
        for (name, shape), values in zip(shapes.items(), np.split(vector, offsets), strict=True):
            arrays[f"{vector_name}/{name}"] = values.reshape(shape)
    fields = progress.counters.to_record(), *progress[1:]
    text = json.dumps(dict(zip(_STORED_KEYS, fields, strict=True)))
    header = {
        "memq_format": SNAPSHOT_FORMAT,
        _PROGRESS_KEY: text,
        "hash": _compute_hash(text, arrays),
    }
    latest, previous = run.snapshots
    latest.parent.mkdir(exist_ok=True)
    with open_atomic(latest, backup_path=previous) as file:
        file.write(safetensors.numpy.save(arrays, header))


def load_snapshot(run: RunDirectory, network: QNetwork) -> Snapshot:
    """Return the latest valid snapshot, else the `last` weights, or an empty one in a new run."""
    corrupt_paths = []
    for path in filter(Path.exists, (*run.snapshots, run.get_checkpoint_path("last"))):
        try:
            snapshot = (_read_snapshot if path in run.snapshots else _read_weights)(path, network)
        except CorruptFileError as error:
            _logger.warning(f"{error}. Trying the previous checkpoint.")
            corrupt_paths.append(path)
            continue
        if path not in run.snapshots:
            _logger.warning(f"Only {path} is left to resume from, so the optimizer is reset.")
        for corrupt_path in corrupt_paths:  # or else it would become the previous snapshot
            corrupt_path.unlink()
        return snapshot
    if (
        corrupt_paths or run.get_checkpoint_path("best").exists()
    ):  # which is never written before `last`
        raise InputError(f"{run.path} has no valid checkpoint to resume from; use another --out")
    return Snapshot(RunProgress(Counters()))


def read_progress(path: Path) -> RunProgress | None:
    """Return the progress in the header of the snapshot at `path`, or None if it is unreadable."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return _parse_progress(file.metadata()[_PROGRESS_KEY])
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def is_finished(run: RunDirectory, config: Config) -> bool:
    progress = read_progress(run.snapshots[0])
    return bool(progress and progress.is_finished(config))


def _read_snapshot(path: Path, network: QNetwork) -> Snapshot:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata()
            if (version := header["memq_format"]) != SNAPSHOT_FORMAT:
                raise InputError(f"{path} has format {version}, which needs a newer memq")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _compute_hash(header[_PROGRESS_KEY], arrays) != header["hash"]:
            raise CorruptFileError(f"{path} is corrupt: it does not match its hash")
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise CorruptFileError(f"{path} is corrupt: {error}") from None

    optimizer_steps = int(arrays.pop("optimizer_steps")[0])
    shapes = _get_parameter_shapes(network)
    prefixes = {name.partition("/")[0] for name in arrays}
    expected = {f"{prefix}/{name}": shape for prefix in prefixes for name, shape in shapes.items()}
    if {name: array.shape for name, array in arrays.items()} != expected:
        raise InputError(f"{path} does not fit the network in the run's config.yaml")
    vectors = {
        prefix: np.concatenate([arrays[f"{prefix}/{name}"].ravel() for name in shapes])
        for prefix in prefixes
    }
    progress = _parse_progress(header[_PROGRESS_KEY])
    counters = progress.counters
    return Snapshot(
        progress, LearnerState(counters.updates, counters.trained_steps, vectors, optimizer_steps)
    )


def _read_weights(path: Path, network: QNetwork) -> Snapshot:
    """Return a snapshot with infinite times, which the recorder replaces from the metrics."""
    counters = load_checkpoint(path, network)
    counters.rollouts = counters.rollouts or counters.episodes  # no rollout's seed may repeat
    vectors = {"weights": flatten_parameters(network).detach().numpy().copy()}
    state = LearnerState(counters.updates, counters.trained_steps, vectors)
    return Snapshot(RunProgress(counters, math.inf, math.inf), state)


def _get_parameter_shapes(network: QNetwork) -> dict[str, tuple[int, ...]]:
    return {name: tuple(value.shape) for name, value in unwrap_network(network).named_parameters()}


def _parse_progress(text: str) -> RunProgress:
    fields = json.loads(text)
    counters, *others = (fields[key] for key in _STORED_KEYS)
    return RunProgress(Counters.from_record(counters), *others)


def _compute_hash(text: str, arrays: dict[str, Any]) -> str:
    hasher = xxhash.xxh3_128(text.encode())
    for name in sorted(arrays):
        hasher.update(name.encode())
        hasher.update(arrays[name])
    return hasher.hexdigest()
