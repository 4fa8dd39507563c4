"""The symbols of a task file's maps, and the conversion of a map's rows to grids."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from memq.errors import InputError
from memq.formats.task_schema import COLOR_ALIASES, normalize_word, parse_color
from memq.world.maps import FLOOR, INNER_WALL, MAX_SIDE, OUTER_WALL, Map
from memq.world.rules import Rules


class Symbol(NamedTuple):
    """The cell that one character of a map stands for."""

    height: int = FLOOR
    start: bool = False
    color: str | None = None
    """A wool color, or `stone` for a tile that looks like floor. None if it is not a tile."""
    name: str | None = None


_SYMBOLS_BY_NAME = {
    "wall": Symbol(OUTER_WALL),
    "low_wall": Symbol(INNER_WALL),
    "floor": Symbol(),
    "start": Symbol(start=True),
}
BUILTIN_SYMBOLS = dict(zip("#+.S", _SYMBOLS_BY_NAME.values(), strict=True))


def parse_symbol(text: str) -> Symbol:
    """Return the symbol for `text`, which is the name of a built-in symbol or a color."""
    builtin = _SYMBOLS_BY_NAME.get(normalize_word(text))
    return builtin or Symbol(color=parse_color(text, *_SYMBOLS_BY_NAME))


class Legend:
    """`symbols` and `tile_ids` are keyed by character. Only symbols with a color have a tile id."""

    def __init__(self, symbols: Mapping[str, Symbol], tile_ids: Mapping[str, int]) -> None:
        self._symbols = symbols
        self._tile_ids = tile_ids
        self._walls = "".join(key for key in symbols if symbols[key].height == OUTER_WALL)
        self._starts = {key for key in symbols if symbols[key].start}
        self._codes = {ord(key): code for code, key in enumerate(symbols)}
        cells = [(cell.height, tile_ids.get(key, 0), cell.start) for key, cell in symbols.items()]
        self._cells = np.array(cells, np.uint8).T

    def find_tile_id(self, text: str) -> int:
        """Return the id of the one tile whose character, name or color is `text`."""
        if text in self._tile_ids:
            return self._tile_ids[text]
        name = normalize_word(text)
        color = COLOR_ALIASES.get(name, name)
        matches = [key for key in self._tile_ids if self._symbols[key].name == name]
        matches = matches or [key for key in self._tile_ids if self._symbols[key].color == color]
        if len(matches) > 1:
            raise InputError(f"{text!r} may mean {' or '.join(matches)}; give the symbol")
        if not matches:
            tiles = ", ".join(self._tile_ids) or "none"
            raise InputError(f"{text[:40]!r} is not a tile of the legend, which has {tiles}")
        return self._tile_ids[matches[0]]

    def find_errors(self, rows: list[str]) -> Iterator[tuple[int, str]]:
        """Yield the row index and the message of each error in a map's `rows`."""
        if max(len(rows), *map(len, rows)) > MAX_SIDE:
            yield 0, f"a map may have at most {MAX_SIDE} rows and {MAX_SIDE} columns"
            return
        used = set("".join(rows))
        widths = list(map(len, rows))
        border = rows[0] + rows[-1] + "".join([row[:1] + row[-1:] for row in rows])
        if not used <= self._symbols.keys() or border.strip(self._walls) or len(set(widths)) > 1:
            usual_width = max(dict.fromkeys(widths), key=widths.count)
            for row in range(len(rows)):
                for column, message in self._find_row_errors(rows, row, usual_width):
                    yield row, f"row {row}, column {column}: {message}"
        if used.isdisjoint(self._starts):
            hint = "mark one or more cells with S"
            if "S" in used:
                hint = "the legend redefines S, so add start: true to its entry"
            yield 0, f"the map has no start; {hint}"

    def _find_row_errors(self, rows: list[str], row: int, width: int) -> Iterator[tuple[int, str]]:
        cells = rows[row]
        is_last = row == len(rows) - 1
        if len(cells) != width:
            yield min(len(cells), width), f"the row has {len(cells)} cells, but others have {width}"
        for symbol in dict.fromkeys(cells):
            if symbol not in self._symbols:
                hint = "; write . for floor" if symbol.isspace() else ""
                yield cells.index(symbol), f"{symbol!r} is not in the legend{hint}"
        for column, symbol in enumerate(cells):
            is_border = row == 0 or is_last or column in (0, len(cells) - 1)
            if is_border and symbol in self._symbols and symbol not in self._walls:
                hint = " (YAML reads a row that is indented too little as a comment)"
                yield column, f"the border must be #, not {symbol!r}{hint if is_last else ''}"
                break

    def build_map(self, rows: list[str], rules: Rules) -> Map:
        """Return the map with these `rules` for `rows`, in which `find_errors` finds none."""
        codes = np.frombuffer("".join(rows).translate(self._codes).encode("latin-1"), np.uint8)
        grids = self._cells.take(codes, axis=1).reshape(3, len(rows), -1)
        return Map(grids[0], grids[1], grids[2].view(np.bool_), rules)
