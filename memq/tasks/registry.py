"""Finds a task by its name: built-in, a task file's path, or `package.module:Class`.

Tasks are imported on demand, so that `import memq` and `memq --help` stay fast.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from memq.errors import InputError, make_unknown_name_error
from memq.formats.filenames import is_task_file
from memq.utils.plugins import import_class, is_import_name
from memq.world.splits import Split

if TYPE_CHECKING:
    from memq.tasks.base import Task
    from memq.world.maps import MapSet
    from memq.world.settings import MapSettings

BUILTIN_TASKS = {
    "i-maze": "memq.tasks.i_maze:IMaze",
    "pattern-matching": "memq.tasks.pattern_matching:PatternMatching",
    "single": "memq.tasks.random_mazes:Single",
    "seq": "memq.tasks.random_mazes:Seq",
    "single-indicator": "memq.tasks.random_mazes:SingleIndicator",
    "seq-indicator": "memq.tasks.random_mazes:SeqIndicator",
}
"""The class of each name. The class's name is also that of the Gymnasium environment."""


def get_task(name: str) -> "Task":
    """Return the task called `name`, or raise InputError."""
    from memq.tasks.base import Task
    from memq.tasks.file_task import FileTask

    if is_task_file(name):
        return FileTask(name)
    name = normalize_task_name(name)
    return import_class("task", BUILTIN_TASKS.get(name, name), Task)(name)


def load_maps(name: str, split: Split, settings: "MapSettings | None" = None) -> "MapSet":
    """Return the maps of `split` of the task called `name`."""
    return get_task(name).load_maps(split, settings)


def normalize_task_name(text: str) -> str:
    """Return the name that a user typed as `text`, or raise InputError. It imports no task."""
    if is_task_file(text) or is_import_name(text):
        return text
    if (name := text.strip().lower().replace("_", "-")) not in BUILTIN_TASKS:
        error = make_unknown_name_error("task", text, BUILTIN_TASKS)
        raise InputError(f"{error} A task file ends in .yaml, and a custom task is MODULE:CLASS")
    return name


def get_task_file(name: str) -> Path | None:
    """Return the file that defines the task called `name`, or None if a class does."""
    return Path(name) if is_task_file(name) else None


def get_task_slug(name: str) -> str:
    """Return a short form of `name` that is safe in a directory's name."""
    if path := get_task_file(name):
        stem = path.name.rpartition(".")[0]  # pathlib sees no suffix after leading dots
        return re.sub(r"[^\w.-]+", "-", stem)[:48].strip(".-") or "task"
    return name.rpartition(":")[2].lower()


def get_task_label(name: str) -> str:
    """Return the name for reports. That of a custom task never equals a built-in one."""
    return f"{get_task_slug(name)}.yaml" if is_task_file(name) else name
