"""Blocks, poses and terrain. +x is east, +y is up and +z is south."""

import itertools
import re
from typing import NamedTuple

import numpy as np

CHUNK_SIZE = 16
WORLD_HEIGHT = 256

# Mean texture colors before Minecraft 1.12. Wool is keyed by its color name, and "other" is the
# fallback for unlisted blocks.
BLOCK_COLORS = {
    "air": (0, 0, 0),
    "stone": (125, 125, 125),
    "white": (221, 221, 221),
    "orange": (219, 125, 62),
    "magenta": (179, 80, 188),
    "light_blue": (107, 138, 201),
    "yellow": (177, 166, 39),
    "lime": (65, 174, 56),
    "pink": (208, 132, 153),
    "gray": (64, 64, 64),
    "silver": (154, 161, 161),
    "cyan": (46, 110, 137),
    "purple": (126, 61, 181),
    "blue": (46, 56, 141),
    "brown": (79, 50, 31),
    "green": (53, 70, 27),
    "red": (150, 52, 48),
    "black": (25, 22, 22),
    "bedrock": (84, 84, 84),
    "dirt": (134, 96, 67),
    "grass": (89, 125, 56),
    "other": (255, 0, 255),
}
BLOCK_IDS = {name: block_id for block_id, name in enumerate(BLOCK_COLORS)}
AIR = BLOCK_IDS["air"]
_NAMES_BY_MINECRAFT_ID = {"0": "air", "1": "stone", "2": "grass", "3": "dirt", "7": "bedrock"}
_LAYER_PATTERN = re.compile(r"(?:(?P<count>\d+)[*x])?(?:minecraft:)?(?P<block>\w+)")


class Pose(NamedTuple):
    """The position of the player's feet, and the view angles in degrees.

    Yaw 0 faces +z and yaw 90 faces -x. A positive pitch faces down.
    """

    x: float
    y: float
    z: float
    yaw: float = 0.0
    pitch: float = 0.0

    @property
    def chunk(self):
        """The chunk coordinates (x, z) of this position."""
        return int(self.x // CHUNK_SIZE), int(self.z // CHUNK_SIZE)


class Cuboid(NamedTuple):
    """An axis-aligned box filled with one block type."""

    low: tuple[int, int, int]
    high: tuple[int, int, int]  # inclusive
    block_name: str


def parse_flat_layers(generator):
    """Return the block names, bottom first, of a `generator` string such as "3;7,2*3,2;1;"."""
    layers_field = [*generator.split(";"), ""][1]
    matches = [_LAYER_PATTERN.fullmatch(layer) for layer in layers_field.split(",")]
    if not all(matches):
        return ["bedrock", "dirt", "dirt", "grass"]  # the game's fallback
    return [
        _NAMES_BY_MINECRAFT_ID.get(match["block"], match["block"])
        for match in matches
        for _ in range(int(match["count"] or 1))
    ]


class Terrain:
    """Infinite flat layers with cuboids drawn on them. Immutable, so usable as a cache key."""

    def __init__(self, layers=(), chunks=None):
        self.layers = layers
        self.chunks = chunks or {}
        self.default_chunk = np.zeros((CHUNK_SIZE, WORLD_HEIGHT, CHUNK_SIZE), np.uint8)
        for y, block_name in enumerate(layers):
            self.default_chunk[:, y] = _get_block_id(block_name)

    def with_cuboids(self, cuboids):
        """Return a copy of this terrain with `cuboids` drawn in order."""
        chunks = {key: chunk.copy() for key, chunk in self.chunks.items()}
        for (x1, y1, z1), (x2, y2, z2), block_name in cuboids:
            x_range = range(x1 // CHUNK_SIZE, x2 // CHUNK_SIZE + 1)
            z_range = range(z1 // CHUNK_SIZE, z2 // CHUNK_SIZE + 1)
            for key in itertools.product(x_range, z_range):
                if key not in chunks:
                    chunks[key] = self.default_chunk.copy()
                x_offset = key[0] * CHUNK_SIZE
                z_offset = key[1] * CHUNK_SIZE
                x_slice = _make_inclusive_slice(x1 - x_offset, x2 - x_offset)
                y_slice = _make_inclusive_slice(y1, y2)
                z_slice = _make_inclusive_slice(z1 - z_offset, z2 - z_offset)
                chunks[key][x_slice, y_slice, z_slice] = _get_block_id(block_name)
        return Terrain(self.layers, chunks)

    def get_region(self, center_chunk, radius):
        """Return the block ids within `radius` chunks of `center_chunk`, and their low corner.

        The block ids are one array indexed by (x, y, z). The corner is in world coordinates.
        """
        x_range, z_range = (range(center - radius, center + radius + 1) for center in center_chunk)
        block_ids = np.block([[[self._get_chunk(x, z) for z in z_range]] for x in x_range])
        return block_ids, np.array([x_range[0] * CHUNK_SIZE, 0, z_range[0] * CHUNK_SIZE])

    def _get_chunk(self, chunk_x, chunk_z):
        return self.chunks.get((chunk_x, chunk_z), self.default_chunk)


def _get_block_id(block_name):
    return BLOCK_IDS.get(block_name, BLOCK_IDS["other"])


def _make_inclusive_slice(first, last):
    return slice(max(first, 0), max(last + 1, 0))
