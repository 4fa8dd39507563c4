"""The interface that every task implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.errors import InputError
from memq.tasks.map_checks import check_maps
from memq.utils.settings import SettingValues
from memq.world.maps import Map, MapSet
from memq.world.settings import MapSettings
from memq.world.splits import SPLITS, Split, check_split


class PresetContext(NamedTuple):
    """The settings that a preset depends on."""

    preset: str
    net: str
    device: str
    camera: str = "builtin"
    maps: Literal["generated", "authors", "custom"] = "generated"
    """Where the maps come from. `custom` means another task that uses this one's preset."""


class Task(ABC):
    """A source of maps for each split. A subclass needs only `generate_maps`.

    memq builds one as `Class(name)`. docs/extending.md has an example.
    """

    splits: tuple[Split, ...] = ("train", "valid", "unseen")
    base_preset: str | None = "i-maze"
    """The built-in task whose hyperparameters `get_preset_overrides` is applied on top of."""
    has_valid_maps = True
    """If false, `valid` repeats the training maps."""
    supported_settings: ClassVar[tuple[str, ...]] = ("seed",)
    """Which of maps.source, exclude, reflect, seed and sizes apply. The others are refused."""
    size_name: ClassVar[str] = "size"
    """What reports call `MapSet.sizes`."""
    has_square_maps: ClassVar[bool] = False
    """Whether a map's size is also its width, for the wall fraction of `memq maps check`."""
    tests_on_training_maps: ClassVar[bool] = False
    """Whether test splits include training maps by design, so that no overlap is reported."""
    has_junction: ClassVar[bool] = False
    """Whether `find_junction_steps` is implemented. Reports then analyze attention there."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def generate_maps(self, split: Split, settings: MapSettings) -> Sequence[Map]:
        """Return the maps of `split`, one of `splits`: the same maps for the same `settings`.

        `settings.seed` is the seed, and `getattr(settings, split)` the requested count or None.
        """

    def get_preset_overrides(self, context: PresetContext) -> SettingValues:
        """Return this task's default settings, by dotted key. The user's settings override them."""
        return {}

    def list_splits(self, settings: MapSettings) -> list[Split]:
        """Return the splits that `load_maps` can load with `settings`, in standard order."""
        self.check_settings(settings)
        return [split for split in SPLITS if split in self.splits]

    def load_maps(self, split: Split, settings: MapSettings | None = None) -> MapSet:
        """Check `split` and `settings`, and return the split's maps."""
        settings = settings or MapSettings()
        self.check_settings(settings)
        self.check_split(split)
        return self.build_map_set(split, settings)

    def build_map_set(self, split: Split, settings: MapSettings) -> MapSet:
        """Implement `load_maps`, for arguments that it has checked."""
        maps = self.generate_maps(split, settings)
        check_maps(maps)
        return MapSet(maps)

    def check_split(self, split: Split) -> None:
        """Raise InputError unless the task has `split`."""
        check_split(split)
        if split not in self.splits:
            raise InputError(f"{self.name} has no {split} split; it has {', '.join(self.splits)}")

    def check_settings(self, settings: MapSettings) -> None:
        """Refuse a setting that would be ignored. Counts are accepted, since presets set them."""
        for key in ("source", "exclude", "reflect", "seed", "sizes"):
            if getattr(settings, key) and key not in self.supported_settings:
                flag = " (--maps)" if key == "source" else ""
                raise InputError(f"maps.{key}{flag} does not apply to {self.name}")

    def get_training_step_limit(self, settings: MapSettings) -> int:
        """Return the longest step limit of the training maps, or 0 if there are none."""
        if "train" not in self.splits:
            return 0
        return int(self.load_maps("train", settings).step_limits.max())

    def get_incremental_count(self, split: Split, settings: MapSettings) -> int | None:
        """Return the map count of `split` if a smaller count gives a prefix of it, else None."""
        return None

    def count_overlap(self, test_maps: MapSet, train_maps: MapSet) -> int:
        """Return how many of `test_maps` an agent that trained on `train_maps` has seen."""
        keys = train_maps.compute_layout_keys()
        train_keys = {keys[index] for index in train_maps.active_indices}
        return sum(key in train_keys for key in test_maps.compute_layout_keys())

    def find_junction_steps(self, maps: MapSet, poses: NDArray[np.int64]) -> range:
        """Return the steps at which the agent must choose, given its pose at each step."""
        return range(0)

    def find_corridor_steps(self, maps: MapSet, poses: NDArray[np.int64]) -> list[int]:
        """Return the steps between the cue and the junction, given the poses before the latter."""
        return []
