"""Check a task's maps for format errors, unsolvable maps, and overlap between splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from memq.errors import InputError
from memq.formats import paper_reader
from memq.formats.file_tree import FileTree, open_file_tree
from memq.formats.paper_format import SPLIT_SUFFIXES
from memq.formats.task_file import inspect_task_file
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS, get_task, get_task_file
from memq.world.maps import MapSet
from memq.world.oracle import Oracle
from memq.world.settings import MapSettings
from memq.world.splits import Split

_MAX_EXAMPLES = 3
_UNSOLVABLE = "unsolvable within the step limit"
_AMBIGUOUS = "same layout and starts but different rewards, so no agent can distinguish them"


class SplitStats(NamedTuple):
    """The statistics of one split: a row of the table of `memq maps check`."""

    task: str
    split: str
    map_count: int
    min_size: int
    max_size: int
    wall_fraction: float
    solvable_fraction: float
    """The fraction of episodes in which the oracle succeeds: an upper bound on the success rate."""
    unsolvable_indices: list[int]
    """The indices of the maps with a start from which the oracle fails."""
    overlap_by_split: dict[str, list[int]]
    """For each earlier split, the indices of the maps that it also has."""


@dataclass
class ValidationReport:
    """The statistics of each valid split, and messages by severity."""

    rows: list[SplitStats] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _LabeledMaps(NamedTuple):
    maps: MapSet
    labels: Sequence[str] = ()
    """Where each map is defined, if it is read from a file."""

    def format_indices(self, indices: list[int]) -> str:
        examples = ", ".join(
            f"map {index} ({self.labels[index]})" if self.labels else f"map {index}"
            for index in indices[:_MAX_EXAMPLES]
        )
        omitted_count = len(indices) - _MAX_EXAMPLES
        return f"{examples} and {omitted_count:,} more" if omitted_count > 0 else examples


def validate_task(name: str, settings: MapSettings) -> ValidationReport:
    """Check each split that the task `name` has with `settings`. `name` may be a task file."""
    if task_file := get_task_file(name):
        return _validate_task_file(str(task_file), settings)
    report = ValidationReport()
    task = get_task(name)
    splits = task.list_splits(settings)  # raises if settings.source does not have the task
    if settings.source:
        _check_paper_task(open_file_tree(settings.source), name, report)
    else:
        sets = {split: _LabeledMaps(task.load_maps(split, settings)) for split in splits}
        _check_splits(task.name, sets, report, task.has_square_maps)
    return report


def validate_archive(location: str) -> ValidationReport:
    """Check every map set at `location`, an archive or directory in the authors' format."""
    report = ValidationReport()
    tree = open_file_tree(location)
    for name in BUILTIN_TASKS:
        _check_paper_task(tree, name, report)
    if not report.rows and not report.errors and (maps := _read_map_set(tree, "", report)):
        _check_splits(tree.location.resolve().name, {"train": maps}, report)
    return report


def _validate_task_file(path: str, settings: MapSettings) -> ValidationReport:
    task = inspect_task_file(path)
    report = ValidationReport(errors=list(task.errors))
    if task.errors:
        report.notes.append("The oracle checks the maps once the errors are fixed.")
        return report
    get_task(path).check_settings(settings)
    sets = {}
    for split, locations in task.locations.items():
        labels = [f"line {line}{case and f', case {case}'}" for line, case in locations]
        sets[split] = _LabeledMaps(MapSet(task.maps[split]), labels)
    _check_splits(path, sets, report)
    if "train" not in sets:
        report.notes.append("There is no train split, so this task cannot be used for training.")
    elif "valid" not in sets:
        report.notes.append("There is no valid split, so validation uses the training maps.")
    return report


def _check_paper_task(tree: FileTree, name: str, report: ValidationReport) -> None:
    sets = {}
    task = get_paper_task(name)
    for split in SPLIT_SUFFIXES:
        directory = task.find_directory(tree, split)
        if directory is not None and (maps := _read_map_set(tree, directory, report)):
            sets[split] = maps
    _check_splits(name, sets, report, task.has_square_maps)


def _read_map_set(tree: FileTree, directory: str, report: ValidationReport) -> _LabeledMaps | None:
    maps, goal_paths, errors = paper_reader.inspect_map_set(tree, directory)
    report.errors += errors
    labels = ["/".join(path.split("/")[-2:]) for path in goal_paths]
    return None if maps is None else _LabeledMaps(maps, labels)


def _check_splits(
    name: str, sets: dict[Split, _LabeledMaps], report: ValidationReport, is_square: bool = False
) -> None:
    """Add the statistics and the messages of each split of the task `name` to `report`."""
    keys_by_split: dict[Split, set[bytes]] = {}
    for split, labeled in sets.items():
        maps = labeled.maps
        try:
            success_rates = Oracle(maps).winnable_share()
        except InputError as error:
            report.errors.append(f"{name} {split}: {error}")
            continue
        keys = maps.compute_layout_keys()
        overlap: dict[str, list[int]] = {}
        for other_split, other_keys in keys_by_split.items():
            if indices := [index for index, key in enumerate(keys) if key in other_keys]:
                overlap[other_split] = indices
        keys_by_split[split] = set(keys)

        failing = np.flatnonzero(success_rates < 1).tolist()
        warnings = report.warnings
        unsolvable_messages = warnings if success_rates.any() else report.errors
        for messages, reason, indices in (
            (unsolvable_messages, _UNSOLVABLE, [i for i in failing if success_rates[i] == 0]),
            (warnings, f"{_UNSOLVABLE} from some starts", [i for i in failing if success_rates[i]]),
            (warnings, _AMBIGUOUS, _find_ambiguous_maps(maps, keys)),
            *((warnings, f"also in {other}", overlap[other]) for other in overlap),
        ):
            if indices:
                messages.append(f"{name} {split}: {reason}: {labeled.format_indices(indices)}")

        sizes = int(maps.sizes.min()), int(maps.sizes.max())
        fractions = _compute_wall_fraction(maps, is_square), float(success_rates.mean())
        report.rows.append(SplitStats(name, split, len(maps), *sizes, *fractions, failing, overlap))


def _find_ambiguous_maps(maps: MapSet, layout_keys: list[bytes]) -> list[int]:
    """Return the indices of maps that share their layout and starts, but not their rewards."""
    if len({rules.chains for rules in maps.rules}) == 1:
        return []
    groups: dict[tuple[bytes, bytes], list[int]] = {}
    for index, key in enumerate(layout_keys):
        groups.setdefault((key, maps[index].spawns.tobytes()), []).append(index)
    ambiguous = []
    for indices in groups.values():
        if len({maps[index].rules.chains for index in indices}) > 1:
            ambiguous += indices
    return ambiguous


def _compute_wall_fraction(maps: MapSet, is_square: bool) -> float:
    """Return the mean fraction of wall cells, up to the last row and column with floor.

    With `is_square`, count only the maze's square, without the corridor that leads into it.
    """
    columns = maps.get_position(slice(None))[1]
    widths = maps.sizes if is_square else np.maximum.reduceat(columns, maps.first_floor[:-1])
    floor_counts = np.bincount(maps.floor_map, columns <= widths[maps.floor_map])
    return float(np.mean(1 - floor_counts / (maps.sizes * widths)))
