"""`memq watch`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from memq.cli import options

DEFAULT_PATH = Path("episodes.gif")


def watch(
    run: options.Run,
    overrides: options.Overrides = None,
    out: Annotated[Path, Option(metavar="FILE", help=".gif, or .mp4 with ffmpeg.")] = DEFAULT_PATH,
    split: Annotated[str | None, Option(metavar="NAME", help="By default unseen.")] = None,
    index: options.MapIndex = None,
    episodes: Annotated[int, Option(metavar="N", min=1, max=50, help="The episode count.")] = 3,
    fps: Annotated[float, Option(metavar="N", min=0.1, max=50, help="Steps per second.")] = 4,
    maps: options.Maps = None,
    camera: options.Camera = None,
    high_res: options.HighRes = False,
    checkpoint: options.Checkpoint = None,
    force: options.Force = False,
) -> None:
    """Record a video of a run's episodes. It shows the frames, path, Q-values and attention."""
    from memq.cli.progress import capture_views
    from memq.storage.run_directory import RunDirectory
    from memq.training.saved_run import SavedRun
    from memq.utils.output_files import check_output_path, write_output_file
    from memq.visualization.episode_recording import get_agent_label, record_episodes
    from memq.visualization.video import check_video_format, encode_gif, encode_mp4

    values = options.parse_settings({"maps.source": maps, "camera.kind": camera}, overrides)
    split_name = options.parse_splits([split])[0] if split else None
    check_video_format(out)
    check_output_path(out, out.suffix, force=force)

    saved_run = SavedRun(RunDirectory(run), values, checkpoint)
    recordings = record_episodes(saved_run, split_name, index, episodes, capture_views, high_res)
    encode = encode_gif if out.suffix == ".gif" else encode_mp4
    write_output_file(out, encode(recordings, get_agent_label(saved_run), fps), force=force)
    for episode in recordings:
        print(f"{episode.title}: {episode.trace.outcome} after {len(episode.trace.actions)} steps")
    print(f"Wrote {out}.")
