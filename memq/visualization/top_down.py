"""Renders a map's top-down view.

Rows run down the image, and columns from right to left. Rows are the game's x and columns its z,
so the grid as written in a file would be the mirror image of what the agent sees.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from memq.camera.textures import MEAN_COLORS
from memq.world.maps import FLOOR, Map

RGB = tuple[int, int, int]

TEXT_COLOR: RGB = (40, 40, 40)
ACCENT_COLOR: RGB = (230, 120, 20)
SUPERSAMPLING = 3
"""Pillow does not antialias shapes, so they are drawn this many times larger and scaled down."""


class CellStyle(NamedTuple):
    """The legend name, color and terminal letter of a type of cell."""

    name: str
    color: RGB
    letter: str


_FLOOR = CellStyle("floor", (222, 222, 222), ".")
_LOW_WALL = CellStyle("low wall", (128, 128, 128), "+")
_FULL_WALL = CellStyle("wall up to the roof", (72, 72, 72), "#")
_HIDDEN_GOAL = CellStyle("goal that looks like stone", (190, 175, 150), "?")
# A wool color's letter is its initial, unless a more common color has the same one.
_LETTERS = {"light_blue": "A", "pink": "I", "gray": "D", "brown": "N", "black": "K"}


def get_cell_styles(grid_map: Map) -> list[list[CellStyle]]:
    """Return the style of each cell, indexed by the map's row and column (not mirrored)."""
    by_tile = {tile: _HIDDEN_GOAL for chain in grid_map.rules.chains for tile in chain.tiles}
    for tile, color in grid_map.rules.colors:
        letter = _LETTERS.get(color, color[0].upper())
        by_tile[tile] = CellStyle(f"{color} wool", MEAN_COLORS[color], letter)
    by_height = {FLOOR: _FLOOR, int(grid_map.heights.max()): _FULL_WALL}
    return [
        [by_tile.get(tile) or by_height.get(height, _LOW_WALL) for height, tile in row]
        for row in np.dstack([grid_map.heights, grid_map.tiles]).tolist()
    ]


def get_legend_styles(grid_map: Map) -> list[CellStyle]:
    """Return the distinct cell styles of `grid_map`, stone ones first."""
    styles = {style for row in get_cell_styles(grid_map) for style in row}
    return sorted(styles, key=lambda style: style.letter)


def choose_text_color(background: RGB) -> RGB:
    """Return a text color that is legible on `background`."""
    return TEXT_COLOR if sum(background) > 3 * 120 else (255, 255, 255)


def get_cell_center(grid_map: Map, cell: Sequence[int], cell_size: int) -> tuple[float, float]:
    """Return the x and y in pixels of the center of `cell`, a row and a column."""
    row, column = cell
    return (grid_map.heights.shape[1] - column - 0.5) * cell_size, (row + 0.5) * cell_size


def render_top_down(
    grid_map: Map, cell_size: int, route: Sequence[Sequence[int]] = (), *, grid: bool = False
) -> Image.Image:
    """Draw `grid_map` at `cell_size` pixels per cell, with `route` and optional `grid` lines."""
    colors = [[style.color for style in row[::-1]] for row in get_cell_styles(grid_map)]
    pixels = np.array(colors, np.uint8).repeat(cell_size, axis=0).repeat(cell_size, axis=1)
    if grid:
        line_width = max(1, cell_size // 24)
        axis_masks = [np.arange(size) % cell_size < line_width for size in pixels.shape[:2]]
        line_mask = np.logical_or.outer(*axis_masks)
        pixels[line_mask] -= pixels[line_mask] // 8
    image = Image.fromarray(pixels)
    if points := [get_cell_center(grid_map, cell, cell_size) for cell in route]:
        ImageDraw.Draw(image).line(points, ACCENT_COLOR, max(1, cell_size // 6), joint="curve")
    return image
