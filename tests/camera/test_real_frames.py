"""The built-in camera against frames of the real game. docs/environments.md has the results.

The frames are from github.com/jacooba/AMRL-ICLR2020 (Beck et al. 2020, MIT license), where they are
`experiments/mine_maze_data/room0/0,3.png` and `0,0.png`. They show the game's textures, so memq
does not include them.
"""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from memq.camera.rays import build_ray_tree
from memq.camera.resource_packs import read_packs
from memq.camera.voxel import VoxelCamera
from memq.minecraft.client.frame_validation import FrameDefect, find_frame_defect
from memq.minecraft.settings import MinecraftSettings
from memq.world.maps import MapSet
from tests.support.resource_packs import STONE_NAME, encode_png, write_pack
from tests.support.worlds import parse_map

SIZE = 1000
POSE = np.array([0])  # the only floor cell, at yaw 0, level
# In the real frame: the first column and row of the block at the center, and those after it.
LEFT, RIGHT, TOP, BOTTOM = 254, 746, 312, 805
# The untextured camera's value for each face: its shade times stone's mean of 125.
X_FACE, Z_FACE, TOP_FACE = 75, 100, 125


def read_real_frame(name):
    default_directory = Path(__file__).parents[3] / "shared" / "data" / "amrl-frames"
    path = Path(os.environ.get("MEMQ_REAL_FRAMES", default_directory), name)
    if not path.is_file():
        pytest.skip("needs frames of the real game; set MEMQ_REAL_FRAMES")
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


@pytest.fixture(scope="module")
def real_frame():
    return read_real_frame("alcove-1000.png")


@pytest.fixture(scope="module")
def maps():
    """The scene: a shaft, with a step one block high and then a wall in front of the player."""
    grid_map = parse_map("##### #S+## #####")
    grid_map.heights[:] = 6
    grid_map.heights[1, 1:3] = 1, 2
    return MapSet([grid_map])


@pytest.fixture(scope="module")
def faces(real_frame, maps):
    """The face that the built-in camera shows at each pixel."""
    yield VoxelCamera(maps, SIZE, SIZE, textured=False).render(POSE)[0, ..., 0]
    build_ray_tree.cache_clear()  # a tree of this size is large


@pytest.fixture(scope="module")
def stone(real_frame):
    """The game's stone texture, sampled from the block at the center, whose shade is 0.8."""
    centers = (np.arange(16) + 0.5) / 16
    rows = (TOP + (BOTTOM - TOP) * centers).astype(int)
    columns = (LEFT + (RIGHT - LEFT) * centers).astype(int)
    return np.rint(real_frame[np.ix_(rows, columns)] / 0.8).astype(np.uint8)


@pytest.fixture(scope="module")
def variants(stone, tmp_path_factory):
    """The textures of a pack for each way in which the game mirrors or rotates a stone block."""
    directory = tmp_path_factory.mktemp("packs")
    return [
        read_packs(
            [write_pack(directory / "pack.zip", {STONE_NAME: encode_png(texels)}), "builtin"]
        )
        for texels in (stone, stone[:, ::-1], stone[::-1], stone[::-1, ::-1])
    ]


def find_block_faces(faces):
    """Return a mask of the pixels of each visible stone face. The upper side blocks are ore."""
    offsets = (np.arange(len(faces)) + 0.5) / (len(faces) / 2) - 1
    right, down = np.meshgrid(*[offsets * math.tan(math.radians(35))] * 2)
    distance = np.where(faces == X_FACE, 0.5 / np.abs(right), 1.45)
    is_lower = 2.62 - down * distance < 3
    return {
        "left": (faces == X_FACE) & is_lower & (right < 0),
        "right": (faces == X_FACE) & is_lower & (right > 0),
        "lower front": (faces == Z_FACE) & is_lower,
        "upper front": (faces == Z_FACE) & ~is_lower,
        "step": faces == TOP_FACE,
    }


def compute_match_fractions(real_frame, faces, maps, variants, field_of_view=70):
    """Return, by block face, the fraction of pixels on which the best of `variants` matches."""
    size = len(real_frame)
    cameras = (VoxelCamera(maps, size, size, field_of_view, textures=t) for t in variants)
    frames = np.concatenate([camera.render(POSE) for camera in cameras])
    errors = np.abs(frames.astype(np.int16) - real_frame).max(axis=-1)
    # The game's top face is 2% darker than memq's. Stone's own gray levels are 11 or more apart.
    return {
        name: (errors[:, mask] <= (4 if name == "step" else 1)).mean(axis=1).max()
        for name, mask in find_block_faces(faces).items()
    }


def test_block_edges_are_at_same_pixels(real_frame, faces):
    assert (np.flatnonzero(np.diff(faces[500])) + 1).tolist() == [LEFT, RIGHT]
    assert (np.flatnonzero(np.diff(faces[:, 500])) + 1).tolist() == [BOTTOM]
    # In the real frame, a change of face changes the mean along its edge.
    red = real_frame[..., 0].astype(float)
    column_changes = np.abs(np.diff(red[TOP:BOTTOM].mean(axis=0)))
    assert (np.sort(column_changes.argsort()[-2:]) + 1).tolist() == [LEFT, RIGHT]
    row_changes = np.abs(np.diff(red[500:, LEFT:RIGHT].mean(axis=1)))
    assert 500 + row_changes.argmax() + 1 == BOTTOM


def test_builtin_stone_has_same_mean_on_each_face(real_frame, faces):
    for name, mask in find_block_faces(faces).items():
        assert real_frame[mask].mean() == pytest.approx(faces[mask].mean(), rel=0.02), name


def test_game_stone_gives_same_pixels(real_frame, faces, maps, variants):
    fractions = compute_match_fractions(real_frame, faces, maps, variants)
    assert min(fractions.values()) > 0.985, fractions


@pytest.mark.parametrize("field_of_view", [69, 70, 71])
def test_only_70_degrees_give_same_pixels(real_frame, faces, maps, variants, field_of_view):
    centers = np.s_[2::5, 2::5]  # the same rays as those of a frame of 200 pixels
    fractions = compute_match_fractions(
        real_frame[centers], faces[centers], maps, variants, field_of_view
    )
    assert {fraction > 0.95 for fraction in fractions.values()} == {field_of_view == 70}


def test_small_real_frame_is_only_resized(real_frame):
    """So it shows nothing about how the game samples textures at an agent's frame size."""
    resized = Image.fromarray(real_frame).resize((42, 42), Image.Resampling.LANCZOS)
    np.testing.assert_allclose(resized, read_real_frame("alcove-42.png"), atol=1)


def test_frame_validation_accepts_stone_and_detects_sky(real_frame, maps):
    centers = np.ix_(*[((np.arange(32) + 0.5) * SIZE / 32).astype(int)] * 2)
    [reference_frame] = VoxelCamera(maps, textured=False).render(POSE)
    tolerance = MinecraftSettings().map_tolerance
    assert find_frame_defect(real_frame[centers], reference_frame, tolerance) is None
    sky_frame = read_real_frame("sky-1000.png")[centers]
    assert find_frame_defect(sky_frame, reference_frame, tolerance) == FrameDefect.SKY
