"""Tests the view file's keys, and its integrity under concurrency, kills and corruption."""

import contextlib
import hashlib
import sqlite3
import subprocess
import sys
import time
import zlib

import numpy as np
import pytest

from memq.camera.voxel import VoxelCamera
from memq.errors import MemqError
from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.settings import MinecraftSettings
from memq.tasks.registry import load_maps
from memq.world.maps import MapSet
from memq.world.rules import Rules
from memq.world.settings import MapSettings
from tests.support.minecraft import read_stored_frames
from tests.support.worlds import parse_map

GRID_MAP = parse_map("#### #S1# ####")
FRAMES = VoxelCamera(MapSet([GRID_MAP])).render(np.arange(16))
SELF_TEST_FRAMES = FRAMES[:8]
WRITER_SCRIPT = """
import sys
from tests.minecraft.test_view_file import load_mazes, open_view_file
from tests.support.minecraft import fill_view_file
fill_view_file(open_view_file(sys.argv[1]), list(load_mazes())[:: int(sys.argv[2])])
"""


def open_view_file(path, size=(32, 32)):
    return ViewFile(MinecraftSettings(views=str(path)), size)


def load_mazes():
    return load_maps("seq", "train", MapSettings(train=120))


@pytest.fixture
def file(tmp_path):
    file = open_view_file(tmp_path / "a directory" / "views?#.sqlite")
    assert file.find_missing_maps([GRID_MAP, GRID_MAP]) == [GRID_MAP]
    assert not list(tmp_path.iterdir())
    file.add(GRID_MAP, FRAMES, SELF_TEST_FRAMES)
    return file


def test_views_are_keyed_by_blocks_and_frame_size(file):
    same_blocks = parse_map("#### #S4# ####")._replace(rules=Rules((), ((4, "red"),), -1, 7))
    np.testing.assert_array_equal(read_stored_frames(file, same_blocks), FRAMES)
    for other_map in (
        parse_map("#### #S2# ####"),
        parse_map("### #S# #1# ###"),
        parse_map("#### #S+# ####"),
    ):
        assert len(file.find_missing_maps([other_map])) == 1
    assert len(open_view_file(file.path, (32, 64)).find_missing_maps([GRID_MAP])) == 1
    assert [path.name for path in file.path.parent.iterdir()] == [file.path.name]


def test_view_file_reads_format_1(tmp_path):
    """The schema and keys are literals, so that a change to memq cannot also change the test."""
    grid_map = parse_map("### #S# ###")
    frame = bytes(range(48))
    key = "85c9f1f4cf443e92c1ce5fa3fd076414"
    frame_id = "d750a7889a2e7adaf6b46e1097bd1836"
    with contextlib.closing(sqlite3.connect(tmp_path / "old")) as database, database:
        database.executescript(f"""
            PRAGMA application_id = 1835363697; PRAGMA user_version = 1;
            CREATE TABLE cameras (camera TEXT PRIMARY KEY, reference BLOB NOT NULL);
            CREATE TABLE maps
                (camera TEXT, map BLOB, frames BLOB NOT NULL, PRIMARY KEY (camera, map));
            CREATE TABLE frames (id BLOB PRIMARY KEY, pixels BLOB NOT NULL);
            INSERT INTO maps VALUES
                ('minecraft-1.11.2 4x4 fov-70 night-vision', x'{key}', x'{frame_id * 8}');
            INSERT INTO frames VALUES (x'{frame_id}', x'{zlib.compress(frame).hex()}');
        """)
    file = open_view_file(tmp_path / "old", (4, 4))
    assert read_stored_frames(file, grid_map).tobytes() == frame * 8


def test_add_rejects_different_self_test_frames(file):
    other_map = parse_map("#### #S2# ####")
    self_test_frames = SELF_TEST_FRAMES.copy()
    self_test_frames[0, 0, 0] += 1
    with pytest.raises(MemqError, match="would let an agent distinguish their maps"):
        file.add(other_map, FRAMES, self_test_frames)
    assert len(file.find_missing_maps([other_map])) == 1


def test_concurrent_and_killed_writers_store_only_complete_maps(tmp_path):
    file = open_view_file(tmp_path / "views")
    maps = load_mazes()
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT, file.path, stride])
        for stride in ("1", "-1", "1")
    ]
    while len(file.find_missing_maps(maps)) > 110:
        assert [writer.poll() for writer in writers] == [None] * 3
        time.sleep(0.01)
    writers[0].kill()
    assert [writer.wait() for writer in writers] == [-9, 0, 0]
    stored = np.concatenate([read_stored_frames(file, grid_map) for grid_map in maps])
    np.testing.assert_array_equal(stored, VoxelCamera(maps).render(np.arange(maps.pose_count)))


@pytest.mark.parametrize(
    "corruption",
    [
        "UPDATE frames SET pixels = (SELECT pixels FROM frames WHERE rowid = 2) WHERE id = ?",
        "UPDATE frames SET pixels = x'00' WHERE id = ?",
        "DELETE FROM frames WHERE id = ?",
    ],
)
def test_corrupt_shared_frame_invalidates_one_map(file, corruption):
    other_map = parse_map("#### #S2# ####")
    file.add(other_map, FRAMES, SELF_TEST_FRAMES)
    with contextlib.closing(sqlite3.connect(file.path)) as database, database:
        database.execute(
            corruption, database.execute("SELECT id FROM frames WHERE rowid = 1").fetchone()
        )
    with pytest.raises(MemqError, match=r"1 frames .* capture them again"):
        file.read_frames(file.read_frame_ids(other_map), [other_map, GRID_MAP])
    assert [
        grid_map is other_map for grid_map in file.find_missing_maps([GRID_MAP, other_map])
    ] == [True]
    file.add(other_map, FRAMES, SELF_TEST_FRAMES)
    np.testing.assert_array_equal(read_stored_frames(file, GRID_MAP), FRAMES)


@pytest.mark.parametrize(
    ("corruption", "message"),
    [
        ("PRAGMA user_version = 2", "format 2, which needs a newer memq"),
        ("PRAGMA application_id = 0", "another program's database"),
        ("UPDATE maps SET frames = substr(frames, 17)", "not a valid view file"),
        (lambda data: data[:-5000], "not a valid view file"),
        (lambda data: b"seed: 1\n" * 100, "not a valid view file"),
    ],
)
def test_invalid_file_is_rejected_and_left_unchanged(file, corruption, message):
    if callable(corruption):
        file.path.write_bytes(corruption(file.path.read_bytes()))
    else:
        with contextlib.closing(sqlite3.connect(file.path)) as database, database:
            database.execute(corruption)
    original_digest = hashlib.sha256(file.path.read_bytes()).digest()
    with pytest.raises(MemqError, match=message):
        read_stored_frames(file, GRID_MAP)
    with contextlib.suppress(MemqError):
        file.check_writable()
    assert hashlib.sha256(file.path.read_bytes()).digest() == original_digest
