"""Parse grids of integers from 0 to 255, from CSV text as editors and spreadsheets save it."""

import csv

import numpy as np
from numpy.typing import NDArray

from memq.errors import InputError
from memq.world.maps import MAX_SIDE

_VALUE_BY_CELL = {"": 0, **{str(number): number for number in range(256)}}
_SIZE_MESSAGE = f"a map may have at most {MAX_SIDE} rows and {MAX_SIDE} columns"


def parse_grid(text: str, shape: tuple[int, ...] | None = None) -> NDArray[np.uint8]:
    """Return the (rows, columns) grid in `text`. A blank cell is 0.

    Without `shape`, blank rows and columns are dropped. With it they may belong to the grid, and
    are dropped only where `shape` determines which ones are extra.
    """
    delimiter = max(",;\t|", key=text.count)
    lines = text.splitlines()
    if delimiter not in text:
        delimiter = " "
        lines = [" ".join(line.split()) for line in lines]
    if len(lines) > 4 * MAX_SIDE or max(map(len, lines), default=0) > 32 * MAX_SIDE:
        raise InputError(_SIZE_MESSAGE)

    rows: list[list[int]] = []
    blank_flags: list[bool] = []
    for line, cells in enumerate(csv.reader(lines, delimiter=delimiter), start=1):
        try:
            rows.append([_VALUE_BY_CELL[cell] for cell in cells])
        except KeyError:
            cells = [cell.strip() for cell in cells]
            if all(blank_flags) and _is_title(cells):
                rows.clear()
                blank_flags.clear()
                continue
            rows.append([_parse_cell(cell, line, i + 1) for i, cell in enumerate(cells)])
        if any(cells) or len(cells) > 1:
            blank_flags.append(not any(cells))
        else:  # an empty line, rather than a row of blank cells
            rows.pop()

    filled_rows = [row for row, is_blank in zip(rows, blank_flags, strict=True) if not is_blank]
    if shape is None or len(filled_rows) == shape[0]:
        rows = filled_rows
    elif all(blank_flags[shape[0] :]) and (len(rows) == shape[0] or not any(blank_flags[:1])):
        rows = rows[: shape[0]]
    elif len(filled_rows) < shape[0] < len(rows):
        raise InputError(
            f"the file has {len(rows)} rows, but the map has {shape[0]};"
            " write 0 in the blank rows that belong to the map, and delete the others"
        )
    return _crop_rows(rows, shape)


def _is_title(cells: list[str]) -> bool:
    """Return whether `cells` are text above the grid: a heading, a comment or column names."""
    words = [cell for cell in cells if cell]
    is_comment = words and words[0].split()[0] == "#"
    return bool(is_comment or (words and all(_parse_float(word) is None for word in words)))


def _parse_float(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".") or 0)
    except ValueError:
        return None


def _parse_cell(cell: str, line: int, column: int) -> int:
    number = _parse_float(cell)
    if number is None or not number.is_integer() or not 0 <= number <= 255:
        raise InputError(
            f"line {line}, column {column}: {cell[:40]!r} is not an integer from 0 to 255"
        )
    return int(number)


def _crop_rows(rows: list[list[int]], shape: tuple[int, ...] | None) -> NDArray[np.uint8]:
    if shape is None:
        if not rows:
            raise InputError("the file has no numbers")
        used_columns = np.flatnonzero(rows[0])
        shape = (len(rows), int(used_columns[-1]) + 1 if len(used_columns) else len(rows[0]))
        if max(shape) > MAX_SIDE:
            raise InputError(_SIZE_MESSAGE)
    height, width = shape
    if len(rows) != height:
        raise InputError(f"the file has {len(rows)} rows, but the map has {height}")
    for row_number, row in enumerate(rows, start=1):
        if len(row) < width or any(row[width:]):
            raise InputError(f"row {row_number} has {len(row)} columns, but the map has {width}")
    return np.array([row[:width] for row in rows], np.uint8)
