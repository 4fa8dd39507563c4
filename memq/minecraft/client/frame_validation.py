"""Checks that a frame from the game shows the blocks that the map has at that pose.

The game never reports that rendering is complete, and a missing or stale chunk gives a frame as
stable as a correct one. So each frame is compared with a reference frame: the same view from the
built-in camera, without textures.
"""

from enum import StrEnum
from itertools import product

import numpy as np

from memq.camera.protocol import Frame, Frames

_BRIGHTNESS_RANGE = (0.7, 1.35)  # of a texel, relative to the mean of its texture
_CHANNEL_TOLERANCE = 22  # remaining difference allowed in each color channel
_MIN_BRIGHTNESS = 0.45  # relative; a roofed room without night vision has 0.22


class FrameDefect(StrEnum):
    """The reason why a frame is invalid, as an error message."""

    BLACK = "the frame is black"
    SKY = "the frame shows sky through the walls, so chunks are missing"
    DARK = "the frame is dark, so night vision did not take effect"
    FROZEN = "the frame did not change after the player moved"
    WRONG_BLOCKS = "the frame shows blocks that differ from the map"


def find_frame_defect(frame: Frame, reference_frame: Frame, tolerance: float) -> FrameDefect | None:
    """Return the defect of `frame` (height, width, 3), or None if it is valid.

    `tolerance` is the maximum fraction of pixels that may mismatch `reference_frame`. An edge may
    be displaced by one pixel for every 32 rows.
    """
    red, _, blue = np.moveaxis(frame.astype(np.int16), -1, 0)
    if not frame.any():
        return FrameDefect.BLACK
    if ((blue >= 250) & (blue - red >= 40)).any():  # no block is this blue and this bright
        return FrameDefect.SKY
    if frame.mean() < _MIN_BRIGHTNESS * reference_frame.mean():
        return FrameDefect.DARK
    mismatch = compute_mismatch_fraction(frame, reference_frame, max(1, len(frame) // 32))
    return FrameDefect.WRONG_BLOCKS if mismatch > tolerance else None


def compute_mismatch_fraction(frames: Frames, reference_frames: Frames, offset: int = 0) -> float:
    """Return the fraction of pixels of `frames` whose color does not match `reference_frames`.

    Both are (..., height, width, 3). A pixel may match the reference pixel at its own position, or
    one of the eight that are `offset` pixels away.
    """
    height, width = frames.shape[-3:-1]
    padding = [(0, 0)] * (frames.ndim - 3) + [(offset, offset), (offset, offset), (0, 0)]
    padded = np.pad(reference_frames, padding, "edge").astype(np.float32)
    mask = np.ones(frames.shape[:-1], np.bool_)  # pixels without a match so far
    for row, column in product(dict.fromkeys((offset, 0, 2 * offset)), repeat=2):
        colors = padded[..., row : row + height, column : column + width, :][mask]
        pixels = frames[mask].astype(np.float32)
        scales = ((pixels * colors).sum(axis=1) / (colors**2).sum(axis=1)).clip(*_BRIGHTNESS_RANGE)
        mask[mask] = np.abs(pixels - scales[:, None] * colors).max(axis=1) > _CHANNEL_TOLERANCE
        if not mask.any():
            break
    return float(mask.mean())


def compute_difference_fraction(frames: Frames, other_frames: Frames) -> float:
    """Return the fraction of pixels that differ between two arrays (..., height, width, 3)."""
    return float((frames != other_frames).any(axis=-1).mean())
