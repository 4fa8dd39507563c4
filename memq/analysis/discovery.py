"""Finds run directories."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from memq.errors import InputError
from memq.storage.run_directory import RunDirectory


def find_runs(paths: Sequence[Path]) -> list[RunDirectory]:
    """Return the distinct runs that are at `paths`, or up to two levels below them."""
    runs_by_path: dict[Path, RunDirectory] = {}
    for path in paths:
        if not (runs := list(_walk_runs(path, depth=2))):
            raise InputError(f"{path} is neither a run directory nor a directory of runs")
        runs_by_path |= {run.path.resolve(): run for run in runs}
    return list(runs_by_path.values())


def _walk_runs(path: Path, depth: int) -> Iterator[RunDirectory]:
    if (run := RunDirectory(path)).exists():
        yield run
    elif depth and path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _walk_runs(child, depth - 1)
