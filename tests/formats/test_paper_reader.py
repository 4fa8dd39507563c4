"""The reader of the authors' format, from directories and archives."""

import gzip
import hashlib
import http.server
import io
import tarfile
import threading
import tracemalloc

import pooch
import pytest

from memq.errors import InputError, MemqError
from memq.formats import file_tree
from memq.formats.paper_reader import read_task_directory
from memq.tasks.registry import get_task, load_maps
from memq.world.rules import RewardChain
from memq.world.settings import MapSettings
from tests.support.task_files import FILES, write_task

GOAL = "maps/0000/goal_000.csv"
TOPOLOGY = "maps/0000/topology.csv"


def write_archive(path, members):
    """Write a gzipped archive. `members` maps a name to a file's text, or to ("link", target)."""
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                info.type = tarfile.SYMTYPE
                info.linkname = content[1]
                content = ""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content.encode()))
    return str(path)


def test_single_reward_applies_to_last_tile(tmp_path):
    [grid] = read_task_directory(write_task(tmp_path))
    assert grid.rules.chains == (RewardChain((1, 2), (-0.1, 2), is_terminal=True),)
    assert (grid.rules.colors, grid.rules.step_limit) == (((1, "pink"), (2, "blue")), 20)
    assert grid.tiles[1].tolist() == [0, 0, 1, 2, 0]


VARIANTS = {
    "line ends": lambda text: text.replace("\n", "\r\n"),
    "old line ends": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "  "),
    "padded": lambda text: text.replace(",", " , "),
    "blank cells": lambda text: text.replace("0", ""),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "empty rows": lambda text: text + ",,,,\n,,,,\n",
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "title": lambda text: "My map, version 2\n\n" + text,
    "column names": lambda text: "A,B,C,D,E\n" + text,
    "decimals": lambda text: text.replace(",", ".0,"),
    "numpy": lambda text: "# size 5\n" + text.replace(",", ".000e+00 "),
    "quotes": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_csv_variant_has_same_digest(tmp_path, variant):
    changes = {
        name: VARIANTS[variant](text) for name, text in FILES.items() if name.endswith(".csv")
    }
    expected = read_task_directory(write_task(tmp_path / "a")).compute_digest()
    assert read_task_directory(write_task(tmp_path / "b", changes)).compute_digest() == expected


def test_reader_ignores_letter_case(tmp_path):
    changes = dict.fromkeys(FILES) | {name.upper(): text.upper() for name, text in FILES.items()}
    expected = read_task_directory(write_task(tmp_path / "a")).compute_digest()
    assert read_task_directory(write_task(tmp_path / "b", changes)).compute_digest() == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("goalInfo.xml", 'reward="2"', 'reward="2" commit="1"', "'commit'.*not supported"),
        ("goalInfo.xml", 'reward="2"', 'reward="1 2 3"', "one reward, or one per tile"),
        ("goalInfo.xml", 'reward="2"', 'reward="nan"', "must be space-separated numbers"),
        ("goalInfo.xml", "</goals>", "", "no element found"),
        ("goalInfo.xml", "<goals>", '<!DOCTYPE g [<!ENTITY a "b">]><goals>', "entities"),
        ("actions.xml", "backward", "push", r"action 5 \(push\) is not supported"),
        ("blockTypeInfo.xml", 'type="wool"', 'type="lava"', "'lava' is not supported"),
        ("blockTypeInfo.xml", "PINK", "MAUVE", "'mauve' is not one of the wool colors"),
        ("task.xml", "20", "0", "from 1 to 10000"),
        (GOAL, "1,2", "1,x", "line 2, column 4: 'x'"),
        (GOAL, "0,0,0,0,0", "#N/A,0,0,0,0", "line 1, column 1: '#N/A'"),
        (GOAL, "1,2", "1,7", "tile 7 has no block and no goal"),
        (GOAL, "0,0,1,2,0\n", "", "3 rows, but the map has 4"),
        (GOAL, "0,0,1,2,0\n", "0,1,2,0\n", "row 2 has 4 columns, but the map has 5"),
        (GOAL, "0,0,0,0,0\n", ",,,,\n,,,,\n", "7 rows, but the map has 4; write 0 in"),
        (TOPOLOGY, "4,3,1", "1,3,1", r"row 2, column 0: the border"),
        (TOPOLOGY, "4,3,1", "4,,1", r"row 2, column 1: a height"),
        (TOPOLOGY, "4,3,1,1,4\n", "4,1,1,1,4\n" * 600, "at most 512 rows"),
        ("maps/0000/spawn_000.csv", "0,1,0", "1,0,0", "a start must be on the floor"),
    ],
)
def test_reader_error_names_file(tmp_path, name, old, new, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_task_directory(write_task(tmp_path, {name: FILES[name].replace(old, new)}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is missing"),
        (FILES[TOPOLOGY].encode("utf-16"), "not UTF-8"),
        ("4," * 3_000_000, "4 MiB"),
    ],
    ids=["missing", "utf-16", "huge"],
)
def test_unreadable_file_error_names_file(tmp_path, content, message):
    with pytest.raises(InputError, match=f"topology.csv.*{message}"):
        read_task_directory(write_task(tmp_path, {TOPOLOGY: content}))


def test_archive_links_resolve_only_inside_archive(tmp_path):
    outside = write_task(tmp_path / "outside")
    members = {f"./store/{name}": text for name, text in FILES.items()}
    members |= {"tasks/Seq": ("link", "../store"), "tasks/SeqTest": ("link", str(outside))}
    members |= {"tasks/Single": ("link", "../../outside"), "tasks/SeqLarge": ("link", "SeqLarge")}
    settings = MapSettings(source=write_archive(tmp_path / "maps.tar.gz", members))
    assert (
        load_maps("seq", "train", settings).compute_digest()
        == read_task_directory(outside).compute_digest()
    )
    for name, split in (("seq", "unseen"), ("seq", "large"), ("single", "train")):
        with pytest.raises(InputError, match="is missing"):
            load_maps(name, split, settings)


def test_archive_is_rejected_if_truncated_or_over_member_limit(tmp_path, monkeypatch):
    valid_path = tmp_path / "valid.tar.gz"
    write_archive(valid_path, FILES)
    (tmp_path / "truncated.tar.gz").write_bytes(valid_path.read_bytes()[:-90])
    with pytest.raises(InputError, match="neither a valid tar archive"):
        read_task_directory(tmp_path / "truncated.tar.gz")
    monkeypatch.setattr(file_tree, "MAX_ARCHIVE_MEMBERS", 3)
    with pytest.raises(InputError, match="too large"):
        read_task_directory(valid_path)


def test_source_directory_may_omit_test_splits(tmp_path):
    write_task(tmp_path / "Seq")
    settings = MapSettings(source=str(tmp_path))
    assert get_task("seq").list_splits(settings) == ["train", "valid"]
    with pytest.raises(InputError, match="no directory SeqLarge"):
        load_maps("seq", "large", settings)
    with pytest.raises(InputError, match="no directory Single"):
        get_task("single").list_splits(settings)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve a fake of the authors' archive. `requests` lists the requested paths."""
    write_archive(
        tmp_path / "served.tar.gz", {f"tasks/Seq/{name}": text for name, text in FILES.items()}
    )

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests.append(self.path)
            self.send_response(httpd.status)
            self.end_headers()
            self.wfile.write(httpd.body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests = []
        httpd.status = 200
        httpd.body = (tmp_path / "served.tar.gz").read_bytes()
        monkeypatch.setattr(file_tree, "PAPER_URL", f"http://127.0.0.1:{httpd.server_port}/tasks")
        monkeypatch.setattr(file_tree, "PAPER_SHA256", hashlib.sha256(httpd.body).hexdigest())
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield httpd
        httpd.shutdown()


def test_paper_archive_is_downloaded_once(server):
    for _ in range(2):
        assert len(load_maps("seq", "train", MapSettings(source="paper"))) == 1
    assert server.requests == ["/tasks"]


@pytest.mark.parametrize(
    ("status", "message"), [(200, "wrong SHA-256"), (404, "could not download")]
)
def test_failed_download_is_reported_and_not_cached(server, tmp_path, status, message):
    server.status = status
    server.body = b"something else"
    with pytest.raises(MemqError, match=message):
        load_maps("seq", "train", MapSettings(source="paper"))
    assert not list((tmp_path / "cache").iterdir())


def test_paper_sha256_matches_archive(archive):
    with open(archive, "rb") as file:  # noqa: PTH123
        assert hashlib.file_digest(file, "sha256").hexdigest() == file_tree.PAPER_SHA256


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
@pytest.mark.parametrize(
    "tar_format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]
)
def test_archive_tree_reads_every_tar_format(tmp_path, tar_format, compression):
    name = f"{'long' * 20}/{'é' * 30}/goal.csv"
    link = tarfile.TarInfo("link")
    link.type = tarfile.LNKTYPE
    link.linkname = "short" if tar_format == tarfile.USTAR_FORMAT else name
    file = tarfile.TarInfo(name)
    file.size = 513
    with tarfile.open(tmp_path / "a", f"w:{compression}", format=tar_format) as archive:
        archive.addfile(file, io.BytesIO(b"x" * 513))
        archive.addfile(link)
    tree = file_tree.ArchiveTree(tmp_path / "a")
    assert tree.list_names("") == ["link", "long" * 20]
    assert tree.read(name) == b"x" * 513
    assert tree.read("link") == (None if tar_format == tarfile.USTAR_FORMAT else b"x" * 513)


def test_oversized_archive_is_rejected_in_bounded_memory(tmp_path, monkeypatch):
    path = write_archive(
        tmp_path / "large.tar.gz", {str(name): "0" * 100_000 for name in range(100)}
    )
    monkeypatch.setattr(file_tree, "_MAX_UNCHECKED_BYTES", 500_000)
    monkeypatch.setattr(file_tree, "MAX_ARCHIVE_BYTES", 9_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="too large"):
            read_task_directory(path)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def make_header(name="file", size=0, member_type=tarfile.REGTYPE, **pax_headers):
    """Return the header blocks of one member. `pax_headers` go into an extended header."""
    member = tarfile.TarInfo(name)
    member.size = size
    member.type = member_type
    member.pax_headers = pax_headers
    return member.tobuf(tarfile.PAX_FORMAT if pax_headers else tarfile.GNU_FORMAT)


END = bytes(2 * tarfile.BLOCKSIZE)
INVALID = "neither a valid tar archive"
INVALID_ARCHIVES = {
    "large member": (make_header(size=5 << 20), "file is larger than the limit of 4 MiB"),
    "large pax header": (make_header("", 1 << 29, tarfile.XHDTYPE), "header is larger"),
    "large GNU name": (make_header("", 1 << 29, tarfile.GNUTYPE_LONGNAME), "header is larger"),
    "chained headers": (make_header("", 0, tarfile.XHDTYPE) * 5000, INVALID),
    "long name": (make_header("a" * 1025), "1,024 bytes"),
    "long link": (make_header(member_type=tarfile.SYMTYPE, linkpath="a" * 1025), "1,024 bytes"),
    "deep name": (make_header("a/" * 33 + "a"), "32 directories deep"),
    "negative size": (make_header(size=-512), INVALID),
    "corrupt header": (make_header() + b"x" * 512, INVALID),
    "not an archive": (b"text", INVALID),
}


@pytest.mark.parametrize("name", INVALID_ARCHIVES)
def test_invalid_archive_is_rejected_in_bounded_memory(tmp_path, name):
    content, message = INVALID_ARCHIVES[name]
    (tmp_path / "a").write_bytes(gzip.compress(content + bytes(16 << 20), 1))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            file_tree.ArchiveTree(tmp_path / "a")
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content",
    [make_header(), make_header(size=1024) + bytes(512), gzip.compress(END)[:-8] + bytes(8)],
    ids=["no end block", "truncated member", "wrong checksum"],
)
def test_archive_with_invalid_end_is_rejected(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=INVALID):
        file_tree.ArchiveTree(tmp_path / "a")
