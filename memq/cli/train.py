"""`memq train`."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from memq.cli import options
from memq.cli.evaluate import print_results_table
from memq.tasks.registry import get_task_slug

if TYPE_CHECKING:
    from memq.config.schema import Config
    from memq.storage.run_directory import RunDirectory

PROGRESS_INTERVAL_SECONDS = 10


def train(
    task: options.Task,
    overrides: options.Overrides = None,
    net: Annotated[
        str | None,
        Option(metavar="NAME", help="dqn, drqn, mqn, rmqn, frmqn (the default), or MODULE:CLASS."),
    ] = None,
    preset: options.Preset = None,
    camera: options.Camera = None,
    maps: options.Maps = None,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="The run directory. By default runs/TASK-NET.")
    ] = None,
    seed: Annotated[str | None, Option(metavar="N", help="The random seed. By default 0.")] = None,
    config: options.ConfigFile = None,
    address: options.Address = None,
) -> None:
    """Train a network on a task, then evaluate it. Repeat the command to resume the run."""
    flags = {"task": task, "net": net, "preset": preset, "seed": seed}
    values = options.parse_settings(flags | {"camera.kind": camera, "maps.source": maps}, overrides)

    from memq.api.runs import train_run
    from memq.cli.progress import capture_views

    result = train_run(values, config, out, address, _monitor_run, capture_views)
    print_results_table(result.rows)
    print(f"The run is in {result.path}.")


@contextlib.contextmanager
def _monitor_run(run: "RunDirectory", config: "Config") -> Iterator[Callable]:
    """Describe `run`, and yield the metrics callback that shows its progress.

    With `executor=local` the display is never live, since it would overwrite a debugger's prompt.
    """
    from memq.cli.progress import format_metrics, open_display
    from memq.storage.snapshots import is_finished

    metrics: dict[str, float] = {}  # a record has only the values that changed

    def on_metrics(record: dict[str, float]) -> None:
        metrics.update(record)
        update(record["progress"], format_metrics(metrics), "valid/success" in record)

    print(_describe_run(run, config), flush=True)
    live = config.executor != "local" and not is_finished(run, config)
    with open_display(sys.stdout, "Starting Ray", PROGRESS_INTERVAL_SECONDS, live) as update:
        yield on_metrics
    print("Greedy evaluation of the checkpoint that is best on valid:", flush=True)


def _describe_run(run: "RunDirectory", config: "Config") -> str:
    from memq.networks.settings import NetworkSettings
    from memq.storage.snapshots import read_progress

    budgets = [f"{config.steps:,} steps"] if config.steps else []
    budgets += [f"{config.minutes:g} min"] if config.minutes else []
    camera = " in Minecraft" if config.camera.kind == "minecraft" else ""
    device = "a GPU" if config.device == "cuda" else "the CPU"
    text = (
        f"Training {config.net} on {get_task_slug(config.task)}{camera} for {' or '.join(budgets)},"
        f" on {device} with the {config.preset} preset, into {run.path}."
    )
    network = config.network
    defaults = NetworkSettings()
    if network.filters < defaults.filters or network.units < defaults.units:
        text += (
            f"\nThe network has {network.filters} filters and {network.units} units: narrower than"
            f" the paper's network.filters={defaults.filters} network.units={defaults.units}."
        )
    if progress := read_progress(run.snapshots[0]):
        counts = f"{progress.counters.steps:,} steps and {progress.counters.updates:,} updates"
        if progress.is_finished(config):
            return f"{run.path} is finished, with {counts}. A larger budget would extend it."
        text += f"\nResuming from {counts}."
    return text
