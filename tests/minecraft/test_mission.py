"""Tests that mission XML is valid by MineRL's schema, and sets every block of its maps."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from lxml import etree

from memq.errors import InputError
from memq.minecraft.client.mission import (
    build_layout,
    build_mission_xml,
    build_start_cell,
    count_maps_per_mission,
)
from memq.minecraft.settings import MinecraftSettings
from memq.world.maps import MAX_HEIGHT, Map, MapSet
from memq.world.rules import WOOL_COLORS, Rules
from tests.support.minecraft import build_block_names

RULES = Rules((), tuple(enumerate(WOOL_COLORS, start=1)), 0, 1)


def make_empty_room(row_count, column_count, roof=5):
    interior = np.ones((row_count - 2, column_count - 2), np.uint8)
    heights = np.pad(interior, 1, constant_values=roof)
    return Map(heights, np.zeros_like(heights), heights == 1, RULES)


@st.composite
def grid_maps(draw):
    roof = draw(st.integers(3, MAX_HEIGHT))
    interior_shape = draw(st.tuples(*[st.integers(1, 20)] * 2))
    heights = draw(arrays(np.uint8, interior_shape, elements=st.integers(1, roof)))
    heights[0, 0] = 1
    heights = np.pad(heights, 1, constant_values=roof)
    tiles = draw(arrays(np.uint8, heights.shape, elements=st.integers(0, 18)))
    return Map(heights, tiles, heights == 1, RULES)


@pytest.fixture(scope="module")
def schema(minerl_source):
    return etree.XMLSchema(file=str(minerl_source / "minerl/Malmo/Schemas/MissionInit.xsd"))


@given(st.lists(grid_maps(), min_size=1, max_size=3))
def test_mission_xml_is_valid_and_sets_every_block(schema, maps):
    layouts = [build_layout(MapSet(maps)), build_start_cell(0)]
    start = layouts[1].get_world_pose(0)
    mission = etree.fromstring(build_mission_xml(layouts, start, (24, 32), "0-id"))
    schema.assertValid(mission)
    assert mission.find(".//{*}FlatWorldGenerator").get("forceReset") == "true"
    world = np.full((64, 64, 64), "", "U10")
    for cuboid in mission.iter("{*}DrawCuboid"):
        box = tuple(
            slice(int(cuboid.get(f"{axis}1")), int(cuboid.get(f"{axis}2")) + 1) for axis in "xyz"
        )
        world[box] = cuboid.get("colour", cuboid.get("type")).lower()
    for layout in layouts:
        for names, origin in zip(map(build_block_names, layout.maps), layout.origins, strict=True):
            box = tuple(
                slice(low, low + size) for low, size in zip(origin, names.shape, strict=True)
            )
            np.testing.assert_array_equal(world[box], names)


@pytest.mark.parametrize(
    ("shape", "default_count"),
    [((16, 16, 5), 64), ((46, 7, 5), 21), ((17, 3, 16), 16), ((64, 64, 16), 2)],
)
def test_full_layout_keeps_maps_disjoint_and_in_loaded_chunks(shape, default_count):
    grid_map = make_empty_room(*shape)
    assert count_maps_per_mission([grid_map], MinecraftSettings().maps_per_mission) == default_count
    map_count = count_maps_per_mission([grid_map], 10**6)
    origins = np.array(build_layout(MapSet([grid_map] * map_count)).origins)
    size = build_block_names(grid_map).shape
    assert len(origins) == map_count
    assert not (origins % 16).any()
    assert (origins + size <= (64, 256, 64)).all()
    assert all((abs(first - second) >= size).any() for first, second in combinations(origins, 2))


def test_layout_rejects_oversized_map():
    with pytest.raises(
        InputError, match="5 × 65 is too large for the game, whose limit is 64 × 64"
    ):
        count_maps_per_mission([make_empty_room(64, 64), make_empty_room(5, 65)], 64)


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("localhost:9000", [("localhost", 9000)]),
        (" 10.0.0.2:1, [::1]:2;", [("10.0.0.2", 1), ("::1", 2)]),
        *(
            (text, None)
            for text in ("9000", "a:0", "a:65536", "a:1,a:1", "a..b:1", "x" * 64 + ":1")
        ),
    ],
)
def test_settings_parse_attach_addresses(text, addresses):
    if addresses:
        assert MinecraftSettings(attach=text).addresses == addresses
    else:
        with pytest.raises(ValueError, match=r"HOST:PORT|twice"):
            MinecraftSettings(attach=text)
