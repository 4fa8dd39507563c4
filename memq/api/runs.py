"""Train, evaluate and load single runs. docs/python.md has examples."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from memq.config.parsing import parse_overrides
from memq.config.schema import Config
from memq.distributed.capture import capture_missing_views
from memq.distributed.cluster import connect_cluster
from memq.errors import InputError, StoppedError
from memq.evaluation.policy import Policy
from memq.evaluation.results import EvalResult
from memq.storage.migrations import read_user_config
from memq.storage.run_directory import RunDirectory
from memq.training.recorder import MetricsCallback
from memq.training.run_evaluation import evaluate_run
from memq.training.run_spec import RunSpec
from memq.training.runner import RunCallbacks, execute_run
from memq.training.saved_run import SavedRun
from memq.utils.plugins import get_import_name
from memq.utils.settings import SettingValues
from memq.world.splits import Split, check_split

_logger = logging.getLogger(__name__)

PathArgument = str | os.PathLike[str]
Settings = Mapping[str, object]

_KEY_BY_FLAG = {
    "maps": "maps.source",
    "camera": "camera.kind",
    "episodes": "eval.episodes",
    "size": "maps.sizes",
}


class TrainResult(NamedTuple):
    """A finished run's directory, and the rows of its final evaluation."""

    path: Path
    rows: list[EvalResult]


def train(
    task: PathArgument,
    settings: Settings | None = None,
    *,
    out: PathArgument | None = None,
    config: PathArgument | None = None,
    address: str | None = None,
    on_metrics: MetricsCallback = lambda record: None,
    **flags: object,
) -> TrainResult:
    """Start or resume a run on `task` and evaluate it, as `memq train` does.

    `settings` has dotted keys, and `flags` are other settings, such as `net` or `steps`. Both
    override the YAML file `config`. `out` is the run directory, and `address` a Ray cluster's.
    `on_metrics` is called with each metrics record.
    """
    if "on_line" in flags:
        raise InputError("on_line was renamed to on_metrics in memq 0.3.0")
    overrides = _parse_settings(settings, {"task": task} | flags)
    return train_run(overrides, config, out, address, lambda *_: nullcontext(on_metrics))


def train_run(
    overrides: SettingValues,
    config_file: PathArgument | None,
    out: PathArgument | None,
    address: str | None,
    monitor: Callable[[RunDirectory, Config], AbstractContextManager[MetricsCallback]],
    capture: Callable[..., None] = capture_missing_views,
) -> TrainResult:
    """Execute the run that `overrides` and `config_file` specify, for `train` and `memq train`.

    The context of `monitor` spans the training. `capture` is called like `capture_missing_views`.
    Ctrl-C and SIGTERM save the run and raise KeyboardInterrupt, which ends the caller's loop too.
    """
    layers = read_user_config(Path(config_file)) if config_file else {}, overrides
    with connect_cluster(address, layers) as cluster:
        spec = RunSpec(layers, cluster.has_gpu)
        capture = partial(capture, is_cluster=cluster.is_cluster)
        with spec.reserve_directory(Path(out) if out else None) as run:
            callbacks = RunCallbacks(capture, partial(monitor, run))
            try:
                rows = execute_run(spec, run, cluster.open_executor, callbacks, cluster.is_cluster)
            except (StoppedError, KeyboardInterrupt):
                hint = f" Run the same command to resume from {run.path}."
                _logger.info(f"Stopped.{hint if run.get_checkpoint_path('last').exists() else ''}")
                raise KeyboardInterrupt from None
    return TrainResult(run.path, rows)


def evaluate(
    run: PathArgument,
    settings: Settings | None = None,
    *,
    split: Split | Sequence[Split] = (),
    checkpoint: str | None = None,
    memory: int | None = None,
    **flags: object,
) -> list[EvalResult]:
    """Evaluate the run in the directory `run`, and return the rows of `memq eval --json`.

    `split` is one split or several, by default all. `checkpoint` is "best" (the default) or "last".
    `memory` is the memory size in frames. `settings` has dotted keys, and `flags` are other
    settings, such as `maps`, `camera` or `episodes`.
    """
    if memory is not None:
        flags |= {"network.memory": memory, "eval.memory": memory}
    splits = [split] if isinstance(split, str) else split
    values = _parse_settings(settings, flags)
    return evaluate_run(RunDirectory(Path(run)), splits, values, checkpoint, capture_missing_views)


def load_policy(
    run: PathArgument,
    settings: Settings | None = None,
    *,
    split: Split = "unseen",
    checkpoint: str | None = None,
    **flags: object,
) -> Policy:
    """Return the greedy policy of `run`, with the memory size that `split` is evaluated with.

    It runs on the CPU unless `device` is set. The other parameters are those of `evaluate`.
    """
    check_split(split)
    overrides = {"device": "cpu"} | _parse_settings(settings, flags)
    saved_run = SavedRun(RunDirectory(Path(run)), overrides, checkpoint)
    return Policy(saved_run.load_network(split), saved_run.config.frame_shape)


def _parse_settings(settings: Settings | None, flags: Settings) -> SettingValues:
    """Validate `settings` and `flags` as text, exactly as on the command line."""
    values = {_KEY_BY_FLAG.get(flag, flag): value for flag, value in flags.items()}
    values.update(settings or {})
    return parse_overrides(f"{key}={_format_value(value)}" for key, value in values.items())


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple | range):
        return ",".join(map(str, value))
    return get_import_name(value) if isinstance(value, type) else f"{value}"
