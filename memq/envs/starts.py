"""The start states of grid episodes: for evaluation, and for Gymnasium's reset options."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memq.errors import InputError, make_unknown_name_error
from memq.world import engine
from memq.world.engine import EnvState
from memq.world.maps import MapSet

_SMALL_SET_MAP_COUNT = 125
_MAX_DEFAULT_EPISODE_COUNT = 2000
_RESET_OPTIONS = ("map", "cell", "yaw")


def make_eval_starts(maps: MapSet, count: int | None, seed: int) -> EnvState:
    """Return `count` starts: passes over `maps` in one shuffled order, each rotated by 90° more.

    By default a small set gets four passes, and a larger one a single pass.
    """
    map_count = len(maps.active_indices)
    if count is None:
        is_small = map_count <= _SMALL_SET_MAP_COUNT
        count = 4 * map_count if is_small else min(map_count, _MAX_DEFAULT_EPISODE_COUNT)
    rng = np.random.default_rng(seed)
    order = rng.permutation(maps.active_indices)
    first_turns = rng.integers(4, size=map_count)
    passes, positions = np.divmod(np.arange(count), map_count)
    floor_indices = engine.sample_spawns(maps, rng, order[positions])
    return engine.make_start_state(maps, floor_indices, (first_turns[positions] + passes) % 4)


def find_candidate_maps(maps: MapSet, options: dict[str, Any]) -> NDArray[np.int64]:
    """Validate the reset `options`, and return the indices of the maps that they allow."""
    for name in options.keys() - _RESET_OPTIONS:
        raise make_unknown_name_error("reset option", name, _RESET_OPTIONS)
    index, cell, yaw = map(options.get, _RESET_OPTIONS)
    if cell is not None and (np.shape(cell) != (2,) or np.asarray(cell).dtype.kind not in "iu"):
        raise InputError(f"cell must be two integers, row and column, not {cell!r}")
    if yaw not in (None, *range(-360, 361, 90)):
        raise InputError(f"yaw must be a multiple of 90 from -360 to 360, not {yaw!r}")
    if index is not None:
        if not 0 <= operator.index(index) < len(maps):
            raise InputError(f"there is no map {index}; the indices are 0 to {len(maps) - 1}")
        return np.array([index])
    candidates = maps.active_indices if cell is None else maps.find_maps_with_floor(*cell)
    if not len(candidates):
        raise InputError(f"no map has floor at cell {cell}")
    return candidates


def sample_start(maps: MapSet, rng: np.random.Generator, options: dict[str, Any]) -> EnvState:
    """Return a state with the `map`, `cell` and `yaw` in `options`. Sample the rest uniformly."""
    candidates = find_candidate_maps(maps, options) if options else maps.active_indices
    index, cell, yaw = map(options.get, _RESET_OPTIONS)
    if index is None:
        index = candidates[rng.integers(len(candidates))]
    if cell is None:
        floor_index = engine.sample_spawns(maps, rng, index)
    else:
        floor_index = maps.get_floor_index(index, *cell)
    quarter_turns = rng.integers(4) if yaw is None else int(yaw) // 90 % 4
    return engine.make_start_state(maps, floor_index, quarter_turns)
