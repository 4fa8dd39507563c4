"""Map views, in the terminal and as PNG."""

import io

import numpy as np
import pytest
from PIL import Image
from rich.console import Console
from rich.text import Text

from memq.camera.textures import MEAN_COLORS
from memq.camera.voxel import VoxelCamera
from memq.tasks.paper import get_paper_task
from memq.visualization.map_image import render_map_png
from memq.visualization.map_view import MapView
from memq.visualization.terminal import print_map_view
from memq.visualization.top_down import ACCENT_COLOR, get_legend_styles, render_top_down
from memq.world.maps import MapSet
from memq.world.rules import WOOL_COLORS, RewardChain, Rules
from tests.support.worlds import parse_map

# From the central start, yaw 270 looks down the image. Red is then on the image's right.
FORK = parse_map("##### #SSS# #+.+# #...# #1.2# #####", get_paper_task("seq").make_rules())


def print_to_string(grid_map, title="Title", **options):
    console = Console(file=io.StringIO(), _environ={}, **options)
    print_map_view(MapView(grid_map, title), console)
    return console.file.getvalue()


def test_print_map_view_without_color_is_plain_text():
    output = print_to_string(FORK, "[red]Title", width=20)
    assert [line.rstrip() for line in output.splitlines()][:19] == [
        "[red]Title",
        "Size 4; at most 50 steps, each -0.04.",
        "",
        "    4 3 2 1 0",
        "  0 ##########",
        "  1 ##* @ * ##",
        "  2 ##++. ++##",
        "  3 ##. . . ##",
        "  4 ##C . R ##",
        "  5 ##########",
        "",
        "    ## wall up to the roof",
        "    ++ low wall",
        "    .  floor",
        "    C  cyan wool",
        "    R  red wool",
        "    @  start",
        "    *  other starts",
        "",
    ]


def test_top_down_view_is_not_mirrored():
    def get_mean_column(pixels, channel):
        excess = pixels.astype(int)[..., channel] - pixels[..., 2 - channel]
        return np.nonzero(excess > 40)[1].mean()

    # Rotated by 180°, the agent faces up, so its left is the image's left.
    top_down = np.rot90(np.array(render_top_down(FORK, 4)), 2)
    frame = MapView(FORK, "").render_frames(64)[0, 3]
    for pixels in top_down, frame:
        assert get_mean_column(pixels, 0) < get_mean_column(pixels, 2)


def test_map_view_solution_has_engine_rewards():
    map_view = MapView(FORK, "")
    assert map_view.route == [(1, 2), (2, 2), (3, 2), (4, 2), (4, 2), (4, 1), (4, 2), (4, 3)]
    assert map_view.describe_solution().endswith("7 steps: red (+0.5), then cyan (+1).")


def test_unsolvable_map_is_reported_and_drawn_without_route():
    grid_map = parse_map("##### #S+2# #####")
    assert "cannot be solved within the step limit" in print_to_string(grid_map)
    pixels = np.array(Image.open(io.BytesIO(render_map_png(MapView(grid_map, "")))))
    assert not (pixels == ACCENT_COLOR).all(axis=-1).any()


def test_cell_styles_have_distinct_letters():
    rules = Rules((RewardChain((17,), (1.0,), True),), tuple(enumerate(WOOL_COLORS, start=1)), 0, 9)
    grid_map = parse_map(f"{'#' * 21} #S+{'.' * 17}# {'#' * 21}", rules)
    grid_map.tiles[1, 3:-1] = range(1, 18)
    assert len({style.letter for style in get_legend_styles(grid_map)}) == 3 + 17


@pytest.mark.parametrize(("width", "size"), [(80, 18), (200, 32)])
def test_terminal_frames_match_camera_and_fit_width(width, size):
    output = print_to_string(FORK, width=width, force_terminal=True, color_system="truecolor")
    lines = [Text.from_ansi(line) for line in output.splitlines() if "▀" in line]
    assert max(map(len, lines)) <= width
    console = Console()
    rows = []
    for line in lines:
        offsets = [index for index, character in enumerate(line.plain) if character == "▀"]
        styles = [line.get_style_at_offset(console, index) for index in offsets]
        rows.append([style.color.triplet for style in styles])
        rows.append([style.bgcolor.triplet for style in styles])

    maps = MapSet([FORK])
    frames = VoxelCamera(maps, size, size).render(maps.get_floor_index(0, 1, 2) * 8 + np.arange(8))
    assert np.array_equal(rows, np.vstack([np.hstack(frames[0::2]), np.hstack(frames[1::2])]))


@pytest.mark.parametrize(("encoding", "no_color"), [("utf-8", True), ("ascii", False)])
def test_print_map_view_explains_unsupported_terminal(encoding, no_color):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    console = Console(file=file, force_terminal=True, color_system="truecolor", no_color=no_color)
    print_map_view(MapView(FORK, ""), console)
    assert b"views need" in file.buffer.getvalue()


def test_map_png_has_top_down_view_route_and_observations():
    map_view = MapView(FORK, "Title")
    pixels = np.array(Image.open(io.BytesIO(render_map_png(map_view))))
    top_down = pixels[:, :290]
    for color in MEAN_COLORS["red"], MEAN_COLORS["cyan"], ACCENT_COLOR:
        assert (top_down == color).all(axis=-1).sum() > 1000
    for frame in map_view.render_frames(32).reshape(8, 32, 32, 3):
        assert all(row.repeat(2, axis=0).tobytes() in pixels.tobytes() for row in frame[::8])
