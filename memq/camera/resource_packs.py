"""Reads stone and wool from the user's Minecraft jar or resource packs, as zips or directories."""

import contextlib
import io
import json
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from memq.camera.settings import BUILTIN_PACK, split_pack_paths
from memq.camera.textures import BUILTIN_TEXTURES, MATERIALS, TEXTURE_SIZE, TextureSet
from memq.errors import InputError

MAX_FILE_BYTES = 64 << 20  # decompressed
MAX_IMAGE_PIXELS = 4096 * 4096

_TEXTURE_DIRECTORY = "assets/minecraft/textures"
# Minecraft supports only these two. `zipfile` decompresses the others without a size limit.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# RuntimeError is for an encrypted member, or an unsupported zip version.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_PNG_ERRORS = (SyntaxError, OSError, EOFError, ValueError, IndexError, struct.error)

Pixels = NDArray[np.uint8]
"""(row, column, RGB)."""


def load_textures(setting: str | None) -> TextureSet:
    """Return the textures that `setting`, a value of `camera.textures`, names."""
    return BUILTIN_TEXTURES if setting is None else read_packs(split_pack_paths(setting))


def read_packs(paths: Sequence[str | os.PathLike[str]]) -> TextureSet:
    """Return each texture from the first of `paths` that has it. `BUILTIN_PACK` has all."""
    if not paths or "" in paths:
        raise InputError("the textures have an empty path; name a Minecraft jar or a resource pack")
    texels: dict[str, NDArray] = {}
    for path in paths:
        if path == BUILTIN_PACK:
            texels = dict(zip(MATERIALS, BUILTIN_TEXTURES.texels, strict=True)) | texels
            continue
        with _open_pack(Path(os.path.expanduser(path))) as pack:  # noqa: PTH111
            for material, name in _find_textures(pack).items():
                if material not in texels:
                    texels[material] = _read_texture(pack, name)
    if missing := [material for material in MATERIALS if material not in texels]:
        setting = ":".join(os.fspath(path) for path in paths)
        labels = [material if material == "stone" else f"{material} wool" for material in missing]
        raise InputError(
            f"{setting} has no texture for {', '.join(labels)}: {_describe_names(missing[0])}."
            f" To take the missing ones from the game or from memq, append :MINECRAFT.jar or"
            f" :{BUILTIN_PACK} to the path"
        )
    return TextureSet(np.stack([texels[material] for material in MATERIALS]))


def _list_texture_names(material: str) -> tuple[str, str]:
    """Return the file of `material` before Minecraft 1.13, and since."""
    if material == "stone":
        return "blocks/stone.png", "block/stone.png"
    color = "light_gray" if material == "silver" else material
    return f"blocks/wool_colored_{material}.png", f"block/{color}_wool.png"


def _describe_names(material: str) -> str:
    return f"expected {' or '.join(_list_texture_names(material))} in {_TEXTURE_DIRECTORY}"


class _DirectoryPack:
    """An unpacked resource pack. Names are relative to `path`, with forward slashes."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def list_subdirectories(self) -> set[str]:
        return {child.name for child in self.path.iterdir() if child.is_dir()}

    def has_file(self, name: str) -> bool:
        return (self.path / name).is_file()

    def open_file(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")


class _ZipPack:
    """A jar or a zipped resource pack, with the interface of `_DirectoryPack`."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path = path
        self._archive = archive
        # Some Windows tools write backslashes.
        self._members = {
            member.filename.replace("\\", "/").removeprefix("./"): member
            for member in archive.infolist()
        }

    def list_subdirectories(self) -> set[str]:
        return {name.partition("/")[0] for name in self._members if "/" in name}

    def has_file(self, name: str) -> bool:
        return name in self._members

    def open_file(self, name: str) -> IO[bytes]:
        if self._members[name].compress_type not in _COMPRESSION_METHODS:
            raise zipfile.BadZipFile("its compression method is not deflate")
        return self._archive.open(self._members[name].filename)


_Pack = _DirectoryPack | _ZipPack


@contextlib.contextmanager
def _open_pack(path: Path) -> Iterator[_Pack]:
    try:
        if path.is_dir():
            yield _DirectoryPack(path)
            return
        if not path.is_file():
            raise InputError(f"no Minecraft jar or resource pack exists at {path}")
        try:
            archive = zipfile.ZipFile(path)
        except _ZIP_ERRORS:
            raise InputError(f"{path} is neither a valid jar or zip file nor a directory") from None
        with archive:
            yield _ZipPack(path, archive)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _find_textures(pack: _Pack) -> dict[str, str]:
    """Return the file of each material in `pack`, whose root may be a top-level directory."""

    def find_under(root: str) -> dict[str, str]:
        names: dict[str, str] = {}
        for material in MATERIALS:
            for name in _list_texture_names(material):
                if pack.has_file(full_name := f"{root}{_TEXTURE_DIRECTORY}/{name}"):
                    names.setdefault(material, full_name)
        return names

    if names := find_under(""):
        return names
    directories = pack.list_subdirectories()
    # Next to `assets`, other directories are overlays for particular game versions.
    roots = [] if "assets" in directories else sorted(directories)
    names_by_root = {root: names for root in roots if (names := find_under(f"{root}/"))}
    if not names_by_root:
        raise InputError(
            f"{pack.path} has no stone or wool texture: {_describe_names('stone')}."
            " Use a client jar or a resource pack of the Java Edition"
        )
    if len(names_by_root) > 1:
        first, second, *_ = names_by_root
        raise InputError(
            f"{pack.path} holds several resource packs, such as {first!r} and {second!r};"
            " give the directory of one"
        )
    return names_by_root.popitem()[1]


def _read_texture(pack: _Pack, name: str) -> Pixels:
    """Return the first animation frame of the image `name`, resampled to `TEXTURE_SIZE`."""
    label = f"{name} in {pack.path}"
    pixels = _decode_png(_read_file(pack, name), label)
    metadata_name = f"{name}.mcmeta"
    metadata = _read_file(pack, metadata_name) if pack.has_file(metadata_name) else b"{}"
    try:
        frame_height, frame_width, frame_index = _parse_animation(metadata, min(pixels.shape[:2]))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{metadata_name} in {pack.path} is not a valid animation") from None
    height, width, _ = pixels.shape
    row, column = divmod(frame_index, max(1, width // frame_width))
    if height % frame_height or width % frame_width or row >= height // frame_height:
        raise InputError(
            f"{label} has {width} × {height} pixels, which is not a whole number of"
            f" {frame_width} × {frame_height} frames that includes frame {frame_index}"
        )
    frame = pixels[row * frame_height :, column * frame_width :][:frame_height, :frame_width]
    return _resample(frame)


def _read_file(pack: _Pack, name: str) -> bytes:
    try:
        with pack.open_file(name) as file:
            data = file.read(MAX_FILE_BYTES + 1)  # a zip's declared sizes may be wrong
    except (*_ZIP_ERRORS, OSError) as error:
        raise InputError(f"cannot read {name} in {pack.path}: {error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} in {pack.path} exceeds the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


def _decode_png(data: bytes, label: str) -> Pixels:
    """Return the colors of the PNG `data`. As the game does for solid blocks, ignore its alpha."""
    try:
        PngImageFile(io.BytesIO(data)).verify()  # decoding does not check the pixel data's CRC
        image = PngImageFile(io.BytesIO(data))
        if image.width * image.height <= MAX_IMAGE_PIXELS:
            if image.mode.startswith("I"):  # 16-bit gray, which `convert` would clip
                return (np.asarray(image) >> 8).astype(np.uint8)[..., None].repeat(3, axis=2)
            return np.asarray(image.convert("RGBA"))[..., :3]
    except _PNG_ERRORS:
        raise InputError(f"{label} is corrupt, or is not a PNG file") from None
    raise InputError(
        f"{label} has {image.width} × {image.height} pixels; the limit is {MAX_IMAGE_PIXELS:,}"
    )


def _parse_animation(metadata: bytes, default_size: int) -> tuple[int, int, int]:
    """Return the frame height, the frame width and the first frame's index in a `.mcmeta` file."""
    animation = json.loads(metadata).get("animation", {})
    height, width = (animation.get(key, default_size) for key in ("height", "width"))
    first_frame = (animation.get("frames") or [0])[0]
    index = first_frame["index"] if isinstance(first_frame, dict) else first_frame
    if {type(height), type(width), type(index)} != {int} or min(height, width) < 1 or index < 0:
        raise ValueError("expected positive sizes and a nonnegative frame index")
    return height, width, index


def _resample(pixels: Pixels) -> Pixels:
    """Resample to `TEXTURE_SIZE` by area, in integers so that every machine gets the same hash."""
    area = pixels.shape[0] * pixels.shape[1]
    sums: NDArray = pixels
    for _ in range(2):  # rows, then columns
        # On a common grid, a source row is TEXTURE_SIZE long and an output row `len(sums)`.
        starts = np.arange(len(sums)) * TEXTURE_SIZE
        rows = []
        for row in range(TEXTURE_SIZE):
            bounds = row * len(sums), (row + 1) * len(sums)
            weights = (starts + TEXTURE_SIZE).clip(*bounds) - starts.clip(*bounds)
            rows.append(np.tensordot(weights[weights > 0], sums[weights > 0], 1))
        sums = np.stack(rows, axis=1)
    return ((sums + area // 2) // area).astype(np.uint8)
