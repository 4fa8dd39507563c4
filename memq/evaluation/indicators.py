"""Indicators: colored tiles that give no reward, and so can only serve as cues."""

import copy
from collections import deque

import numpy as np
from numpy.typing import NDArray

from memq.camera.voxel import VoxelCamera
from memq.world.maps import FLOOR, HEADINGS, Map, MapSet
from memq.world.rules import TILE_ID_COUNT, Rules


def find_indicator_tiles(rules: Rules) -> list[int]:
    """Return the ids of the colored tiles that `rules` do not reward.

    The authors' files give an indicator a reward chain too, whose reward is the step penalty.
    """
    goal_tiles: set[int] = set()
    for chain in rules.chains:
        if chain.is_terminal or set(chain.rewards) != {rules.penalty}:
            goal_tiles.update(chain.tiles)
    return [tile for tile, _ in rules.colors if tile not in goal_tiles]


def compute_indicator_distance(grid_map: Map) -> int | None:
    """Return the fewest moves from the indicator to the correct goal, or a sequence's first goal.

    Return None unless `grid_map` has exactly one indicator, and a path from it to such a goal.
    """
    indicators = np.argwhere(np.isin(grid_map.tiles, find_indicator_tiles(grid_map.rules))).tolist()
    if len(indicators) != 1 or grid_map.heights[*indicators[0]] != FLOOR:
        return None
    present_tiles = set(grid_map.tiles.ravel().tolist())
    goal_tiles = {
        chain.tiles[0]
        for chain in grid_map.rules.chains
        if chain.is_terminal and chain.rewards[-1] > 0 and present_tiles.issuperset(chain.tiles)
    }
    tiles = grid_map.tiles.tolist()
    is_open = (grid_map.heights == FLOOR).tolist()  # floor cells that are not yet queued
    headings = HEADINGS.tolist()
    queue = deque([(*indicators[0], 0)])
    while queue:
        row, column, distance = queue.popleft()
        if tiles[row][column] in goal_tiles:
            return distance
        for row_step, column_step in headings:
            if is_open[row + row_step][column + column_step]:
                is_open[row + row_step][column + column_step] = False
                queue.append((row + row_step, column + column_step, distance + 1))
    return None


def shows_indicator(
    maps: MapSet, poses: NDArray[np.int64], frame_shape: tuple[int, ...]
) -> NDArray[np.bool_]:
    """Return, for each of `poses` (N,), whether any pixel changes if the indicators become stone.

    The built-in camera is used for Minecraft frames too, since both have the same geometry.
    """
    tile_tables = np.tile(np.arange(TILE_ID_COUNT, dtype=np.uint8), (len(maps.rules), 1))
    for table, rules in zip(tile_tables, maps.rules, strict=True):
        table[find_indicator_tiles(rules)] = 0
    masked_maps = copy.copy(maps)
    masked_maps.tiles = tile_tables[np.repeat(maps.map_rules, np.diff(maps.first_cell)), maps.tiles]

    distinct_poses, inverse = np.unique(poses, return_inverse=True)
    height, width, _ = frame_shape
    frames = VoxelCamera(maps, height, width).render(distinct_poses)
    masked_frames = VoxelCamera(masked_maps, height, width).render(distinct_poses)
    return (frames != masked_frames).any(axis=(1, 2, 3))[inverse]
