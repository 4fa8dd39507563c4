"""Executes one run, from its settings to its final evaluation. A sweep executes many."""

import contextlib
import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from memq.camera.resource_packs import load_textures
from memq.config.resolution import BUDGET_KEYS, build_config, resolve_preset
from memq.config.schema import Config
from memq.errors import InputError, MemqError
from memq.evaluation.results import EvalResult
from memq.networks.check import check_network
from memq.networks.weights import unwrap_network
from memq.storage.evaluation_file import read_evaluation, write_evaluation
from memq.storage.run_directory import RunDirectory, lock_directory
from memq.storage.s3_sync import S3Sync
from memq.storage.snapshots import is_finished
from memq.tasks.registry import get_task
from memq.training.builder import check_replay_capacity, make_network
from memq.training.executor import ExecutorFactory
from memq.training.recorder import MetricsCallback
from memq.training.required_views import check_views, list_required_maps
from memq.training.run_evaluation import CaptureCallback, evaluate_run
from memq.training.run_spec import RunSpec
from memq.training.trainer import train
from memq.utils.plugins import is_import_name
from memq.utils.settings import SettingValues
from memq.world.maps import MapSet
from memq.world.splits import Split

_logger = logging.getLogger(__name__)


@dataclass
class RunCallbacks:
    """How the caller provides views for a run, follows it, and stops it."""

    capture: CaptureCallback
    monitor: Callable[[Config], contextlib.AbstractContextManager[MetricsCallback]]
    """Its context spans the training, and gives the callback for each metrics record."""
    stop: threading.Event = field(default_factory=threading.Event)


def execute_run(
    spec: RunSpec,
    run: RunDirectory,
    open_executor: ExecutorFactory,
    callbacks: RunCallbacks,
    is_cluster: bool,
) -> list[EvalResult]:
    """Start or resume `run`, and return its final evaluation. Invalid input writes nothing."""
    run.check_usable()
    config = spec.resolve_for_resume(run) if run.exists() else spec.resolve_for_new_run()
    if is_cluster and config.executor == "local":
        raise InputError("executor=local runs in one process, so it cannot use a cluster")
    load_textures(config.camera.textures)  # fails before anything is written
    sync = S3Sync(config.sync_uri) if config.sync_uri else None
    if sync and not run.exists():
        config = _resolve_from_remote(spec, sync) or config
    maps = _load_training_maps(config)
    if is_import_name(config.net):
        network = make_network(config.model_copy(update={"device": "cpu"}))
        check_network(unwrap_network(network), config.frame_shape)
    training_maps, all_maps = list_required_maps(config, maps["train"], maps["valid"])
    check_views(config, training_maps, all_maps, is_cluster)

    def push(in_background: bool = False) -> None:
        if sync and run.exists():
            sync.push(run, in_background)

    with lock_directory(run.path):
        if sync:
            sync.pull(run)
        with _call_on_clean_exit(push):
            _prepare_directory(run, spec, config, maps)
            push()  # now, so that an unwritable `sync_uri` fails before training
            callbacks.capture(config, training_maps)
            with callbacks.monitor(config) as on_metrics:
                train(
                    config,
                    run,
                    maps,
                    open_executor,
                    callbacks.stop,
                    on_metrics,
                    partial(push, in_background=True),
                )
            push()
            if not (results := read_evaluation(run)):
                results = evaluate_run(
                    run, (), _get_placement_values(config), None, callbacks.capture
                )
                write_evaluation(run, results)
    return results


def _load_training_maps(config: Config) -> dict[Split, MapSet]:
    task = get_task(config.task)
    maps: dict[Split, MapSet] = {
        split: task.load_maps(split, config.maps) for split in ("train", "valid")
    }
    check_replay_capacity(config, maps["train"])
    if not task.has_valid_maps:
        _logger.warning("The task has no valid maps, so the best weights are chosen on train.")
    return maps


def _resolve_from_remote(spec: RunSpec, sync: S3Sync) -> Config | None:
    """Return the config for resuming the run at `sync.uri`, or None if there is no run."""
    with tempfile.TemporaryDirectory() as directory:
        copy = RunDirectory(Path(directory))
        if not sync.download_metadata(copy):
            return None
        try:
            return spec.resolve_for_resume(copy)
        except InputError as error:
            reason = str(error).partition(";")[0].replace(directory, sync.uri)
            raise InputError(f"{reason}; use another sync_uri") from None


@contextlib.contextmanager
def _call_on_clean_exit(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` after the block, unless the block raises an unexpected error."""
    try:
        yield
    except (MemqError, KeyboardInterrupt):
        callback()
        raise
    callback()


def _prepare_directory(
    run: RunDirectory, spec: RunSpec, config: Config, maps: dict[Split, MapSet]
) -> None:
    """Create `run`, or update its budget and its file paths to those of `config`."""
    digests: dict[str, str] = {split: map_set.compute_digest() for split, map_set in maps.items()}
    if not run.exists():
        run.create(config, digests, resolve_preset(*spec.layers, device=config.device))
        return
    spec.resolve_for_resume(run)  # again, now that no other process can be creating it
    if run.read_record()["maps"] != digests:
        raise InputError(
            f"the maps differ from those that {run.path} trained on; use another --out"
        )
    # The stored config keeps its first device, since the run has that device's preset.
    saved, values = run.read_settings(), config.flatten()
    run.copy_task_file(
        config.task, stored_task=str(saved["task"])
    )  # its test maps may have been edited
    budget_keys = () if is_finished(run, config) else BUDGET_KEYS
    keys = (*budget_keys, "maps.source", "maps.exclude", "camera.textures", "minecraft.views")
    if any(saved.get(key) != values[key] for key in keys):
        run.write_config(build_config(saved | {key: values[key] for key in keys}))


def _get_placement_values(config: Config) -> SettingValues:
    """Return the settings of this invocation that the final evaluation must use."""
    values: SettingValues = {
        "actors": config.actors,
        "device": "cpu" if config.device == "cpu" else "auto",
    }
    if config.camera.kind == "minecraft":
        values |= {f"minecraft.{name}": value for name, value in config.minecraft}
    return values
