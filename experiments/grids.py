"""Loads the sweep files in experiments/sweeps."""

from pathlib import Path

from memq.config.sweep_grid import Grid, read_grids
from memq.formats.file_tree import PAPER

SWEEPS = ("authors", "generated", "networks", "paper-memory", "paper-curve")
"""The sweeps that `python -m experiments` runs."""

_SWEEP_DIRECTORY = Path(__file__).parent / "sweeps"
_MAP_KEYS = ("maps.source", "maps.exclude")


def load_grids(sweep: str, overrides: Grid | None = None, archive: str = PAPER) -> list[Grid]:
    """Return the grids of `sweep`, reading the authors' maps from `archive`.

    In `overrides`, `task` and `net` select among the file's values. Other keys replace them.
    """
    overrides = overrides or {}
    grids = []
    for grid in read_grids(_SWEEP_DIRECTORY / f"{sweep}.yaml"):
        map_paths: Grid = {key: [archive] for key in _MAP_KEYS if grid.get(key) == [PAPER]}
        selection = {
            key: [value for value in grid[key] if value in overrides.get(key, grid[key])]
            for key in ("task", "net")
        }
        if all(selection.values()):
            grids.append(grid | map_paths | overrides | selection)
    return grids
