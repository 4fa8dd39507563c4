"""`memq maps generate` and `memq maps check`."""

import json
import re
from pathlib import Path

import pytest

from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS, load_maps
from memq.tasks.validation import validate_archive
from memq.world.settings import MapSettings
from tests.cli.test_maps import memq  # noqa: F401
from tests.formats.test_task_file import FORK, MANUAL
from tests.support.map_semantics import describe_map
from tests.support.task_files import FILES, write_task

# ruff: noqa: F811
COUNT_OVERRIDES = "maps.train=12 maps.valid=6 maps.unseen=4 maps.large=3"
COUNTS = MapSettings(train=12, valid=6, unseen=4, large=3, seed=5)


@pytest.mark.parametrize("name", BUILTIN_TASKS)
def test_generate_task_file_round_trips(memq, name):
    memq(f"generate {name} --seed 5 --out a.yaml {COUNT_OVERRIDES}")
    for split in get_paper_task(name).splits:
        loaded = load_maps("a.yaml", split)
        generated = load_maps(name, split, COUNTS)
        assert list(map(describe_map, loaded)) == list(map(describe_map, generated))


@pytest.mark.parametrize("out", ["sets", "sets.tar.gz"])
@pytest.mark.parametrize("name", ["i-maze", "seq-indicator"])
def test_generate_paper_format_round_trips(memq, name, out):
    memq(f"generate {name} --seed 5 --out {out} {COUNT_OVERRIDES}")
    for split in set(get_paper_task(name).splits) - {"valid"}:
        loaded = load_maps(name, split, MapSettings(source=out))
        assert loaded.compute_digest() == load_maps(name, split, COUNTS).compute_digest()


def test_generate_replaces_only_split_directories_and_only_with_force(memq):
    Path("existing.yaml").write_text("existing")
    assert "--force" in memq("generate i-maze --out existing.yaml", status=2)
    assert Path("existing.yaml").read_text() == "existing"

    memq("generate i-maze --out sets")
    Path("sets/notes").write_text("existing")
    assert "--force" in memq("generate i-maze --count 2 --out sets", status=2)
    memq("generate i-maze --split train --count 2 --out sets --force")
    assert sorted(path.name for path in Path("sets").iterdir()) == ["IMaze", "IMazeTest", "notes"]
    assert len(load_maps("i-maze", "train", MapSettings(source="sets"))) == 2


def test_documented_task_passes_check_show_and_export(memq):
    Path("fork.yaml").write_text(FORK)
    assert f"$ memq maps check fork.yaml\n{memq('check fork.yaml')}```" in MANUAL.read_text()
    assert "cyan (+1)" in memq("show fork.yaml --map 1")
    assert "maps 0-1 of 2" in memq("export fork.yaml --out fork.zip")


def test_check_warns_of_unsolvable_maps_and_overlap(memq):
    blocked = "valid: |\n  #######\n  #ISR.C#\n  #######\n"
    Path("a.yaml").write_text(f"{FORK}{blocked}unseen: {FORK.split('train: ')[1]}")
    text = memq("check a.yaml")
    assert "valid: unsolvable within the step limit: map 1 (line 25, case lime)\n" in text
    assert "unseen: also in train: map 0 (line 29, case yellow), map 1" in text
    memq("check a.yaml --strict", status=1)
    Path("a.yaml").write_text(f"steps: 3\n{FORK}")
    memq("check a.yaml", status=1)


def test_check_warns_of_indistinguishable_cases(memq):
    Path("a.yaml").write_text(FORK.replace("{I: lime}", "{I: yellow}"))
    assert "can distinguish them: map 0 (line 18, case yellow), map 1" in memq("check a.yaml")


def test_check_lists_every_error_in_directory(tmp_path):
    second_map = {name.replace("0000", "0001"): text for name, text in FILES.items()}
    second_map["maps/0001/goal_000.csv"] = "0,x"
    second_map["maps/0000/spawn_000.csv"] = FILES["maps/0000/spawn_000.csv"].replace(
        "0,1,0", "1,1,0"
    )
    errors = validate_archive(str(write_task(tmp_path, second_map | {"task.xml": "<task>"}))).errors
    files = [re.match(f"{tmp_path}/(.*?):", error)[1] for error in errors]
    assert files == ["task.xml", "maps/0001/goal_000.csv", "maps/0000/spawn_000.csv"]


def test_check_matches_documented_table_of_paper_sets(memq, archive):
    rows = json.loads(memq(f"check {archive} --json"))["rows"]
    assert len(rows) == 16
    for name in ("single", "seq", "single-indicator", "seq-indicator"):
        task_rows = [row for row in rows if row["task"] == name]
        walls = " / ".join(f"{row['wall_share']:.2f}" for row in task_rows)
        success_rates = " / ".join(f"{100 * row['winnable']:.1f}" for row in task_rows)
        overlap_count = len(task_rows[1]["also_in"].get("train", []))
        line = f"| `{name}` | {walls} | {success_rates} | {overlap_count} |"
        assert line in MANUAL.with_name("maps.md").read_text()
