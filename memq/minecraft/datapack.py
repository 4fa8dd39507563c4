"""Exports maps as a Java Edition data pack, whose functions build them around the player.

The game disables a function if it cannot parse one of its lines, so a pack uses only a few
commands whose syntax has not changed since 1.13.
"""

import io
import json
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import accumulate, batched
from typing import NamedTuple, Self

import numpy as np

from memq.errors import InputError
from memq.minecraft.blocks import AIR, STONE, Blocks, Box, Point, build_blocks, decompose_into_boxes
from memq.world.maps import FLOOR, HEADINGS, Map

MAX_PACK_MAPS = 36
MAX_SPAN = 256  # blocks: 8 chunks on each side of the player; a server loads 10 by default
MAX_FILL_BLOCKS = 32_768
MAX_FILL_COMMANDS = 65_000  # the game stops after 65,536 commands, and a few are not fills
MAP_SPACING = 2  # blocks between adjacent maps
CHUNK_SIZE = 16

# The (major, minor) pack format, keyed by the first release that uses it. Source: beet's registry.
PACK_FORMATS = {
    (1, 16, 0): (5, 0), (1, 16, 2): (6, 0), (1, 17, 0): (7, 0), (1, 18, 0): (8, 0),
    (1, 18, 2): (9, 0), (1, 19, 0): (10, 0), (1, 19, 4): (12, 0), (1, 20, 0): (15, 0),
    (1, 20, 2): (18, 0), (1, 20, 3): (26, 0), (1, 20, 5): (41, 0), (1, 21, 0): (48, 0),
    (1, 21, 2): (57, 0), (1, 21, 4): (61, 0), (1, 21, 5): (71, 0), (1, 21, 6): (80, 0),
    (1, 21, 7): (81, 0), (1, 21, 9): (88, 0), (1, 21, 11): (94, 1), (26, 1, 0): (101, 1),
    (26, 2, 0): (107, 1), (26, 3, 0): (121, 0),
}  # fmt: skip
_FIRST_SINGULAR_FORMAT = 45  # renamed the directory `functions` to `function`
_FIRST_RANGE_FORMAT = 82  # replaced `pack_format` with `min_format` and `max_format`


class PackFormat(NamedTuple):
    """The version-dependent parts of a data pack.

    `releases` describes the supported game versions to the user, `format_keys` goes into
    pack.mcmeta, and `directory` is the name of the directory that contains the functions.
    """

    releases: str
    format_keys: dict[str, object]
    directory: str


DEFAULT_FORMAT = PackFormat(
    "1.21.9 and newer", {"min_format": (88, 0), "max_format": (9999, 0)}, "function"
)


def get_pack_format(version: str | None) -> PackFormat:
    """Return the pack format for the game's `version`, such as "1.21.4".

    None, or a version newer than all of PACK_FORMATS, gives DEFAULT_FORMAT, which has no
    practical upper bound.
    """
    if version is None:
        return DEFAULT_FORMAT
    if not (match := re.fullmatch(r"(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?", version.strip())):
        raise InputError(f"{version[:40]!r} is not a release number, such as 1.21.4 or 26.1")
    release = tuple(map(int, match.groups("0")))
    if release < min(PACK_FORMATS):
        raise InputError(f"packs are for Java Edition 1.16 and newer, not {match[0]}")
    if (1, 21, 11) < release < (26, 1, 0):
        raise InputError(f"Java Edition has no release {match[0]}: 26.1 followed 1.21.11")
    if release > max(PACK_FORMATS):
        return DEFAULT_FORMAT
    number = PACK_FORMATS[max(first for first in PACK_FORMATS if first <= release)]
    directory = "function" if number[0] >= _FIRST_SINGULAR_FORMAT else "functions"
    if number[0] < _FIRST_RANGE_FORMAT:
        return PackFormat(match[0], {"pack_format": number[0]}, directory)
    return PackFormat(match[0], {"min_format": number, "max_format": number}, directory)


def choose_start(grid_map: Map) -> tuple[int, int, int]:
    """Return the player's initial (row, column, yaw in degrees) in `grid_map`.

    It is the most central spawn cell, facing the longest straight run of floor cells.
    """
    spawns = np.argwhere(grid_map.spawns)
    cell = spawns[np.square(spawns - spawns.mean(axis=0)).sum(axis=1).argmin()]

    def measure_floor_ahead(heading: int) -> int:
        distance = 1
        while grid_map.heights[tuple(cell + distance * HEADINGS[heading])] == FLOOR:
            distance += 1
        return distance

    return int(cell[0]), int(cell[1]), 90 * max(range(len(HEADINGS)), key=measure_floor_ahead)


class PackLayout:
    """The maps of a data pack, arranged on a stone floor that is centered under the player.

    `blocks` is the whole structure, `low` and `high` are its inclusive corners, and `starts` maps
    each map index to the player's (x, z, yaw). Coordinates are relative to the block that contains
    the player's feet.
    """

    def __init__(self, grid_maps: Mapping[int, Map]) -> None:
        if len(grid_maps) > MAX_PACK_MAPS:
            raise InputError(f"a pack holds at most {MAX_PACK_MAPS} maps, not {len(grid_maps):,}")
        corners, (size_x, size_z) = _arrange_maps(list(grid_maps.values()))
        if max(size_x, size_z) > MAX_SPAN:
            raise InputError(
                f"the pack would cover {size_x} × {size_z} blocks, but only"
                f" {MAX_SPAN} × {MAX_SPAN} are guaranteed to be in loaded chunks"
            )
        roof_y = max(int(grid_map.heights.max()) for grid_map in grid_maps.values())
        self.low: Point = -(size_x // 2), -1, -(size_z // 2)
        self.high: Point = (size_x - 1) // 2, roof_y - 1, (size_z - 1) // 2

        self.blocks: Blocks = np.full((size_x, roof_y + 1, size_z), AIR, np.uint8)
        self.blocks[:, 0] = STONE
        self.starts: dict[int, tuple[int, int, int]] = {}
        for (map_index, grid_map), (x, z) in zip(grid_maps.items(), corners, strict=True):
            blocks = build_blocks(grid_map)
            length, height, width = blocks.shape
            self.blocks[x : x + length, :height, z : z + width] = blocks
            row, column, yaw = choose_start(grid_map)
            self.starts[map_index] = self.low[0] + x + row, self.low[2] + z + column, yaw

    @classmethod
    def from_fitting_prefix(cls, grid_maps: Mapping[int, Map]) -> Self:
        """Lay out the longest prefix of `grid_maps` that is within MAX_PACK_MAPS and MAX_SPAN."""
        prefix = dict(list(grid_maps.items())[:MAX_PACK_MAPS])
        while len(prefix) > 1 and max(_arrange_maps(list(prefix.values()))[1]) > MAX_SPAN:
            prefix.popitem()
        return cls(prefix)

    @property
    def render_distance(self) -> int:
        """The render distance to set, in chunks. It adds two, since the outermost load last."""
        return math.ceil(-min(self.low[0], self.low[2]) / CHUNK_SIZE) + 2


def _arrange_maps(grid_maps: list[Map]) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    """Arrange `grid_maps` in rows, with the row length that minimizes the layout's longer side.

    Return the (x, z) of each map's corner, and the (x, z) size of the layout.
    """
    shapes = [grid_map.heights.shape for grid_map in grid_maps]
    layouts = []
    for maps_per_row in range(1, len(shapes) + 1):
        corners: list[tuple[int, int]] = []
        size_x = size_z = 0
        for row in batched(shapes, maps_per_row):
            *z_offsets, row_width = accumulate((width + MAP_SPACING for _, width in row), initial=0)
            corners += [(size_x, z) for z in z_offsets]
            size_x += max(length for length, _ in row) + MAP_SPACING
            size_z = max(size_z, row_width)
        layouts.append((corners, (size_x - MAP_SPACING, size_z - MAP_SPACING)))
    return min(layouts, key=lambda layout: max(layout[1]))


def make_function_id(text: str) -> str:
    """Return a valid function id in the `memq` namespace, derived from arbitrary `text`."""
    return "memq:" + ("_".join(re.findall(r"[a-z0-9-]+", text.lower()))[:64] or "maps")


def build_data_pack(layout: PackLayout, name: str, title: str, pack_format: PackFormat) -> bytes:
    """Return the zip file of a data pack in `pack_format` that builds `layout`.

    `name` determines the id of the entry function, and `title` is the pack's description. Both may
    be arbitrary text: neither is inserted into a command unsanitized.
    """
    entry_id = make_function_id(name)
    metadata = {"description": f"{title}\n/function {entry_id}"} | pack_format.format_keys
    files = {"pack.mcmeta": json.dumps({"pack": metadata})}
    for function_id, commands in _build_functions(layout, entry_id).items():
        path = function_id.replace(":", f"/{pack_format.directory}/")
        files[f"data/{path}.mcfunction"] = "\n".join(commands)

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            member = zipfile.ZipInfo(path)  # its fixed timestamp makes the output reproducible
            member.external_attr = 0o644 << 16
            archive.writestr(member, text + "\n", zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _build_functions(layout: PackLayout, entry_id: str) -> dict[str, list[str]]:
    """Return the commands of each function in the pack, by function id."""
    boxes = decompose_into_boxes(layout.blocks)
    fills = [command for box in boxes for command in _format_fills(box, layout.low)]
    if len(fills) > MAX_FILL_COMMANDS:
        raise InputError(
            f"the pack would need {len(fills):,} commands, and the limit is {MAX_FILL_COMMANDS:,}"
        )
    # `~` is relative to where the function started, even after `tp` has moved the player.
    teleports = {
        map_index: f"tp @s ~{x} ~ ~{z} {(yaw + 180) % 360 - 180} 0"
        for map_index, (x, z, yaw) in layout.starts.items()
    }
    # In the paper, all blocks emit full light. Night vision is as uniform, and adds no blocks.
    night_vision = "effect give @s minecraft:night_vision 1000000 0 true"
    build_id = f"{entry_id}/build"
    functions = {
        # A server console has no `@s`, so a call from there cannot overwrite the world spawn.
        entry_id: [f"execute at @s align xyz positioned ~0.5 ~ ~0.5 run function {build_id}"],
        build_id: [*fills, next(iter(teleports.values())), night_vision],
    }
    if len(teleports) > 1:
        # Maps are enclosed, so the player teleports between them, relative to a marker entity.
        tag = entry_id.replace(":", ".")
        selector = f"type=minecraft:armor_stand,tag={tag}"
        nbt = f'{{Tags:["{tag}"],Invisible:1b,Marker:1b,NoGravity:1b}}'
        reset_marker = [f"kill @e[{selector}]", f"summon minecraft:armor_stand ~ ~ ~ {nbt}"]
        functions[build_id] = reset_marker + functions[build_id]
        for map_index, teleport in teleports.items():
            command = f"execute at @e[{selector},sort=nearest,limit=1] run {teleport}"
            functions[f"{entry_id}/map_{map_index}"] = [command, night_vision]
    return functions


def _format_fills(box: Box, origin: Point) -> Iterator[str]:
    """Yield the `fill` commands for `box` offset by `origin`, split along x by MAX_FILL_BLOCKS."""
    x1, y1, z1 = np.add(box.low, origin).tolist()
    x2, y2, z2 = np.add(box.high, origin).tolist()
    color = "light_gray" if box.name == "silver" else box.name  # renamed in 1.13
    block_id = box.name if box.name in ("air", "stone") else f"{color}_wool"
    step = MAX_FILL_BLOCKS // ((y2 - y1 + 1) * (z2 - z1 + 1))
    for x in range(x1, x2 + 1, step):
        yield f"fill ~{x} ~{y1} ~{z1} ~{min(x + step - 1, x2)} ~{y2} ~{z2} minecraft:{block_id}"
