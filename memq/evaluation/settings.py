"""The `eval.*` settings."""

from typing import Annotated

from pydantic import Field

from memq.networks.settings import HistoryLength, MemorySize, NetworkSettings
from memq.utils.settings import Seed, Settings
from memq.world.splits import Split

_MAX_EPISODE_COUNT = 10_000_000


class EvalSettings(Settings):
    interval_fraction: Annotated[float, Field(gt=0, le=1)] = 0.05
    """Interval between evaluations on `valid`, as a fraction of the training budget."""
    test_curves: bool = False
    """Also evaluate `unseen` and `large` during training. Only `valid` selects the best weights."""
    episodes: Annotated[int, Field(ge=1, le=_MAX_EPISODE_COUNT)] | None = None
    """Episodes per split. null is 4 per map for up to 125 maps, else 1 per map (at most 2,000)."""
    seed: Seed = 0
    """Random seed for the start poses of evaluation episodes."""
    memory: MemorySize | None = None
    """Overrides `network.memory` when evaluating every split but `train`."""
    window: HistoryLength | None = None
    """Overrides `network.window` when evaluating every split but `train`."""

    def get_network_settings(self, split: Split, settings: NetworkSettings) -> NetworkSettings:
        """Return the training `settings`, with the overrides that apply to `split`."""
        changes = self.model_dump(include={"memory", "window"}, exclude_none=True)
        return settings if split == "train" else settings.model_copy(update=changes)
