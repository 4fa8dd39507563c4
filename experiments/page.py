"""Generates the results page and its figure from the result files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from experiments import tables
from experiments.grids import load_grids
from experiments.groups import group_records, select_best_learning_rates
from experiments.records import CurvePoint, RunRecord
from memq.config.resolution import resolve_config
from memq.config.sweep_grid import expand_grids
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS
from memq.utils.files import write_atomic

FIGURE_FILENAME = "paper-and-fast.png"
_PRESET_AND_COLOR_BY_SWEEP = {"authors": ("fast", "#0072b2"), "paper-curve": ("paper", "#d55e00")}


class SweepSize(NamedTuple):
    """A sweep's number of runs, and the sum of their step budgets."""

    run_count: int
    step_count: int


def write_page(records: Sequence[RunRecord], path: Path) -> None:
    """Write the page for `records` to `path`, and its figure to the same directory."""
    write_atomic(path, render_page(records).encode())
    if any(run.sweep == "paper-curve" for run in records):
        _plot_preset_curves(records).savefig(path.with_name(FIGURE_FILENAME), dpi=100)


def render_page(records: Sequence[RunRecord]) -> str:
    """Return the page for `records` as Markdown."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    groups = group_records(records)
    paper_runs = [run for run in records if run.sweep == "paper-curve"]
    return environment.get_template("results.md.jinja").render(
        tables=tables,
        tasks={name: get_paper_task(name) for name in BUILTIN_TASKS},
        all_groups=groups,
        best_groups=select_best_learning_rates(groups),
        paper_runs=[(run, _compute_step_rate(run)) for run in paper_runs],
        figure_filename=FIGURE_FILENAME,
        protocol_size=_compute_sweep_size("paper-protocol"),
    )


def _compute_sweep_size(sweep: str) -> SweepSize:
    trial_specs = expand_grids(load_grids(sweep), {})
    configs = [resolve_config(*spec.layers, has_gpu=lambda: False) for spec in trial_specs]
    return SweepSize(len(configs), sum(config.steps or 0 for config in configs))


def _compute_step_rate(run: RunRecord) -> float:
    """Return the steps per second in the second half of `run`, which excludes the warm-up."""
    points = [CurvePoint(0, 0, 0, 0), *run.curve]
    middle = points[len(run.curve) // 2]
    last = points[-1]
    return (last.steps - middle.steps) / (last.seconds - middle.seconds)


def _plot_preset_curves(records: Sequence[RunRecord]) -> Figure:
    """Plot the success rates of the `fast` and `paper` presets on I-Maze, by steps and seconds."""
    figure = Figure((9, 3.2), layout="constrained")
    runs = [
        run for run in records if run.task == "i-maze" and run.sweep in _PRESET_AND_COLOR_BY_SWEEP
    ]
    lines_by_label = {}
    for axes, x_field in zip(figure.subplots(1, 2, sharey=True), ("steps", "seconds"), strict=True):
        for run in runs:
            preset, color = _PRESET_AND_COLOR_BY_SWEEP[run.sweep]
            x = [getattr(point, x_field) for point in run.curve]
            valid_success = [point.valid_success for point in run.curve]
            acting_success = [point.acting_success for point in run.curve]
            [valid_line] = axes.plot(x, valid_success, ".-", color=color)
            [acting_line] = axes.plot(x, acting_success, ":", color=color)
            lines_by_label[f"{preset}: valid"] = valid_line
            lines_by_label[f"{preset}: train, while exploring"] = acting_line
        axes.set(xlabel=x_field, xscale="log", ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel("success", fontsize=10)
    figure.legend(
        lines_by_label.values(), lines_by_label, loc="outside lower center", ncols=4, frameon=False
    )
    return figure
