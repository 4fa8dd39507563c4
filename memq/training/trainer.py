"""Trains a run from its last checkpoint to the end of its budget, restarting workers that die."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator

import torch

from memq.config.schema import Config
from memq.envs.camera_factory import CameraFactory
from memq.errors import InputError, MemqError, StoppedError
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import read_progress
from memq.training.builder import make_rate_limiter
from memq.training.executor import ExecutorFactory, WorkerDiedError
from memq.training.loop import TrainingLoop
from memq.training.recorder import MetricsCallback, RunRecorder
from memq.training.run_evaluation import list_evaluated_maps, load_test_maps
from memq.training.workers import SplitData, Splits
from memq.utils.signals import handle_stop_signals
from memq.world.maps import MapSet
from memq.world.splits import Split

_logger = logging.getLogger(__name__)
MAX_RESTARTS = 10  # consecutive, with no new checkpoint between them


def train(
    config: Config,
    run: RunDirectory,
    maps: dict[Split, MapSet],
    open_executor: ExecutorFactory,
    stop: threading.Event,
    on_metrics: MetricsCallback,
    on_checkpoint: Callable[[], None] = lambda: None,
) -> None:
    """Train `run` on `maps`, which has `train` and `valid`. Ctrl-C and SIGTERM set `stop`."""
    recorder = RunRecorder(run, config, on_metrics)
    if recorder.is_finished:
        return
    restart_count = 0
    last_progress = None
    splits = _load_splits(config, run, maps)
    with open_executor(config, splits) as executor, handle_stop_signals(stop):
        while True:
            limiter = make_rate_limiter(config, maps["train"], recorder.counters)
            try:
                with _explain_memory_errors(), contextlib.closing(recorder):
                    TrainingLoop(config, executor, limiter, recorder, stop, on_checkpoint).run()
                return
            except WorkerDiedError as error:
                if stop.is_set():  # the signal reached the workers too
                    raise StoppedError from None
                progress = read_progress(run.snapshots[0])
                restart_count = restart_count + 1 if progress == last_progress else 1
                last_progress = progress
                if restart_count > MAX_RESTARTS:
                    raise MemqError(f"the learner or the replay keeps dying: {error}") from None
                _logger.warning(
                    "The learner or the replay died. Resuming from the last checkpoint."
                )
                recorder = RunRecorder(run, config, on_metrics)


def _load_splits(config: Config, run: RunDirectory, maps: dict[Split, MapSet]) -> Splits:
    if config.eval.test_curves:
        maps = maps | load_test_maps(config)
    splits = {}
    with CameraFactory(config.camera, config.minecraft) as factory:
        if not run.has_textures(factory.textures):
            raise InputError(f"camera.textures={config.camera.textures} changed as the run started")
        for split, map_set in maps.items():
            is_train = split == "train"
            indices = map_set.active_indices if is_train else list_evaluated_maps(map_set, config)
            views = factory.load_in_memory(map_set, indices)
            splits[split] = SplitData(map_set, views, factory.textures)
    return splits


@contextlib.contextmanager
def _explain_memory_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        advice = "lower replay.megabytes, acting.env_count or learner.batch_size"
        raise MemqError(f"out of memory; {advice}") from error
