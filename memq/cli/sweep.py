"""`memq sweep`."""

import contextlib
import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from memq.cli import options
from memq.errors import InputError
from memq.world.splits import SPLITS

if TYPE_CHECKING:
    from memq.config.sweep_grid import TrialSpec
    from memq.distributed.cluster import ClusterInfo
    from memq.distributed.sweep import Trial

_logger = logging.getLogger(__name__)

_GRID_HELP = "Settings, each with one or more values: task=seq,single net=drqn,mqn seed=0-2."
_OUT_HELP = "The parent of the run directories. By default runs/FILE, or runs/sweep."
_PARALLEL_HELP = "The number of concurrent runs. By default as many as the hardware fits."


def sweep(
    arguments: Annotated[list[str], Argument(metavar="[FILE] [KEY=A,B,C]...", help=_GRID_HELP)],
    preset: options.Preset = None,
    camera: options.Camera = None,
    maps: options.Maps = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=_OUT_HELP)] = None,
    parallel: Annotated[int | None, Option(metavar="N", min=1, help=_PARALLEL_HELP)] = None,
    address: options.Address = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the runs and states.")] = False,
) -> None:
    """Train and evaluate every combination of settings. Repeat the command to resume."""
    from memq.config.sweep_grid import expand_grids, parse_grid, read_grids
    from memq.distributed.cluster import connect_cluster
    from memq.storage.job_paths import resolve_output_path

    files = [Path(argument) for argument in arguments if "=" not in argument]
    if len(files) > 1 or (files and not files[0].exists()):
        raise InputError(f"expected KEY=A,B,C or one existing sweep file, not {str(files[-1])!r}")
    flags = {"preset": preset, "camera.kind": camera, "maps.source": maps}
    overrides = [argument for argument in arguments if "=" in argument]
    grid = parse_grid(options.merge_overrides(flags, overrides))
    trial_specs = expand_grids(read_grids(files[0]) if files else [], grid)
    directory = resolve_output_path(out or Path("runs", files[0].stem if files else "sweep"))

    layers = (layer for trial_spec in trial_specs for layer in trial_spec.layers)
    with connect_cluster(address, layers) as cluster:
        trials = run_sweep(trial_specs, directory.absolute(), cluster, parallel, dry_run)
    if any(trial.state == "failed" for trial in trials):
        raise Exit(1)


def run_sweep(
    trial_specs: "list[TrialSpec]",
    directory: Path,
    cluster: "ClusterInfo",
    parallel: int | None,
    dry_run: bool,
) -> "list[Trial]":
    """Run the unfinished `trial_specs` in `directory`, `parallel` at a time, and print the results.

    Return every trial, including those that failed. With `dry_run`, only print their states.
    """
    from memq.api.sweeps import capture_trial_views, plan_trials
    from memq.cli.progress import capture_views, exit_on_interrupt
    from memq.distributed.sweep import choose_parallelism, run_trials
    from memq.storage.run_directory import lock_directory

    trials = plan_trials(trial_specs, directory, cluster)
    waiting = [trial for trial in trials if trial.state == "waiting"]
    parallel = choose_parallelism([trial.config for trial in waiting], cluster.is_cluster, parallel)
    counts = f"{len(waiting)} waiting, {parallel} in parallel"
    print(f"{len(trials)} runs in {directory}: {counts}.", flush=True)
    if not dry_run:
        with exit_on_interrupt("Run the same command to resume."), lock_directory(directory):
            if waiting:
                capture_trial_views(waiting, cluster.is_cluster, capture_views)
                with _monitor_trials(trials) as on_progress:
                    run_trials(waiting, parallel, cluster.is_cluster, on_progress)
    _print_results(trials)
    return trials


@contextlib.contextmanager
def _monitor_trials(trials: "list[Trial]") -> Iterator[Callable[[], None]]:
    """Yield a callback that shows the count of `trials` in each state, and each running trial."""
    from memq.cli.progress import format_metrics, open_display

    previous_counts: Counter[str] = Counter()

    def on_progress() -> None:
        nonlocal previous_counts
        counts = Counter[str](trial.state for trial in trials)
        lines = [", ".join(f"{count} {state}" for state, count in counts.items())]
        lines += [
            f"{trial.progress:4.0%} {trial.run.path.name}: {format_metrics(trial.metrics)}"
            for trial in trials
            if trial.state == "running" and trial.metrics
        ]
        progress = fmean(trial.progress for trial in trials)
        update(progress, "\n".join(lines), counts != previous_counts)
        previous_counts = counts

    with open_display(sys.stdout, "Starting Ray") as update:
        yield on_progress


def _print_results(trials: "list[Trial]") -> None:
    """Print each trial's state and success rate by split, then the errors of failed trials."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(split, justify="right") for split in SPLITS)
    table = Table("run", "state", *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for trial in trials:
        rates = {row["split"]: f"{row['success']:.1%}" for row in trial.results if not row["size"]}
        table.add_row(trial.run.path.name, trial.state, *map(rates.get, SPLITS))
    Console(width=None if sys.stdout.isatty() else 300, markup=False).print(table)
    for trial in trials:
        if trial.state == "failed":
            _logger.warning(f"{trial.run.path.name} failed: {trial.error}")
