"""Reading textures from jars and resource packs."""

import json
import pickle
import re
import struct
import tracemalloc
import zipfile
import zlib

import gymnasium
import numpy as np
import pytest
from PIL import Image

from memq.camera import resource_packs
from memq.camera.resource_packs import load_textures, read_packs
from memq.camera.textures import BUILTIN_TEXTURES, TextureSet
from memq.camera.voxel import VoxelCamera
from memq.errors import InputError
from tests.support.resource_packs import (
    STONE_NAME,
    TEXTURE_NAMES,
    encode_png,
    make_pack_files,
    make_texels,
    write_pack,
)

TEXELS = make_texels()
STONE = TEXELS[0]
STONE_PNG = encode_png(STONE)
GRAY = STONE[..., 0]
METADATA_NAME = f"{STONE_NAME}.mcmeta"


@pytest.fixture
def read_stone(tmp_path):
    """Return a function that reads the stone of a pack with only that image and its metadata."""

    def read_stone(png, metadata=None):
        files = {STONE_NAME: png} | ({METADATA_NAME: metadata} if metadata else {})
        return read_packs([write_pack(tmp_path / "pack.zip", files), "builtin"]).texels[0]

    return read_stone


def encode_animation(**animation):
    return json.dumps({"animation": animation}).encode()


@pytest.mark.parametrize("layout", TEXTURE_NAMES)
@pytest.mark.parametrize("root", ["", "§6My Pack [1.8]/"])
@pytest.mark.parametrize("name", ["client.jar", "pack.zip", "directory"])
def test_every_container_and_layout_gives_same_textures(tmp_path, name, root, layout):
    files = {root + name: data for name, data in make_pack_files(layout=layout).items()}
    files[f"__MACOSX/{root}assets/minecraft/textures/block/._stone.png"] = b"resource fork"
    textures = load_textures(str(write_pack(tmp_path / name, files)))
    np.testing.assert_array_equal(textures.texels, TEXELS)
    assert textures == TextureSet(TEXELS) != TextureSet(make_texels(seed=1))


def test_digest_is_stable_across_releases():
    texels = np.arange(TEXELS.size).reshape(TEXELS.shape) % 251
    assert TextureSet(texels).digest == "23ba08342a0be7f29e5d17dd03d3acc6"
    assert pickle.loads(pickle.dumps(BUILTIN_TEXTURES)) == BUILTIN_TEXTURES


def test_zip_names_may_have_backslashes(tmp_path):
    files = {name.replace("/", "\\"): data for name, data in make_pack_files().items()}
    assert read_packs([write_pack(tmp_path / "pack.zip", files)]) == TextureSet(TEXELS)


def test_old_layout_has_priority_and_overlays_are_ignored(tmp_path):
    overlay = {f"overlay/{name}": data for name, data in make_pack_files(seed=2).items()}
    files = overlay | make_pack_files(seed=1) | make_pack_files(layout="1.11")
    assert read_packs([write_pack(tmp_path / "pack.zip", files)]) == TextureSet(TEXELS)


def test_earlier_pack_overrides_later_ones(tmp_path):
    pack = write_pack(tmp_path / "pack", {STONE_NAME: STONE_PNG})
    jar = write_pack(tmp_path / "client.jar", make_pack_files(seed=1, layout="1.11"))
    for fallback, expected in (jar, make_texels(seed=1)), ("builtin", BUILTIN_TEXTURES.texels):
        texels = load_textures(f"{pack}:{fallback}").texels
        np.testing.assert_array_equal(texels, [STONE, *expected[1:]])
    assert load_textures(f"{jar}:{pack}") == load_textures(str(jar))
    assert load_textures("builtin") == load_textures(None) == BUILTIN_TEXTURES


def test_existing_path_may_contain_colon(tmp_path):
    assert load_textures(str(write_pack(tmp_path / "a:b.zip"))) == TextureSet(TEXELS)


def test_png_color_modes(read_stone):
    alpha = TEXELS[1, ..., 0]
    palette_image = Image.fromarray(STONE).quantize(16)
    palette_colors = np.asarray(palette_image.convert("RGB"))
    gray_colors = np.dstack([GRAY] * 3)
    for png, expected in [
        (encode_png(np.dstack([STONE, alpha])), STONE),
        (encode_png(palette_image, bits=4), palette_colors),
        (encode_png(palette_image, transparency=bytes(range(16))), palette_colors),
        (encode_png(GRAY), gray_colors),
        (encode_png(np.dstack([GRAY, alpha])), gray_colors),
        (encode_png(GRAY.astype(np.uint16) * 257), gray_colors),
        (encode_png(GRAY > 127), 255 * (gray_colors > 127)),
    ]:
        np.testing.assert_array_equal(read_stone(png), expected)


@pytest.mark.parametrize("size", [1, 8, 24, 32, 50, 128])
def test_other_resolutions_are_resampled_by_area(read_stone, size):
    pixels = np.random.default_rng(size).integers(256, size=(size, size, 3), dtype=np.uint8)
    enlarged = pixels.repeat(16, axis=0).repeat(16, axis=1)
    expected = enlarged.reshape(16, size, 16, size, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(read_stone(encode_png(pixels)), expected, atol=0.5)


@pytest.mark.parametrize(
    ("metadata", "expected_index"),
    [
        (None, 0),
        (b'\xef\xbb\xbf{"texture": {"blur": true}}', 0),
        (encode_animation(frametime=2), 0),
        (encode_animation(frames=[2, 0]), 2),
        (encode_animation(frames=[{"index": 3, "time": 5}]), 3),
    ],
)
def test_animated_strip_gives_its_first_frame(read_stone, metadata, expected_index):
    strip = np.vstack(TEXELS[:4]).repeat(2, axis=0).repeat(2, axis=1)
    np.testing.assert_array_equal(read_stone(encode_png(strip), metadata), TEXELS[expected_index])


def test_animation_may_be_grid(read_stone):
    grid = np.vstack([np.hstack(TEXELS[:2]), np.hstack(TEXELS[2:4])])
    metadata = encode_animation(width=16, height=16, frames=[2])
    np.testing.assert_array_equal(read_stone(encode_png(grid), metadata), TEXELS[2])


def resize_png_header(png, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


INVALID_TEXTURES = {
    "empty": (b"", None, "is corrupt"),
    "not_png": (b"GIF89a" + bytes(100), None, "not a PNG"),
    "truncated": (STONE_PNG[:300], None, "is corrupt"),
    "changed_byte": (STONE_PNG[:300] + bytes([STONE_PNG[300] ^ 1]) + STONE_PNG[301:], None, "corr"),
    "too_many_pixels": (resize_png_header(STONE_PNG, 10**5, 10**5), None, "limit is 16,777,216"),
    "partial_frame": (encode_png(np.vstack([STONE, STONE[:5]])), None, "has 16 × 21 pixels"),
    "missing_frame": (STONE_PNG, encode_animation(frames=[1]), "includes frame 1"),
    "invalid_json": (STONE_PNG, b"{", "not a valid animation"),
    "zero_width": (STONE_PNG, encode_animation(width=0), "not a valid animation"),
    "invalid_frames": (STONE_PNG, encode_animation(frames="abc"), "not a valid animation"),
}


@pytest.mark.parametrize("case", INVALID_TEXTURES)
def test_invalid_texture_is_named_and_has_no_fallback(read_stone, case):
    png, metadata, message = INVALID_TEXTURES[case]
    with pytest.raises(InputError, match=rf"block/stone\.png\S* in \S*pack\.zip .*{message}"):
        read_stone(png, metadata)


def test_missing_textures_are_named(tmp_path):
    files = make_pack_files()
    del files[TEXTURE_NAMES["1.13"][9]], files[TEXTURE_NAMES["1.13"][15]]
    expected = "silver wool, red wool: expected blocks/wool_colored_silver.png or block/light_gray_"
    with pytest.raises(InputError, match=f"{expected}.*:builtin"):
        read_packs([write_pack(tmp_path / "pack.zip", files)])


def test_invalid_packs_are_rejected_despite_fallback(tmp_path):
    (tmp_path / "truncated.zip").write_bytes(write_pack(tmp_path / "a.zip").read_bytes()[:2000])
    write_pack(tmp_path / "server.jar", {"assets/minecraft/lang/en_us.json": b"{}"})
    write_pack(tmp_path / "two.zip", {f"{root}/{STONE_NAME}": STONE_PNG for root in "ab"})
    write_pack(tmp_path / "bzip2.zip", compression=zipfile.ZIP_BZIP2)
    path = write_pack(tmp_path / "crc.zip", compression=zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(STONE_PNG, STONE_PNG[::-1]))
    for name, message in {
        "nowhere.zip": "no Minecraft jar or resource pack exists at",
        "truncated.zip": "neither a valid jar or zip file nor a directory",
        "server.jar": "has no stone or wool texture",
        "two.zip": "several resource packs, such as 'a' and 'b'",
        "bzip2.zip": "stone.png .* compression method",
        "crc.zip": "stone.png .* Bad CRC",
    }.items():
        with pytest.raises(InputError, match=message):
            load_textures(f"{tmp_path / name}:builtin")
    with pytest.raises(InputError, match="empty path"):
        load_textures("builtin:")


def test_oversized_member_is_not_decompressed(tmp_path, monkeypatch):
    monkeypatch.setattr(resource_packs, "MAX_FILE_BYTES", 1 << 20)
    zeros = bytes(32 << 20)
    unrelated = write_pack(tmp_path / "unrelated.zip", make_pack_files() | {"sounds.ogg": zeros})
    oversized = write_pack(tmp_path / "oversized.zip", {STONE_NAME: zeros})
    tracemalloc.start()
    try:
        read_packs([unrelated])
        with pytest.raises(InputError, match=r"stone\.png .* exceeds the limit of 1 MiB"):
            read_packs([oversized])
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_any_changed_byte_gives_input_error_or_valid_textures(tmp_path):
    path = write_pack(tmp_path / "pack.zip", {STONE_NAME: encode_png(STONE[:2, :2])})
    data = path.read_bytes()
    expected = read_packs([path, "builtin"])
    for index in range(len(data)):
        path.write_bytes(data[:index] + bytes([data[index] ^ 0xFF]) + data[index + 1 :])
        try:
            textures = read_packs([path, "builtin"])
        except InputError:
            continue
        assert textures == expected


def test_texture_set_rejects_invalid_texels():
    for texels, message in (TEXELS[1:], "shape"), (TEXELS * np.nan, "from 0 to 255"):
        with pytest.raises(InputError, match=message):
            TextureSet(texels)


def test_environments_render_with_textures(tmp_path):
    path = write_pack(tmp_path / "pack.zip")
    for argument in path, str(path), [path, "builtin"], TextureSet(TEXELS):
        env = gymnasium.make("memq:memq/IMaze-v0", textures=argument).unwrapped
        frame, _ = env.reset(seed=0)
        camera = VoxelCamera(env.maps, textures=TextureSet(TEXELS))
        np.testing.assert_array_equal(frame, camera.render(np.array([env.state.pose]))[0])
    assert not np.array_equal(frame, gymnasium.make("memq/IMaze-v0").reset(seed=0)[0])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(env)).reset(seed=0)[0], frame)
    envs = gymnasium.make_vec("memq/IMaze-v0", 2, textures=path)
    np.testing.assert_array_equal(envs.reset(seed=0)[0], camera.render(envs.state.pose))


def test_environments_reject_invalid_textures():
    for arguments, message in (
        ({"textures": "builtin", "camera": "minecraft"}, "would change nothing"),
        ({"textures": TEXELS}, "must be a path"),
        ({"textures": []}, "empty path"),
    ):
        with pytest.raises(InputError, match=re.escape(message)):
            gymnasium.make("memq:memq/IMaze-v0", **arguments)
