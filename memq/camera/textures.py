"""A set of block textures, and the built-in set."""

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from memq.errors import InputError
from memq.world.rules import WOOL_COLORS

TEXTURE_SIZE = 16  # texels
MIP_LEVEL_COUNT = 5  # 16 × 16 down to 1 × 1
MATERIALS = ("stone", *WOOL_COLORS)  # in the order of `MapSet.compute_material_table`

MEAN_COLORS = {
    "stone": (125, 125, 125),
    "white": (221, 221, 221), "orange": (219, 125, 62), "magenta": (179, 80, 188),
    "light_blue": (107, 138, 201), "yellow": (177, 166, 39), "lime": (65, 174, 56),
    "pink": (208, 132, 153), "gray": (64, 64, 64), "silver": (154, 161, 161),
    "cyan": (46, 110, 137), "purple": (126, 61, 181), "blue": (46, 56, 141),
    "brown": (79, 50, 31), "green": (53, 70, 27), "red": (150, 52, 48), "black": (25, 22, 22),
}  # fmt: skip


class TextureSet:
    """An immutable texture for each of `MATERIALS`. Sets with the same `digest` are equal.

    `texels` has the shape (material, row, column, RGB), top row first, and values from 0 to 255.
    """

    def __init__(self, texels: ArrayLike) -> None:
        self.texels = np.array(texels, np.float64)
        self.texels.flags.writeable = False
        shape = len(MATERIALS), TEXTURE_SIZE, TEXTURE_SIZE, 3
        if self.texels.shape != shape:
            raise InputError(f"texels must have the shape {shape}, not {self.texels.shape}")
        if not ((self.texels >= 0) & (self.texels <= 255)).all():
            raise InputError("texels must have values from 0 to 255")
        # In fixed point, so that rounding errors, which vary by machine, do not change the digest.
        self.digest = xxhash.xxh3_128_hexdigest(np.rint(256 * self.texels).astype("<u2").tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TextureSet) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def build_mipmaps(self) -> NDArray[np.float64]:
        """Return an array of shape (material, mip level, row, column, RGB), all at full size."""
        levels = []
        for level in range(MIP_LEVEL_COUNT):
            scale = 2**level
            size = TEXTURE_SIZE // scale
            means = self.texels.reshape(-1, size, scale, size, scale, 3).mean(axis=(2, 4))
            levels.append(means.repeat(scale, axis=1).repeat(scale, axis=2))
        return np.stack(levels, axis=1)


def _generate_builtin_textures() -> TextureSet:
    # NumPy guarantees that the stream of RandomState, unlike that of Generator, never changes.
    noise = np.random.RandomState(2016).random_sample((2, TEXTURE_SIZE, TEXTURE_SIZE))
    streaks = np.sum([np.roll(noise[0], shift, axis=1) for shift in range(3)], axis=0)
    rows, columns = np.indices((TEXTURE_SIZE, TEXTURE_SIZE))
    weave = (rows + columns // 2) % 2 + 1.5 * noise[1]
    stone = _normalize_contrast(streaks, 0.10)[..., None]
    wool = _normalize_contrast(weave, 0.06)[..., None]
    patterns = np.stack([stone if name == "stone" else wool for name in MATERIALS])
    return TextureSet(patterns * np.array([MEAN_COLORS[name] for name in MATERIALS])[:, None, None])


def _normalize_contrast(pattern: NDArray[np.float64], contrast: float) -> NDArray[np.float64]:
    """Rescale `pattern` to a mean of 1 and a standard deviation of `contrast`."""
    return 1 + contrast * (pattern - np.mean(pattern)) / np.std(pattern)


BUILTIN_TEXTURES = _generate_builtin_textures()
"""Procedural. Only their mean colors match Minecraft's (before version 1.12)."""
