"""Writes the output file of a command atomically, and overwrites only with `--force`."""

from pathlib import Path

from memq.errors import InputError, MemqError
from memq.utils.files import open_atomic


def check_output_path(path: Path, suffix: str, *, force: bool) -> None:
    """Raise InputError unless `path` ends in `suffix` and may be written.

    Call it before producing the output, so that an invalid path fails early.
    """
    if path.suffix != suffix:
        raise InputError(f"the name of {path} must end in {suffix}")
    if not path.parent.is_dir():
        raise InputError(f"directory {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} exists and is not a file")
    if (path.exists() or path.is_symlink()) and not force:
        raise InputError(f"{path} exists; choose another name, or pass --force to replace it")


def write_output_file(path: Path, data: bytes, *, force: bool) -> None:
    """Write `data` to `path` atomically. Unless `force` is true, fail if `path` exists."""
    try:
        with open_atomic(path) as file:
            file.write(data)
            file.flush()
            if not force:
                path.touch(exist_ok=False)  # fails if the file was created after the check
    except OSError as error:
        raise MemqError(f"cannot write {path}: {error.strerror}") from error
