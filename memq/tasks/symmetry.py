"""Reflections of mazes, which augment a training set, and rotations, which count as duplicates."""

from collections.abc import Collection, Iterable

import numpy as np

from memq.world.maps import FLOOR, Map, MapSet

CanonicalKey = tuple[int, bytes]


def reflect_map(maze: Map) -> Map:
    """Reverse the rows of `maze`. Padding stays at the bottom, and an indicator on the right."""
    last_row = np.nonzero(maze.heights == FLOOR)[0].max()
    rows = np.r_[0, last_row:0:-1, last_row + 1 : len(maze.heights)]
    return Map(maze.heights[rows], maze.tiles[rows], maze.spawns[rows], maze.rules)


def add_reflections(mazes: MapSet, held_out: Iterable[MapSet]) -> MapSet:
    """Return `mazes` at their original indices, followed by their reflections.

    A reflection is omitted if it equals a map in `mazes` or `held_out`, up to rotation.
    """
    known_keys = {key for maps in (mazes, *held_out) for key in compute_canonical_keys(maps)}
    return MapSet([*mazes, *exclude_known_maps(known_keys, [reflect_map(maze) for maze in mazes])])


def exclude_known_maps(known_keys: Collection[CanonicalKey], mazes: list[Map]) -> list[Map]:
    """Return the `mazes` whose canonical key is not in `known_keys`."""
    if not (known_keys and mazes):
        return mazes
    keys = compute_canonical_keys(MapSet(mazes))
    return [maze for maze, key in zip(mazes, keys, strict=True) if key not in known_keys]


def compute_canonical_keys(mazes: MapSet) -> list[CanonicalKey]:
    """Return a key for each of `mazes` that is invariant under rotations by 90°.

    The initial yaw is random, so an agent cannot distinguish a maze from its rotations.
    """
    keys = []
    for layout_key in mazes.compute_layout_keys():
        rows, columns, materials = np.frombuffer(layout_key, np.uint16).reshape(-1, 3).T
        floor = np.zeros((np.ptp(rows) + 1, np.ptp(columns) + 1), np.uint8)
        floor[rows - rows.min(), columns - columns.min()] = 1 + materials
        rotations = floor, floor[::-1].T, floor[::-1, ::-1], floor.T[::-1]
        keys.append(min((len(rotation), rotation.tobytes()) for rotation in rotations))
    return keys
