"""Output files are never left partial, nor overwritten without `force`."""

import pytest

from memq.errors import InputError, MemqError
from memq.utils.output_files import check_output_path, write_output_file


@pytest.fixture
def existing_file(tmp_path):
    (tmp_path / "existing.zip").write_bytes(b"old")
    return tmp_path / "existing.zip"


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_write_output_file_keeps_file_created_after_check(existing_file):
    with pytest.raises(MemqError, match="File exists"):
        write_output_file(existing_file, b"new", force=False)
    assert read_files(existing_file.parent) == {"existing.zip": b"old"}


@pytest.mark.parametrize("name", ["existing.zip", "other.zip"])
def test_write_output_file_changes_nothing_on_full_disk(existing_file, name):
    existing_file.with_name(f".{name}.partial").symlink_to("/dev/full")
    with pytest.raises(MemqError, match=f"{name}: No space"):
        write_output_file(existing_file.with_name(name), b"half", force=name == "existing.zip")
    assert read_files(existing_file.parent) == {"existing.zip": b"old"}


def test_check_output_path_rejects_directory_despite_force(tmp_path):
    (tmp_path / "directory.zip").mkdir()
    with pytest.raises(InputError, match="not a file"):
        check_output_path(tmp_path / "directory.zip", ".zip", force=True)
