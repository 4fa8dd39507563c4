"""Encodes episodes as a GIF or an MP4."""

import contextlib
import io
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from memq.errors import InputError, MemqError
from memq.visualization.episode_view import EpisodeView
from memq.visualization.video_frames import get_video_size, render_video_frame

_PAUSE_REPEAT_COUNT = 4  # of the video frames at the junction and at the episode's end


def check_video_format(path: Path) -> None:
    """Raise InputError unless `path` has the suffix of a video format that can be encoded."""
    if path.suffix not in (".gif", ".mp4"):
        raise InputError(f"the name of {path} must end in .gif or .mp4")
    if path.suffix == ".mp4" and not shutil.which("ffmpeg"):
        raise InputError("an MP4 needs ffmpeg on the PATH; install it, or pass a .gif to --out")


def encode_gif(episodes: Sequence[EpisodeView], agent_label: str, fps: float) -> bytes:
    """Return a GIF of `episodes` at `fps` steps per second.

    An episode has one palette, so that only changed pixels are stored and nothing flickers.
    """

    def quantize_frames() -> Iterator[Image.Image]:
        for episode in episodes:
            palette = _build_palette(episode, agent_label)
            for image, repeat_count in _render_episode(episode, agent_label):
                frame = image.quantize(palette=palette, dither=Image.Dither.NONE)
                frame.info["duration"] = round(1000 * repeat_count / fps)
                yield frame

    frames = quantize_frames()
    buffer = io.BytesIO()
    next(frames).save(buffer, "GIF", save_all=True, append_images=frames, loop=0, optimize=True)
    return buffer.getvalue()


def encode_mp4(episodes: Sequence[EpisodeView], agent_label: str, fps: float) -> bytes:
    """Return an MP4 of `episodes` at `fps` steps per second, which browsers can stream."""
    width, height = get_video_size(episodes[0])
    input_flags = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i pipe:"
    command = f"ffmpeg -loglevel error {input_flags} -pix_fmt yuv420p -movflags +faststart".split()
    with tempfile.TemporaryDirectory() as directory:
        video_path = Path(directory, "video.mp4")
        log_path = Path(directory, "log")
        with (
            contextlib.suppress(BrokenPipeError),  # the log says why ffmpeg exited
            log_path.open("wb") as log,
            subprocess.Popen([*command, video_path], stdin=subprocess.PIPE, stderr=log) as ffmpeg,
        ):
            assert ffmpeg.stdin
            for episode in episodes:
                for image, repeat_count in _render_episode(episode, agent_label):
                    ffmpeg.stdin.write(image.tobytes() * repeat_count)
        if ffmpeg.returncode:
            reason = " ".join(log_path.read_text(errors="replace").split())
            raise MemqError(f"ffmpeg failed: {reason}")
        return video_path.read_bytes()


def _render_episode(episode: EpisodeView, agent_label: str) -> Iterator[tuple[Image.Image, int]]:
    """Yield the video frame of each step and of the final state, with its repeat count."""
    paused_steps = {*episode.junction_steps[:1], len(episode.frames) - 1}
    for step in range(len(episode.frames)):
        repeat_count = _PAUSE_REPEAT_COUNT if step in paused_steps else 1
        yield render_video_frame(episode, agent_label, step), repeat_count


def _build_palette(episode: EpisodeView, agent_label: str) -> Image.Image:
    """Quantize the last step's video frame, which has every kind of bar, and all views."""
    width, height = get_video_size(episode)
    frame_stacks = [episode.frames]
    if episode.high_res_frames:
        frame_stacks.append(np.stack([frame[::8, ::8] for frame in episode.high_res_frames]))
    sample = Image.new("RGB", (width, (1 + len(frame_stacks)) * height))
    sample.paste(render_video_frame(episode, agent_label, len(episode.frames) - 2))
    for row, frames in enumerate(frame_stacks, start=1):
        image = Image.fromarray(frames.reshape(-1, *frames.shape[2:]))
        sample.paste(image.resize((width, height), Image.Resampling.NEAREST), (0, row * height))
    return sample.quantize(255, Image.Quantize.MAXCOVERAGE)
