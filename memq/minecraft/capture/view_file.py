"""The view file: captured frames in one SQLite database, in the format of docs/minecraft.md.

Each map is written in one transaction. So any number of processes can share the file, and a killed
process loses only the maps in progress.
"""

import contextlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import xxhash

from memq.camera.frames import FRAME_ID, FrameIds, hash_frames
from memq.camera.protocol import Frames
from memq.errors import InputError, MemqError
from memq.minecraft.blocks import build_blocks
from memq.minecraft.client.frame_validation import compute_difference_fraction
from memq.minecraft.install.discovery import get_data_directory
from memq.minecraft.settings import MinecraftSettings
from memq.world.maps import Map

VIEWS_FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"memq")
_LOCK_TIMEOUT_SECONDS = 120
_SCHEMA = (
    "CREATE TABLE cameras (camera TEXT PRIMARY KEY, reference BLOB NOT NULL)",
    "CREATE TABLE maps (camera TEXT, map BLOB, frames BLOB NOT NULL, PRIMARY KEY (camera, map))",
    "CREATE TABLE frames (id BLOB PRIMARY KEY, pixels BLOB NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VIEWS_FORMAT}",
)


def compute_map_key(grid_map: Map) -> bytes:
    """Hash the blocks of `grid_map`, so maps that differ only in rules or spawns share views."""
    blocks = build_blocks(grid_map)
    return xxhash.xxh3_128_digest(np.array(blocks.shape, "<u2").tobytes() + blocks.tobytes())


class ViewFile:
    """The views of (height, width) `frame_size` in `settings.views`. Reading never creates it."""

    def __init__(self, settings: MinecraftSettings, frame_size: tuple[int, int]) -> None:
        path = Path(settings.views or get_data_directory() / "views.sqlite")
        self.path = path.expanduser().absolute()
        self.frame_shape = (*frame_size, 3)
        self._camera_key = "minecraft-1.11.2 {1}x{0} fov-70 night-vision".format(*frame_size)
        self._tolerance = settings.slot_tolerance

    def find_missing_maps(self, grid_maps: Iterable[Map]) -> list[Map]:
        """Return the `grid_maps` that are not stored, keeping only the first for each map key."""
        maps_by_key: dict[bytes, Map] = {}
        for grid_map in grid_maps:
            maps_by_key.setdefault(compute_map_key(grid_map), grid_map)
        with self._transaction() as database:
            query = "SELECT 1 FROM maps WHERE camera = ? AND map = ?"
            return [
                grid_map
                for key, grid_map in maps_by_key.items()
                if not database.execute(query, (self._camera_key, key)).fetchone()
            ]

    def read_frame_ids(self, grid_map: Map) -> FrameIds:
        """Return the frame ids (pose_count,) of `grid_map`, in pose order."""
        with self._transaction() as database:
            query = "SELECT frames FROM maps WHERE camera = ? AND map = ?"
            row = database.execute(query, (self._camera_key, compute_map_key(grid_map))).fetchone()
            if row is None:
                raise MemqError(f"{self.path} is missing a map; run `memq minecraft capture`")
            return np.frombuffer(row[0], FRAME_ID).reshape(grid_map.pose_count)

    def read_frames(self, frame_ids: FrameIds, grid_maps: Iterable[Map]) -> Frames:
        """Return the frames (N, height, width, 3) of `frame_ids` (N,), verified by their hashes.

        Corrupt frames are deleted and raise `MemqError`. `grid_maps`, the maps that contain the
        frames, is iterated only in that case.
        """
        frames = np.zeros((len(frame_ids), *self.frame_shape), np.uint8)
        with self._transaction() as database:
            for frame, frame_id in zip(frames, frame_ids.tolist(), strict=True):
                rows = database.execute("SELECT pixels FROM frames WHERE id = ?", (frame_id,))
                with contextlib.suppress(zlib.error, ValueError, TypeError):  # fails the hash check
                    frame[:] = _decompress(rows.fetchone()[0], frame.shape)
        if len(corrupt_ids := np.unique(frame_ids[hash_frames(frames) != frame_ids])):
            self._delete_frames(corrupt_ids, grid_maps)
            raise MemqError(
                f"{len(corrupt_ids)} frames of {self.path} were corrupt and have been deleted;"
                " rerun this command or `memq minecraft capture` to capture them again"
            )
        return frames

    def add(self, grid_map: Map, frames: Frames, self_test_frames: Frames) -> None:
        """Store `frames` (pose_count, height, width, 3), all views of `grid_map` in pose order.

        `self_test_frames` come from the game that captured them, and must match the file's.
        """
        frame_ids = hash_frames(frames)
        _, unique_indices = np.unique(frame_ids, return_index=True)
        rows = [(frame_ids[index].tobytes(), _compress(frames[index])) for index in unique_indices]
        with self._transaction(write=True) as database:
            self._check_self_test_frames(database, self_test_frames)
            database.executemany("INSERT OR IGNORE INTO frames VALUES (?, ?)", rows)
            row = (self._camera_key, compute_map_key(grid_map), frame_ids.tobytes())
            database.execute("INSERT OR IGNORE INTO maps VALUES (?, ?, ?)", row)

    def check_writable(self) -> None:
        """Create the file if it does not exist, and raise an error if it cannot be written."""
        with self._transaction(write=True) as database:
            database.execute("DELETE FROM maps WHERE 0")

    def _delete_frames(self, frame_ids: FrameIds, grid_maps: Iterable[Map]) -> None:
        """Delete each frame and one map that contains it. Recapturing that map restores it."""
        remaining_ids = set(frame_ids.tolist())
        map_rows = []
        for grid_map in grid_maps:
            if contained_ids := remaining_ids.intersection(self.read_frame_ids(grid_map).tolist()):
                remaining_ids -= contained_ids
                map_rows.append((self._camera_key, compute_map_key(grid_map)))
        with self._transaction(write=True) as database:
            database.executemany("DELETE FROM frames WHERE id = ?", zip(frame_ids.tolist()))
            database.executemany("DELETE FROM maps WHERE camera = ? AND map = ?", map_rows)

    def _check_self_test_frames(self, database: sqlite3.Connection, frames: Frames) -> None:
        """Store the first game's self-test `frames`, and compare every later game's with them."""
        row = (self._camera_key, _compress(frames))
        database.execute("INSERT OR IGNORE INTO cameras VALUES (?, ?)", row)
        [(stored,)] = database.execute("SELECT reference FROM cameras WHERE camera = ?", row[:1])
        difference = compute_difference_fraction(_decompress(stored, frames.shape), frames)
        if difference > self._tolerance:
            raise MemqError(
                f"this game renders {difference:.1%} of the pixels differently from the game that"
                f" created {self.path}, which would let an agent distinguish their maps; use the"
                " same build and graphics driver, or another file (minecraft.views=FILE)"
            )

    @contextlib.contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Open one transaction. Reading a missing or empty file uses an in-memory database."""
        if write:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        location = self.path if write or self.path.exists() else ":memory:"
        try:
            with contextlib.ExitStack() as stack:
                database = stack.enter_context(_connect(location))
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if self._is_empty(database):
                    if not write:
                        database = stack.enter_context(_connect(":memory:"))
                    for statement in _SCHEMA:
                        database.execute(statement)
                yield database
                database.commit()
        except MemqError:
            raise
        except sqlite3.OperationalError as error:  # disk full, locked or read-only
            raise MemqError(f"cannot use {self.path}: {error}") from None
        except (sqlite3.DatabaseError, zlib.error, ValueError, TypeError) as error:
            raise InputError(f"{self.path} is not a valid view file: {error}") from None

    def _is_empty(self, database: sqlite3.Connection) -> bool:
        """Return whether `database` has no schema. Raise `InputError` for an unsupported one."""
        application_id, version, schema_version = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "schema_version")
        )
        if not (application_id or version or schema_version):
            return True
        if application_id != _APPLICATION_ID:
            raise InputError(f"{self.path} is another program's database, not a view file")
        if version != VIEWS_FORMAT:
            raise InputError(f"{self.path} has view format {version}, which needs a newer memq")
        return False


def _connect(location: Path | str) -> contextlib.closing[sqlite3.Connection]:
    database = sqlite3.connect(location, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
    return contextlib.closing(database)


def _compress(pixels: Frames) -> bytes:
    return zlib.compress(pixels.tobytes())


def _decompress(data: bytes, shape: tuple[int, ...]) -> Frames:
    pixels = zlib.decompressobj().decompress(data, max_length=int(np.prod(shape)))
    return np.frombuffer(pixels, np.uint8).reshape(shape)
