"""The voxel renderer against a brute-force ray caster, and what each task's cues look like."""

import hashlib
import math

import numpy as np
import pytest

from memq.camera import textures
from memq.camera.voxel import VoxelCamera
from memq.tasks.paper import get_paper_task
from memq.tasks.pattern_matching import build_rooms_map
from memq.tasks.registry import load_maps
from memq.world.maps import VIEW_COUNT, MapSet
from memq.world.settings import MapSettings
from tests.support.worlds import parse_map, parse_map_set

RED = np.array([150, 52, 48])
CYAN = np.array([46, 110, 137])
YELLOW = np.array([177, 166, 39])


def render_view(maps, cell, yaw, pitch, map_index=0, **frame_size):
    pose = maps.get_floor_index(map_index, *cell) * VIEW_COUNT + yaw // 45 + pitch // 45
    return VoxelCamera(maps, **frame_size).render(np.array([pose]))[0]


def compute_color_mask(frame, color):
    return np.abs(frame - color).sum(axis=2) < 60


def render_reference_frame(grid_map, cell, yaw, pitch, height, width):
    """Intersect every ray with every block, in Minecraft's coordinates, and shade the nearest."""
    yaw = math.radians(yaw)
    pitch = math.radians(pitch)
    forward = np.array(
        [-math.sin(yaw) * math.cos(pitch), -math.sin(pitch), math.cos(yaw) * math.cos(pitch)]
    )
    right = np.array([-math.cos(yaw), 0, -math.sin(yaw)])
    up = np.cross(right, forward)
    eye = np.array([cell[0] + 0.5, 1 + 1.62, cell[1] + 0.5]) + 0.05 * forward
    roof = int(grid_map.heights.max())
    pixel_size = 2 * math.tan(math.radians(35)) / height
    columns = np.ndenumerate(grid_map.heights)
    blocks = np.array([(x, y, z) for (x, z), top in columns for y in [*range(top), roof]])
    mipmaps = textures.BUILTIN_TEXTURES.build_mipmaps()
    frame = np.empty((height, width, 3))
    for row, column in np.ndindex(height, width):
        offset = (column + 0.5 - width / 2) * right + (height / 2 - row - 0.5) * up
        ray = forward + pixel_size * offset
        ray[ray == 0] = 1e-30
        plane_distances = (np.array([blocks, blocks + 1]) - eye) / ray
        entries = plane_distances.min(axis=0)
        exits = plane_distances.max(axis=0).min(axis=1)
        distances = np.where(entries.max(axis=1) <= exits, entries.max(axis=1), -1)
        nearest = np.where(distances > 0, distances, np.inf).argmin()
        x, y, z = blocks[nearest]
        axis = entries[nearest].argmax()
        point = distances[nearest] * ray

        # The derivative of the hit point by pixel position, by finite differences.
        shifted_rays = [ray + 1e-6 * pixel_size * direction for direction in (right, up)]
        shifted_points = [shifted * point[axis] / shifted[axis] for shifted in shifted_rays]
        footprint = max(np.linalg.norm(shifted - point) / 1e-6 for shifted in shifted_points)
        mip_level = int(np.clip(round(math.log2(16 * footprint)), 0, 4))
        u, v, w = (eye + point) % 1
        texture_coordinates = [
            (1 - v, w if ray[0] > 0 else 1 - w), (1 - w, 1 - u), (1 - v, 1 - u if ray[2] > 0 else u)
        ][axis]  # fmt: skip
        texel = tuple(min(int(16 * coordinate), 15) for coordinate in texture_coordinates)
        shade = [0.6, 1.0 if ray[1] < 0 else 0.5, 0.8][axis]
        is_top_block = y == grid_map.heights[x, z] - 1
        material = dict(grid_map.rules.colors).get(grid_map.tiles[x, z] * is_top_block, "stone")
        frame[row, column] = shade * mipmaps[textures.MATERIALS.index(material), mip_level][texel]
    return frame


@pytest.mark.parametrize(("height", "width"), [(32, 32), (9, 14)])
@pytest.mark.parametrize("pitch", [0, 45])
@pytest.mark.parametrize("yaw", [0, 90, 180, 270])
def test_render_matches_reference_ray_caster(yaw, pitch, height, width):
    room = parse_map("######## #..+.1.# #.+...+# #2..S.3# #+..6+.# #...1..# ########")
    room.tiles[4, 5] = 2  # on a wall, a tile colors the top block
    low_room = parse_map("+++ +S+ +++")  # other maps of the set, and their roofs, must not matter
    maps = MapSet([low_room, room])
    frame = render_view(maps, (3, 4), yaw, pitch, map_index=1, height=height, width=width)
    expected = render_reference_frame(room, (3, 4), yaw, pitch, height, width)
    is_mismatch = np.abs(frame - expected).max(axis=2) > 0.51
    # A ray along a block's edge, as in the middle row of an odd height, may hit either block.
    assert is_mismatch.mean() <= 0.01


@pytest.mark.parametrize(
    ("size", "expected_digest"), [(32, "4ca5d99d430cff75"), (128, "48a98bc4fc46851d")]
)
def test_default_frames_are_those_of_earlier_releases(size, expected_digest):
    maps = parse_map_set("######## #..+.1.# #.+...+# #2..S.3# #+..6+.# #...1..# ########")
    frames = VoxelCamera(maps, size, size).render(np.arange(maps.pose_count))
    assert hashlib.sha256(frames).hexdigest()[:16] == expected_digest


def test_adjacent_tile_is_visible_only_when_looking_down():
    maps = parse_map_set("####### #S1...# #######")
    assert not compute_color_mask(render_view(maps, (1, 1), 0, 0), RED).any()
    assert compute_color_mask(render_view(maps, (1, 1), 0, 45), RED)[24, 16]


def test_right_turn_from_yaw_0_faces_lower_row_indices():
    maps = parse_map_set("##### #..1# #S..# #..2# #####")
    frame = render_view(maps, (2, 1), 0, 45)
    _, red_columns = np.nonzero(compute_color_mask(frame, RED))
    _, cyan_columns = np.nonzero(compute_color_mask(frame, CYAN))
    assert red_columns.min() > 16 > cyan_columns.max()
    assert compute_color_mask(render_view(maps, (2, 3), 90, 45), RED)[24, 16]


def test_textures_have_minecraft_mean_colors():
    means = textures.BUILTIN_TEXTURES.build_mipmaps()[:, 0].mean(axis=(1, 2))
    assert len(means) == len(textures.MATERIALS)
    expected_means = {"stone": [125] * 3, "red": RED, "cyan": CYAN, "lime": [65, 174, 56]}
    for material, expected in expected_means.items():
        np.testing.assert_allclose(means[textures.MATERIALS.index(material)], expected)


def test_i_maze_frames_differ_only_in_indicator():
    maps = load_maps("i-maze", "train", MapSettings(train=2))
    yellow, lime = np.split(VoxelCamera(maps).render(np.arange(maps.pose_count)).astype(int), 2)
    is_different = (yellow != lime).any(axis=3)
    assert is_different.any()
    assert (lime[is_different][:, 1] > lime[is_different][:, 0] + 50).all()
    rows = maps.get_position(np.flatnonzero(is_different.any(axis=(1, 2))) // VIEW_COUNT)[0]
    assert set(rows) == {1}


def test_matching_rooms_render_same_pattern_from_start():
    rules = get_paper_task("pattern-matching").make_rules()

    def render_yellow_masks(right_pattern):
        maps = MapSet([build_rooms_map(0b110_100_010, right_pattern, rules)])
        return [compute_color_mask(render_view(maps, (2, 5), yaw, 45), YELLOW) for yaw in (0, 180)]

    assert np.array_equal(*render_yellow_masks(0b110_100_010))
    assert not np.array_equal(*render_yellow_masks(0b010_001_011))  # the pattern rotated by 180°
