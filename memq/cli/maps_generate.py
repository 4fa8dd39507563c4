"""`memq maps generate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, format_filename

from memq.cli import options
from memq.cli.map_selection import parse_map_settings
from memq.errors import InputError
from memq.formats.filenames import is_task_file
from memq.tasks.registry import BUILTIN_TASKS
from memq.world.splits import Split

if TYPE_CHECKING:
    from memq.tasks.base import Task

_OUT_HELP = "A task file, NAME.yaml; or for the authors' format, a directory or NAME.tar.gz."
_COUNT_HELP = "The map count of train, or of each --split."
_SIZES_HELP = "Corridor lengths or maze sides, such as 12,15-20."


def generate(
    task_name: Annotated[str, Argument(metavar="TASK", help=f"{', '.join(BUILTIN_TASKS)}.")],
    out: Annotated[Path, Option(metavar="PATH", help=_OUT_HELP)],
    overrides: options.MapOverrides = None,
    split: options.Splits = None,
    count: Annotated[str | None, Option(metavar="N", help=_COUNT_HELP)] = None,
    sizes: Annotated[
        str | None, Option("--sizes", "--size", metavar="LIST", help=_SIZES_HELP)
    ] = None,
    seed: Annotated[str | None, Option(metavar="N", help="The map seed. By default 0.")] = None,
    force: options.Force = False,
) -> None:
    """Write seeded maps of a built-in task to files."""
    from memq.formats import export
    from memq.tasks.paper import get_paper_task

    task = get_paper_task(task_name)
    requested_splits = options.parse_splits(split)
    flags = {f"maps.{name}": count for name in requested_splits or ["train"]}
    settings = parse_map_settings(flags | {"maps.seed": seed}, overrides)
    if settings.source:
        raise InputError("maps.source does not apply, since these maps are generated")
    splits = _choose_splits(task, requested_splits, is_task_file(out.name), has_sizes=bool(sizes))
    map_counts = {name: getattr(settings, name) for name in splits}
    export.check_export_path(out, task, map_counts, force=force)

    map_sets = {}
    for name in splits:
        split_sizes = settings.sizes if name == "unseen" and settings.sizes else sizes
        split_settings = settings.model_copy(update={"sizes": split_sizes})
        task.check_settings(split_settings)
        map_sets[name] = task.generate_maps(name, split_settings)
    export.export_maps(out, task, map_sets)

    path = format_filename(out)
    counts = ", ".join(f"{len(maps):,} {name}" for name, maps in map_sets.items())
    print(f"Wrote {path}: {counts} maps of {task.name}.")
    if "train" in map_sets:
        arguments = path if is_task_file(out.name) else f"{task.name} --maps {path}"
        print(f"Train on them with: memq train {arguments}")


def _choose_splits(
    task: "Task", requested_splits: list[Split], as_task_file: bool, has_sizes: bool
) -> list[Split]:
    """Return `requested_splits` after validation, or the default splits if it is empty."""
    for split in requested_splits:
        task.check_split(split)
    if "valid" in requested_splits and not as_task_file:
        raise InputError("the authors' format has no valid split; training generates those maps")
    # With --sizes, `large` would only repeat `unseen`.
    is_omitted = {"valid": not as_task_file, "large": has_sizes}
    return requested_splits or [split for split in task.splits if not is_omitted.get(split)]
