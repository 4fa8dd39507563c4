"""Prints map views and frames as text. Cells have letters, so a map is readable without color."""

from collections.abc import Iterator

from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.text import Text

from memq.camera.protocol import Frame
from memq.visualization import top_down
from memq.visualization.map_view import AGENT_FRAME_SIZE, PITCHES, YAWS, MapView
from memq.visualization.top_down import RGB, CellStyle
from memq.world.maps import FLOOR

_START_MARK = "@"
_OTHER_START_MARK = "*"
_GAP = "  "
_ARROWS = dict(zip(YAWS, "←↑→↓", strict=True))
_MIN_FRAME_SIZE = 10  # the width of a frame's caption


def print_map_view(map_view: MapView, console: Console) -> None:
    """Print the top-down view of `map_view`, and its frames if `console` can show them.

    Lines are not wrapped, which would make the map unreadable. A pager can scroll them.
    """
    heading = [Text.assemble((map_view.title, "bold")), Text(map_view.describe_rules())]
    grid = _format_grid(map_view, console)
    legend = _format_legend(map_view, console)
    for lines in heading, grid, legend, [Text(map_view.describe_solution())]:
        console.print(Text("\n").join(lines), soft_wrap=True, end="\n\n")
    if console.color_system is None or console.no_color or console.options.ascii_only:
        console.print("First-person views need a UTF-8 terminal with color, or --out FILE.png.")
    else:
        console.print(Text("\n").join(_format_frames(map_view, console)), soft_wrap=True)


def render_frame_text(frame: Frame, console: Console) -> Text:
    """Return `frame` (H, W, 3) as H / 2 lines of colored characters for `console`."""
    return Text("\n").join(_format_half_blocks(frame, console))


def _format_grid(map_view: MapView, console: Console) -> Iterator[Text]:
    grid_map = map_view.grid_map
    roof_height = grid_map.heights.max()
    columns = range(grid_map.heights.shape[1])[::-1]
    tick_interval = 1 if len(columns) <= 10 else 2  # longer numbers need two cells
    ticks = [column for column in columns if column % tick_interval == 0]
    indent = " " * (4 + 2 * (columns[0] - ticks[0]))
    yield Text(indent + "".join(f"{tick:<{2 * tick_interval}}" for tick in ticks).rstrip(), "dim")
    for row, styles in enumerate(top_down.get_cell_styles(grid_map)):
        line = Text.assemble((f"{row:>3} ", "dim"))
        for column in columns:
            if (row, column) == map_view.start_cell:
                mark = _START_MARK
            elif grid_map.spawns[row, column]:
                mark = _OTHER_START_MARK
            elif grid_map.heights[row, column] == FLOOR:
                mark = " "
            else:
                mark = "#" if grid_map.heights[row, column] == roof_height else "+"
            line.append(_format_cell(styles[column], mark, console))
        yield line


def _format_cell(style: CellStyle, mark: str, console: Console) -> Text:
    """Return a cell as two characters, which together are about square."""
    text = f"{mark} " if style.letter == "." and mark != " " else style.letter + mark
    text_color = top_down.choose_text_color(style.color)
    return Text.assemble((text, _make_style(text_color, style.color, console)))


def _format_legend(map_view: MapView, console: Console) -> Iterator[Text]:
    for style in top_down.get_legend_styles(map_view.grid_map):
        mark = style.letter if style.letter in "#+" else " "
        yield Text.assemble("    ", _format_cell(style, mark, console), " ", style.name)
    yield Text(f"    {_START_MARK}  start")
    if map_view.grid_map.spawns.sum() > 1:
        yield Text(f"    {_OTHER_START_MARK}  other starts")


def _format_frames(map_view: MapView, console: Console) -> Iterator[Text]:
    max_width = (console.width + len(_GAP)) // len(YAWS) - len(_GAP)
    size = min(max(max_width // 2 * 2, _MIN_FRAME_SIZE), AGENT_FRAME_SIZE)
    yield Text(f"From {_START_MARK}, looking {' and then '.join(PITCHES)}:")
    yield Text(_GAP.join(f"{_ARROWS[yaw]} yaw {yaw}".ljust(size) for yaw in YAWS), "dim")
    for pitch, frames in enumerate(map_view.render_frames(size)):
        if pitch:
            yield Text()
        for lines in zip(*(_format_half_blocks(frame, console) for frame in frames), strict=True):
            yield Text(_GAP).join(lines)


def _format_half_blocks(frame: Frame, console: Console) -> Iterator[Text]:
    """Yield lines with two pixels per character: the upper as foreground, the lower behind it."""
    rows = frame.tolist()
    for upper, lower in zip(rows[::2], rows[1::2], strict=True):
        pixel_pairs = zip(upper, lower, strict=True)
        yield Text.assemble(*(("▀", _make_style(*pair, console)) for pair in pixel_pairs))


def _make_style(foreground: RGB, background: RGB, console: Console) -> Style:
    """Return a style with these colors, more saturated if `console` has a limited palette.

    In such a palette the nearest color to red wool is olive, and to cyan wool gray.
    """
    if console.color_system != "truecolor":
        foreground = _saturate_color(foreground)
        background = _saturate_color(background)
    return Style(color=Color.from_rgb(*foreground), bgcolor=Color.from_rgb(*background))


def _saturate_color(color: RGB) -> RGB:
    red, green, blue = (min(max(2 * channel - sum(color) // 3, 0), 255) for channel in color)
    return red, green, blue
