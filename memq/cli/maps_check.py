"""`memq maps check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from memq.cli import options
from memq.cli.map_selection import parse_map_settings
from memq.errors import InputError
from memq.tasks.registry import BUILTIN_TASKS, get_task_file
from memq.utils.plugins import is_import_name

if TYPE_CHECKING:
    from memq.tasks.validation import SplitStats, ValidationReport

_TARGET_HELP = "A task, an archive or directory in the authors' format, or 'paper'."
_JSON_ROW_KEYS = (
    "task", "split", "maps", "smallest", "largest",
    "wall_share", "winnable", "unwinnable_maps", "also_in",
)  # fmt: skip
"""The `--json` key for each field of `SplitStats`."""


def check(
    target: Annotated[str, Argument(metavar="TASK|PATH", help=_TARGET_HELP)],
    overrides: options.MapOverrides = None,
    maps: options.Maps = None,
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every map index.")] = False,
) -> None:
    """Report errors, unsolvable maps, and overlap between splits."""
    from memq.formats.file_tree import PAPER
    from memq.tasks.validation import validate_archive, validate_task

    is_task = target in BUILTIN_TASKS or get_task_file(target) or is_import_name(target)
    if is_task or not (target == PAPER or Path(target).exists()):
        if not is_task and {".", "/"} & set(target):
            raise InputError(f"there is no file or directory of maps at {target}")
        report = validate_task(target, parse_map_settings({"maps.source": maps}, overrides))
    elif maps or overrides:
        raise InputError(f"--maps and settings do not apply to {target}, which contains its maps")
    else:
        report = validate_archive(target)

    if as_json:
        rows = [dict(zip(_JSON_ROW_KEYS, row, strict=True)) for row in report.rows]
        messages = {"errors": report.errors, "warnings": report.warnings, "notes": report.notes}
        print(json.dumps({"rows": rows, **messages}))
    else:
        print(_format_report(report))
    if report.errors or (strict and report.warnings):
        raise Exit(1)


def _format_report(report: "ValidationReport") -> str:
    lines = _format_table(report.rows) if report.rows else []
    counts = []
    for severity, messages in ("error", report.errors), ("warning", report.warnings):
        lines += [f"{severity}: {message}" for message in messages]
        counts.append(f"1 {severity}" if len(messages) == 1 else f"{len(messages)} {severity}s")
    return "\n".join([*lines, *report.notes, f"{', '.join(counts)}."])


def _format_table(rows: "list[SplitStats]") -> list[str]:
    cells = [["task", "split", "maps", "sizes", "walls", "solvable", "also in train"]]
    for row in rows:
        sizes = "-".join(map(str, sorted({row.min_size, row.max_size})))
        overlap = "" if row.split == "train" else f"{len(row.overlap_by_split.get('train', ())):,}"
        fractions = f"{row.wall_fraction:.2f}", f"{row.solvable_fraction:.1%}"
        cells.append([row.task, row.split, f"{row.map_count:,}", sizes, *fractions, overlap])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    specs = [f"{alignment}{width}" for alignment, width in zip("<<>>>>>", widths, strict=True)]
    return [*("  ".join(map(format, line, specs)).rstrip() for line in cells), ""]
