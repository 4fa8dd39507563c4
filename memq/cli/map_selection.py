"""Selects the maps that a `memq maps` command works on."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

from memq.cli import options
from memq.errors import InputError
from memq.tasks.registry import get_task
from memq.world.splits import Split

if TYPE_CHECKING:
    from memq.world.maps import Map
    from memq.world.settings import MapSettings


class MapSelection(NamedTuple):
    """Some of the `map_count` maps of one set, by index, in the requested order."""

    set_name: str
    map_count: int
    grid_maps: "dict[int, Map]"

    def format_title(self, indices: Collection[int]) -> str:
        """Return a title for the maps at `indices`, such as "seq train, maps 0-5,9 of 100"."""
        ranges: list[list[int]] = []  # each is [first] or [first, last]
        for index in indices:
            if ranges and ranges[-1][-1] == index - 1:
                ranges[-1][1:] = [index]
            else:
                ranges.append([index])
        text = ",".join("-".join(map(str, bounds)) for bounds in ranges)
        noun = "maps" if len(indices) > 1 else "map"
        return f"{self.set_name}, {noun} {text} of {self.map_count:,}"


def parse_map_settings(flags: Mapping[str, object], overrides: list[str] | None) -> "MapSettings":
    """Return the settings of `flags` and `overrides`, which must all be `maps.*` settings."""
    from memq.config.resolution import build_partial_config

    return build_partial_config(options.parse_settings(flags, overrides, "maps.*")).maps


def select_maps(
    task_name: str,
    split: str,
    source: str | None,
    index_texts: list[str] | None,
    overrides: list[str] | None,
    max_count: int = 1,
) -> MapSelection:
    """Load the maps that TASK, --split, --maps, --map and KEY=VALUE select, up to `max_count`.

    Without `index_texts` (--map), select the first maps of the set.
    """
    task = get_task(task_name)
    split = cast(Split, split.lower())
    task.check_split(split)
    indices = _parse_indices(index_texts, max_count) if index_texts else range(max_count)
    settings = parse_map_settings({"maps.source": source}, overrides)

    origin = "" if settings.source is None or split == "valid" else " (from files)"
    if map_count := task.get_incremental_count(split, settings):
        # A smaller set is a prefix of the full one, and much faster to generate.
        prefix_length = max((index for index in indices if index < map_count), default=0) + 1
        settings = settings.model_copy(update={split: prefix_length})
    maps = task.load_maps(split, settings)
    map_count = map_count or len(maps)
    if index_texts and max(indices) >= map_count:
        raise InputError(f"there is no map {max(indices)}; the indices are 0 to {map_count - 1}")
    grid_maps = {index: maps[index] for index in indices if index < map_count}
    return MapSelection(f"{task.name} {split}{origin}", map_count, grid_maps)


def _parse_indices(texts: list[str], max_count: int) -> list[int]:
    indices: dict[int, None] = {}  # an ordered set
    for part in ",".join(texts).split(","):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            example = "3" if max_count == 1 else "3, or several, such as 0-5,9"
            raise InputError(f"--map takes an index, such as {example}; not {part[:40]!r}")
        indices |= dict.fromkeys(span[: max_count + 1])
        if len(indices) > max_count:
            raise InputError(f"--map has too many indices; this command's limit is {max_count}")
    return list(indices)
