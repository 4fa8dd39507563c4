"""Read files by path from a directory, or from a tar archive without extracting it."""

import bz2
import functools
import gzip
import io
import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Protocol

from memq.errors import InputError
from memq.utils.downloads import download_file

PAPER = "paper"
PAPER_URL = (
    "https://raw.githubusercontent.com/junhyukoh/icml2016-minecraft/"
    "70d2783da41ccb3d479a6e86dc7aa7696ae0733d/environment/Forge/eclipse/tasks.tar.gz"
)
PAPER_SHA256 = "c39e93e05b83300fec1dfd6765aaf66a7443ae9550f5b7a475fdf9544e7ec4f9"

MAX_MEMBER_BYTES = 4 << 20
MAX_ARCHIVE_BYTES = 1 << 30
MAX_ARCHIVE_MEMBERS = 500_000
MAX_DEPTH = 32
MAX_NAME_BYTES = 1024

_MAX_UNCHECKED_BYTES = 64 << 20  # the authors' archive unpacks to 45 MiB
_MAX_LINKS = 16
_NO_PATH = "\0"
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_READ_ERRORS = (tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)


class FileTree(Protocol):
    """A read-only tree of files. Paths are relative to `location`."""

    location: Path

    def list_names(self, directory: str) -> list[str]:
        """Return the sorted names in `directory`, or none if it does not exist."""

    def read(self, path: str) -> bytes | None:
        """Return the content of `path`, or None for a missing file or a dangling link."""


class DirectoryTree:
    """A `FileTree` on disk."""

    def __init__(self, location: Path) -> None:
        self.location = location

    def list_names(self, directory: str) -> list[str]:
        path = self.location / directory
        return sorted(child.name for child in path.iterdir()) if path.is_dir() else []

    def read(self, path: str) -> bytes | None:
        file = self.location / path
        if not file.is_file():
            return None
        _check_file_size(str(file), file.stat().st_size)
        return file.read_bytes()


class ArchiveTree:
    """A `FileTree` of an archive, in memory. Links resolve only to the archive's own members."""

    def __init__(self, location: Path) -> None:
        self.location = location
        self._files: dict[str, bytes] = {}
        self._links: dict[str, str] = {}
        self._children: dict[str, set[str]] = {}
        byte_count = 0
        is_checked = False
        for member, content in _read_members(location):
            byte_count += len(content) + len(member.name) + len(member.linkname)
            if byte_count > _MAX_UNCHECKED_BYTES and not is_checked:
                # Scan the whole archive once, to refuse one over a limit before it fills memory.
                is_checked = all(_read_members(location))
            self._add_member(member, content)
            if len(self._children) > MAX_ARCHIVE_MEMBERS:  # implied directories count too
                raise _make_size_error(location)

    def list_names(self, directory: str) -> list[str]:
        return sorted(self._children.get(self._resolve_path(directory), ()))

    def read(self, path: str) -> bytes | None:
        return self._files.get(self._resolve_path(path))

    def _add_member(self, member: tarfile.TarInfo, content: bytes) -> None:
        path = posixpath.normpath(member.name)
        if member.issym():
            self._links[path] = posixpath.join(posixpath.dirname(path), member.linkname)
        elif member.islnk():
            self._links[path] = member.linkname
        elif member.isfile() and not member.issparse():
            self._files[path] = content
        # An archive need not list its directories.
        while path.strip("/."):
            path, _, name = path.rpartition("/")
            siblings = self._children.setdefault(path, set())
            if name in siblings:
                break
            siblings.add(name)

    def _resolve_path(self, path: str) -> str:
        """Follow the links in `path`. Return `_NO_PATH` if they loop or leave the archive."""
        resolved = ""
        parts = posixpath.normpath(path).split("/")
        link_count = 0
        while parts:
            part = parts.pop(0)
            if part in ("", "..") or link_count > _MAX_LINKS:  # "" starts an absolute path
                return _NO_PATH
            if part != ".":
                resolved = f"{resolved}/{part}" if resolved else part
            if resolved in self._links:
                link_count += 1
                parts = posixpath.normpath(self._links[resolved]).split("/") + parts
                resolved = ""
        return resolved


class _LimitedStream:
    """A forward-only stream for `tarfile`, which by itself reads extended headers of any size."""

    def __init__(self, stream: IO[bytes], location: Path) -> None:
        self._stream = stream
        self._location = location
        self._offset = 0
        self.member_offset = 0
        """Where the current member's headers or content start. Each has its own size limit."""
        self.last_chunk = b""

    def tell(self) -> int:
        return self._offset

    def seek(self, offset: int) -> None:
        self.read(offset - self._offset)

    def read(self, size: int) -> bytes:
        if size < 0:
            raise tarfile.ReadError("negative size")
        self._offset += size
        if self._offset > MAX_ARCHIVE_BYTES:
            raise _make_size_error(self._location)
        if self._offset - self.member_offset > MAX_MEMBER_BYTES:
            _check_file_size(f"{self._location}: a header", self._offset - self.member_offset)
        self.last_chunk = self._stream.read(size)
        return self.last_chunk


def _read_members(location: Path) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
    """Yield each member of the archive at `location` with its content, and enforce the limits."""
    with location.open("rb") as file:
        opener = _OPENERS.get(file.read(2), open)
    try:
        with io.BufferedReader(opener(location, "rb")) as file:  # faster for small reads
            stream: Any = _LimitedStream(file, location)
            archive: Any = tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="replace")
            for index, member in enumerate(iter(archive.next, None)):
                _check_member(location, index, member)
                stream.member_offset = stream.tell()
                yield member, stream.read(archive.offset - stream.tell())[: member.size]
                stream.member_offset = stream.tell()
                # tarfile would keep every member and every global header.
                archive.members.clear()
                archive.pax_headers.clear()
            # tarfile also stops silently at a truncated or invalid header.
            if stream.last_chunk != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("no end-of-archive block")
            file.read(MAX_MEMBER_BYTES)  # a compressed stream verifies its checksum at its end
    except InputError:
        raise
    except (*_READ_ERRORS, ValueError, IndexError, RecursionError) as error:  # from bad headers
        raise InputError(f"{location} is neither a valid tar archive nor a directory") from error


def _check_member(location: Path, index: int, member: tarfile.TarInfo) -> None:
    if index >= MAX_ARCHIVE_MEMBERS:
        raise _make_size_error(location)
    _check_file_size(f"{location}: {member.name[:200]}", member.size)
    name_bytes = max(len(member.name.encode()), len(member.linkname.encode()))
    if member.name.count("/") > MAX_DEPTH or name_bytes > MAX_NAME_BYTES:
        limits = f"{MAX_DEPTH} directories deep and {MAX_NAME_BYTES:,} bytes"
        raise InputError(f"{location} has a name that exceeds the limits of {limits}")


def _check_file_size(name: str, size: int) -> None:
    if size > MAX_MEMBER_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_MEMBER_BYTES >> 20} MiB")


def _make_size_error(location: Path) -> InputError:
    limits = f"{MAX_ARCHIVE_MEMBERS:,} members and {MAX_ARCHIVE_BYTES >> 20} MiB unpacked"
    return InputError(f"{location} is too large: the limits are {limits}")


def open_file_tree(location: str | Path) -> FileTree:
    """Open a directory or an archive. The `location` "paper" downloads the authors' archive."""
    if location == PAPER:
        hint = "download it another way and give its path instead of 'paper'"
        location = download_file(PAPER_URL, PAPER_SHA256, "icml2016-tasks.tar.gz", hint)
    path = Path(location)
    if path.is_dir():
        return DirectoryTree(path)
    if not path.is_file():
        raise InputError(f"no map file or directory exists at {path}")
    status = path.stat()
    return _open_archive(path.resolve(), status.st_mtime_ns, status.st_size)


@functools.lru_cache(maxsize=1)
def _open_archive(path: Path, *_cache_key: int) -> ArchiveTree:
    return ArchiveTree(path)
