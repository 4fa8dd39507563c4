"""Atomic file writes: a crash or a full disk leaves the previous file intact."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def open_atomic(path: Path, backup_path: Path | None = None) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block exits without an exception.

    With `backup_path`, an existing file at `path` is first moved to that path.
    """
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if backup_path and path.exists():
            path.replace(backup_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomic(path: Path, data: bytes) -> None:
    """Replace the file at `path` with `data`, atomically."""
    with open_atomic(path) as file:
        file.write(data)
