"""Generates random mazes: a square with scattered walls, two goals and an optional indicator.

A hash of its walls assigns each maze to one of eight buckets, and each split accepts only its own
buckets. So for any seeds and counts, two splits never share a wall layout, even up to rotation.
`unseen` and `large` share a bucket, but differ in size.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numba
import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from memq.errors import InputError
from memq.formats.paper_format import CYAN, OTHER_RED, RED, YELLOW
from memq.tasks.symmetry import compute_canonical_keys, exclude_known_maps
from memq.world.maps import FLOOR, INNER_WALL, OUTER_WALL, Map, MapSet
from memq.world.oracle import Oracle
from memq.world.rules import Rules
from memq.world.splits import SPLITS, Split

_BUCKET_RANGES = {"train": (0, 6), "valid": (6, 7), "unseen": (7, 8), "large": (7, 8)}
_MAX_BATCH_SIZE = 256
_BATCH_CELL_COUNT = 1 << 16
_MAX_DUPLICATES = 200  # consecutive ones, after which a spec's mazes count as exhausted
_MAX_WALL_LENGTH = 3
_NEIGHBOR_OFFSETS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


class MazeSpec(NamedTuple):
    """A distribution of mazes. Those smaller than `side` are padded at the bottom and right."""

    sizes: Sequence[int]
    side: int
    wall_fraction: float
    has_indicator: bool
    rules: Rules
    is_rotation_invariant: bool
    """Whether mazes that differ only by a rotation count as duplicates."""


def generate_mazes(
    specs: Mapping[int, MazeSpec], split: Split, count: int, seed: int, excluded: Sequence[Map]
) -> list[Map]:
    """Return `count` distinct solvable mazes that are not in `excluded`, from `specs` in turn.

    The key of a spec selects its random stream. A smaller `count` gives a prefix of the result.
    """
    streams = [
        _yield_unique_mazes(spec, split, default_rng([seed, SPLITS.index(split), key]), excluded)
        for key, spec in specs.items()
    ]
    mazes = list(islice(chain.from_iterable(zip(*streams, strict=False)), count))
    if len(mazes) < count:
        raise InputError(
            f"only {len(mazes):,} distinct {split} mazes of these sizes were found, not {count:,};"
            " request fewer mazes, or larger sizes"
        )
    return mazes


def _yield_unique_mazes(
    spec: MazeSpec, split: Split, rng: np.random.Generator, excluded: Sequence[Map]
) -> Iterator[Map]:
    seen_keys = {maze.compute_tile_key() for maze in excluded}
    excludes_rotations = excluded and spec.is_rotation_invariant
    excluded_keys = set(compute_canonical_keys(MapSet(excluded)) if excludes_rotations else ())
    duplicate_count = 0
    while duplicate_count < _MAX_DUPLICATES:
        sampled = _sample_solvable_mazes(spec, split, rng)
        allowed = exclude_known_maps(excluded_keys, sampled)
        duplicate_count += len(sampled) - len(allowed)
        for maze in allowed:
            duplicate_count += 1
            if (key := maze.compute_tile_key()) not in seen_keys:
                seen_keys.add(key)
                duplicate_count = 0
                yield maze


def _sample_solvable_mazes(spec: MazeSpec, split: Split, rng: np.random.Generator) -> list[Map]:
    """Sample a batch of mazes, and return those that are solvable from every start.

    A maze must be solvable with either indicator color, or its walls would predict the color.
    """
    batch_size = min(_MAX_BATCH_SIZE, 1 + _BATCH_CELL_COUNT // spec.side**2)
    width = spec.side + (4 if spec.has_indicator else 2)
    heights = np.full((batch_size, spec.side + 2, width), OUTER_WALL, np.uint8)
    heights[:, 1:-1, 1:-1] = INNER_WALL
    tiles = np.zeros_like(heights)
    spawns = np.zeros(heights.shape, np.bool_)
    _fill_mazes(
        heights, tiles, spawns, rng.choice(spec.sizes, batch_size), spec.wall_fraction,
        spec.has_indicator, *_BUCKET_RANGES[split], 4 if spec.is_rotation_invariant else 1, rng,
    )  # fmt: skip

    lime_tiles = np.where(tiles, tiles + (OTHER_RED - RED), 0)
    variants = [
        [Map(*grids, spec.rules) for grids in zip(heights, variant_tiles, spawns, strict=True)]
        for variant_tiles in ((tiles, lime_tiles) if spec.has_indicator else (tiles,))
    ]
    is_solvable = np.all([Oracle(MapSet(maps)).winnable_share() == 1 for maps in variants], axis=0)
    variant_indices = rng.integers(len(variants), size=batch_size)
    return [variants[variant_indices[index]][index] for index in np.flatnonzero(is_solvable)]


@numba.njit(cache=True)
def _fill_mazes(
    heights: NDArray[np.uint8], tiles: NDArray[np.uint8], spawns: NDArray[np.bool_],
    sizes: NDArray[np.int64], wall_fraction: float, has_indicator: bool,
    first_bucket: int, end_bucket: int, rotation_count: int, rng: np.random.Generator,
) -> None:  # fmt: skip
    """Write a maze of each of `sizes` into the (maze, row, column) grids, by rejection sampling.

    An indicator is yellow, and lies in a two-cell corridor to the right of the middle row.
    """
    for maze, size in enumerate(sizes):
        middle = size // 2 + 1
        while True:
            floor = _sample_floor(size, wall_fraction, rng)
            is_in_split = first_bucket <= _compute_hash_bucket(floor, rotation_count) < end_bucket
            if is_in_split and (floor[middle, size] or not has_indicator):
                break
        for row in range(1, size + 1):
            for column in range(1, size + 1):
                if floor[row, column]:
                    heights[maze, row, column] = FLOOR
                    spawns[maze, row, column] = not has_indicator
        for goal in (RED, CYAN):
            while True:
                row, column = 1 + _sample_integer(size, rng), 1 + _sample_integer(size, rng)
                if floor[row, column] and not tiles[maze, row, column]:
                    break
            tiles[maze, row, column] = goal
            spawns[maze, row, column] = False
        if has_indicator:
            heights[maze, middle, size + 1] = heights[maze, middle, size + 2] = FLOOR
            tiles[maze, middle, size + 1] = YELLOW
            spawns[maze, middle, size + 2] = True


@numba.njit(cache=True)
def _sample_floor(size: int, wall_fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return a connected floor mask with a border and short, straight walls one block thick."""
    floor = np.zeros((size + 2, size + 2), np.bool_)
    floor[1:-1, 1:-1] = True
    parents = np.arange(floor.size)
    for cell, is_floor in enumerate(floor.flat):
        parents[cell] *= is_floor  # the border is one component, whose root is cell 0
    wall_count = 0
    target_count = int(wall_fraction * size * size * (0.8 + 0.4 * rng.random()) + 0.5)
    for _ in range(20 * size * size):  # bounded, since a dense maze may allow no further wall
        row, column = 1 + _sample_integer(size, rng), 1 + _sample_integer(size, rng)
        is_vertical = _sample_integer(2, rng)
        for _ in range(1 + _sample_integer(_MAX_WALL_LENGTH, rng)):
            if wall_count == target_count:
                return floor
            if not floor[row, column] or not _try_add_wall(floor, parents, row, column):
                break
            wall_count += 1
            row += is_vertical
            column += 1 - is_vertical
    return floor


@numba.njit(cache=True, inline="always")
def _try_add_wall(floor: NDArray[np.bool_], parents: NDArray, row: int, column: int) -> bool:
    """Make the cell a wall and return True, unless that thickens a wall or disconnects the floor.

    `parents` is a union-find forest of the wall cells, with 8-connectivity. The floor would be
    disconnected exactly if two separate runs of wall around the cell are in the same component.
    """
    width = floor.shape[1]
    wall_bits = 0
    for bit, (down, right) in enumerate(_NEIGHBOR_OFFSETS):
        wall_bits |= (not floor[row + down, column + right]) << bit
    wall_bits |= wall_bits << 8  # repeated, so that shifts wrap around
    for bit in range(0, 8, 2):
        if (wall_bits >> bit) & 0b111 == 0b111:  # the cell would complete a 2 × 2 block
            return False
        if (wall_bits >> bit) & 0b101 == 0b101:  # diagonally adjacent walls are one run
            wall_bits |= 0x0202 << bit
    first = second = third = fourth = -1  # the roots of the runs, of which there are at most four
    for bit, (down, right) in enumerate(_NEIGHBOR_OFFSETS):
        if (wall_bits >> bit) & 0b11 == 0b01:
            root = (row + down) * width + column + right
            while parents[root] != root:
                parents[root] = parents[parents[root]]
                root = parents[root]
            if root in (first, second, third):
                return False
            first, second, third, fourth = root, first, second, third
    floor[row, column] = False
    for root in (first, second, third, fourth):
        if root >= 0:
            parents[root] = row * width + column
    return True


@numba.njit(cache=True)
def _compute_hash_bucket(floor: NDArray[np.bool_], rotation_count: int) -> int:
    """Return the top 3 bits of the sum of the hashes of `rotation_count` rotations of `floor`.

    With all four rotations, the result is rotation invariant.
    """
    total = np.uint64(0)
    last = len(floor) - 1
    for rotation in range(rotation_count):
        state = np.uint64(0)
        for row in range(len(floor)):
            for column in range(len(floor)):
                down, right = (column, last - row) if rotation % 2 else (row, column)
                is_floor = floor[down, right] if rotation < 2 else floor[last - down, last - right]
                state = (state ^ (state >> np.uint64(29))) + np.uint64(1 + is_floor)
                state *= np.uint64(0x9E3779B97F4A7C15)
        total += state
    return np.int64(total >> np.uint64(61)).item()


@numba.njit(cache=True)
def _sample_integer(end: int, rng: np.random.Generator) -> int:
    """Sample from `range(end)`. In numba, `rng.integers` allocates an array on every call."""
    return int(rng.random() * end)
