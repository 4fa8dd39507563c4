"""Run the sweeps, save a result file for each run, and generate the results page from the files."""

import argparse
import sys
from pathlib import Path

from experiments.grids import SWEEPS, load_grids
from experiments.groups import group_records, select_best_learning_rates
from experiments.page import write_page
from experiments.records import RunRecord, read_records, write_record
from memq.analysis.curves import read_metrics
from memq.config.resolution import build_config
from memq.config.sweep_grid import Grid, expand_grids, parse_grid
from memq.errors import InputError, MemqError, make_unknown_name_error
from memq.formats.file_tree import PAPER
from memq.storage.run_directory import RunDirectory

# Overriding only these keys still gives runs of the published experiments.
_SELECTION_KEYS = {"task", "net", "seed", "device"}
_DEFAULT_PATHS = {
    "out": Path("runs/experiments"),
    "results": Path(__file__).parent / "results",
    "page": Path(__file__).parents[1] / "docs" / "results.md",
}


def main() -> None:
    arguments = _parse_arguments()
    sweeps = [argument for argument in arguments.selection if "=" not in argument]
    for sweep in sweeps:
        if sweep not in SWEEPS:
            raise make_unknown_name_error("sweep", sweep, SWEEPS)
    overrides = parse_grid(argument for argument in arguments.selection if "=" in argument)
    _check_output_paths(arguments, overrides)

    grids_by_sweep = {
        sweep: grids
        for sweep in sweeps or SWEEPS
        if (grids := load_grids(sweep, overrides, arguments.maps))
    }
    if not grids_by_sweep:
        raise InputError("no selected sweep has that task and network")
    records: list[RunRecord | None] = []
    if not arguments.page_only:
        for sweep, grids in grids_by_sweep.items():
            run = search_learning_rates if sweep == "networks" else run_grids
            records += run(sweep, grids, arguments)
    write_page(read_records(arguments.results), arguments.page)
    print(f"Wrote {arguments.page}.")
    if failure_count := records.count(None):
        sys.exit(f"error: {failure_count} of {len(records)} runs failed, and the page omits them")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument(
        "selection",
        nargs="*",
        metavar="SWEEP|KEY=A,B",
        help=f"sweeps ({', '.join(SWEEPS)}; by default all) and overrides of their settings",
    )
    parser.add_argument(
        "--maps", default=PAPER, metavar="PATH", help="the authors' archive; by default downloaded"
    )
    parser.add_argument("--parallel", type=int, default=1, metavar="N", help="concurrent runs")
    parser.add_argument("--out", type=Path, help="the parent of the run directories")
    parser.add_argument("--results", type=Path, help="the directory of the result files")
    parser.add_argument("--page", type=Path, help="the Markdown file to write")
    parser.add_argument("--page-only", action="store_true", help="write the page without training")
    parser.set_defaults(**_DEFAULT_PATHS)
    arguments = parser.parse_intermixed_args()
    if arguments.parallel < 1:
        parser.error("--parallel must be at least 1")
    return arguments


def _check_output_paths(arguments: argparse.Namespace, overrides: Grid) -> None:
    """Refuse `overrides` whose results would replace the published ones under the same labels."""
    flags = [f"--{key}" for key, path in _DEFAULT_PATHS.items() if getattr(arguments, key) == path]
    changed_keys = sorted(set(overrides) - _SELECTION_KEYS)
    if flags and changed_keys:
        raise InputError(
            f"overriding {changed_keys[0]} defines a new experiment; also pass {', '.join(flags)}"
        )


def search_learning_rates(
    sweep: str, grids: list[Grid], arguments: argparse.Namespace
) -> list[RunRecord | None]:
    """Run the first seed of `grids` at every learning rate, and the other seeds at the best one.

    A learning rate whose run fails is not a candidate. The result is as for `run_grids`.
    """
    records = []
    for grid in grids:
        first_seed, *other_seeds = grid["seed"]
        search_records = run_grids(sweep, [grid | {"seed": [first_seed]}], arguments)
        records += search_records
        best_groups = select_best_learning_rates(group_records(filter(None, search_records)))
        best_settings: list[Grid] = [
            {"task": [run.task], "net": [run.net], "learner.learning_rate": [run.learning_rate]}
            for run in (group.first_run for group in best_groups)
        ]
        if best_settings and other_seeds:
            best_grids = [grid | settings | {"seed": other_seeds} for settings in best_settings]
            records += run_grids(sweep, best_grids, arguments)
    return records


def run_grids(
    sweep: str, grids: list[Grid], arguments: argparse.Namespace
) -> list[RunRecord | None]:
    """Train or resume the runs of `grids`, and write their result files.

    Return each run's record, or None for a run that failed.
    """
    from experiments.evaluation import build_record
    from memq.cli.sweep import run_sweep
    from memq.distributed.cluster import connect_cluster

    directory = (arguments.out / sweep).absolute()
    trial_specs = expand_grids(grids, {})
    with connect_cluster(None, ()) as cluster:
        trials = run_sweep(trial_specs, directory, cluster, arguments.parallel, dry_run=False)
    saved_records = [record for record in read_records(arguments.results) if record.sweep == sweep]
    records: list[RunRecord | None] = []
    for trial in trials:
        record = None
        if trial.state == "finished":
            # Prefer an up-to-date saved record, since it names the hardware that trained the run.
            record = _find_record(trial.run, saved_records)
            record = record or build_record(trial.run, sweep, arguments.maps, arguments.parallel)
            write_record(arguments.results, record)
        records.append(record)
    return records


def _find_record(run: RunDirectory, records: list[RunRecord]) -> RunRecord | None:
    """Return the one of `records` that describes `run` in its current state, if any."""
    config = build_config(run.read_settings())
    totals = read_metrics(run.metrics_file)[-1]
    for record in records:
        if (
            (record.task, record.net, record.seed) == (config.task, config.net, config.seed)
            and record.learning_rate == config.learner.learning_rate
            and (record.steps, record.seconds) == (totals["steps"], totals["seconds"])
        ):
            return record
    return None


if __name__ == "__main__":
    import typer

    try:
        main()
    except typer.Exit as exit_request:  # the sweep has printed the reason
        sys.exit(exit_request.exit_code)
    except (MemqError, OSError) as error:
        sys.exit(f"error: {error}")
