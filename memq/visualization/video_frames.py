"""Renders one step of an episode as a video frame."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from memq.visualization.episode_view import ACTION_LABELS, EpisodeView
from memq.visualization.top_down import ACCENT_COLOR, SUPERSAMPLING, TEXT_COLOR

WIDTH = 800
HEIGHT = 496
_MARGIN = 16
_PANEL_SIZE = 192
_UPPER_Y = 64  # the top of each of the two rows of panels
_LOWER_Y = 292
_HIGH_RES_PANEL_SIZE = _LOWER_Y + _PANEL_SIZE - _UPPER_Y
_MAP_WIDTH = WIDTH - 4 * _MARGIN - 2 * _PANEL_SIZE
_Q_PANEL_WIDTH = 250
_MAX_THUMBNAIL_STRIDE = 48
_BLUE = (0, 104, 163)
_FONT, _TITLE_FONT = map(ImageFont.load_default, (14, 17))


def get_video_size(episode: EpisodeView) -> tuple[int, int]:
    """Return the width and height of the video frames of `episode`."""
    return WIDTH + (_HIGH_RES_PANEL_SIZE + _MARGIN if episode.high_res_frames else 0), HEIGHT


def render_video_frame(episode: EpisodeView, agent_label: str, step: int) -> Image.Image:
    """Draw `step` of `episode`. The step after the last action shows the outcome."""
    image = Image.new("RGB", get_video_size(episode), "white")
    draw = ImageDraw.Draw(image)
    left = image.width - WIDTH  # of all panels but the high-resolution one

    def add_panel(caption: str, panel: Image.Image, x: int, y: int) -> None:
        draw.text((left + x, y - 6), caption, "#5c5c5c", _FONT, "ls")
        image.paste(panel, (left + x, y))

    trace = episode.trace
    status = trace.outcome if step == len(trace.actions) else f"step {step}"
    if step in episode.junction_steps:
        status += ", at the junction"
    status += f"   return {trace.rewards[:step].sum():+.2f}"
    draw.text((_MARGIN, 12), f"{agent_label[-32:]}, {episode.title}", TEXT_COLOR, _TITLE_FONT)
    draw.text((image.width - _MARGIN, 12), status, TEXT_COLOR, _TITLE_FONT, "ra")

    if episode.high_res_frames:
        panel = _resize_frame(episode.high_res_frames[step], _HIGH_RES_PANEL_SIZE)
        add_panel("High resolution (not seen by the agent)", panel, _MARGIN - left, _UPPER_Y)
    add_panel("Observation", _resize_frame(episode.frames[step], _PANEL_SIZE), _MARGIN, _UPPER_Y)
    weights = np.zeros(0, np.float32)
    if trace.attention is not None and step < len(trace.actions):
        weights = np.nan_to_num(trace.get_attention(step)[1])
    attended_step = step - len(weights) + int(weights.argmax()) if len(weights) else None
    if attended_step is not None:
        caption = f"Attends to step {attended_step}: {weights.max():.0%}"
        panel = _resize_frame(episode.frames[attended_step], _PANEL_SIZE)
        add_panel(caption, panel, 2 * _MARGIN + _PANEL_SIZE, _UPPER_Y)
    panel = _render_path(episode, step, attended_step)
    add_panel("Path", panel, WIDTH - _MARGIN - _MAP_WIDTH, _UPPER_Y)
    add_panel("Q-values", _render_q_values(episode, step), _MARGIN, _LOWER_Y)
    caption = "Attention on the frames in memory"
    if trace.attention is None:
        caption = "Frames so far (this network has no attention)"
    panel = _render_memory(episode, step, weights)
    add_panel(caption, panel, 3 * _MARGIN + _Q_PANEL_WIDTH, _LOWER_Y)
    return image


def _resize_frame(frame: np.ndarray, size: int) -> Image.Image:
    return ImageOps.pad(Image.fromarray(frame), (size, size), Image.Resampling.NEAREST, "white")


def _render_path(episode: EpisodeView, step: int, attended_step: int | None) -> Image.Image:
    """Draw the top-down view, with the path up to `step` and a ring at `attended_step`."""
    max_size = SUPERSAMPLING * _MAP_WIDTH, SUPERSAMPLING * _PANEL_SIZE
    image = ImageOps.contain(episode.top_down, max_size, Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(image)
    cell_size = image.width / episode.top_down.width
    points = episode.points * cell_size
    marker_size = max(cell_size, 12 * SUPERSAMPLING)
    if step:
        draw.line(points[: step + 1].ravel().tolist(), _BLUE, round(marker_size / 6), joint="curve")
    if attended_step is not None:
        center = points[attended_step].tolist()
        draw.circle(center, 0.42 * marker_size, None, ACCENT_COLOR, round(marker_size / 7))
    arrow = np.array([0.42, -0.3 + 0.3j, -0.14, -0.3 - 0.3j]) * marker_size
    arrow = arrow * np.exp(1j * np.radians(episode.headings[step])) + complex(*points[step])
    draw.polygon([(corner.real, corner.imag) for corner in arrow], TEXT_COLOR)
    return image.reduce(SUPERSAMPLING)


def _render_q_values(episode: EpisodeView, step: int) -> Image.Image:
    """Draw a bar for each action, scaled from the episode's lowest Q-value to its highest."""
    image = Image.new("RGB", (_Q_PANEL_WIDTH, _PANEL_SIZE), "white")
    draw = ImageDraw.Draw(image)
    q_values = episode.trace.q_values
    finite_values = np.where(np.isfinite(q_values), q_values, 0)
    fractions = (finite_values - finite_values.min()) / (np.ptp(finite_values) or 1)
    left = 74
    max_length = _Q_PANEL_WIDTH - 124
    for action, label in enumerate(ACTION_LABELS):
        y = 14 + action * _PANEL_SIZE // len(ACTION_LABELS)
        draw.text((0, y), label, TEXT_COLOR, _FONT, "lm")
        draw.rectangle([left, y - 8, left + max_length, y + 8], "#f0f0f0")
        if step < len(q_values):
            color = _BLUE if action == episode.trace.actions[step] else "#a8a8a8"
            draw.rectangle([left, y - 8, left + max_length * fractions[step, action], y + 8], color)
            draw.text((image.width, y), f"{q_values[step, action]:.3f}", TEXT_COLOR, _FONT, "rm")
    return image


def _render_memory(episode: EpisodeView, current_step: int, weights: np.ndarray) -> Image.Image:
    """Draw the frames up to `current_step` in rows, each under a bar for its attention weight.

    The thumbnails are the largest that fit the whole episode, with equal space for the bars.
    """
    width = WIDTH - 4 * _MARGIN - _Q_PANEL_WIDTH
    image = Image.new("RGB", (width, _PANEL_SIZE), "white")
    draw = ImageDraw.Draw(image)
    stride = _MAX_THUMBNAIL_STRIDE
    while stride > 2 and width // stride * (_PANEL_SIZE // (2 * stride)) < len(episode.frames):
        stride -= 1
    size = stride - max(1, stride // 12)
    oldest = current_step - len(weights)
    for step in range(current_step + 1):
        row, column = divmod(step, width // stride)
        x = column * stride + 2
        y = (2 * row + 1) * stride - 2
        thumbnail = _resize_frame(episode.frames[step], size)
        if step < oldest and len(weights):  # no longer in memory
            thumbnail = Image.blend(thumbnail, Image.new("RGB", thumbnail.size, "white"), 0.75)
        image.paste(thumbnail, (x, y))
        if step == current_step:
            draw.rectangle([x - 1, y - 1, x + size, y + size], None, _BLUE, 2)
        elif step >= oldest and (bar_height := round(weights[step - oldest] * (size - 2))):
            draw.rectangle([x, y - 1 - bar_height, x + size - 1, y - 2], ACCENT_COLOR)
    return image
