"""Pattern Matching: go to cyan if two rooms look the same from the start, else to red.

A pattern is a 9-bit number, one bit for each tile of a room: set for yellow, clear for lime.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from memq.errors import InputError
from memq.formats.paper_format import CYAN, LIME, OTHER_CYAN, OTHER_RED, RED, YELLOW
from memq.tasks.base import PresetContext
from memq.tasks.paper import FAST_MANY_MAPS_VALUES, PaperTask, make_choice_chains
from memq.utils.settings import SettingValues
from memq.world.maps import FLOOR, INNER_WALL, OUTER_WALL, Map, MapSet
from memq.world.rules import Rules
from memq.world.settings import MapSettings
from memq.world.splits import SPLITS, Split

PATTERN_COUNT = 512
PATTERNS_PER_SET = 250
VALID_FRACTION = 0.1

_LAYOUT = (
    "###########",
    "#...+++...#",
    "#.........#",
    "#...+.+...#",
    "#++++.++++#",
    "#+++...+++#",
    "###########",
)
_HEIGHTS = np.array(
    [[{"#": OUTER_WALL, "+": INNER_WALL, ".": FLOOR}[cell] for cell in row] for row in _LAYOUT],
    np.uint8,
)
_SPAWNS = np.zeros(_HEIGHTS.shape, np.bool_)
_SPAWNS[2, 5] = True
# The rooms are seen from opposite sides, so the right one is read rotated by 180°.
_ROOMS = np.s_[1:4, 1:4], np.s_[3:0:-1, 9:6:-1]
_BITS = 1 << np.arange(9).reshape(3, 3)

_PAPER_VALUES: SettingValues = {"network.window": 10, "eval.window": 10}
_FAST_VALUES: dict[str, SettingValues] = {
    # Without a curriculum, an agent stays at 50% success by walking straight to one goal.
    "shared": {
        "maps.train": 4500, "acting.initial_map_count": 16, "learner.weight_decay": 0.2,
        "acting.max_random_start_steps": 10, "acting.step_limit": 16,
    },
    "cpu": {
        **FAST_MANY_MAPS_VALUES["cpu"], "steps": 3_000_000,
        "network.filters": 16, "network.units": 64,
        "replay.ratio": 1.5, "learner.td_lambda": 0.7, "learner.discount": 0.95,
    },
    "cuda": {
        **FAST_MANY_MAPS_VALUES["cuda"], "steps": 15_000_000,
        "replay.capacity": 500_000, "learner.learning_rate": 7e-4,
    },
}  # fmt: skip
# With more units or less weight decay, an agent overfits the authors' 500 maps. It generalizes only
# some time after the curriculum has reached all of them.
_FAST_AUTHORS_VALUES: dict[str, SettingValues] = {
    "shared": {"learner.weight_decay": 1, "acting.curriculum_fraction": 0.4},
    "cpu": {
        "steps": 4_000_000, "network.filters": 8, "network.units": 32,
        "learner.learning_rate": 2e-3,
    },
    "cuda": {},
}  # fmt: skip


class PatternMatching(PaperTask):
    """Splits have disjoint patterns."""

    chains = make_choice_chains(CYAN, RED) + make_choice_chains(OTHER_RED, OTHER_CYAN)
    case_names = ("same", "different")
    paper_learning_rates = (2.5, 10, 5, 5, 5)
    supported_settings = ("source", "exclude", "seed")

    def generate_maps(self, split: Split, settings: MapSettings) -> list[Map]:
        excluded_maps = [rooms for maps in self.read_excluded_maps(settings) for rooms in maps]
        if settings.source:
            patterns = _list_valid_patterns(self.read_maps("train", settings.source), settings.seed)
        else:
            patterns = split_patterns(settings.seed, set(list_base_patterns(excluded_maps)))[split]
        rng = np.random.default_rng([settings.seed, SPLITS.index(split)])
        return generate_rooms(patterns, getattr(settings, split), self.make_rules(), rng)

    def build_map_set(self, split: Split, settings: MapSettings) -> MapSet:
        maps = super().build_map_set(split, settings)
        if settings.source is None or split != "train":
            return maps
        # Maps that show a `valid` pattern keep their indices, but no episode samples them.
        held_out = set(_list_valid_patterns(maps, settings.seed))
        is_active = [held_out.isdisjoint(read_patterns(rooms)) for rooms in maps]
        return MapSet(list(maps), np.flatnonzero(is_active).tolist())

    def get_preset_overrides(self, context: PresetContext) -> SettingValues:
        if context.preset == "paper":
            learning_rate = self.get_paper_learning_rate(context.net)
            return _PAPER_VALUES | {"learner.learning_rate": learning_rate}
        values = _FAST_VALUES["shared"] | _FAST_VALUES[context.device]
        if context.maps == "authors":
            values |= _FAST_AUTHORS_VALUES["shared"] | _FAST_AUTHORS_VALUES[context.device]
        return values

    def count_overlap(self, test_maps: MapSet, train_maps: MapSet) -> int:
        """Count the test maps whose two patterns both occur in matching training maps."""
        patterns = set(list_base_patterns(train_maps.select(train_maps.active_indices)))
        return sum(patterns.issuperset(read_patterns(rooms)) for rooms in test_maps)


def build_rooms_map(left_pattern: int, right_pattern: int, rules: Rules) -> Map:
    """Return the map whose rooms show `left_pattern` and `right_pattern`."""
    tiles = np.zeros_like(_HEIGHTS)
    for room, pattern in zip(_ROOMS, (left_pattern, right_pattern), strict=True):
        tiles[room] = np.where(pattern & _BITS, YELLOW, LIME)
    is_match = left_pattern == right_pattern
    tiles[5, 4], tiles[5, 6] = (RED, CYAN) if is_match else (OTHER_RED, OTHER_CYAN)
    return Map(_HEIGHTS, tiles, _SPAWNS, rules)


def read_patterns(rooms: Map) -> list[int]:
    """Return the patterns of the left room and the right room."""
    if rooms.heights.shape != _HEIGHTS.shape:
        raise InputError("a Pattern Matching map must have 7 rows and 11 columns")
    return [int(_BITS[rooms.tiles[room] == YELLOW].sum()) for room in _ROOMS]


def list_base_patterns(maps: Iterable[Map]) -> list[int]:
    """Return the patterns of the matching maps. A non-matching map may hold any other."""
    return sorted({left for left, right in map(read_patterns, maps) if left == right})


def split_patterns(seed: int, excluded: Collection[int]) -> dict[Split, list[int]]:
    """Return disjoint patterns for each split. If too few remain, `unseen` gets fewer."""
    order = np.random.default_rng(seed).permutation(PATTERN_COUNT).tolist()
    allowed = [pattern for pattern in order if pattern not in excluded]
    train, valid = _split_off_valid(allowed[:PATTERNS_PER_SET], seed)
    return {"train": train, "valid": valid, "unseen": allowed[PATTERNS_PER_SET:][:PATTERNS_PER_SET]}


def generate_rooms(
    patterns: Sequence[int], map_count: int | None, rules: Rules, rng: np.random.Generator
) -> list[Map]:
    """Return a matching map and then a non-matching one, for each of `patterns` in turn."""
    if len(patterns) < 2:
        raise InputError("too few patterns are left to make a Pattern Matching set")
    maps = []
    for index in range(map_count or 2 * len(patterns)):
        base_index = index // 2 % len(patterns)
        rooms = [patterns[base_index]] * 2
        if index % 2:
            other_index = (base_index + int(rng.integers(1, len(patterns)))) % len(patterns)
            rooms[rng.integers(2)] = patterns[other_index]
        maps.append(build_rooms_map(rooms[0], rooms[1], rules))
    return maps


def _split_off_valid(patterns: Sequence[int], seed: int) -> tuple[list[int], list[int]]:
    shuffled = np.random.default_rng(seed).permutation(patterns).tolist()
    valid_count = max(2, round(VALID_FRACTION * len(shuffled)))
    return shuffled[valid_count:], shuffled[:valid_count]


def _list_valid_patterns(train_maps: MapSet, seed: int) -> list[int]:
    return _split_off_valid(list_base_patterns(train_maps), seed)[1]
