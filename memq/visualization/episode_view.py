"""The display data of one episode, which the report's viewer and videos share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from memq.camera.protocol import Frame, Frames
from memq.evaluation.indicators import shows_indicator
from memq.evaluation.traces import EpisodeTrace, RecordedEpisode
from memq.tasks.base import Task
from memq.visualization.top_down import get_cell_center, render_top_down
from memq.world import engine

ACTION_LABELS = [action.name.lower().replace("_", " ") for action in engine.Action]


class EpisodeView(NamedTuple):
    """`frames`, `shows_indicator`, `points` and `headings` have an entry per pose of `trace`."""

    title: str
    trace: EpisodeTrace
    frames: Frames
    shows_indicator: NDArray[np.bool_]
    points: NDArray[np.float64]
    """The agent's x and y in `top_down`."""
    headings: NDArray[np.int64]
    """The agent's direction in `top_down`, in degrees clockwise from the right."""
    top_down: Image.Image
    """The map, with one pixel per cell."""
    junction_steps: range
    high_res_frames: list[Frame] | None = None
    """If requested, the same views as `frames`, at a high resolution."""


def build_episode_view(episode: RecordedEpisode, task: Task) -> EpisodeView:
    """Lay out `episode` on its map's top-down view. A tall map is rotated, since pages are wide."""
    split, maps, trace, frames = episode
    grid_map = maps[trace.map_index]
    rows, columns, yaws, _ = engine.decode_pose(maps, trace.poses)
    cells = zip(rows, columns, strict=True)
    points = np.array([get_cell_center(grid_map, cell, 1) for cell in cells])
    headings = yaws + 180  # yaw 0 faces the next column, which is to the left
    top_down = render_top_down(grid_map, 1)
    if task.has_junction or top_down.height > 1.5 * top_down.width:
        points = np.stack([points[:, 1], top_down.width - points[:, 0]], axis=1)
        headings -= 90
        top_down = top_down.transpose(Image.Transpose.ROTATE_90)
    title = f"{split} map {trace.map_index}, {task.size_name} {maps.sizes[trace.map_index]}"
    is_visible = shows_indicator(maps, trace.poses, frames.shape[1:])
    junction_steps = task.find_junction_steps(maps, trace.poses[:-1])
    return EpisodeView(
        title, trace, frames, is_visible, points, headings % 360, top_down, junction_steps
    )
