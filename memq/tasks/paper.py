"""What the six tasks of Oh et al. 2016 share: rules, the authors' map sets, and preset values."""

from typing import ClassVar

from memq.errors import InputError
from memq.formats import paper_reader
from memq.formats.file_tree import FileTree, open_file_tree
from memq.formats.paper_format import CYAN, OTHER_CYAN, OTHER_RED, RED, SPLIT_SUFFIXES, TILE_COLORS
from memq.tasks.base import Task
from memq.tasks.registry import BUILTIN_TASKS, get_task
from memq.tasks.sizes import parse_sizes
from memq.utils.settings import SettingValues
from memq.world.maps import MapSet
from memq.world.rules import RewardChain, Rules
from memq.world.settings import MapSettings
from memq.world.splits import TEST_SPLITS, Split

TRAINING_STEP_LIMIT = 50
_PAPER_NETWORKS = ("dqn", "drqn", "mqn", "rmqn", "frmqn")

# Muon needs a fraction of AdamW's updates, and in a narrow network each costs only a third more.
FAST_CPU_VALUES: SettingValues = {
    "network.filters": 8, "network.pixel_scale": 30,
    "learner.optimizer": "muon", "learner.learning_rate": 1e-3,
}  # fmt: skip
FAST_MANY_MAPS_VALUES: dict[str, SettingValues] = {
    "cpu": {
        **FAST_CPU_VALUES, "acting.env_count": 128, "acting.anneal_steps": 30_000,
        "replay.capacity": 100_000, "replay.warmup_steps": 10_000,
        "learner.batch_size": 64, "learner.target_update_rate": 1,
    },
    "cuda": {
        "actors": 4, "acting.env_count": 4096, "acting.anneal_steps": 1_000_000,
        "replay.capacity": 3_000_000, "replay.megabytes": 2048,
        "replay.ratio": 1.5, "replay.warmup_steps": 100_000,
        "learner.batch_size": 128, "learner.updates_per_fetch": 32,
    },
}  # fmt: skip


def make_choice_chains(correct_tile: int, wrong_tile: int) -> tuple[RewardChain, ...]:
    """Return chains that end the episode with a reward of +1 or −1."""
    return RewardChain((correct_tile,), (1.0,), True), RewardChain((wrong_tile,), (-1.0,), True)


INDICATOR_CHAINS = make_choice_chains(RED, CYAN) + make_choice_chains(OTHER_CYAN, OTHER_RED)


class PaperTask(Task):
    """A task whose maps are generated, or read from `maps.source` in the authors' format.

    `valid` is always generated, and reads no test set of `maps.source`.
    """

    base_preset = None
    chains: ClassVar[tuple[RewardChain, ...]]
    case_names: ClassVar[tuple[str, str]] = ("yellow", "lime")
    """For task files: the case of maps that use the first tile ids, and that of the others."""
    min_size: ClassVar[int] = 4
    paper_learning_rates: ClassVar[tuple[float, ...]]
    """The authors', in units of 1e-4, for DQN, DRQN, MQN, RMQN and FRMQN."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.title = type(self).__name__
        """The task's name in the authors' archive."""

    def make_rules(self, step_limit: int = TRAINING_STEP_LIMIT) -> Rules:
        """Return the task's rules. The step penalties of a timed-out episode sum to −2."""
        return Rules(self.chains, TILE_COLORS, -2 / step_limit, step_limit)

    def get_training_step_limit(self, settings: MapSettings) -> int:
        return TRAINING_STEP_LIMIT

    def get_paper_learning_rate(self, net: str) -> float:
        """Return the authors' learning rate for `net`. A custom network gets FRMQN's."""
        rates = dict(zip(_PAPER_NETWORKS, self.paper_learning_rates, strict=True))
        return rates.get(net, rates["frmqn"]) / 10_000

    def check_settings(self, settings: MapSettings) -> None:
        super().check_settings(settings)
        if settings.sizes is not None and settings.source is not None:
            raise InputError("maps.sizes applies only to generated maps; add maps.source=null")
        parse_sizes(settings.sizes, self.min_size)

    def list_splits(self, settings: MapSettings) -> list[Split]:
        """Leave out the splits that `settings.source` lacks."""
        if settings.source is None:
            return list(self.splits)
        tree = open_file_tree(settings.source)
        splits = [split for split in SPLIT_SUFFIXES if self.find_directory(tree, split)]
        if not splits:
            raise _make_missing_set_error(tree, self.title)
        if "train" in splits:  # `valid` is generated to be disjoint from it
            splits.append("valid")
        return [split for split in self.splits if split in splits]

    def build_map_set(self, split: Split, settings: MapSettings) -> MapSet:
        if settings.source is not None and split != "valid":
            return self.read_maps(split, settings.source)
        if split != "unseen":
            settings = settings.model_copy(update={"sizes": None})
        return super().build_map_set(split, settings)

    def find_directory(self, tree: FileTree, split: Split) -> str | None:
        """Return the directory of `split` in `tree`, or None if there is none."""
        return paper_reader.find_map_set(tree, self.title + SPLIT_SUFFIXES[split])

    def read_maps(self, split: Split, location: str) -> MapSet:
        """Read `split` from the archive or directory at `location`."""
        tree = open_file_tree(location)
        if (directory := self.find_directory(tree, split)) is None:
            raise _make_missing_set_error(tree, self.title + SPLIT_SUFFIXES[split])
        return paper_reader.read_map_set(tree, directory)

    def read_excluded_maps(self, settings: MapSettings) -> list[MapSet]:
        """Return the test sets of `settings.exclude`."""
        if not settings.exclude:
            return []
        test_splits = (split for split in TEST_SPLITS if split in self.splits)
        return [self.read_maps(split, settings.exclude) for split in test_splits]


def get_paper_task(name: str) -> PaperTask:
    """Return the task called `name`, which must be one of the paper's six."""
    if not isinstance(task := get_task(name), PaperTask):
        raise InputError(f"{name} is not one of the paper's tasks: {', '.join(BUILTIN_TASKS)}")
    return task


def _make_missing_set_error(tree: FileTree, name: str) -> InputError:
    return InputError(f"{tree.location} has no directory {name} or tasks/{name}")
