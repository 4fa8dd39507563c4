"""`memq eval`."""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Option

from memq.cli import options
from memq.errors import InputError

if TYPE_CHECKING:
    from memq.evaluation.results import EvalResult


def evaluate(
    run: options.Run,
    overrides: options.Overrides = None,
    split: options.Splits = None,
    maps: options.Maps = None,
    camera: options.Camera = None,
    episodes: Annotated[
        str | None, Option(metavar="N", help="Episodes per split, spread evenly over its maps.")
    ] = None,
    memory: Annotated[str | None, Option(metavar="N", help="The memory size, in frames.")] = None,
    blank_memory: Annotated[bool, Option("--blank-memory", help="Keep the memory empty.")] = False,
    size: Annotated[
        str | None, Option(metavar="N,...", help="Corridor lengths or maze sides: maps.sizes.")
    ] = None,
    checkpoint: options.Checkpoint = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Evaluate a run's greedy policy. Print success, failure and return by split and size."""
    if blank_memory and memory:
        raise InputError("--blank-memory means --memory 0; use only one of them")
    flags = {"maps.source": maps, "camera.kind": camera, "eval.episodes": episodes}
    flags |= dict.fromkeys(("network.memory", "eval.memory"), "0" if blank_memory else memory)
    values = options.parse_settings(flags | {"maps.sizes": size}, overrides)
    splits = options.parse_splits(split)

    from memq.cli.progress import capture_views
    from memq.storage.run_directory import RunDirectory
    from memq.training.run_evaluation import evaluate_run

    results = evaluate_run(RunDirectory(run), splits, values, checkpoint, capture_views)
    if as_json:
        print(json.dumps(results))
    else:
        print_results_table(results)


def print_results_table(results: "list[EvalResult]") -> None:
    """Print `results` with a row for each split and map size."""
    import rich

    from memq.evaluation.results import format_results_table

    rich.print(format_results_table(results))
