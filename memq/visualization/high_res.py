"""Renders recorded episodes again at a high resolution, for display beside the agent's frames."""

import logging
from collections.abc import Sequence

import numpy as np

from memq.errors import MemqError
from memq.evaluation.traces import RecordedEpisode
from memq.training.saved_run import SavedRun
from memq.visualization.episode_view import EpisodeView
from memq.world.maps import MapSet

_logger = logging.getLogger(__name__)

HIGH_RES_SIZE = 420  # pixels on the longer side; the height of a video's two rows of panels

# A live game captures only the visited poses. No agent sees these frames, so slots may differ.
_MINECRAFT_CHANGES = {"cache": False, "slot_tolerance": 1.0}


def add_high_res_frames(
    saved_run: SavedRun, episodes: Sequence[RecordedEpisode], views: Sequence[EpisodeView]
) -> list[EpisodeView]:
    """Return the `views` of `episodes` with `high_res_frames`, from the camera of `saved_run`.

    Each distinct pose is rendered once, and its steps share that array.
    """
    maps, episode_poses = _merge_maps(episodes)
    config = saved_run.config
    scale = HIGH_RES_SIZE / max(config.camera.height, config.camera.width)
    size = {
        "height": max(1, round(scale * config.camera.height)),
        "width": 4 * max(1, round(scale * config.camera.width / 4)),  # as the game requires
    }
    with saved_run.make_camera_factory(
        config.camera.model_copy(update=size),
        config.minecraft.model_copy(update=_MINECRAFT_CHANGES),
    ) as factory:
        try:
            factory.check_renderable(maps)
        except MemqError as error:
            raise MemqError(f"--high-res needs the game, or --camera builtin: {error}") from None
        poses = np.unique(np.concatenate(episode_poses))
        if factory.is_live:
            _logger.info(f"Starting Minecraft to capture {len(poses):,} high-resolution views.")
        frames = dict(zip(poses, factory.open(maps).camera.render(poses), strict=True))
    return [
        view._replace(high_res_frames=[frames[pose] for pose in poses])
        for view, poses in zip(views, episode_poses, strict=True)
    ]


def _merge_maps(episodes: Sequence[RecordedEpisode]) -> tuple[MapSet, list[np.ndarray]]:
    """Return a set of only the maps of `episodes`, and each episode's poses in that set."""
    keys = [(episode.split, episode.trace.map_index) for episode in episodes]
    grid_maps = {key: episode.maps[key[1]] for key, episode in zip(keys, episodes, strict=True)}
    maps = MapSet(list(grid_maps.values()))
    episode_poses = []
    for key, episode in zip(keys, episodes, strict=True):
        offsets = episode.trace.poses - episode.maps.get_poses(episode.trace.map_index)[0]
        episode_poses.append(maps.get_poses(list(grid_maps).index(key))[offsets])
    return maps, episode_poses
