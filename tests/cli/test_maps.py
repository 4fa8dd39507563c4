"""Tests of `memq maps show` and `memq maps export`."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from memq.cli.main import main
from memq.cli.map_selection import select_maps
from memq.tasks import maze_generator
from memq.tasks.registry import BUILTIN_TASKS, load_maps
from memq.world.settings import MapSettings
from tests.support.task_files import write_task

MANUAL = Path(__file__).parents[2] / "docs" / "maps.md"


@pytest.fixture
def memq(tmp_path, monkeypatch, capsys):
    """Return a function that runs `memq maps` in an empty directory, in this process for speed."""
    monkeypatch.chdir(tmp_path)
    for name in "FORCE_COLOR", "TTY_COMPATIBLE", "COLUMNS":
        monkeypatch.delenv(name, raising=False)

    def run_command(command, status=0):
        monkeypatch.setattr(sys, "argv", ["memq", "maps", *command.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output, errors = capsys.readouterr()
        assert exit_info.value.code == status, errors
        return errors if status else output

    return run_command


def read_map_indices(path):
    return sorted(map(int, re.findall(r"map_(\d+)", " ".join(zipfile.ZipFile(path).namelist()))))


def test_documented_examples_match_output(memq):
    examples = re.findall(
        r"^\$ memq maps ([^\n|]+).*\n((?:(?!```).*\n)+)", MANUAL.read_text(), re.M
    )
    assert len(examples) >= 2
    for command, output in examples:
        assert [line.rstrip() for line in memq(command).splitlines()] == output.splitlines()


@pytest.mark.parametrize("task", BUILTIN_TASKS)
def test_show_supports_every_builtin_task(memq, task):
    text = memq(f"show {task} --split unseen --map 1")
    assert text.startswith(f"{task} unseen, map 1 of")
    assert "the shortest solution takes" in text


def test_show_reads_paper_archive(memq, archive):
    memq(f"show i-maze --split unseen --maps {archive} --map 25 --out a.png")
    assert Image.open("a.png").format == "PNG"
    assert "Size 40;" in memq(f"show i-maze --split unseen --maps {archive} --map 25")


def test_show_uses_colors_and_rewards_of_map_directory(memq, tmp_path):
    write_task(tmp_path / "custom" / "Single")
    text = memq("show single --maps custom")
    assert "##B I @ ##" in text
    assert "2 steps: blue (+2)." in text


@pytest.mark.parametrize(
    ("options", "expected_indices"),
    [
        ("i-maze", range(6)),
        ("seq", range(36)),
        ("seq maps.train=3", range(3)),
        ("seq --map 7", []),
        ("seq --map 40,2-4 --map 3 --map 9", [2, 3, 4, 9, 40]),
    ],
)
def test_export_contains_requested_maps(memq, options, expected_indices):
    text = memq(f"export {options} --out My.Pack.zip")
    assert read_map_indices("My.Pack.zip") == list(expected_indices)
    functions = re.findall(r"/function memq:(\S+)", text)
    assert len(functions) == 1 + bool(expected_indices)
    for function in functions:
        assert zipfile.Path("My.Pack.zip", f"data/memq/function/{function}.mcfunction").exists()


@pytest.mark.parametrize("split", ["train", "valid"])
def test_select_maps_generates_only_prefix_of_set(monkeypatch, split):
    all_maps = load_maps("seq-indicator", split, MapSettings(seed=4, **{split: 400}))
    generate_mazes = maze_generator.generate_mazes
    counts = []

    def record_count(*arguments):
        counts.append(arguments[2])
        return generate_mazes(*arguments)

    monkeypatch.setattr(maze_generator, "generate_mazes", record_count)
    selection = select_maps("seq-indicator", split, None, ["301,5"], ["maps.seed=4"], max_count=2)
    assert (counts, list(selection.grid_maps)) == ([302], [301, 5])
    for index, grid_map in selection.grid_maps.items():
        assert np.array_equal(grid_map[:3], all_maps[index][:3])


@pytest.mark.parametrize(("command", "name"), [("show", "a.png"), ("export", "a.zip")])
def test_output_file_is_overwritten_only_with_force(memq, command, name):
    Path(name).write_text("existing")
    assert "--force" in memq(f"{command} i-maze --out {name}", status=2)
    assert Path(name).read_text() == "existing"
    memq(f"{command} i-maze --out {name} --force")
    assert Path(name).read_bytes().startswith((b"\x89PNG", b"PK"))
    assert list(Path().iterdir()) == [Path(name)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("show imaze", "Did you mean 'i-maze'"),
        ("show seq --split test", "unknown split 'test'"),
        ("show i-maze --split large", "has no large split"),
        ("show i-maze --map 6", "the indices are 0 to 5"),
        ("show seq --map 20000", "the indices are 0 to 19999"),
        ("show seq --map -1", "--map takes an index"),
        ("show seq --map 0,1", "this command's limit is 1"),
        ("show seq --maps nowhere", "no map file or directory"),
        ("show seq maps.sed=1", "Did you mean 'maps.seed'"),
        ("show seq seed=1", "only maps.* settings"),
        ("show seq --out a.jpg", "must end in .png"),
        ("export seq --out a.zip --map 5-3", "--map takes an index"),
        ("export seq --out a.zip --map 0-999999999", "this command's limit is 36"),
        ("export seq --out a.zip --mc-version 1.12.2", "1.16 and newer"),
        ("export seq --out nowhere/a.zip", "directory nowhere does not exist"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_no_file(memq, command, message):
    [line] = memq(command, status=2).splitlines()
    assert message in line
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["show seq --out a.png", "export seq --out a.zip"])
def test_maps_commands_import_neither_torch_nor_ray(tmp_path, command):
    python = [sys.executable, "-X", "importtime", "-m", "memq", "maps", *command.split()]
    log = subprocess.run(python, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert imported & {"numpy", "torch", "ray"} == {"numpy"}


def test_show_keeps_red_and_cyan_on_16_color_terminal():
    # In a subprocess, since rich caches a style's escape codes on first use.
    terminal = {"TERM": "xterm", "COLORTERM": "", "NO_COLOR": "", "FORCE_COLOR": "1"}
    command = [sys.executable, "-m", "memq", "maps", "show", "i-maze"]
    output = subprocess.check_output(command, env=os.environ | terminal, text=True)
    assert re.search(r";(41|101)mR ", output)
    assert re.search(r";(46|106)mC ", output)
