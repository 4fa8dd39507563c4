"""A map, and a set of maps stored in flat arrays for the engine and the cameras.

A *cell* is any square of a grid. A *cell index* counts all cells of a set, and a *floor index*
only its floor cells. A *pose* is one integer, `floor_index * VIEW_COUNT + view`, where
`view = 2 * (yaw // 90) + pitch // 45`.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from memq.errors import InputError
from memq.world.rules import TILE_ID_COUNT, WOOL_COLORS, Rules, compile_rules, serialize_rules

FLOOR, INNER_WALL, OUTER_WALL = 1, 3, 5  # column heights, in blocks
MAX_HEIGHT = 16
MAX_SIDE = 512
MAX_MAPS = 1_000_000
MAX_CELLS = 64_000_000  # in a set of maps whose size the user chooses
MAX_ERRORS = 200  # reported for one task file or map set
VIEW_COUNT = 8
HEADINGS = np.array([(0, 1), (-1, 0), (0, -1), (1, 0)])  # (row, column) at yaw 0, 90, 180, 270
STAY = len(HEADINGS)  # the column of `MapSet.neighbors` that holds the cell itself


class Map(NamedTuple):
    """Three (row, column) grids, and their rules. Row is Minecraft's x, and column its z."""

    heights: NDArray[np.uint8]
    tiles: NDArray[np.uint8]
    spawns: NDArray[np.bool_]
    rules: Rules

    @property
    def pose_count(self) -> int:
        return int((self.heights == FLOOR).sum()) * VIEW_COUNT

    def compute_tile_key(self) -> bytes:
        """Return a key that is equal for maps that differ only in padding, spawns or rules."""
        rows, columns = np.nonzero(self.heights == FLOOR)
        return np.array([rows, columns, self.tiles[rows, columns]], np.uint16).tobytes()


class GridViolation(NamedTuple):
    """An invalid value in the `heights` or `spawns` grid of one map of a set."""

    map_index: int
    grid: str
    message: str


class MapError(InputError):
    """A set has invalid maps. The message describes the first violation."""

    def __init__(self, violations: list[GridViolation]) -> None:
        super().__init__("map {}, {}: {}".format(*violations[0]))
        self.violations = violations


class MapSet:
    """Maps in a fixed order, stored in flat arrays.

    Each `first_*` array holds offsets, followed by the total: the cells of map `i` are
    `first_cell[i]:first_cell[i + 1]`.

    Attributes:
        active_indices: The maps that episodes and evaluation sample from. By default, all.
        rules: The distinct rules. `first_automaton_state` has the initial state of each.
        map_rules: For each map, its index into `rules`.
        sizes: For each map, its last row with floor: a corridor's length, or a maze's side
            without padding.
        floor_cell, floor_map, floor_tile: For each floor index, its cell index, map and tile id.
        neighbors: (floor, 5): the floor index after a move along each of `HEADINGS`, or `STAY`.
        spawn_floors: The floor index of each spawn cell.
    """

    def __init__(self, maps: Sequence[Map], active_indices: Sequence[int] | None = None) -> None:
        self.active_indices = (
            np.arange(len(maps)) if active_indices is None else np.array(active_indices, np.int64)
        )
        if not len(self.active_indices):
            raise InputError("a set of maps must contain at least one map")
        self.rules, self.map_rules = _deduplicate_rules([grid.rules for grid in maps])
        self.automaton, self.first_automaton_state = compile_rules(self.rules)

        # Indexed by map.
        self.step_limits = np.array([rules.step_limit for rules in self.rules])[self.map_rules]
        self.shapes = np.array([grid.heights.shape for grid in maps], np.int64)
        self.first_cell = np.append(0, np.cumsum(self.shapes.prod(axis=1)))

        # Indexed by cell.
        self.heights = np.concatenate([grid.heights.ravel() for grid in maps], dtype=np.uint8)
        self.tiles = np.concatenate([grid.tiles.ravel() for grid in maps], dtype=np.uint8)
        self.spawns = np.concatenate([grid.spawns.ravel() for grid in maps], dtype=np.bool_)
        self.roof_heights = np.maximum.reduceat(self.heights, self.first_cell[:-1])
        self._check_grids()

        # Indexed by floor index.
        self.floor_cell = np.flatnonzero(self.heights == FLOOR)
        self.first_floor = np.searchsorted(self.floor_cell, self.first_cell)
        self.floor_map = np.repeat(np.arange(len(maps), dtype=np.int32), np.diff(self.first_floor))
        self.floor_tile = self.tiles[self.floor_cell]
        self.neighbors = self._find_neighbors()

        self.spawn_floors = np.flatnonzero(self.spawns[self.floor_cell])
        self.first_spawn = np.searchsorted(self.spawn_floors, self.first_floor)
        self.sizes = self.get_position(self.first_floor[1:] - 1)[0]

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, index: int) -> Map:
        index = range(len(self))[index]
        cells = slice(self.first_cell[index], self.first_cell[index + 1])
        shape = self.shapes[index]
        return Map(
            self.heights[cells].reshape(shape),
            self.tiles[cells].reshape(shape),
            self.spawns[cells].reshape(shape),
            self.rules[self.map_rules[index]],
        )

    def __iter__(self) -> Iterator[Map]:
        return self.select(range(len(self)))

    def select(self, indices: Iterable[int]) -> Iterator[Map]:
        """Iterate over the maps at `indices`."""
        return (self[index] for index in indices)

    @property
    def pose_count(self) -> int:
        return len(self.floor_cell) * VIEW_COUNT

    def get_poses(self, map_index: int) -> NDArray[np.int64]:
        """Return all poses of the map at `map_index`, in ascending order."""
        first_pose, end_pose = self.first_floor[[map_index, map_index + 1]] * VIEW_COUNT
        return np.arange(first_pose, end_pose)

    def get_map_index(self, pose: Any) -> Any:
        """Return the map index of `pose`, a scalar or an array."""
        return self.floor_map[pose // VIEW_COUNT]

    def get_position(self, floor_index: Any) -> tuple[Any, Any]:
        """Return the row and column of `floor_index`: a scalar, an array or a slice."""
        map_index = self.floor_map[floor_index]
        offset = self.floor_cell[floor_index] - self.first_cell[map_index]
        return divmod(offset, self.shapes[map_index, 1])

    def get_floor_index(self, map_index: int, row: int, column: int) -> int:
        """Return the floor index of (`row`, `column`), or raise InputError if it is not floor."""
        row_count, width = self.shapes[map_index]
        cell = self.first_cell[map_index] + row * width + column
        if not (0 <= row < row_count and 0 <= column < width and self.heights[cell] == FLOOR):
            raise InputError(f"cell ({row}, {column}) of map {map_index} is not floor")
        return int(np.searchsorted(self.floor_cell, cell))

    def find_maps_with_floor(self, row: int, column: int) -> NDArray[np.int64]:
        """Return the indices of the active maps that have floor at (`row`, `column`)."""
        row_counts, widths = self.shapes[self.active_indices].T
        in_bounds = (row >= 0) & (row < row_counts) & (column >= 0) & (column < widths)
        indices = self.active_indices[in_bounds]
        cells = self.first_cell[indices] + row * self.shapes[indices, 1] + column
        return indices[self.heights[cells] == FLOOR]

    def compute_material_table(self) -> NDArray[np.uint8]:
        """Return (rules, tile id) materials: 0 for stone, else 1 + the index in `WOOL_COLORS`."""
        materials = np.zeros((len(self.rules), TILE_ID_COUNT), np.uint8)
        for rules_index, rules in enumerate(self.rules):
            for tile, color in rules.colors:
                materials[rules_index, tile] = 1 + WOOL_COLORS.index(color)
        return materials

    def compute_layout_keys(self) -> list[bytes]:
        """Return a key for each map that depends on its floor and colors, but not on tile ids.

        A key holds the (row, column, material) of each floor cell, as uint16.
        """
        materials = self.compute_material_table()[self.map_rules[self.floor_map], self.floor_tile]
        cells = np.stack([*self.get_position(slice(None)), materials], axis=1).astype(np.uint16)
        return [cells[first:end].tobytes() for first, end in pairwise(self.first_floor.tolist())]

    def compute_digest(self) -> str:
        """Return a hash of the maps and their rules. Runs store it, so it must never change."""
        hasher = xxhash.xxh3_128(serialize_rules(self.rules).encode())
        grids = self.heights, self.tiles, self.spawns
        for array in (self.shapes, self.map_rules, self.active_indices, *grids):
            hasher.update(array.tobytes())
        return hasher.hexdigest()

    def _find_neighbors(self) -> NDArray[np.int32]:
        floor_indices = np.arange(len(self.floor_cell), dtype=np.int32)
        cell_floor = np.full(len(self.heights), -1, np.int32)
        cell_floor[self.floor_cell] = floor_indices
        widths = self.shapes[self.floor_map, 1]
        targets = (cell_floor[self.floor_cell + down * widths + right] for down, right in HEADINGS)
        neighbors = [np.where(target < 0, floor_indices, target) for target in targets]
        return np.stack([*neighbors, floor_indices], axis=1)

    def _check_grids(self) -> None:
        """Raise MapError if a map has no valid spawn, or if a move or a ray could leave it."""
        get_border_mask = functools.cache(_make_border_mask)
        is_border = np.concatenate([get_border_mask(*shape) for shape in self.shapes.tolist()])
        roofs = np.repeat(self.roof_heights, np.diff(self.first_cell))
        checks = [
            ("heights", (self.heights < FLOOR) | (self.heights > MAX_HEIGHT),
             f"a height must be {FLOOR} to {MAX_HEIGHT}"),
            ("heights", is_border & ((self.heights < roofs) | (self.heights < INNER_WALL)),
             f"the border must be as high as the highest column, and at least {INNER_WALL}"),
            ("spawns", self.spawns & (self.heights != FLOOR), "a start must be on the floor"),
        ]  # fmt: skip
        violations = []
        for grid, is_invalid, reason in checks:
            for cell in np.flatnonzero(is_invalid)[:MAX_ERRORS]:
                index = int(np.searchsorted(self.first_cell, cell, side="right")) - 1
                row, column = divmod(cell - self.first_cell[index], self.shapes[index, 1])
                message = f"row {row}, column {column}: {reason}"
                violations.append(GridViolation(index, grid, message))
        has_spawn = np.logical_or.reduceat(self.spawns, self.first_cell[:-1])
        for index in np.flatnonzero(~has_spawn)[:MAX_ERRORS].tolist():
            violations.append(GridViolation(index, "spawns", "no cell is marked as a start"))
        if violations:
            raise MapError(violations)


def _deduplicate_rules(all_rules: Sequence[Rules]) -> tuple[tuple[Rules, ...], NDArray[np.int32]]:
    """Return the distinct rules, and for each of `all_rules` its index among them.

    Rules are grouped by identity first: hashing them once per map would dominate `MapSet()`.
    """
    by_id = {id(rules): rules for rules in all_rules}
    indices: dict[Rules, int] = {}
    index_by_id = {key: indices.setdefault(rules, len(indices)) for key, rules in by_id.items()}
    return tuple(indices), np.array([index_by_id[id(rules)] for rules in all_rules], np.int32)


def _make_border_mask(row_count: int, width: int) -> NDArray[np.bool_]:
    mask = np.ones((row_count, width), np.bool_)
    mask[1:-1, 1:-1] = False
    return mask.ravel()
