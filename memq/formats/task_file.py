"""Read a custom task from one YAML file. docs/task-files.md describes the format."""

import contextlib
import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from memq.errors import InputError, make_unknown_name_error
from memq.formats import task_schema as schema
from memq.formats.cases import Cases
from memq.formats.task_schema import RECIPES as RECIPES
from memq.utils.yaml_loader import Location, load_documents, read_bytes
from memq.world.maps import MAX_CELLS, MAX_ERRORS, Map
from memq.world.rules import Rules
from memq.world.splits import SPLITS, Split

MAX_FILE_BYTES = 64 << 20
MAX_FILE_MAPS = 250_000
MAX_FILE_STATES = 16_384

_MAP_SYNTAX = (
    "expected a map: a | here, and below it the rows, indented equally and further than this line."
    " Otherwise YAML reads rows that start with # as comments"
)


@dataclass
class TaskFile:
    """A parsed task file. `locations` has each map's first line number and its case name."""

    base_preset: str = "i-maze"
    maps: dict[Split, list[Map]] = field(default_factory=dict)
    locations: dict[Split, list[tuple[int, str]]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)


def read_task_file(path: str | Path) -> TaskFile:
    """Read the task file at `path`, and raise its first error if it has any."""
    task = inspect_task_file(path)
    if task.errors:
        suffix = f" (and {len(task.errors) - 1} more, which `memq maps check` lists)"
        raise InputError(task.errors[0] + (suffix if len(task.errors) > 1 else ""))
    return task


def inspect_task_file(path: str | Path) -> TaskFile:
    """Read the valid parts of the task file at `path`, and list the errors in the rest."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"there is no task file at {path}")
    return _parse_task_file(path, read_bytes(path, MAX_FILE_BYTES))


@functools.lru_cache(maxsize=1)  # each split is loaded by a separate call
def _parse_task_file(path: Path, content: bytes) -> TaskFile:
    documents = load_documents(content, path, MAX_FILE_BYTES, schema.normalize_key)
    if len(documents) != 1:
        raise InputError(f"{path} must hold one task, but has {len(documents)} YAML documents")
    task = TaskFile()
    errors = schema.ErrorCollector(path, documents[0])
    with contextlib.suppress(schema.ParsingAbortedError):
        _TaskParser(errors).read_into(task)
    task.errors = errors.get_messages()
    return task


class _MapSource(NamedTuple):
    split: Split
    text: str
    location: Location
    rules_by_case: dict[str, Rules]


class _TaskParser:
    def __init__(self, errors: schema.ErrorCollector) -> None:
        self._errors = errors
        self._spec = errors.validate(schema.TaskSpec, errors.document.data, ())
        if self._spec.version != schema.VERSION:
            errors.abort(("version",), f"this memq reads only version {schema.VERSION}")
        self._cases = Cases(self._spec, errors)
        self._rules: dict[tuple[str, float, int], Rules] = {}
        self._map_count = 0
        self._cell_count = 0
        self._state_count = 0

    def read_into(self, task: TaskFile) -> None:
        task.base_preset = self._spec.recipe
        splits = [split for split in SPLITS if split in self._spec.model_fields_set]
        if not splits:
            self._errors.abort((), "there are no maps; add one under 'train: |'")
        # List all maps before building any, so that a file over the limits costs little memory.
        for source in [source for split in splits for source in self._list_maps(split)]:
            self._build_maps(source, task)

    def _list_maps(self, split: Split) -> Iterator[_MapSource]:
        errors = self._errors
        parent = errors.validate(schema.SplitSpec, getattr(self._spec, split), (split,), self._spec)
        if not parent.maps:
            errors.add((split,), f"{split} has no maps")
        default = schema.MapSpec(steps=parent.steps, penalty=parent.penalty)
        for index, text in enumerate(parent.maps):
            location = (split, "maps", index, "map")
            spec = default
            if isinstance(text, dict):
                spec = errors.validate(schema.MapSpec, text, location[:-1], parent)
                text = spec.map
            if not isinstance(text, str) or "\n" not in text.strip():
                errors.add(location, "expected 'map: |'" if text is None else _MAP_SYNTAX)
                continue
            names = self._select_cases(spec, location[:-1])
            rules = {name: self._get_rules(name, spec.penalty, spec.steps) for name in names}
            self._map_count += len(names)
            self._cell_count += len(names) * len(text)
            if self._map_count > MAX_FILE_MAPS or self._cell_count > MAX_CELLS:
                limit = f"{MAX_FILE_MAPS:,} maps and {MAX_CELLS:,} cells"
                errors.abort(location, f"a task may have at most {limit}, counting each case")
            if self._state_count > MAX_FILE_STATES:
                limit = f"{MAX_FILE_STATES:,} states"
                errors.abort(location, f"over all cases and settings, the rewards exceed {limit}")
            yield _MapSource(split, text, location, rules)

    def _select_cases(self, spec: schema.MapSpec, location: Location) -> Collection[str]:
        """Return the names of a map's cases, or none if it names an unknown case."""
        cases = self._cases.by_name
        for index, name in enumerate(spec.case):
            if name not in cases:
                error = make_unknown_name_error("case", name[:40], cases)
                message = "the task has no cases" if "" in cases else error
                self._errors.add((*location, "case", index), message)
                return ()
        return spec.case or cases

    def _get_rules(self, name: str, penalty: float, step_limit: int) -> Rules:
        key = (name, penalty, step_limit)
        if key not in self._rules:
            self._rules[key] = self._cases.build_rules(*key)
            self._state_count += self._cases.by_name[name].state_count
        return self._rules[key]

    def _build_maps(self, source: _MapSource, task: TaskFile) -> None:
        """Add a map to `task` for each case in which `source` is valid, and report the others."""
        line, block_line, _ = self._errors.document.get_position(source.location)
        rows = []
        row_lines = []
        for offset, text in enumerate(source.text.split("\n")):
            if row := text.strip():
                rows.append(row)
                row_lines.append(block_line + offset if block_line else line)
        cases_by_error: dict[tuple[int, str], list[str]] = {}
        for name, rules in source.rules_by_case.items():
            legend = self._cases.by_name[name].legend
            map_errors = list(islice(legend.find_errors(rows), MAX_ERRORS))
            for error in map_errors:
                cases_by_error.setdefault(error, []).append(name)
            if not map_errors:
                task.maps.setdefault(source.split, []).append(legend.build_map(rows, rules))
                task.locations.setdefault(source.split, []).append((row_lines[0], name))
        for (row_index, message), names in cases_by_error.items():
            suffix = f" (in case {names[0]})" if len(names) < len(source.rules_by_case) else ""
            self._errors.add(row_lines[row_index], message + suffix)
