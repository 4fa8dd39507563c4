"""Checks the maps that a task's Python code returns, before a `MapSet` relies on them."""

from collections.abc import Sequence

import numpy as np

from memq.errors import InputError, make_unknown_name_error
from memq.world.maps import MAX_SIDE, Map
from memq.world.rules import MAX_STEP_LIMIT, TILE_ID_COUNT, WOOL_COLORS, Rules


def check_maps(maps: Sequence[Map]) -> None:
    """Raise InputError if one of `maps` has grids of the wrong type or shape, or invalid rules."""
    for index, (heights, tiles, spawns, _) in enumerate(maps):
        if (heights.dtype, tiles.dtype, spawns.dtype) != (np.uint8, np.uint8, np.bool_):
            raise InputError(f"map {index}: heights and tiles must be uint8, and spawns bool")
        if heights.ndim != 2 or not heights.shape == tiles.shape == spawns.shape:
            raise InputError(f"map {index}: heights, tiles and spawns must have one 2-D shape")
        if max(heights.shape) > MAX_SIDE:
            raise InputError(f"map {index}: shape {heights.shape} has a side over {MAX_SIDE}")
    for rules in {id(grid.rules): grid.rules for grid in maps}.values():
        _check_rules(rules)


def _check_rules(rules: Rules) -> None:
    if not 1 <= rules.step_limit <= MAX_STEP_LIMIT:
        raise InputError(f"step_limit={rules.step_limit} must be 1 to {MAX_STEP_LIMIT}")
    for tile, color in rules.colors:
        if color not in WOOL_COLORS:
            raise make_unknown_name_error("color", color, WOOL_COLORS)
        if not 0 <= tile < TILE_ID_COUNT:
            raise InputError(f"colors has tile id {tile}, which must be below {TILE_ID_COUNT}")
    for chain in rules.chains:
        if not chain.tiles or len(chain.tiles) != len(chain.rewards):
            raise InputError(f"{chain} must have at least one tile, and one reward for each")
        if not all(0 <= tile < TILE_ID_COUNT for tile in chain.tiles):
            raise InputError(f"{chain} must have tile ids from 0 to {TILE_ID_COUNT - 1}")
