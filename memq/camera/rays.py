"""Precomputes the blocks that each pixel's ray passes through.

The eye is always above a cell's center, and yaw is a multiple of 90°. So in camera coordinates
(right, up, forward) there are only two sets of rays, one for each pitch.
"""

import functools
import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from memq.camera.textures import MIP_LEVEL_COUNT, TEXTURE_SIZE

FIELD_OF_VIEW = 70  # degrees, vertical
PITCH_DOWN = math.radians(45)
EYE_HEIGHT = 1 + 1.62  # the floor's surface is at 1
EYE_OFFSET = 0.05  # along the line of sight

# The face through which a ray enters a block.
FACE_COUNT = 4
SIDE, FRONT, TOP, BOTTOM = range(FACE_COUNT)

OCTANT_COUNT = 8
ROOT_COUNT = 2 * OCTANT_COUNT  # one for each pitch and octant
MAX_CHILDREN = 3  # rays of one octant can leave a block through only three faces

Vector = tuple[float, float, float]


class RayTree(NamedTuple):
    """A prefix tree of block sequences. A node is a bundle of rays with the same sequence so far.

    So one test of a block for solidity applies to all rays of a node. The first `ROOT_COUNT` nodes
    are the block that contains the eye. A node's children are contiguous, and so are its rays.
    """

    blocks: NDArray[np.int16]
    """(node, 3): the block that the node's rays enter, as (right, level, forward)."""
    first_child: NDArray[np.uint32]
    """(node + 1,): offsets into the nodes."""
    first_ray: NDArray[np.uint32]
    """(node + 1,): offsets into `pixels` and `texels`."""
    pixels: NDArray[np.uint32]
    """The flat pixel index of each ray of each node."""
    texels: NDArray[np.uint16]
    """Where that ray hits the block: a flat index into (face, mip level, row, column)."""


@functools.lru_cache(maxsize=4)
def build_ray_tree(
    height: int, width: int, field_of_view: float, roof: int, max_distance: int
) -> RayTree:
    """Return the tree for frames of `height` × `width` pixels.

    Each ray ends in the floor, at level `roof`, or `max_distance` cells from the eye.
    """
    pixel_size = 2 * math.tan(math.radians(field_of_view) / 2) / height
    offsets = np.zeros(2 * height * width + 1, np.int64)
    nodes = np.empty(2 * height * width, np.int64)  # the current node of each ray
    for _ in range(2):  # the first pass counts the crossings, and the second writes them
        crossings = np.empty((offsets[-1], 4), np.int16)
        _trace_rays(height, width, pixel_size, roof, max_distance, offsets, nodes, crossings)

    # Advance all rays by one block at a time. They stay in one node if they enter by the same face.
    faces = crossings[:, 3] // (MIP_LEVEL_COUNT * TEXTURE_SIZE**2)
    crossing_nodes = np.empty(len(crossings), np.int32)
    parents = []
    node_count = ROOT_COUNT
    cursors, ends = offsets[:-1], offsets[1:]
    while len(cursors):
        children, inverse = np.unique(nodes * FACE_COUNT + faces[cursors], return_inverse=True)
        crossing_nodes[cursors] = nodes = node_count + inverse
        parents.append(children // FACE_COUNT)
        node_count += len(children)
        cursors, ends, nodes = (array[cursors + 1 < ends] for array in (cursors + 1, ends, nodes))

    blocks = np.zeros((node_count, 3), np.int16)
    blocks[crossing_nodes] = crossings[:, :3]
    order = np.argsort(crossing_nodes, kind="stable")
    node_indices = np.arange(node_count + 1)
    pixels = np.repeat(np.tile(np.arange(height * width, dtype=np.uint32), 2), np.diff(offsets))
    return RayTree(
        blocks,
        (ROOT_COUNT + np.searchsorted(np.concatenate(parents), node_indices)).astype(np.uint32),
        np.searchsorted(crossing_nodes[order], node_indices).astype(np.uint32),
        pixels[order],
        crossings[order, 3].astype(np.uint16),
    )


@numba.njit(cache=True, error_model="numpy")
def _trace_rays(
    height: int, width: int, pixel_size: float, roof: int, max_distance: int,
    offsets: NDArray[np.int64], roots: NDArray[np.int64], crossings: NDArray[np.int16],
) -> None:  # fmt: skip
    """Write each ray's root node to `roots`, and the end of its crossings to `offsets[1:]`.

    A crossing is a block that a ray enters, as (right, level, forward, texel). As many as fit are
    written to `crossings`.
    """
    count = 0
    for pitch in range(2):
        sin, cos = math.sin(pitch * PITCH_DOWN), math.cos(pitch * PITCH_DOWN)
        eye = (0.5, EYE_HEIGHT - EYE_OFFSET * sin, 0.5 + EYE_OFFSET * cos)
        pixel_steps = ((pixel_size, 0.0, 0.0), (0.0, pixel_size * cos, pixel_size * sin))
        for pixel in range(height * width):
            right = (pixel % width + 0.5 - width / 2) * pixel_size
            up = (height / 2 - pixel // width - 0.5) * pixel_size
            ray = (right, up * cos - sin, up * sin + cos)
            ray_index = pitch * height * width + pixel
            octant = 4 * (ray[0] > 0) + 2 * (ray[1] > 0) + (ray[2] > 0)
            roots[ray_index] = pitch * OCTANT_COUNT + octant
            block = [0, int(eye[1]), 0]
            while 0 < block[1] < roof and max(abs(block[0]), abs(block[2])) < max_distance:
                hit_axis = 0
                distance = math.inf
                for axis in range(3):
                    face_distance = (block[axis] + (ray[axis] > 0) - eye[axis]) / ray[axis]
                    if ray[axis] != 0 and face_distance < distance:
                        hit_axis = axis
                        distance = face_distance
                block[hit_axis] += 1 if ray[hit_axis] > 0 else -1
                if count < len(crossings):
                    for axis in range(3):
                        crossings[count, axis] = block[axis]
                    crossings[count, 3] = _find_texel(eye, ray, pixel_steps, hit_axis, distance)
                count += 1
            offsets[ray_index + 1] = count


@numba.njit(cache=True)
def _find_texel(
    eye: Vector, ray: Vector, pixel_steps: tuple[Vector, Vector], hit_axis: int, distance: float
) -> int:
    """Return the texel index at `eye + distance * ray`, on a face normal to `hit_axis`.

    As in OpenGL, the mip level depends on how far the hit point moves between adjacent pixels.
    """
    right, up, forward = [(eye[axis] + distance * ray[axis]) % 1 for axis in range(3)]
    if hit_axis == 0:
        face, v, u = SIDE, 1 - up, 1 - forward if ray[0] > 0 else forward
    elif hit_axis == 2:
        face, v, u = FRONT, 1 - up, right
    else:
        face, v, u = TOP if ray[1] < 0 else BOTTOM, 1 - forward, right

    footprint = 0.0
    for step in pixel_steps:
        squared_shift = 0.0
        for axis in range(3):
            squared_shift += (step[axis] - ray[axis] * step[hit_axis] / ray[hit_axis]) ** 2
        footprint = max(footprint, TEXTURE_SIZE * distance * math.sqrt(squared_shift))
    mip_level = min(max(math.floor(math.log2(footprint) + 0.5), 0), MIP_LEVEL_COUNT - 1)

    row = min(int(v * TEXTURE_SIZE), TEXTURE_SIZE - 1)
    column = min(int(u * TEXTURE_SIZE), TEXTURE_SIZE - 1)
    return ((face * MIP_LEVEL_COUNT + mip_level) * TEXTURE_SIZE + row) * TEXTURE_SIZE + column
