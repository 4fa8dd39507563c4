"""Draws a map view as a PNG: the top-down view on the left, and frames and a legend beside it."""

import io
import math
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from memq.visualization import top_down
from memq.visualization.map_view import AGENT_FRAME_SIZE, PITCHES, YAWS, MapView
from memq.visualization.top_down import ACCENT_COLOR, SUPERSAMPLING, TEXT_COLOR, get_cell_center

_MARGIN = 24
_GAP = 8
_LINE_HEIGHT = 22
_FRAME_SIZE = 192
_FRAME_STRIDE = _FRAME_SIZE + _GAP
_INSET_ZOOM = 2
_PANEL_WIDTH = len(YAWS) * _FRAME_STRIDE - _GAP
_TOP_DOWN_SIZE = 520
_CELL_SIZE_RANGE = 4, 48
_SYMBOL_SIZE = 18 * SUPERSAMPLING
_SYMBOL_CENTER = _SYMBOL_SIZE / 2, _SYMBOL_SIZE / 2
_CAPTION_COLOR = (115, 115, 115)
_FONT, _SMALL_FONT, _TITLE_FONT = map(ImageFont.load_default, (15, 12, 22))


def render_map_png(map_view: MapView) -> bytes:
    """Return `map_view` as the contents of a PNG file."""
    map_panel = _render_map_panel(map_view)
    frame_panel = _render_frame_panel(map_view)
    legend = _render_legend(map_view)
    solution_lines = textwrap.wrap(map_view.describe_solution(), 130, max_lines=3)
    lines = [map_view.describe_rules(), *solution_lines]
    left = 2 * _MARGIN + map_panel.width
    top = 2 * _MARGIN + _LINE_HEIGHT * (1 + len(lines))
    height = max(map_panel.height, frame_panel.height + legend.height)
    image, draw = _make_canvas(left + _PANEL_WIDTH + _MARGIN, top + height + _MARGIN)

    draw.text((_MARGIN, _MARGIN - _GAP), map_view.title, TEXT_COLOR, _TITLE_FONT)
    for line_number, line in enumerate(lines, start=1):
        draw.text((_MARGIN, _MARGIN + line_number * _LINE_HEIGHT + 4), line, TEXT_COLOR, _FONT)
    image.paste(map_panel, (_MARGIN, top))
    image.paste(frame_panel, (left, top))
    image.paste(legend, (left, top + frame_panel.height))
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def _make_canvas(width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (width, height), "white")
    return image, ImageDraw.Draw(image)


def _render_map_panel(map_view: MapView) -> Image.Image:
    """Return the top-down view with its row and column numbers."""
    grid_map = map_view.grid_map
    row_count, column_count = grid_map.heights.shape
    size = int(np.clip(_TOP_DOWN_SIZE // max(row_count, column_count), *_CELL_SIZE_RANGE))
    image, draw = _make_canvas(_MARGIN + column_count * size, _LINE_HEIGHT + row_count * size)
    image.paste(_render_map(map_view, size), (_MARGIN, _LINE_HEIGHT))
    tick_interval = next(interval for interval in (1, 2, 5, 10) if interval * size >= 22)
    for row in range(0, row_count, tick_interval):
        y = _LINE_HEIGHT + get_cell_center(grid_map, (row, 0), size)[1]
        draw.text((_MARGIN - 4, y), str(row), _CAPTION_COLOR, _SMALL_FONT, "rm")
    for column in range(0, column_count, tick_interval):
        x = _MARGIN + get_cell_center(grid_map, (0, column), size)[0]
        draw.text((x, _LINE_HEIGHT - 6), str(column), _CAPTION_COLOR, _SMALL_FONT, "ms")
    return image


def _render_map(map_view: MapView, cell_size: int) -> Image.Image:
    """Return the top-down view with the route and the start cells."""
    grid_map = map_view.grid_map
    size = cell_size * SUPERSAMPLING
    image = top_down.render_top_down(grid_map, size, map_view.route, grid=True)
    draw = ImageDraw.Draw(image)
    styles = top_down.get_cell_styles(grid_map)
    for row, column in np.argwhere(grid_map.spawns).tolist():
        color = top_down.choose_text_color(styles[row][column].color)
        draw.circle(get_cell_center(grid_map, (row, column), size), size / 12, color)
    _draw_arrow(draw, get_cell_center(grid_map, map_view.start_cell, size), size, map_view.yaw)
    return image.reduce(SUPERSAMPLING)


def _draw_arrow(draw: ImageDraw.ImageDraw, center: tuple[float, ...], size: int, yaw: int) -> None:
    heading = math.radians(yaw + 180)  # yaw 0 faces the next column, which is to the left
    angles = heading + np.array([0, 2.4, math.pi, -2.4])
    radii = size * np.array([0.42, 0.42, 0.14, 0.42])
    corners = np.transpose(radii * [np.cos(angles), np.sin(angles)]) + center
    draw.polygon(corners.ravel().tolist(), TEXT_COLOR)


def _render_legend(map_view: MapView) -> Image.Image:
    size = _SYMBOL_SIZE
    styles = top_down.get_legend_styles(map_view.grid_map)
    entries = [(style.name, Image.new("RGB", (size, size), style.color)) for style in styles]

    def add_symbol(name: str) -> ImageDraw.ImageDraw:
        symbol, draw = _make_canvas(size, size)
        entries.append((name, symbol))
        return draw

    _draw_arrow(add_symbol("start"), _SYMBOL_CENTER, size, map_view.yaw)
    if map_view.grid_map.spawns.sum() > 1:
        add_symbol("other starts").circle(_SYMBOL_CENTER, size / 6, TEXT_COLOR)
    if map_view.route:
        add_symbol("shortest solution").line([0, size / 2, size, size / 2], ACCENT_COLOR, size // 4)

    row_count = math.ceil(len(entries) / len(YAWS))
    image, draw = _make_canvas(_PANEL_WIDTH, _GAP + row_count * _LINE_HEIGHT)
    for index, (name, symbol) in enumerate(entries):
        x = index % len(YAWS) * _FRAME_STRIDE
        y = _GAP + index // len(YAWS) * _LINE_HEIGHT
        image.paste(symbol.reduce(SUPERSAMPLING), (x, y))
        draw.text((x + _MARGIN, y), name, TEXT_COLOR, _FONT)
    return image


def _render_frame_panel(map_view: MapView) -> Image.Image:
    """Return the frames from the start cell, each with the agent's frame as an inset.

    An inset is in the corner where it hides least: over the roof, or the floor by the agent.
    """
    image, draw = _make_canvas(_PANEL_WIDTH, 2 * _LINE_HEIGHT + len(PITCHES) * _FRAME_STRIDE)
    frames = map_view.render_frames(_FRAME_SIZE)
    insets = map_view.render_frames(AGENT_FRAME_SIZE).repeat(_INSET_ZOOM, 2).repeat(_INSET_ZOOM, 3)
    for column, yaw in enumerate(YAWS):
        x = column * _FRAME_STRIDE
        arrow, arrow_draw = _make_canvas(_SYMBOL_SIZE, _SYMBOL_SIZE)
        _draw_arrow(arrow_draw, _SYMBOL_CENTER, _SYMBOL_SIZE, yaw)
        image.paste(arrow.reduce(SUPERSAMPLING), (x, 0))
        draw.text((x + _MARGIN, 0), f"yaw {yaw}", TEXT_COLOR, _FONT)
        for pitch in range(len(PITCHES)):
            y = _LINE_HEIGHT + pitch * _FRAME_STRIDE
            image.paste(Image.fromarray(frames[pitch, column]), (x, y))
            inset = ImageOps.expand(Image.fromarray(insets[pitch, column]), 1, "white")
            image.paste(inset, (x - 1, y + _FRAME_SIZE + 1 - inset.height if pitch else y - 1))
    caption = (
        f"From the start, looking {' and then '.join(PITCHES)}. Each inset is the agent's"
        f" observation of {AGENT_FRAME_SIZE} by {AGENT_FRAME_SIZE} pixels."
    )
    draw.text((0, image.height - _LINE_HEIGHT - 2), caption, _CAPTION_COLOR, _SMALL_FONT)
    return image
