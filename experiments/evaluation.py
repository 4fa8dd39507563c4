"""Evaluates a finished run's best checkpoint on every test set, and builds the run's record."""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import cast

import numpy as np
import torch

from experiments.records import CurvePoint, EvalCondition, EvalSet, RunRecord, Score
from memq.analysis.curves import read_metrics
from memq.analysis.paper_results import is_authors_set
from memq.config.parsing import FIELDS
from memq.config.presets import get_preset_values
from memq.config.schema import Config
from memq.distributed.placement import count_local_cores
from memq.errors import InputError
from memq.evaluation.evaluator import evaluate_network
from memq.evaluation.oracle_bound import compute_oracle_bound
from memq.evaluation.results import EvalResult
from memq.formats.file_tree import PAPER
from memq.storage.run_directory import RunDirectory
from memq.tasks import i_maze, pattern_matching
from memq.tasks.base import PresetContext
from memq.tasks.paper import get_paper_task
from memq.tasks.random_mazes import RandomMazeTask
from memq.tasks.registry import get_task, load_maps
from memq.tasks.symmetry import compute_canonical_keys
from memq.training.saved_run import SavedRun
from memq.world.maps import MapSet
from memq.world.settings import MapSettings
from memq.world.splits import TEST_SPLITS, Split

FRESH_MAP_SEED = 20160530  # its maps were never used in hyperparameter tuning
_FRESH_LENGTH_COUNT = 10


def build_record(run: RunDirectory, sweep: str, archive: str, parallel_count: int) -> RunRecord:
    """Evaluate `run` of `sweep` on fresh maps and on the authors' maps in `archive`.

    `parallel_count` is the number of runs that shared the hardware during training.
    """
    saved_run = SavedRun(run)
    config = saved_run.training_config
    train_maps = saved_run.load_maps("train")
    valid_maps = saved_run.load_maps("valid")
    eval_sets = []
    scores = []
    with saved_run.make_camera_factory() as camera_factory:
        for condition, split, maps in _load_eval_maps(config, train_maps, valid_maps, archive):
            if condition == "paper-memory":
                memory_size = _get_paper_memory_size(config)
                network = SavedRun(run, {"eval.memory": memory_size}).load_network(split)
            else:
                network = saved_run.load_network(split)
                eval_sets.append(_describe_eval_set(config, condition, split, maps, train_maps))
            env = camera_factory.make_env(maps)
            for result in evaluate_network(network, env, split, config.eval):
                if result["size"] is None or config.task == "i-maze":
                    scores.append(_make_score(condition, split, result))
    settings = {
        key: value for key, value in config.flatten().items() if value != FIELDS[key].default
    }
    # The archive's local path does not belong in a published file.
    settings |= {key: PAPER for key in ("maps.source", "maps.exclude") if key in settings}
    metrics = read_metrics(run.metrics_file)
    return RunRecord(
        sweep=sweep,
        task=config.task,
        net=config.net,
        seed=config.seed,
        device=config.device,
        learning_rate=config.learner.learning_rate,
        steps=int(metrics[-1]["steps"]),
        seconds=metrics[-1]["seconds"],
        hardware=_describe_hardware(config.device, parallel_count),
        commit=run.read_record()["commit"],
        settings=settings,
        train_map_count=len(train_maps.active_indices),
        valid_map_count=len(valid_maps),
        eval_sets=eval_sets,
        scores=scores,
        curve=list(_extract_curve(metrics)),
    )


def generate_fresh_maps(task: str, split: Split, excluded_sets: list[MapSet]) -> MapSet:
    """Generate maps like those of `split`, sharing no map or pattern with `excluded_sets`.

    For I-Maze, they have corridor lengths that are in no split.
    """
    rng = np.random.default_rng(FRESH_MAP_SEED)
    excluded_maps = [grid_map for maps in excluded_sets for grid_map in maps]
    if task == "i-maze":
        used_lengths = {length for lengths in i_maze.LENGTHS.values() for length in lengths}
        unused_lengths = sorted(set(range(3, 61)) - used_lengths)
        lengths = rng.choice(unused_lengths, _FRESH_LENGTH_COUNT, replace=False)
        return load_maps(task, split, MapSettings(sizes=",".join(map(str, lengths))))
    if task == "pattern-matching":
        used_patterns = set(pattern_matching.list_base_patterns(excluded_maps))
        unused_patterns = sorted(set(range(pattern_matching.PATTERN_COUNT)) - used_patterns)
        rules = get_paper_task(task).make_rules()
        return MapSet(pattern_matching.generate_rooms(unused_patterns, None, rules, rng))
    maze_task = cast(RandomMazeTask, get_task(task))
    return MapSet(maze_task.generate_mazes(split, MapSettings(seed=FRESH_MAP_SEED), excluded_maps))


def _load_eval_maps(
    config: Config, train_maps: MapSet, valid_maps: MapSet, archive: str
) -> Iterator[tuple[EvalCondition, Split, MapSet]]:
    task = config.task
    # The paper's `train` column has no mirror images.
    unreflected = config.maps.model_copy(update={"reflect": False})
    yield "authors", "train", load_maps(task, "train", unreflected)
    yield "authors", "valid", valid_maps
    has_unbounded_memory = config.net not in ("dqn", "drqn") and not (
        config.window or config.network.memory
    )
    for split in TEST_SPLITS:
        if split not in get_paper_task(task).splits:
            continue
        maps = load_maps(task, split, MapSettings(source=archive))
        if not is_authors_set(task, split, maps):
            raise InputError(f"the {split} maps of {task} in {archive} are not the authors'")
        yield "authors", split, maps
        if has_unbounded_memory:
            yield "paper-memory", split, maps
        yield "fresh", split, generate_fresh_maps(task, split, [train_maps, valid_maps])


def _describe_eval_set(
    config: Config, condition: EvalCondition, split: Split, maps: MapSet, train_maps: MapSet
) -> EvalSet:
    overlap_count = get_task(config.task).count_overlap(maps, train_maps)
    oracle_success = round(compute_oracle_bound(maps, config.eval)[None], 5)
    rotated_overlap_count = None
    if get_paper_task(config.task).has_square_maps:
        train_keys = set(compute_canonical_keys(train_maps))
        rotated_overlap_count = sum(key in train_keys for key in compute_canonical_keys(maps))
    map_count = len(maps.active_indices)
    return EvalSet(
        condition, split, map_count, overlap_count, oracle_success, rotated_overlap_count
    )


def _make_score(condition: EvalCondition, split: Split, result: EvalResult) -> Score:
    means = (round(mean, 5) for mean in (result["reward"], result["success"], result["fail"]))
    return Score(condition, split, result["size"], result["episodes"], *means)


def _get_paper_memory_size(config: Config) -> int:
    """Return the size of the paper's evaluation window, less the current frame."""
    context = PresetContext("paper", config.net, config.device)
    window = get_preset_values(get_task(config.task), context)["eval.window"]
    return int(str(window)) - 1


def _extract_curve(metrics: list[dict[str, float]]) -> Iterator[CurvePoint]:
    """Yield a point per validation. With no new rollouts, it repeats the last `acting_success`."""
    acting_success = 0.0
    new_success_rates = []
    for record in metrics:
        if "acting/success" in record:
            new_success_rates.append(record["acting/success"])
        if "valid/success" in record:
            if new_success_rates:
                acting_success = round(fmean(new_success_rates), 4)
                new_success_rates.clear()
            step_count = int(record["valid/steps"])
            valid_success = round(record["valid/success"], 4)
            yield CurvePoint(step_count, record["seconds"], valid_success, acting_success)


def _describe_hardware(device: str, parallel_count: int) -> str:
    cpu_names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["CPU"]
    core_count = count_local_cores()
    cores = "1 core" if core_count == 1 else f"{core_count} cores"
    description = f"{cores} of {cpu_names[0]}"
    if device == "cuda":
        description = f"{torch.cuda.get_device_name()} and {description}"
    if parallel_count > 1:
        description += f", shared by {parallel_count} runs"
    return description
