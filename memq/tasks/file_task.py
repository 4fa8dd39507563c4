"""A task that a YAML file defines."""

from collections.abc import Sequence

from memq.formats.task_file import read_task_file
from memq.tasks.base import Task
from memq.world.maps import Map
from memq.world.settings import MapSettings
from memq.world.splits import SPLITS, Split


class FileTask(Task):
    """`name` is the file's path. Without `valid` maps, it validates on the training maps."""

    supported_settings = ()

    def __init__(self, name: str) -> None:
        super().__init__(name)
        task_file = read_task_file(name)
        self._maps = dict(task_file.maps)
        self.base_preset = task_file.base_preset
        self.has_valid_maps = "valid" in self._maps
        if "train" in self._maps:
            self._maps.setdefault("valid", self._maps["train"])
        self.splits = tuple(split for split in SPLITS if split in self._maps)

    def generate_maps(self, split: Split, settings: MapSettings) -> Sequence[Map]:
        return self._maps[split]

    def get_training_step_limit(self, settings: MapSettings) -> int:
        step_limits = (grid_map.rules.step_limit for grid_map in self._maps.get("train", ()))
        return max(step_limits, default=0)
