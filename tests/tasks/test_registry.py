"""Looking up tasks by name: built-in tasks, task files and users' classes."""

import re
import sys
from pathlib import Path

import pytest

from memq.errors import InputError
from memq.tasks.registry import (
    BUILTIN_TASKS,
    get_task,
    get_task_file,
    get_task_label,
    get_task_slug,
    load_maps,
    normalize_task_name,
)

MODULE_NAME = "registry_test_tasks"
MODULE_SOURCE = """
from memq.tasks.base import Task
from tests.support.worlds import parse_map

class Corridor(Task):
    def generate_maps(self, split, settings):
        return [parse_map("##### #S.2# #####")]

class Abstract(Task):
    pass

class Unrelated:
    pass

instance = Corridor("instance")
"""


@pytest.fixture
def module_path(tmp_path, monkeypatch):
    """Write a module of custom tasks to a new working directory, and undo its import afterward."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = tmp_path / f"{MODULE_NAME}.py"
    path.write_text(MODULE_SOURCE)
    yield path
    sys.modules.pop(MODULE_NAME, None)


@pytest.mark.parametrize("name", BUILTIN_TASKS)
def test_builtin_name_is_its_own_slug_and_label(name):
    assert get_task(name).name == get_task_slug(name) == get_task_label(name) == name
    assert get_task_file(name) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [("I-Maze", "i-maze"), ("SEQ_INDICATOR", "seq-indicator"), (" single\n", "single")],
)
def test_builtin_name_ignores_case_underscores_and_surrounding_whitespace(text, expected):
    assert normalize_task_name(text) == expected
    assert get_task(text).name == expected


@pytest.mark.parametrize("text", ["My_Maps/Fork.YAML", "fork.yml", "not_installed.tasks:My_Task"])
def test_normalize_task_name_preserves_paths_and_import_names(text):
    assert normalize_task_name(text) == text


@pytest.mark.parametrize("text", ["imaze", "i-maze:", "i-maze.json"])
def test_unknown_name_suggests_closest_task(text):
    with pytest.raises(InputError, match=r"unknown task .* Did you mean 'i-maze'\?.*MODULE:CLASS"):
        get_task(text)


@pytest.mark.parametrize(
    ("name", "slug", "label"),
    [
        ("maps/seq.yaml", "seq", "seq.yaml"),
        ("two rooms (v1.2).YML", "two-rooms-v1.2", "two-rooms-v1.2.yaml"),
        ("...yaml", "task", "task.yaml"),
        ("x" * 60 + ".yaml", "x" * 48, "x" * 48 + ".yaml"),
        ("lab.tasks:Seq", "seq", "lab.tasks:Seq"),
    ],
)
def test_custom_task_has_safe_slug_and_distinct_label(name, slug, label):
    assert (get_task_slug(name), get_task_label(name)) == (slug, label)


def test_get_task_reads_task_file():
    path = Path(__file__).parents[2] / "maps" / "seq.yaml"
    assert get_task_file(str(path)) == path
    assert "train" in get_task(str(path)).splits


def test_get_task_imports_class_from_working_directory(module_path):
    name = f"{MODULE_NAME}:Corridor"
    assert get_task(name).name == name
    assert load_maps(name, "train").shapes.tolist() == [[3, 5]]


def test_get_task_rejects_missing_module(module_path):
    with pytest.raises(InputError, match="task=not_installed:Maze: there is no module not_inst"):
        get_task("not_installed:Maze")


@pytest.mark.parametrize("class_name", ["Unrelated", "instance", "Undefined"])
def test_get_task_rejects_non_subclass(module_path, class_name):
    with pytest.raises(InputError, match=rf"{class_name} is not a subclass of memq\.Task"):
        get_task(f"{MODULE_NAME}:{class_name}")


def test_get_task_rejects_abstract_class(module_path):
    with pytest.raises(InputError, match="Abstract does not implement generate_maps"):
        get_task(f"{MODULE_NAME}:Abstract")


@pytest.mark.parametrize(
    ("source", "error_name"), [("\n1 / 0", "ZeroDivisionError"), ("\n1 /", "SyntaxError")]
)
def test_get_task_reports_location_of_import_error_once(module_path, source, error_name):
    module_path.write_text(source)
    with pytest.raises(InputError, match=error_name) as error:
        get_task(f"{MODULE_NAME}:Corridor")
    assert re.findall(rf"{MODULE_NAME}\.py, line (\d+)", str(error.value)) == ["2"]
