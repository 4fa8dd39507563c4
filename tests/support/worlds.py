"""A text format for test maps, and camera wrappers that make rendering observable."""

import numpy as np

from memq.tasks.paper import get_paper_task
from memq.world.maps import FLOOR, INNER_WALL, OUTER_WALL, Map, MapSet


def parse_map(text, rules=None):
    """Parse whitespace-separated rows. `rules` defaults to those of the `single` task.

    `#` is outer wall, `+` inner wall, `.` floor, `S` a spawn cell, and a digit a tile id.
    """
    cells = np.array([list(line) for line in text.split()])
    heights = np.select([cells == "#", cells == "+"], [OUTER_WALL, INNER_WALL], FLOOR)
    tiles = np.where(np.char.isdigit(cells), cells, "0").astype(np.uint8)
    rules = rules or get_paper_task("single").make_rules()
    return Map(heights.astype(np.uint8), tiles, cells == "S", rules)


def parse_map_set(text, rules=None):
    """Return a set that holds only the map `text`."""
    return MapSet([parse_map(text, rules)])


class RecordingCamera:
    """Records every pose that it renders."""

    def __init__(self, camera):
        self.camera = camera
        self.frame_shape = camera.frame_shape
        self.rendered_poses = []

    def render(self, poses):
        self.rendered_poses += poses.tolist()
        return self.camera.render(poses)


class UniqueFrameCamera:
    """Makes every frame unique by writing a counter into its first row."""

    def __init__(self, camera):
        self.camera = camera
        self.frame_shape = camera.frame_shape
        self.count = 0

    def render(self, poses):
        frames = self.camera.render(poses)
        counters = self.count + np.arange(len(poses), dtype="<u4")
        frames[:, 0, :4, 0] = counters.view(np.uint8).reshape(-1, 4)
        self.count += len(poses)
        return frames
