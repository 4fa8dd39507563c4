"""I-Maze: an indicator at one end of a corridor selects the correct goal at the other end."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from memq.formats.paper_format import CYAN, LIME, OTHER_CYAN, OTHER_RED, RED, YELLOW
from memq.tasks.base import PresetContext
from memq.tasks.paper import FAST_CPU_VALUES, INDICATOR_CHAINS, PaperTask
from memq.tasks.sizes import check_cell_count, parse_sizes
from memq.utils.settings import SettingValues
from memq.world.maps import FLOOR, INNER_WALL, OUTER_WALL, VIEW_COUNT, Map, MapSet
from memq.world.rules import Rules
from memq.world.settings import MapSettings
from memq.world.splits import Split

LENGTHS: dict[Split, Sequence[int]] = {
    "train": (5, 7, 9),
    "valid": (3, 12, 22, 33, 44),
    "unseen": (4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 35, 40),  # the paper's Table 1
}
_WIDTH = 7
_CORRIDOR_COLUMN = 3

_PAPER_VALUES: SettingValues = {"network.window": 12, "eval.window": 50}
_FAST_VALUES: dict[str, SettingValues] = {
    "shared": {
        "minutes": 5, "acting.epsilon": 0.5, "learner.weight_decay": 0.3,
        # Long random starts cover the poses that the agent reaches at other corridor lengths.
        "acting.max_random_start_steps": 24,
    },
    "cpu": {
        **FAST_CPU_VALUES, "steps": 1_000_000, "network.units": 48,
        # A random walk seldom reaches a goal, so repeat actions, and prioritize such episodes.
        "acting.env_count": 64, "acting.action_repeat_probability": 0.4,
        "replay.priority_exponent": 1, "replay.importance_exponent": 0,
        "replay.capacity": 40_000, "replay.ratio": 1.5,
        "learner.batch_size": 32, "learner.target_update_rate": 0.3,
        # Frames of a shorter corridor differ from the training frames by a few pixels.
        "learner.pixel_noise": 14,
    },
    "cuda": {"steps": 550_000, "learner.learning_rate": 7e-4},
}  # fmt: skip


class IMaze(PaperTask):
    """A yellow indicator makes the red goal correct, and a lime one the cyan goal."""

    chains = INDICATOR_CHAINS
    paper_learning_rates = (2.5, 5, 5, 5, 5)
    # The test lengths are fixed by the paper's Table 1, so `exclude` has nothing to exclude.
    supported_settings = ("source", "exclude", "seed", "sizes")
    min_size = 3
    size_name = "length"
    tests_on_training_maps = True
    has_junction = True

    def generate_maps(self, split: Split, settings: MapSettings) -> list[Map]:
        """Return one map per length and indicator color, cycled up to the split's map count."""
        map_count = getattr(settings, split)
        if lengths := parse_sizes(settings.sizes, self.min_size):
            check_cell_count(map_count or 2 * len(lengths), _WIDTH * (max(lengths) + 2))
            rules = self.make_rules(max(100, 2 * max(lengths) + 20))
        else:
            lengths = list(LENGTHS[split])
            rules = self.make_rules() if split == "train" else self.make_rules(100)
        maps = [
            build_i_maze(length, is_yellow, rules)
            for length in lengths
            for is_yellow in (True, False)
        ]
        return list(islice(cycle(maps), map_count or len(maps)))

    def get_preset_overrides(self, context: PresetContext) -> SettingValues:
        if context.preset == "paper":
            learning_rate = self.get_paper_learning_rate(context.net)
            return _PAPER_VALUES | {"learner.learning_rate": learning_rate}
        return _FAST_VALUES["shared"] | _FAST_VALUES[context.device]

    def find_junction_steps(self, maps: MapSet, poses: NDArray[np.int64]) -> range:
        """Return the steps of the first visit to the corridor's cell in the goal row."""
        rows, columns = maps.get_position(poses // VIEW_COUNT)
        goal_rows = maps.sizes[maps.get_map_index(poses)]
        at_junction = (rows == goal_rows) & (columns == _CORRIDOR_COLUMN)
        first_step = int(at_junction.argmax())
        return range(first_step, first_step + int(np.cumprod(at_junction[first_step:]).sum()))

    def find_corridor_steps(self, maps: MapSet, poses: NDArray[np.int64]) -> list[int]:
        rows, _ = maps.get_position(poses // VIEW_COUNT)
        return np.flatnonzero(rows > 1).tolist()


def build_i_maze(length: int, is_yellow: bool, rules: Rules) -> Map:
    """Return a map whose corridor has `length` rows, including the indicator's and the goals'."""
    heights = np.full((length + 2, _WIDTH), OUTER_WALL, np.uint8)
    heights[1:-1, 1:-1] = INNER_WALL
    heights[1:-1, _CORRIDOR_COLUMN] = FLOOR
    heights[[1, length], 1:-1] = FLOOR
    tiles = np.zeros_like(heights)
    tile_ids = (YELLOW, RED, CYAN) if is_yellow else (LIME, OTHER_RED, OTHER_CYAN)
    tiles[1, 1], tiles[length, 1], tiles[length, 5] = tile_ids
    spawns = np.zeros(heights.shape, np.bool_)
    spawns[1, _CORRIDOR_COLUMN] = True
    return Map(heights, tiles, spawns, rules)
