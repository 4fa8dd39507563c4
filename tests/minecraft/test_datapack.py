"""Data packs, run by a small interpreter of the game's commands and read by third-party parsers."""

import importlib
import io
import json
import math
import re
import zipfile

import minecraft_data
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memq.errors import InputError
from memq.minecraft import datapack
from memq.minecraft.datapack import (
    PackLayout,
    build_data_pack,
    choose_start,
    get_pack_format,
    make_function_id,
)
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS, load_maps
from memq.world.maps import FLOOR, Map
from memq.world.rules import WOOL_COLORS, Rules
from memq.world.settings import MapSettings
from tests.support.requirements import skip_unless_ci
from tests.support.worlds import parse_map

ALL_COLOR_RULES = Rules((), tuple(enumerate(WOOL_COLORS, start=1)), -0.04, 50)
UNTOUCHED = "untouched"


class CommandInterpreter:
    """Runs the commands that packs use, within the game's limits. Anything else is an error."""

    def __init__(self, pack_bytes, position, render_distance=10):
        with zipfile.ZipFile(io.BytesIO(pack_bytes)) as archive:
            self.functions = {
                f"memq:{match[1]}": archive.read(path).decode().splitlines()
                for path in archive.namelist()
                if (match := re.fullmatch(r"data/memq/function/(.+)\.mcfunction", path))
            }
        self.position = np.array(position)
        self.facing = None  # (yaw, pitch)
        self.effects = set()
        self.markers = []  # (tag, position)
        self.fills = []  # (low corner, high corner, block id)
        self.render_distance = render_distance

    def call_function(self, function):
        """Run `function` as if the player had typed `/function` in the chat."""
        self.remaining_command_count = 65_536
        self.chunk = self.position[::2] // 16
        self.run_command(["function", function], self.position)

    def run_command(self, tokens, origin):
        def parse_point(tokens):
            assert all(token.startswith("~") for token in tokens)
            return origin + [float(token[1:] or 0) for token in tokens]

        match tokens:
            case ["function", name]:
                for line in self.functions[name]:
                    self.remaining_command_count -= 1
                    assert self.remaining_command_count >= 0
                    self.run_command(line.split(), origin)
            case ["execute", "run", *rest]:
                self.run_command(rest, origin)
            case ["execute", "at", "@s", *rest]:
                self.run_command(["execute", *rest], self.position)
            case ["execute", "at", selector, *rest]:
                for _, marker_position in self.select_markers(selector):
                    self.run_command(["execute", *rest], marker_position)
            case ["execute", "align", "xyz", *rest]:
                self.run_command(["execute", *rest], np.floor(origin))
            case ["execute", "positioned", x, y, z, *rest]:
                self.run_command(["execute", *rest], parse_point([x, y, z]))
            case ["fill", *corners, block]:
                points = [parse_point(corners[:3]), parse_point(corners[3:])]
                low, high = np.sort(np.floor(points), axis=0)
                assert math.prod(high - low + 1) <= 32_768
                for corner in low, high:
                    assert abs(corner[::2] // 16 - self.chunk).max() < self.render_distance
                self.fills.append((low.astype(int), high.astype(int), block))
            case ["tp", "@s", x, y, z, yaw, pitch]:
                self.position = parse_point([x, y, z])
                self.facing = (float(yaw) % 360, float(pitch))
            case ["effect", "give", "@s", effect, *_]:
                self.effects.add(effect)
            case ["summon", "minecraft:armor_stand", x, y, z, nbt]:
                self.markers.append((re.search(r'Tags:\["(.+?)"]', nbt)[1], parse_point([x, y, z])))
            case ["kill", selector]:
                killed_tags = {tag for tag, _ in self.select_markers(selector)}
                self.markers = [marker for marker in self.markers if marker[0] not in killed_tags]
            case _:
                raise AssertionError(f"unknown command {tokens}")

    def select_markers(self, selector):
        tag = re.search(r"tag=([^],]+)", selector)[1]
        return [marker for marker in self.markers if marker[0] == tag]

    def get_block_names(self, corner, shape):
        """Return the block names in the box of `shape` whose low corner is `corner`."""
        names = np.full(shape, UNTOUCHED, object)
        for low, high, block in self.fills:
            starts = np.maximum(low - corner, 0)
            ends = np.maximum(high + 1 - corner, 0)
            names[tuple(map(slice, starts, ends))] = block.removeprefix("minecraft:")
        return names


def assert_player_starts_in(game, grid_map):
    """Check that the player is at the start of `grid_map`, and that every column of it is built."""
    row, column, yaw = choose_start(grid_map)
    assert grid_map.spawns[row, column]
    assert (game.position % 1).tolist() == [0.5, 0, 0.5]
    assert game.facing == (yaw, 0)
    assert game.effects == {"minecraft:night_vision"}
    rows, columns = grid_map.heights.shape
    roof_y = int(grid_map.heights.max())
    corner = np.floor(game.position).astype(int) - (row, 1, column)
    block_names = game.get_block_names(corner, (rows, roof_y + 1, columns))
    colors = dict(grid_map.rules.colors)
    for (x, z), height in np.ndenumerate(grid_map.heights):
        wool = colors.get(grid_map.tiles[x, z], "").replace("silver", "light_gray")
        solid = ["stone"] * (height - 1) + [f"{wool}_wool" if wool else "stone"]
        assert block_names[x, :, z].tolist() == solid + ["air"] * (roof_y - height) + ["stone"]


def make_random_map(seed, rows, columns, roof_y):
    rng = np.random.default_rng(seed)
    heights = np.where(
        rng.random((rows, columns)) < 0.5, FLOOR, rng.integers(1, roof_y + 1, (rows, columns))
    )
    heights[1, 1] = FLOOR
    heights[[0, -1]] = heights[:, [0, -1]] = roof_y
    # Tile 17 has no color.
    tiles = rng.integers(18, size=heights.shape) * (rng.random(heights.shape) < 0.5)
    return Map(heights.astype(np.uint8), tiles.astype(np.uint8), heights == FLOOR, ALL_COLOR_RULES)


def make_empty_room(rows, columns, roof_y=16):
    heights = np.pad(np.ones((rows - 2, columns - 2), np.uint8), 1, constant_values=roof_y)
    return Map(heights, np.zeros_like(heights), heights == FLOOR, ALL_COLOR_RULES)


def build_pack(grid_maps, version=None, name="test", title="Test"):
    layout = PackLayout(dict(enumerate(grid_maps)))
    return build_data_pack(layout, name, title, get_pack_format(version))


def read_metadata(pack_bytes):
    return json.loads(zipfile.ZipFile(io.BytesIO(pack_bytes)).read("pack.mcmeta"))["pack"]


def import_or_skip(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        skip_unless_ci(f"needs {name}")


sides = st.integers(3, 12)
random_maps = st.builds(make_random_map, st.integers(0, 10**6), sides, sides, st.integers(3, 16))
# Multiples of 1/16, which floats represent exactly.
coordinates = st.integers(-(10**5), 10**5).map(lambda sixteenths: sixteenths / 16)
positions = st.tuples(coordinates, coordinates, coordinates)


@given(st.dictionaries(st.integers(0, 10**6), random_maps, min_size=1, max_size=5), positions)
def test_pack_builds_each_map_and_teleports_to_its_start(maps_by_index, position):
    layout = PackLayout(maps_by_index)
    pack_bytes = build_data_pack(layout, "test", "", get_pack_format(None))
    game = CommandInterpreter(pack_bytes, position, layout.render_distance)
    game.call_function("memq:test")
    assert_player_starts_in(game, next(iter(maps_by_index.values())))
    if len(maps_by_index) > 1:
        for map_index, grid_map in reversed(maps_by_index.items()):
            game.position = game.position + np.array([0.3, 0.25, -0.7])
            game.call_function(f"memq:test/map_{map_index}")
            assert_player_starts_in(game, grid_map)


@given(st.lists(random_maps, min_size=1, max_size=5), positions)
def test_pack_overwrites_exactly_its_bounding_box(maps, position):
    layout = PackLayout(dict(enumerate(maps)))
    game = CommandInterpreter(build_pack(maps), position)
    game.call_function("memq:test")
    low, high = (np.floor(position).astype(int) + end for end in (layout.low, layout.high))
    assert low[1] == math.floor(position[1]) - 1
    assert UNTOUCHED not in game.get_block_names(low, high - low + 1)
    assert all((first >= low).all() and (last <= high).all() for first, last, _ in game.fills)


@pytest.mark.parametrize("source", ["generated", "authors"])
@pytest.mark.parametrize("task", BUILTIN_TASKS)
def test_pack_builds_every_builtin_task(task, source, request):
    split = get_paper_task(task).splits[-1]
    location = request.getfixturevalue("archive") if source == "authors" else None
    maps = load_maps(task, split, MapSettings(source=location, **{split: 3}))
    game = CommandInterpreter(build_pack([maps[0], maps[-1]]), (-0.2, -60.0, 7.9))
    game.call_function("memq:test")
    assert_player_starts_in(game, maps[0])
    game.call_function("memq:test/map_1")
    assert_player_starts_in(game, maps[-1])


def test_second_build_moves_teleport_marker():
    game = CommandInterpreter(
        build_pack([make_empty_room(3, 4), make_empty_room(5, 3)]), (0.0, 0.0, 0.0)
    )
    game.call_function("memq:test")
    game.position = np.array([100.0, 30.0, 0.0])
    game.call_function("memq:test")
    assert [marker_position.tolist() for _, marker_position in game.markers] == [[100.5, 30, 0.5]]


@pytest.mark.parametrize("position", [(0.0, 64.0, 15.99), (-0.01, -60.0, -16.0)])
def test_largest_map_respects_fill_limit_and_loaded_chunks(position):
    grid_map = make_empty_room(256, 256)
    game = CommandInterpreter(build_pack([grid_map]), position)
    game.call_function("memq:test")
    assert_player_starts_in(game, grid_map)


def test_pack_rejects_maps_beyond_game_limits(monkeypatch):
    with pytest.raises(InputError, match="257 × 3 blocks"):
        build_pack([make_empty_room(257, 3)])
    with pytest.raises(InputError, match="at most 36 maps"):
        build_pack([make_empty_room(3, 3)] * 37)
    monkeypatch.setattr(datapack, "MAX_FILL_COMMANDS", 100)  # the real limit is slow to reach
    with pytest.raises(InputError, match="the limit is 100"):
        build_pack([make_random_map(0, 12, 12, 16)])


@pytest.mark.parametrize(("side", "map_count"), [(3, 36), (84, 9), (85, 4), (256, 1)])
def test_layout_takes_longest_prefix_that_fits(side, map_count):
    layout = PackLayout.from_fitting_prefix(
        dict.fromkeys(range(50), make_empty_room(side, side, roof_y=3))
    )
    assert list(layout.starts) == list(range(map_count))


def test_choose_start_picks_central_spawn_facing_longest_run():
    grid_map = parse_map("####### #S+S.S# #++.++# #++.++# #++.++# #######")
    assert choose_start(grid_map) == (1, 3, 270)


def test_pack_uses_only_valid_block_ids():
    game = CommandInterpreter(build_pack([make_random_map(0, 30, 30, 5)]), (0.0, 0.0, 0.0))
    game.call_function("memq:test")
    block_ids = {block.removeprefix("minecraft:") for *_, block in game.fills}
    assert len(block_ids) == 18
    for version in "1.16.2", "1.19.2":
        assert block_ids <= minecraft_data(version).blocks_name.keys()


@pytest.mark.parametrize(
    "version", ["1.16.5", "1.17.1", "1.18.2", "1.19.4", "1.20.6", "1.21", "1.21.11"]
)
def test_pack_loads_in_beet_and_parses_in_mecha(version):
    pack_bytes = build_pack([make_random_map(seed, 6, 6, 5) for seed in range(2)], version)
    pack = import_or_skip("beet").DataPack(zipfile=zipfile.ZipFile(io.BytesIO(pack_bytes)))
    names = {f"memq:test{end}" for end in ("", "/build", "/map_0", "/map_1")}
    assert pack.functions.keys() == names
    parser = import_or_skip("mecha").Mecha(version=version[:4])
    for function in pack.functions.values():
        assert len(parser.parse(function).commands) == len(function.lines)


@pytest.mark.parametrize(
    ("version", "keys", "directory"),
    [
        ("1.16.5", {"pack_format": 6}, "functions"),
        ("1.19.3", {"pack_format": 10}, "functions"),
        ("1.20.6", {"pack_format": 41}, "functions"),
        ("1.21", {"pack_format": 48}, "function"),
        ("1.21.8", {"pack_format": 81}, "function"),
        ("1.21.10", {"min_format": [88, 0], "max_format": [88, 0]}, "function"),
        ("26.1.2", {"min_format": [101, 1], "max_format": [101, 1]}, "function"),
        ("30.1", {"min_format": [88, 0], "max_format": [9999, 0]}, "function"),
        (None, {"min_format": [88, 0], "max_format": [9999, 0]}, "function"),
    ],
)
def test_pack_format_and_directory_match_version(version, keys, directory):
    pack_bytes = build_pack([make_empty_room(3, 3)], version)
    assert read_metadata(pack_bytes) == {"description": "Test\n/function memq:test", **keys}
    assert (
        f"data/memq/{directory}/test.mcfunction"
        in zipfile.ZipFile(io.BytesIO(pack_bytes)).namelist()
    )


@pytest.mark.parametrize("version", ["1.15.2", "1.22", "1.21.50", "24w14a", "1", "", "1.2.3.4"])
def test_get_pack_format_rejects_unsupported_version(version):
    with pytest.raises(InputError):
        get_pack_format(version)


@given(st.lists(st.sampled_from([*'"\\\n /:@{}$#§Aé', "..", "kill", "\udcff"])).map("".join))
def test_pack_name_and_title_cannot_inject_commands(text):
    maps = [make_empty_room(3, 3)] * 2
    entry_id = make_function_id(text)
    assert re.fullmatch(r"memq:[a-z0-9_-]+", entry_id)
    pack_bytes = build_pack(maps, name=text, title=text)
    assert read_metadata(pack_bytes)["description"].startswith(text)
    sanitized_data = build_pack(maps, name=entry_id.removeprefix("memq:"))
    assert (
        CommandInterpreter(pack_bytes, ()).functions
        == CommandInterpreter(sanitized_data, ()).functions
    )
