"""The arguments and options that several commands share, and their parsing."""

from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from memq.errors import InputError
from memq.tasks.registry import BUILTIN_TASKS
from memq.world.splits import SPLITS, Split, check_split

_TASK_HELP = f"{', '.join(BUILTIN_TASKS)}, a .yaml task file, or MODULE:CLASS."
_OVERRIDES_HELP = "Any setting, such as minutes=10 or eval.seed=1. docs/settings.md lists them."
_MAP_OVERRIDES_HELP = "Any maps.* setting, such as maps.seed=1."
_MAPS_HELP = "The authors' archive, its unpacked directory, or 'paper' to download it."
_SPLITS_HELP = f"{', '.join(SPLITS)}. Repeatable; all by default."
_HIGH_RES_HELP = "Show a high-resolution view beside the agent's own."
_ADDRESS_HELP = "Run on a Ray cluster, from one of its nodes: auto or HOST:PORT."

Task = Annotated[str, Argument(metavar="TASK", help=_TASK_HELP)]
Run = Annotated[Path, Argument(metavar="RUN", help="A run directory.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help=_OVERRIDES_HELP)]
MapOverrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help=_MAP_OVERRIDES_HELP)
]
Maps = Annotated[str | None, Option(metavar="PATH", help=_MAPS_HELP)]
MapIndex = Annotated[int | None, Option("--map", metavar="INDEX", help="Use only this map.")]
SplitName = Annotated[str, Option(metavar="NAME", help=f"{', '.join(SPLITS)}.")]
Splits = Annotated[list[str] | None, Option(metavar="NAME", help=_SPLITS_HELP)]
Camera = Annotated[str | None, Option(metavar="NAME", help="The renderer: builtin or minecraft.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="fast (the default), paper or debug.")]
Checkpoint = Annotated[str | None, Option(metavar="NAME", help="best (on valid; default) or last.")]
ConfigFile = Annotated[Path | None, Option(metavar="FILE", help="A YAML file of settings.")]
Address = Annotated[str | None, Option(metavar="RAY", help=_ADDRESS_HELP)]
HighRes = Annotated[bool, Option("--high-res", help=_HIGH_RES_HELP)]
Force = Annotated[bool, Option("--force", help="Overwrite existing output files.")]


def merge_overrides(flags: Mapping[str, object], overrides: list[str] | None) -> list[str]:
    """Return the `flags` that are not None as KEY=VALUE, then `overrides`, which take priority."""
    pairs = [f"{key}={value}" for key, value in flags.items() if value is not None]
    return pairs + (overrides or [])


def parse_settings(
    flags: Mapping[str, object], overrides: list[str] | None, *patterns: str
) -> dict[str, object]:
    """Return the validated settings of `flags` (values by setting key) and `overrides`.

    If there are `patterns`, such as "maps.*", every key must match one.
    """
    from memq.config.parsing import parse_overrides

    values = parse_overrides(merge_overrides(flags, overrides))
    for key in values:
        if patterns and not any(fnmatch(key, pattern) for pattern in patterns):
            raise InputError(f"{key} has no effect here; only {', '.join(patterns)} settings apply")
    return values


def parse_splits(names: list[str] | None) -> list[Split]:
    """Return the distinct splits in `names`, in the order of `SPLITS`."""
    names = [name.lower() for name in names or ()]
    for name in names:
        check_split(name)
    return [split for split in SPLITS if split in names]
