"""Builds synthetic resource packs. No texture of the game is in this project."""

import io
import zipfile

import numpy as np
from PIL import Image

TEXTURE_DIRECTORY = "assets/minecraft/textures"
_COLORS = """
    white orange magenta light_blue yellow lime pink gray {} cyan purple blue brown green red black
"""
# By layout, in the order of `MATERIALS`.
TEXTURE_NAMES = {
    "1.11": [
        f"{TEXTURE_DIRECTORY}/blocks/{name}.png"
        for name in ("stone", *(f"wool_colored_{c}" for c in _COLORS.format("silver").split()))
    ],
    "1.13": [
        f"{TEXTURE_DIRECTORY}/block/{name}.png"
        for name in ("stone", *(f"{c}_wool" for c in _COLORS.format("light_gray").split()))
    ],
}
STONE_NAME = TEXTURE_NAMES["1.13"][0]


def make_texels(seed=0):
    """Return random textures of shape (material, row, column, RGB)."""
    return np.random.default_rng(seed).integers(256, size=(17, 16, 16, 3), dtype=np.uint8)


def encode_png(image, **options):
    """Return the PNG file of `image`, an array or a Pillow image."""
    buffer = io.BytesIO()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(buffer, "PNG", **options)
    return buffer.getvalue()


def make_pack_files(seed=0, layout="1.13"):
    """Return the files of a complete pack with `make_texels(seed)`, by name."""
    textures = dict(zip(TEXTURE_NAMES[layout], map(encode_png, make_texels(seed)), strict=True))
    return {"pack.mcmeta": b'{"pack": {"pack_format": 4, "description": ""}}', **textures}


def write_pack(path, files=None, compression=zipfile.ZIP_DEFLATED):
    """Write `files` as a zip if `path` has a suffix, or else as a directory. Return `path`."""
    files = make_pack_files() if files is None else files
    if path.suffix:
        with zipfile.ZipFile(path, "w", compression) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    else:
        for name, data in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    return path
