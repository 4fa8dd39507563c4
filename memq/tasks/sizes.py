"""Parses and limits `maps.sizes`: corridor lengths or maze sides."""

import re

from memq.errors import InputError
from memq.world.maps import MAX_CELLS, MAX_SIDE

MAX_SIZE = MAX_SIDE - 4  # leaves space for the border and an indicator's corridor


def parse_sizes(text: str | None, min_size: int) -> list[int]:
    """Return the sorted sizes in `text`, such as `12,60` or `15-20`. None gives no size."""
    sizes: set[int] = set()
    for part in () if text is None else text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise InputError(f"sizes are written as 12,60 or 15-20, not {part[:40]!r}")
        if span[0] < min_size or span[-1] > MAX_SIZE:
            raise InputError(f"sizes must be from {min_size} to {MAX_SIZE}, not {part.strip()}")
        sizes.update(span)
    return sorted(sizes)


def check_cell_count(map_count: int, cells_per_map: int) -> None:
    """Raise InputError if `map_count` maps of `cells_per_map` cells exceed `MAX_CELLS`."""
    if map_count * cells_per_map > MAX_CELLS:
        raise InputError(
            f"{map_count:,} maps of this size exceed the limit of {MAX_CELLS:,} cells;"
            f" request at most {MAX_CELLS // cells_per_map:,}"
        )
