"""The constants of the map format that Oh et al. released."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

from memq.world.maps import Map
from memq.world.rules import RewardChain
from memq.world.splits import Split

# Tile ids. Where a cue selects the correct goal, a map uses either the first three or the last
# three. So the ids determine which reward chains apply, while the goals have the same colors.
RED, CYAN, YELLOW = 1, 2, 3
OTHER_RED, OTHER_CYAN, LIME = 4, 5, 6
TILE_COLORS = (
    (RED, "red"), (CYAN, "cyan"), (YELLOW, "yellow"),
    (OTHER_RED, "red"), (OTHER_CYAN, "cyan"), (LIME, "lime"),
)  # fmt: skip

SPLIT_SUFFIXES: dict[Split, str] = {"train": "", "unseen": "Test", "large": "Large"}
"""A split's directory is named by the task's title and this suffix."""
MapsBySplit = Mapping[Split, Sequence[Map]]


class ExportableTask(Protocol):
    """What the writers need of a task. `memq.tasks.paper.PaperTask` describes the attributes."""

    name: str
    title: str
    chains: ClassVar[tuple[RewardChain, ...]]
    case_names: ClassVar[tuple[str, str]]
