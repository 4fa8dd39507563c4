"""The paper's four random-maze tasks."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from memq.formats.paper_format import CYAN, OTHER_CYAN, OTHER_RED, RED
from memq.tasks.base import PresetContext
from memq.tasks.paper import FAST_MANY_MAPS_VALUES, INDICATOR_CHAINS, PaperTask, make_choice_chains
from memq.tasks.sizes import check_cell_count, parse_sizes
from memq.tasks.symmetry import add_reflections
from memq.utils.settings import SettingValues
from memq.world.maps import Map, MapSet
from memq.world.rules import RewardChain
from memq.world.settings import MapSettings
from memq.world.splits import SPLITS, Split

DEFAULT_COUNTS = {"train": 20_000, "valid": 500, "unseen": 1000, "large": 1000}
_PAPER_MAP_COUNT = 1000

_PAPER_VALUES: SettingValues = {
    "steps": 25_000_000, "maps.train": _PAPER_MAP_COUNT, "replay.capacity": 1_000_000,
    "network.window": 10,
}  # fmt: skip
_PAPER_TEST_WINDOWS = {"drqn": 10}  # from the paper's text; the authors' scripts use 30 for all
_FAST_VALUES: dict[str, SettingValues] = {
    "shared": {"acting.epsilon": 0.25, "learner.weight_decay": 0.2},
    "cpu": {
        **FAST_MANY_MAPS_VALUES["cpu"], "steps": 5_000_000, "network.units": 64, "replay.ratio": 1,
        "learner.batch_size": 32, "learner.td_lambda": 0.85, "learner.discount": 0.95,
        # Muon's weights grow to about √(learning rate / decay). At 0.1, LSTM gradients explode.
        "learner.weight_decay": 0.4, "learner.max_gradient_norm": 0.25,
    },
    "cuda": {**FAST_MANY_MAPS_VALUES["cuda"], "steps": 30_000_000},
}  # fmt: skip


class MazeShape(NamedTuple):
    sizes: range
    wall_fraction: float


class RandomMazeTask(PaperTask):
    """A square of floor with scattered walls, two goals, and optionally an indicator."""

    splits = SPLITS
    supported_settings = ("source", "exclude", "reflect", "seed", "sizes")
    has_square_maps = True
    has_indicator: ClassVar[bool] = False
    small: ClassVar[MazeShape]
    """For `train`, `unseen`, and half of `valid`."""
    large: ClassVar[MazeShape]

    def generate_maps(self, split: Split, settings: MapSettings) -> list[Map]:
        excluded = [maze for maps in self.read_excluded_maps(settings) for maze in maps]
        if settings.source:
            excluded += self.read_maps("train", settings.source)
        return self.generate_mazes(split, settings, excluded)

    def generate_mazes(
        self, split: Split, settings: MapSettings, excluded: Sequence[Map]
    ) -> list[Map]:
        """Return distinct mazes, none in `excluded`, that can be solved from every start."""
        from memq.tasks import maze_generator  # imports numba, which reading maps does not need

        def make_spec(shape: MazeShape, sizes: Sequence[int] = ()) -> maze_generator.MazeSpec:
            side = max(*sizes, *shape.sizes)
            return maze_generator.MazeSpec(
                sizes or shape.sizes,
                side,
                shape.wall_fraction,
                self.has_indicator,
                self.make_rules(self._get_step_limit(side)),
                # An indicator is always on the right, so those mazes have no rotations.
                is_rotation_invariant=settings.generator > 1 and not self.has_indicator,
            )

        map_count = getattr(settings, split) or DEFAULT_COUNTS[split]
        if sizes := parse_sizes(settings.sizes, self.min_size):
            shape = self.large if max(sizes) > self.small.sizes[-1] else self.small
            specs = {0: make_spec(shape, sizes)}
            check_cell_count(map_count, (specs[0].side + 2) ** 2)
        else:
            streams = {"valid": (0, 1), "large": (1,)}.get(split, (0,))
            specs = {stream: make_spec((self.small, self.large)[stream]) for stream in streams}
        return maze_generator.generate_mazes(specs, split, map_count, settings.seed, excluded)

    def build_map_set(self, split: Split, settings: MapSettings) -> MapSet:
        maps = super().build_map_set(split, settings)
        if split != "train" or not settings.reflect:
            return maps
        other_splits = (other for other in self.list_splits(settings) if other != "train")
        held_out = [self.build_map_set(other, settings) for other in other_splits]
        return add_reflections(maps, held_out + self.read_excluded_maps(settings))

    def get_incremental_count(self, split: Split, settings: MapSettings) -> int | None:
        if settings.reflect or (settings.source is not None and split != "valid"):
            return None
        return getattr(settings, split) or DEFAULT_COUNTS[split]

    def get_preset_overrides(self, context: PresetContext) -> SettingValues:
        if context.preset == "paper":
            return _PAPER_VALUES | {
                "learner.learning_rate": self.get_paper_learning_rate(context.net),
                "eval.window": _PAPER_TEST_WINDOWS.get(context.net, 30),
            }
        values = _FAST_VALUES["shared"] | _FAST_VALUES[context.device]
        if context.maps != "custom":
            values["learner.novelty_bonus"] = 0.02  # discourages walking in circles
        if context.camera == "minecraft":  # capturing the default count would take weeks
            values["maps.train"] = _PAPER_MAP_COUNT
        elif context.maps == "authors":
            values["maps.reflect"] = True
        return values

    def _get_step_limit(self, side: int) -> int:
        """Return the paper's limit for the sizes that it uses, and 10 × `side` above those."""
        if side <= self.small.sizes[-1]:
            return 50
        return 100 if side <= self.large.sizes[-1] else 10 * side


def _make_sequence_chains(first_tile: int, second_tile: int) -> tuple[RewardChain, ...]:
    # The second goal also starts the opposite chain, so its reward is 1.5 − 0.5 = 1.
    return (
        RewardChain((first_tile, second_tile), (0.5, 1.5), is_terminal=True),
        RewardChain((second_tile, first_tile), (-0.5, -1.5), is_terminal=True),
    )


class Single(RandomMazeTask):
    """Visit the cyan goal, and avoid the red one."""

    chains = make_choice_chains(CYAN, RED)
    small = MazeShape(range(4, 9), 0.21)
    large = MazeShape(range(9, 15), 0.26)
    paper_learning_rates = (1, 2.5, 1, 2.5, 2.5)


class Seq(RandomMazeTask):
    """Visit the red goal, and then the cyan one."""

    chains = _make_sequence_chains(RED, CYAN)
    small = MazeShape(range(5, 8), 0.22)
    large = MazeShape(range(8, 11), 0.20)
    paper_learning_rates = (2.5, 5, 2.5, 2.5, 2.5)


class SingleIndicator(RandomMazeTask):
    """Visit the red goal if the indicator is yellow, and the cyan one if it is lime."""

    chains = INDICATOR_CHAINS
    has_indicator = True
    small = MazeShape(range(5, 8), 0.24)
    large = MazeShape(range(8, 11), 0.12)
    paper_learning_rates = (1, 5, 2.5, 5, 2.5)


class SeqIndicator(RandomMazeTask):
    """Visit cyan and then red if the indicator is yellow, and the reverse if it is lime."""

    chains = _make_sequence_chains(CYAN, RED) + _make_sequence_chains(OTHER_RED, OTHER_CYAN)
    has_indicator = True
    small = MazeShape(range(4, 7), 0.22)
    large = MazeShape(range(7, 10), 0.14)
    paper_learning_rates = (2.5, 10, 2.5, 2.5, 5)
