"""Evaluates a saved run."""

import logging
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from memq.config.schema import Config
from memq.envs.starts import make_eval_starts
from memq.errors import InputError
from memq.evaluation.evaluator import evaluate_network
from memq.evaluation.results import EvalResult
from memq.storage.run_directory import RunDirectory
from memq.tasks.registry import get_task
from memq.training.saved_run import SavedRun
from memq.utils.settings import SettingValues
from memq.world.maps import Map, MapSet
from memq.world.splits import TEST_SPLITS, Split

_logger = logging.getLogger(__name__)

CaptureCallback = Callable[[Config, list[Map]], None]
"""Captures any views of the given maps that the view file lacks."""


def evaluate_run(
    run: RunDirectory,
    splits: Sequence[Split] = (),
    changes: SettingValues | None = None,
    checkpoint: str | None = None,
    capture: CaptureCallback | None = None,
) -> list[EvalResult]:
    """Return the results of `run`'s `checkpoint` on `splits`, by default all, with `changes`."""
    saved_run = SavedRun(run, changes, checkpoint)
    config = saved_run.config
    maps = {split: saved_run.load_maps(split) for split in splits or saved_run.list_splits()}
    networks = {split: saved_run.load_network(split) for split in maps}
    for split, map_set in maps.items():
        if config.maps == saved_run.training_config.maps:
            if run.read_record()["maps"].get(split) not in (None, map_set.compute_digest()):
                _logger.warning(f"The {split} maps have changed since training.")
        elif split != "train":
            _warn_of_overlap(saved_run.training_config, split, map_set)
    if capture:
        capture(config, select_evaluated_maps(maps.values(), config))
    results = []
    with saved_run.make_camera_factory() as factory:
        for split, network in networks.items():
            results += evaluate_network(network, factory.make_env(maps[split]), split, config.eval)
    return results


def load_test_maps(config: Config) -> dict[Split, MapSet]:
    task = get_task(config.task)
    splits = (split for split in task.list_splits(config.maps) if split in TEST_SPLITS)
    return {split: task.load_maps(split, config.maps) for split in splits}


def select_evaluated_maps(map_sets: Iterable[MapSet], config: Config) -> list[Map]:
    """Return the maps of `map_sets` on which an evaluation runs episodes."""
    return [maps[index] for maps in map_sets for index in list_evaluated_maps(maps, config)]


def list_evaluated_maps(maps: MapSet, config: Config) -> NDArray[np.int64]:
    """Return the indices of those `maps` on which an evaluation runs episodes."""
    starts = make_eval_starts(maps, config.eval.episodes, config.eval.seed)
    return np.unique(maps.get_map_index(starts.pose))


def _warn_of_overlap(training_config: Config, split: Split, maps: MapSet) -> None:
    task = get_task(training_config.task)
    if task.tests_on_training_maps:
        return
    try:
        train_maps = task.load_maps("train", training_config.maps)
    except InputError:
        _logger.warning(f"The training maps are missing, so {split} was not checked for overlap.")
        return
    if count := task.count_overlap(maps, train_maps):
        _logger.warning(
            f"The run trained on {count} of these {len(maps)} {split} maps, or on their patterns."
            " Training with maps.exclude=ARCHIVE excludes an archive's test sets."
        )
