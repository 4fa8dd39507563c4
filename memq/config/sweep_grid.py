"""Parse a sweep's grids, in which any setting may have several values, and expand them to runs."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from memq.config.parsing import FIELDS, parse_value, read_documents, split_override
from memq.errors import InputError
from memq.networks.settings import get_network_slug
from memq.tasks.registry import get_task_slug
from memq.utils.settings import SettingValues

MAX_RUNS = 10_000
_STEM_KEYS = ("task", "net", "seed")
_UNSPLIT_KEYS = ("minecraft.attach", "minecraft.views", "sync_uri", "maps.sizes")

Grid = dict[str, list[object]]


class TrialSpec(NamedTuple):
    """One run of a sweep. `layers` are its settings from a file and from the command line."""

    layers: tuple[SettingValues, ...]
    stem: str
    """The prefix of its directory's name: the task, the network and the seed."""
    name: str
    varied_keys: list[str]
    """The other keys in which the sweep's runs differ."""


def parse_grid(pairs: Iterable[str]) -> Grid:
    """Parse `pairs` of the form KEY=A,B,C. `seed` also takes a range, such as 0-4."""
    return {key: _parse_list(key, text) for key, text in map(split_override, pairs)}


def read_grids(path: Path) -> list[Grid]:
    """Read a grid from each YAML document in `path`. A line of `---` separates documents."""
    return read_documents(path, _parse_list)


def expand_grids(grids: list[Grid], override_grid: Grid) -> list[TrialSpec]:
    """Return a trial for each distinct combination of values within each of `grids`.

    `override_grid` is the command line's grid. Its keys override the same keys in `grids`.
    """
    grids = [{key: grid[key] for key in grid if key not in override_grid} for grid in grids or [{}]]
    run_count = sum(math.prod(map(len, (grid | override_grid).values())) for grid in grids)
    if run_count > MAX_RUNS:
        raise InputError(f"the sweep has {run_count:,} runs, and the limit is {MAX_RUNS:,}")
    layers_by_settings = {
        frozenset((base | overrides).items()): (base, overrides)
        for grid in grids
        for base, overrides in product(_expand_grid(grid), _expand_grid(override_grid))
    }
    runs = [dict(settings) for settings in layers_by_settings]
    keys = [*FIELDS, *sorted({key for run in runs for key in run} - FIELDS.keys())]
    keys = [key for key in keys if key not in _STEM_KEYS]
    varied_keys = [key for key in keys if len({run.get(key) for run in runs}) > 1]

    trials = []
    for layers, run in zip(layers_by_settings.values(), runs, strict=True):
        if "task" not in run:
            raise InputError("a sweep must set task, such as task=seq,single")
        task, net, seed = (str(run.get(key, FIELDS[key].default)) for key in _STEM_KEYS)
        stem = f"{get_task_slug(task)}-{get_network_slug(net)}-seed{seed}"
        labels = [f"{key}={_format_label(run[key])}" for key in varied_keys if key in run]
        trials.append(TrialSpec(layers, stem, "-".join([stem, *labels])[:200], varied_keys))
    # The seed varies slowest, so that an interrupted sweep has a run of every configuration.
    return sorted(trials, key=lambda trial: int(trial.stem.rpartition("seed")[2]))


def _expand_grid(grid: Grid) -> Iterator[SettingValues]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def _parse_list(key: str, data: Any) -> list[object]:
    """Return the distinct values of `key` in `data`, which is a string or a list of strings."""
    texts = data if isinstance(data, list) else [data]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{key} takes a value, or a list of values")
    if key not in _UNSPLIT_KEYS:
        texts = [part for text in texts for part in text.split(",") if part.strip()] or [""]
    values: dict[object, None] = {}  # an ordered set
    for text in texts:
        if key == "seed" and (bounds := re.fullmatch(r"\s*(\d{1,18})-(\d{1,18})\s*", text)):
            seeds = range(int(bounds[1]), int(bounds[2]) + 1)
            if not seeds or len(seeds) + len(values) > MAX_RUNS:
                raise InputError(f"seed={text}: use an ascending range of up to {MAX_RUNS:,} seeds")
            values |= dict.fromkeys(seeds)
        else:
            values[parse_value(key, text)] = None
    return list(values)


def _format_label(value: object) -> str:
    """Return `value` as text that is safe in a directory name."""
    return re.sub(r"[^\w.+-]+", "_", str(value).rpartition("/")[2], flags=re.ASCII)
