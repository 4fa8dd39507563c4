"""Converts a map to a 3D block array, and that array to boxes for missions and `fill` commands."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.world.maps import Map
from memq.world.rules import WOOL_COLORS

BLOCK_NAMES = ("air", "stone", *WOOL_COLORS)
AIR, STONE = 0, 1

Blocks = NDArray[np.uint8]
"""(x, y, z) indices into BLOCK_NAMES. x is the map's row, z its column, and y = 0 the floor."""

Point = tuple[int, int, int]


class Box(NamedTuple):
    """A cuboid of the block `name`. The corners `low` and `high` are inclusive."""

    low: Point
    high: Point
    name: str


def build_blocks(grid_map: Map) -> Blocks:
    """Return the blocks of `grid_map`, with shape (rows, maximum height + 1, columns).

    Each cell is a stone column under a stone roof. A colored tile makes its top block wool.
    """
    roof_y = int(grid_map.heights.max())
    y = np.arange(roof_y + 1)[:, None]
    heights = grid_map.heights[:, None, :]
    blocks = np.where((y < heights) | (y == roof_y), STONE, AIR).astype(np.uint8)
    for tile, color in grid_map.rules.colors:
        blocks[(grid_map.tiles == tile)[:, None, :] & (y == heights - 1)] = BLOCK_NAMES.index(color)
    return blocks


def decompose_into_boxes(blocks: Blocks) -> Iterator[Box]:
    """Greedily partition `blocks` into boxes of one block type each.

    Every block, including air, is in exactly one box. The boxes can therefore be drawn in any
    order, over any existing terrain.
    """
    covered = len(BLOCK_NAMES)  # marks the blocks that are already in a box
    remaining = blocks.copy()
    for index, block_type in enumerate(remaining.reshape(-1)):  # a view: it reflects later writes
        if block_type == covered:
            continue
        x, y, z = map(int, np.unravel_index(index, remaining.shape))
        box = [slice(start, start + 1) for start in (x, y, z)]
        for axis in (2, 0, 1):  # horizontal axes first, because floors and roofs are flat
            for end in range(box[axis].stop, remaining.shape[axis]):
                layer = remaining[(*box[:axis], slice(end, end + 1), *box[axis + 1 :])]
                if (layer != block_type).any():
                    break
                box[axis] = slice(box[axis].start, end + 1)
        remaining[tuple(box)] = covered
        high = box[0].stop - 1, box[1].stop - 1, box[2].stop - 1
        yield Box((x, y, z), high, BLOCK_NAMES[block_type])
