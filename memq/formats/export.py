"""Writes generated maps to a task file, an archive or directories, each atomically."""

import contextlib
import gzip
import io
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from memq.errors import InputError
from memq.formats.file_tree import MAX_ARCHIVE_MEMBERS
from memq.formats.filenames import is_archive, is_task_file
from memq.formats.paper_format import SPLIT_SUFFIXES, ExportableTask, MapsBySplit
from memq.formats.paper_writer import generate_paper_files
from memq.formats.task_file import MAX_FILE_BYTES, MAX_FILE_MAPS
from memq.formats.task_file_writer import format_task_file
from memq.utils.files import open_atomic, write_atomic
from memq.world.splits import Split

_MAX_ARCHIVE_MAPS = MAX_ARCHIVE_MEMBERS // 3 - 10_000  # margin for splits of default size


def check_export_path(
    path: Path, task: ExportableTask, counts: Mapping[Split, int | None], *, force: bool
) -> None:
    """Raise InputError unless `counts` maps per split can be exported to `path`.

    A count of None is the task's default. Existing output is an error unless `force` is set.
    """
    if not path.absolute().parent.is_dir():
        raise InputError(f"there is no directory {path.parent}")
    is_file = is_task_file(path.name) or is_archive(path.name)
    if not is_file and path.suffix[1:].isalpha() and not path.is_dir():
        raise InputError(f"{path} must end in .yaml or .tar.gz, or be a directory")
    if path.exists() and path.is_dir() == is_file:
        raise InputError(f"{path} exists, and is not a {'file' if is_file else 'directory'}")
    max_count = _MAX_ARCHIVE_MAPS if is_archive(path.name) else MAX_FILE_MAPS
    if is_file and sum(filter(None, counts.values())) > max_count:
        raise InputError(f"{path.name} holds at most {max_count:,} maps; write a directory instead")
    directories = (path / (task.title + SPLIT_SUFFIXES[split]) for split in counts)
    for target in [path] if is_file else directories:
        if target.exists(follow_symlinks=False) and not force:
            raise InputError(f"{target} exists; use another name, or --force to replace it")


def export_maps(path: Path, task: ExportableTask, splits: MapsBySplit) -> None:
    """Write the maps of `splits` to `path`, in the format that its suffix selects."""
    if is_task_file(path.name):
        data = format_task_file(task, splits).encode()
        if len(data) > MAX_FILE_BYTES or sum(map(len, splits.values())) > MAX_FILE_MAPS:
            limit = f"{MAX_FILE_MAPS:,} maps and {MAX_FILE_BYTES >> 20} MiB"
            raise InputError(f"a task file holds at most {limit}; write a directory instead")
        write_atomic(path, data)
    elif is_archive(path.name):
        _write_archive(path, generate_paper_files(task, splits))
    else:
        _write_directories(path, generate_paper_files(task, splits))


def _write_archive(path: Path, files: Iterable[tuple[str, str]]) -> None:
    with (
        open_atomic(path) as file,
        gzip.GzipFile("", "wb", 3, file, mtime=0) as compressed,  # no timestamp: reproducible
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for name, text in files:
            member = tarfile.TarInfo(f"tasks/{name}")
            content = text.encode()
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def _write_directories(path: Path, files: Iterable[tuple[str, str]]) -> None:
    """Replace the directories of the written splits, and keep everything else in `path`."""
    path.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path) as temporary:
        staging = Path(temporary, "staging")
        for name, text in files:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_text(text)
        for directory in list(staging.iterdir()):
            with contextlib.suppress(FileNotFoundError):
                (path / directory.name).rename(Path(temporary, directory.name + ".old"))
            directory.rename(path / directory.name)
