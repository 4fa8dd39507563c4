"""The built-in camera: a CPU ray caster with Minecraft's geometry and face shading."""

import functools
import math

import numba
import numpy as np
from numpy.typing import NDArray

from memq.camera import rays
from memq.camera.protocol import Frames
from memq.camera.textures import BUILTIN_TEXTURES, TextureSet
from memq.world.maps import HEADINGS, VIEW_COUNT, MapSet

# Minecraft shades a face by its normal. Under the roof there is no skylight and no shadow.
TOP_SHADE, Z_SHADE, X_SHADE, BOTTOM_SHADE = 1.0, 0.8, 0.6, 0.5


class VoxelCamera:
    """Renders `maps` with `textures`. If `textured` is false, each face has its mean color.

    Cameras that differ only in `textures` share their ray tree, which is the slow part to build.
    """

    def __init__(
        self,
        maps: MapSet,
        height: int = 32,
        width: int = 32,
        field_of_view: float = rays.FIELD_OF_VIEW,
        textured: bool = True,
        textures: TextureSet = BUILTIN_TEXTURES,
    ) -> None:
        self.maps = maps
        self.frame_shape = (height, width, 3)
        roof = int(maps.roof_heights.max())
        self._tree = rays.build_ray_tree(height, width, field_of_view, roof, int(maps.shapes.max()))
        self._palette = _build_palette(textures, textured)
        self._materials = maps.compute_material_table()

    def render(self, poses: NDArray[np.int64]) -> Frames:
        """Return the frame of each of `poses`, as a new (pose, height, width, 3) array."""
        maps = self.maps
        floor_indices, views = np.divmod(np.asarray(poses, np.int64), VIEW_COUNT)
        map_indices = maps.floor_map[floor_indices]
        frames = np.empty((len(views), *self.frame_shape), np.uint8)
        _render_frames(
            frames.reshape(-1, math.prod(self.frame_shape)), views, maps.floor_cell[floor_indices],
            maps.shapes[map_indices, 1], maps.roof_heights[map_indices],
            maps.map_rules[map_indices],
            maps.heights, maps.tiles, self._materials, self._palette, *self._tree,
        )  # fmt: skip
        return frames


@functools.lru_cache(maxsize=8)
def _build_palette(textures: TextureSet, textured: bool) -> NDArray[np.uint32]:
    """Return shaded colors by (yaw // 90, material, texel), packed with red in the lowest byte."""
    mipmaps = textures.build_mipmaps()
    if not textured:
        mipmaps[:] = mipmaps[:, -1:]  # the last mip level is the mean color
    by_yaw = []
    for turns in range(4):
        # A horizontal face's texture is fixed in the world, so it rotates in camera coordinates.
        rotated = np.rot90(mipmaps, turns, axes=(2, 3))
        faces = {
            rays.SIDE: mipmaps * (X_SHADE, Z_SHADE)[turns % 2],
            rays.FRONT: mipmaps * (Z_SHADE, X_SHADE)[turns % 2],
            rays.TOP: rotated * TOP_SHADE,
            rays.BOTTOM: rotated * BOTTOM_SHADE,
        }
        by_yaw.append(np.stack([faces[face] for face in range(rays.FACE_COUNT)], axis=1))
    rgb = np.rint(by_yaw).clip(0, 255).astype(np.uint32).reshape(4, len(mipmaps), -1, 3)
    return (rgb[..., 0] | rgb[..., 1] << 8 | rgb[..., 2] << 16).astype(np.uint32)


@numba.njit(cache=True, nogil=True)
def _render_frames(
    frames: NDArray[np.uint8], views: NDArray[np.int64], eye_cells: NDArray[np.int64],
    widths: NDArray[np.int64], roofs: NDArray[np.uint8], rules_indices: NDArray[np.int32],
    heights: NDArray[np.uint8], tiles: NDArray[np.uint8],
    materials: NDArray[np.uint8], palette: NDArray[np.uint32],
    blocks: NDArray[np.int16], first_child: NDArray[np.uint32], first_ray: NDArray[np.uint32],
    pixels: NDArray[np.uint32], texels: NDArray[np.uint16],
) -> None:  # fmt: skip
    """Fill `frames`, of shape (frame, height * width * 3), by traversing a `RayTree` breadth first.

    The arguments up to `rules_indices` are indexed by frame, and the last five are the tree.
    A map's border is as high as its roof, so no ray leaves the map.

    The traversal is branchless, because its branches would be unpredictable: it always writes the
    hit and the children, and then advances either the hit count or the queue's tail. Indices are
    unsigned, so that numba omits its check for negative ones.
    """
    one = np.uint64(1)
    image = np.empty(frames.shape[1] // 3, np.uint32)
    queue = np.empty(len(blocks) + rays.MAX_CHILDREN, np.uint32)
    hit_nodes = np.empty(len(image) + 1, np.uint32)
    hit_cells = np.empty(len(image) + 1, np.uint64)
    for frame_index in range(len(views)):
        turns, pitch = divmod(views[frame_index], 2)
        forward = HEADINGS[turns]
        right = HEADINGS[(turns + 1) % 4]
        forward_stride = forward[0] * widths[frame_index] + forward[1]
        right_stride = right[0] * widths[frame_index] + right[1]
        eye_cell = eye_cells[frame_index]
        roof = roofs[frame_index]

        head = tail = hit_count = np.uint64(0)
        first_root = pitch * rays.OCTANT_COUNT
        for node in range(first_child[first_root], first_child[first_root + rays.OCTANT_COUNT]):
            queue[tail] = node
            tail += one
        while head < tail:
            node = queue[head]
            level = blocks[node, 1]
            child = first_child[node]
            offset = blocks[node, 0] * right_stride + blocks[node, 2] * forward_stride
            cell = np.uint64(eye_cell + offset)
            is_solid = np.uint64((level < heights[cell]) | (level >= roof))
            hit_nodes[hit_count] = node
            hit_cells[hit_count] = cell
            hit_count += is_solid
            for index in range(rays.MAX_CHILDREN):
                queue[tail + np.uint64(index)] = child + index
            tail += np.uint64(first_child[node + one] - child) * (one - is_solid)
            head += one

        colors = palette[turns]
        tile_materials = materials[rules_indices[frame_index]]
        for hit in range(hit_count):
            node = hit_nodes[hit]
            cell = hit_cells[hit]
            # A tile colors only the top block of its column. The others are stone, material 0.
            material = tile_materials[tiles[cell]] * np.uint8(blocks[node, 1] + 1 == heights[cell])
            for ray in range(first_ray[node], first_ray[node + one]):
                image[pixels[ray]] = colors[material, texels[ray]]
        rgb = frames[frame_index]
        for pixel, color in enumerate(image):
            rgb[3 * pixel] = color
            rgb[3 * pixel + 1] = color >> 8
            rgb[3 * pixel + 2] = color >> 16
