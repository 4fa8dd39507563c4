"""Selects and runs the episodes of a video."""

from memq.envs.starts import make_eval_starts
from memq.errors import InputError
from memq.evaluation.traces import RecordedEpisode, select_start_maps, trace_episodes
from memq.networks.settings import NETWORKS
from memq.tasks.registry import get_task
from memq.training.run_evaluation import CaptureCallback
from memq.training.saved_run import SavedRun
from memq.visualization.episode_view import EpisodeView, build_episode_view
from memq.visualization.high_res import add_high_res_frames
from memq.world.maps import MapSet
from memq.world.splits import Split


def record_episodes(
    saved_run: SavedRun,
    split: Split | None,
    map_index: int | None,
    episode_count: int,
    capture: CaptureCallback | None = None,
    high_res: bool = False,
) -> list[EpisodeView]:
    """Run the first `episode_count` evaluation episodes of `split`, or of its map `map_index`.

    `split` defaults to `unseen`, or to the last split if the task has no `unseen`.
    `high_res` adds the high-resolution frames.
    """
    config = saved_run.config
    splits = saved_run.list_splits()
    split = split or ("unseen" if "unseen" in splits else splits[-1])
    maps = saved_run.load_maps(split)
    if map_index is not None and not 0 <= map_index < len(maps):
        raise InputError(f"there is no map {map_index}; {split} has maps 0 to {len(maps) - 1}")
    start_maps = maps if map_index is None else MapSet(list(maps), active_indices=[map_index])
    starts = make_eval_starts(start_maps, episode_count, config.eval.seed)
    network = saved_run.load_network(split)
    if capture:
        capture(config, select_start_maps(maps, starts))
    with saved_run.make_camera_factory() as camera_factory:
        env = camera_factory.make_env(maps)
        episodes = [
            RecordedEpisode(split, maps, trace, env.camera.render(trace.poses))
            for trace in trace_episodes(network, env, starts)
        ]
    views = [build_episode_view(episode, get_task(config.task)) for episode in episodes]
    return add_high_res_frames(saved_run, episodes, views) if high_res else views


def get_agent_label(saved_run: SavedRun) -> str:
    """Return the name of the run's network for a video's title, and whether it is in the game."""
    net = saved_run.config.net
    name = net.upper() if net in NETWORKS else net.rpartition(":")[2]
    return f"{name} in Minecraft" if saved_run.config.camera.kind == "minecraft" else name
