"""Draws the same views from several cameras on one image."""

import math

from PIL import Image, ImageDraw

from memq.camera.protocol import Frames

_COLUMN_COUNT = 8
_MIN_FRAME_SIZE = 128
_GAP = 6
_LABEL_WIDTH = 80


def render_camera_comparison(cameras: dict[str, Frames]) -> Image.Image:
    """Draw each camera's frames (N, H, W, 3) in blocks of eight views, with a row per camera."""
    view_count, height, width, _ = next(iter(cameras.values())).shape
    zoom = math.ceil(_MIN_FRAME_SIZE / max(height, width))
    row_height = height * zoom + _GAP
    column_width = width * zoom + _GAP
    block_height = len(cameras) * row_height + 3 * _GAP
    image_width = _LABEL_WIDTH + min(view_count, _COLUMN_COUNT) * column_width
    image_height = math.ceil(view_count / _COLUMN_COUNT) * block_height
    image = Image.new("RGB", (image_width, image_height), "white")
    for row, (name, frames) in enumerate(cameras.items()):
        for index, frame in enumerate(frames):
            block, column = divmod(index, _COLUMN_COUNT)
            y = block * block_height + row * row_height + 2 * _GAP
            enlarged = Image.fromarray(frame.repeat(zoom, axis=0).repeat(zoom, axis=1))
            image.paste(enlarged, (_LABEL_WIDTH + column * column_width, y))
            if column == 0:
                ImageDraw.Draw(image).text((_GAP, y + row_height // 2), name, "black", font_size=14)
    return image
