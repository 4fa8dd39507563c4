"""Imports users' classes, which are named as `package.module:Class`."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from memq.errors import InputError


def is_import_name(name: str) -> bool:
    """Return whether `name` has the form `package.module:Class`."""
    module_name, _, class_name = name.partition(":")
    return all(part.isidentifier() for part in (*module_name.split("."), class_name))


def import_class(key: str, name: str, base: type) -> Any:
    """Return the concrete subclass of `base` that the setting `key` names as `name`.

    The module must be installed, or in the working directory.
    """
    module_name, _, class_name = name.partition(":")
    prefix = f"{key}={name}"
    if (working_directory := str(Path.cwd())) not in sys.path:
        sys.path.append(working_directory)
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        advice = "install it, or run memq in its directory"
        raise InputError(f"{prefix}: there is no module {error.name}; {advice}") from error
    except Exception as error:  # the user's module may raise anything
        frame = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{prefix}: {type(error).__name__}: {error}"
        if not isinstance(error, SyntaxError):  # whose text already has the location
            message += f" ({frame.filename}, line {frame.lineno})"
        raise InputError(message) from error
    imported = getattr(module, class_name, None)
    if not (isinstance(imported, type) and issubclass(imported, base)):
        raise InputError(f"{prefix}: {class_name} is not a subclass of memq.{base.__name__}")
    if missing := sorted(getattr(imported, "__abstractmethods__", ())):
        raise InputError(f"{prefix} does not implement {', '.join(missing)}")
    return imported


def get_import_name(cls: type) -> str:
    """Return the name under which `import_class` finds `cls` in another process."""
    if cls.__module__ == "__main__" or "." in cls.__qualname__:
        raise InputError(
            f"{cls.__qualname__} must be at the top level of an importable module, not in the main"
            " script: worker processes and `memq eval` import it by name"
        )
    return f"{cls.__module__}:{cls.__qualname__}"


def find_source_paths(names: Iterable[str]) -> list[str]:
    """Return the top-level package, or the single file, of each imported class in `names`."""
    paths: set[str] = set()
    for name in filter(is_import_name, names):
        top_level = sys.modules[name.partition(":")[0].partition(".")[0]]
        if top_level.__name__ != "memq":
            paths.update(getattr(top_level, "__path__", None) or [inspect.getfile(top_level)])
    return sorted(paths)
