"""Load a user's YAML file as plain data, with size limits and a line number for every value.

Scalars stay strings and tags are ignored: the caller's schema decides the types.
"""

import os
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from memq.errors import InputError

MAX_DEPTH = 16
MAX_NODES = 2_000_000

Location = tuple[str | int, ...]
"""The keys and list indices that lead from a document's root to a value, as in pydantic."""
KeyNormalizer = Callable[[Location, str], str]
"""Takes a mapping's location and one of its keys, and returns the key's standard spelling."""

_END_EVENTS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)
_SYNTAX_HINTS = {
    b"\t": "indent with spaces, not tabs",
    b"\xc2\xa0": "replace the no-break spaces with plain ones",
    b"```": "delete the lines of ```",
}


class DuplicateKey(str):
    """A repeated key. It is compared by identity, so its mapping keeps both entries."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__


class Position(NamedTuple):
    """Where a value is written. Lines count from 1."""

    line: int
    """The line of the value's key, or of the value if it has no key."""
    block_line: int | None
    """The first line of text, if the value is a `|` block."""
    source: Location
    """The value's location. For an alias, that of its anchor."""


class Document(NamedTuple):
    """One YAML document as dicts, lists and strings, and the position of each value."""

    data: Any
    positions: dict[Location, Position]

    def get_position(self, location: Location) -> Position:
        """Return the position of `location`, skipping its parts that the document omits.

        For example, the index 0 is skipped where a single item stands for a list.
        """
        position = self.positions[()]
        for part in location:
            position = self.positions.get((*position.source, part), position)
        return position


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the content of `path`, which may be a pipe, unless it exceeds `max_bytes`."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        content = b"" if size > max_bytes else file.read(size or max_bytes + 1)
    if max(size, len(content)) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {_format_size(max_bytes)}")
    return content


def load_documents(
    content: bytes, path: Path, max_bytes: int, normalize_key: KeyNormalizer = lambda _, key: key
) -> list[Document]:
    """Return the nonempty documents in `content`. `path` names the file in errors.

    `max_bytes` and `MAX_NODES` limit the size that the file would have with its aliases expanded.
    """
    try:
        loader = _Loader(content, path, max_bytes, normalize_key)
        return [document for document in loader.iterate_documents() if document.data]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser may fail only on the line after the cause.
        context = b"".join(content.split(b"\n", line)[max(0, line - 2) : line])
        hints = "".join(f"; {hint}" for text, hint in _SYNTAX_HINTS.items() if text in context)
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}{hints}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


class _Loader:
    """Builds data from parser events in one pass. An alias shares the object of its anchor."""

    def __init__(self, content: bytes, path: Path, max_bytes: int, normalize_key: KeyNormalizer):
        self._events: Iterator[Any] = yaml.parse(content, yaml.CSafeLoader)
        self._path = path
        self._max_bytes = max_bytes
        self._normalize_key = normalize_key
        self._node_count = 0
        self._character_count = 0

    def iterate_documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._positions: dict[Location, Position] = {}
                self._anchors: dict[str | None, tuple[Any, Position, tuple[int, int]]] = {}
                yield Document(self._load_value(next(self._events), ()), self._positions)

    def _load_value(self, event: Any, location: Location, key_line: int = 0) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._make_error(line, "not valid YAML: found undefined alias")
            value, position, size = self._anchors[event.anchor]
            self._positions[location] = position._replace(line=key_line or line)
            self._add_size(line, *size)
            return value
        block_line = line + 1 if getattr(event, "style", None) == "|" else None
        position = Position(key_line or line, block_line, location)
        self._positions[location] = position
        first_node = self._node_count
        first_character = self._character_count
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
            self._add_size(line, 1, len(value))
        elif len(location) >= MAX_DEPTH:
            raise self._make_error(line, f"nested too deeply; the limit is {MAX_DEPTH} levels")
        else:
            # An alias inside its own anchor would expand forever.
            self._anchors[event.anchor] = None, position, (MAX_NODES, 0)
            self._add_size(line, 1, 0)
            value = self._load_collection(event, location)
        if event.anchor:
            size = self._node_count - first_node, self._character_count - first_character
            self._anchors[event.anchor] = value, position, size
        return value

    def _load_collection(self, start: Any, location: Location) -> list | dict:
        events = takewhile(lambda event: type(event) not in _END_EVENTS, self._events)
        if isinstance(start, yaml.SequenceStartEvent):
            return [self._load_value(event, (*location, i)) for i, event in enumerate(events)]
        mapping = {}
        for event in events:
            line = event.start_mark.line + 1
            key = self._load_value(event, (*location, -1))  # a location that no value has
            if not isinstance(key, str):
                raise self._make_error(line, "a key must be a single value; quote [ or -")
            key = self._normalize_key(location, key)
            if key in mapping:
                key = DuplicateKey(key)
            mapping[key] = self._load_value(next(self._events), (*location, key), line)
        return mapping

    def _add_size(self, line: int, node_count: int, character_count: int) -> None:
        self._node_count += node_count
        self._character_count += character_count
        if self._node_count > MAX_NODES or self._character_count > self._max_bytes:
            limit = f"{MAX_NODES:,} values or {_format_size(self._max_bytes)}"
            raise self._make_error(line, f"with its aliases expanded, the file exceeds {limit}")

    def _make_error(self, line: int, message: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {message}")


def _format_size(byte_count: int) -> str:
    return f"{byte_count >> 20} MiB" if byte_count >> 20 else f"{byte_count >> 10} KiB"
