"""A voxel ray caster that traces one ray per pixel through the block grid.

Coordinates are relative to the player's cell, so translating a structure by whole blocks does not
change floating-point rounding.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from tests.fake_minecraft.world import (
    AIR,
    BLOCK_COLORS,
    BLOCK_IDS,
    CHUNK_SIZE,
    WORLD_HEIGHT,
    Cuboid,
    Pose,
    Terrain,
)

EYE_HEIGHT = 1.62
EYE_FORWARD_OFFSET = 0.05
LIT_BRIGHTNESS = 0.99
DARK_BRIGHTNESS = 0.22
ZENITH_COLOR = np.array([120, 167, 255])
HORIZON_COLOR = np.array([192, 216, 255])
TEXTURE_SIZE = 16
# A face's index is 2 * axis, plus 1 if its normal points in the positive direction.
FACE_NAMES = np.array(["west", "east", "bottom", "top", "north", "south"])
FACE_BRIGHTNESS = np.array([0.6, 0.6, 0.5, 1.0, 0.8, 0.8])
TEXTURE_AXES = np.array([(2, 1), (0, 2), (0, 1)])  # indexed by the axis of the face's normal


class RenderSettings(NamedTuple):
    """All inputs of a frame except the terrain and the pose. The defaults are those memq sets."""

    height: int = 32
    width: int = 32
    fov: float = 70.0  # vertical, in degrees
    render_distance: int = 4  # in chunks
    night_vision: bool = True
    stone_variants: bool = False  # whether the stone texture is mirrored depending on position
    texture_seed: int = 0


class RenderBuffers(NamedTuple):
    """Per-pixel arrays of shape (height, width, ...), top row first."""

    frame: np.ndarray
    sky: np.ndarray  # the frame without any blocks
    block_ids: np.ndarray  # AIR where the sky is visible
    face_indices: np.ndarray
    chunks: np.ndarray  # chunk coordinates (x, z)


class GroundTruth(NamedTuple):
    """A fault-free frame, with the block and the face that each pixel shows."""

    frame: np.ndarray  # (height, width, 3) uint8, RGB, top row first
    blocks: np.ndarray  # (height, width) block names, or "sky"
    faces: np.ndarray  # (height, width) names from FACE_NAMES, or "" for the sky


def render_true_frame(block_names, x, z, yaw, pitch, height=32, width=32):
    """Return the `GroundTruth` seen from the center of cell (`x`, `z`), with the feet at y = 1.

    `block_names` is a string array indexed by (x, y, z). A ray that leaves it shows sky.
    `yaw` and `pitch` are in degrees, as in `Pose`.
    """
    cuboids = [
        Cuboid(position, position, str(name))
        for position, name in np.ndenumerate(block_names)
        if name != "air"
    ]
    if unknown_names := {cuboid.block_name for cuboid in cuboids} - BLOCK_IDS.keys():
        raise ValueError(f"block_names contains unknown blocks: {sorted(unknown_names)}")
    pose = Pose(x + 0.5, 1.0, z + 0.5, yaw, pitch)
    buffers = render_terrain(_build_terrain(tuple(cuboids)), pose, RenderSettings(height, width))
    is_sky = buffers.block_ids == AIR
    return GroundTruth(
        frame=buffers.frame.copy(),
        blocks=np.where(is_sky, "sky", np.array(list(BLOCK_IDS))[buffers.block_ids]),
        faces=np.where(is_sky, "", FACE_NAMES[buffers.face_indices]),
    )


@functools.lru_cache(16)
def _build_terrain(cuboids):
    return Terrain().with_cuboids(cuboids)


_get_cached_region = functools.lru_cache(4)(Terrain.get_region)


@functools.lru_cache(256)
def render_terrain(terrain, pose, settings):
    """Return the `RenderBuffers` of `terrain` at `pose`. They are cached: do not modify them."""
    voxels, region_corner = _get_cached_region(terrain, pose.chunk, settings.render_distance + 1)
    origin = np.floor(pose[:3]).astype(int)
    forward, rays = _compute_rays(pose, settings)
    eye = (pose[:3] - origin) + (0, EYE_HEIGHT, 0) + EYE_FORWARD_OFFSET * forward
    max_distance = settings.render_distance * CHUNK_SIZE

    def get_block_ids(cells):
        x, y, z = (cells + (origin - region_corner)).T
        return np.where((y >= 0) & (y < WORLD_HEIGHT), voxels[x, y % WORLD_HEIGHT, z], AIR)

    block_ids, cells, axes, distances = _cast_rays(get_block_ids, eye, rays, max_distance)
    pixel_indices = np.arange(len(rays))
    face_indices = 2 * axes + (rays[pixel_indices, axes] < 0)

    hit_offsets = eye + distances[:, None] * rays - cells
    texels = np.take_along_axis(hit_offsets, TEXTURE_AXES[axes], axis=1) * TEXTURE_SIZE
    texels = texels.astype(int).clip(0, TEXTURE_SIZE - 1)
    if settings.stone_variants:
        is_stone = block_ids == BLOCK_IDS["stone"]
        is_mirrored = is_stone[:, None] & _compute_mirror_flags(cells + origin)
        texels = np.where(is_mirrored, TEXTURE_SIZE - 1 - texels, texels)
    # A mipmap averages the texels that a pixel covers, so more texels give less noise.
    tan_half_fov = math.tan(math.radians(settings.fov / 2))
    texels_per_pixel = distances * TEXTURE_SIZE * 2 * tan_half_fov / settings.height
    textures = _generate_textures(settings.texture_seed)
    noise = textures[block_ids, *texels.T] / np.maximum(texels_per_pixel, 1)

    light = np.full(len(rays), LIT_BRIGHTNESS)
    if not settings.night_vision:
        adjacent_cells = cells + (origin - region_corner)
        adjacent_cells[pixel_indices, axes] += np.where(face_indices % 2, 1, -1)
        x, y, z = adjacent_cells.T
        is_under_roof = (voxels[x, :, z] * (np.arange(WORLD_HEIGHT) > y[:, None])).any(axis=1)
        light[is_under_roof] = DARK_BRIGHTNESS
    brightness = (1 + noise) * FACE_BRIGHTNESS[face_indices] * light
    colors = np.array([*BLOCK_COLORS.values()])[block_ids] * brightness[:, None]

    sky = HORIZON_COLOR + (ZENITH_COLOR - HORIZON_COLOR) * (3 * rays[:, 1:2]).clip(0, 1)
    fog = np.where(block_ids == AIR, 1, (distances / max_distance - 0.75) / 0.25)
    fog = fog.clip(0, 1)[:, None]
    frame = colors * (1 - fog) + sky * fog
    chunks = (cells + origin)[:, ::2] // CHUNK_SIZE
    buffers = _to_uint8(frame), _to_uint8(sky), block_ids, face_indices, chunks
    frame_size = settings.height, settings.width
    return RenderBuffers(*(buffer.reshape(*frame_size, *buffer.shape[1:]) for buffer in buffers))


def _compute_rays(pose, settings):
    """Return the view direction (3,) and the unit rays (height * width, 3) of the pixel centers."""
    yaw = math.radians(pose.yaw % 360)
    pitch = math.radians(pose.pitch)
    heading = np.array([-math.sin(yaw), 0, math.cos(yaw)])
    forward = heading * math.cos(pitch) - (0, math.sin(pitch), 0)
    right = np.array([-math.cos(yaw), 0, -math.sin(yaw)])
    up = np.cross(right, forward)
    pixel_size = 2 * math.tan(math.radians(settings.fov / 2)) / settings.height
    rows, columns = np.indices((settings.height, settings.width)).reshape(2, -1, 1) + 0.5
    offsets = (columns - settings.width / 2) * right - (rows - settings.height / 2) * up
    rays = forward + pixel_size * offsets
    return forward, rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _cast_rays(get_block_ids, eye, rays, max_distance):
    """Return, for each ray, the block id hit, its cell, the last axis crossed and the distance.

    The game renders only faces adjacent to air, so an eye inside a wall sees through that wall.
    """
    ray_count = len(rays)
    cells = np.tile(np.floor(eye).astype(int), (ray_count, 1))
    step_signs = np.where(rays > 0, 1, -1)
    step_distances = 1 / np.maximum(np.abs(rays), 1e-12)
    boundary_distances = np.abs(cells + (rays > 0) - eye) * step_distances
    hit_block_ids = np.full(ray_count, AIR)
    axes = np.zeros(ray_count, int)
    distances = np.zeros(ray_count)
    active = np.arange(ray_count)  # indices of the rays that are still being traced
    was_in_air = get_block_ids(cells) == AIR
    while len(active):
        step_axes = boundary_distances[active].argmin(axis=1)
        axes[active] = step_axes
        distances[active] = boundary_distances[active, step_axes]
        cells[active, step_axes] += step_signs[active, step_axes]
        boundary_distances[active, step_axes] += step_distances[active, step_axes]
        block_ids = get_block_ids(cells[active])
        is_hit = was_in_air & (block_ids != AIR)
        hit_block_ids[active[is_hit]] = block_ids[is_hit]
        stays_active = ~is_hit & (distances[active] < max_distance)
        active = active[stays_active]
        was_in_air = (block_ids == AIR)[stays_active]
    return hit_block_ids, cells, axes, distances


def _compute_mirror_flags(cells):
    """Hash world positions (n, 3) to flags (n, 2): whether to mirror each texture axis."""
    hashes = np.bitwise_xor.reduce(cells * (73856093, 19349663, 83492791), axis=1)
    return (hashes * hashes)[:, None] >> (20, 21) & 1 == 1


@functools.cache
def _generate_textures(seed):
    shape = len(BLOCK_IDS), TEXTURE_SIZE, TEXTURE_SIZE
    noise = np.random.default_rng(seed).uniform(-0.15, 0.15, shape)
    return noise - noise.mean(axis=(1, 2), keepdims=True)


def _to_uint8(colors):
    return colors.round().clip(0, 255).astype(np.uint8)
