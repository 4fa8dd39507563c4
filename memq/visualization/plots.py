"""Plots a section's learning curves, precision and views, like the paper's Figures 6 to 8."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from memq.analysis.curves import METRICS, SOURCES
from memq.analysis.groups import RunGroup, Section
from memq.analysis.statistics import Curve, average_curves, estimate_proportions
from memq.visualization.episode_view import EpisodeView

# Okabe and Ito's colorblind-safe palette.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_LINE_STYLES = ("-", "--", ":", "-.")
_WIDTH_INCHES = 11
_LEGEND_LINE_INCHES = 0.25
_VIEW_COLUMN_COUNT = 8

RunEpisodes = Sequence[tuple[str, Sequence[EpisodeView]]]
"""The name and the episodes of each run."""


class Plot(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure

    def render(self, file_format: str) -> bytes:
        """Return the figure in `file_format`: `svg`, `png` or `pdf`."""
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # from non-Latin labels
            self.figure.savefig(buffer, format=file_format, dpi=150)
        return buffer.getvalue()


def build_plots(section: Section, episodes: RunEpisodes = ()) -> list[Plot]:
    """Return the plots for which `section` and its `episodes` have data."""
    plots = _plot_learning_curves(section), _plot_precision(section), _plot_views(episodes)
    return [plot for plot in plots if plot]


def _plot_learning_curves(section: Section) -> Plot | None:
    logged_sources = {source for run in section.runs for source, _ in run.curves}
    if not (sources := [source for source in SOURCES if source in logged_sources]):
        return None
    figure = _make_figure(section, height_inches=4.6)
    grid = figure.subplots(len(METRICS), len(sources), sharex=True, sharey="row", squeeze=False)
    for metric, row in zip(METRICS, grid, strict=True):
        row[0].set_ylabel("return" if metric == "reward" else metric)
        for source, axes in zip(sources, row, strict=True):
            _style_axes(axes, is_rate=metric == "success")
            key = source, metric
            for group_index, group in enumerate(section.groups):
                curves = [run.curves[key] for run in group.runs if key in run.curves]
                mean = average_curves(curves) if curves else None
                for curve in [mean] if mean else curves:  # seeds may have no steps in common
                    _draw_curve(axes, curve, group_index)
    for source, top, bottom in zip(sources, *grid, strict=True):
        top.set_title("train, with exploration" if source == "acting" else source, fontsize=11)
        bottom.set_xlabel("steps")
        bottom.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(5))
    caption = (
        "Lines are means over seeds, and bands are 95% confidence intervals (Student's t), over the"
        " steps that all seeds reached. A single run has no band. Only valid selects the weights."
    )
    if "unseen" not in sources:
        caption += " Training with eval.test_curves=true adds the test splits."
    return Plot("curves", "Learning curves (the paper's Figure 6)", caption, figure)


def _plot_precision(section: Section) -> Plot | None:
    if not (visit_count := sum(len(run.goal_visits) for run in section.runs)):
        return None
    figure = _make_figure(section, height_inches=3)
    axes = figure.subplots()
    _style_axes(axes, is_rate=True)
    axes.set(xlabel="moves from the indicator to the correct goal", ylabel="precision")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.axhline(0.5, color="gray", linewidth=1, linestyle=":")
    for group_index, group in enumerate(section.groups):
        if visits := [visit for run in group.runs for visit in run.goal_visits]:
            distances, outcomes = zip(*visits, strict=True)
            _draw_curve(axes, estimate_proportions(distances, outcomes), group_index, marked=True)
    caption = (
        "Precision is successes / (successes + fails); timeouts are excluded. It is computed from"
        f" {visit_count:,} episodes on the test maps, pooled over each agent's seeds. Bands are 95%"
        " Wilson intervals, and the dotted line is chance for two goals."
    )
    return Plot("precision", "Precision against distance (the paper's Figure 8)", caption, figure)


def _plot_views(episodes: RunEpisodes) -> Plot | None:
    """Show steps of each run's first episode, with the high-resolution frames above the agent's."""
    examples = [(name, views[0]) for name, views in episodes if views[0].high_res_frames]
    if not examples:
        return None
    figure = Figure((_WIDTH_INCHES, 3.2 * len(examples)), layout="constrained")
    subfigures = figure.subfigures(len(examples), squeeze=False)[:, 0]
    for (name, episode), subfigure in zip(examples, subfigures, strict=True):
        assert episode.high_res_frames
        title = f"{name}: {episode.title}, {episode.trace.outcome}"
        subfigure.suptitle(title, fontsize=11, parse_math=False)
        grid = subfigure.subplots(2, _VIEW_COLUMN_COUNT, subplot_kw={"xticks": [], "yticks": []})
        grid[0, 0].set_ylabel("high resolution")
        grid[1, 0].set_ylabel("observation")
        steps = _select_steps(episode)
        for step, (upper, lower) in zip(steps, grid.T, strict=False):
            upper.set_title(f"step {step}", fontsize=9)
            upper.imshow(episode.high_res_frames[step], interpolation="none")
            lower.imshow(episode.frames[step], interpolation="none")
        for axes in grid[:, len(steps) :].flat:
            axes.set_visible(False)
    caption = (
        "Each agent's first episode in the viewer. The agent sees only the lower row. The steps"
        " include the first with an indicator in view, and the first at the junction."
    )
    return Plot("views", "Views along an episode", caption, figure)


def _select_steps(episode: EpisodeView) -> list[int]:
    """Return the first and last steps, those that the caption names, and others in between."""
    step_count = len(episode.frames)
    steps = {0, step_count - 1, *episode.junction_steps[:1]}
    steps.update(np.flatnonzero(episode.shows_indicator)[:1].tolist())
    while len(steps) < min(step_count, _VIEW_COLUMN_COUNT):
        distances = np.abs(np.arange(step_count)[:, None] - list(steps)).min(axis=1)
        steps.add(int(distances.argmax()))
    return sorted(steps)


def _make_figure(section: Section, height_inches: float) -> Figure:
    """Return an empty figure of `height_inches`, plus a legend of the section's groups."""
    labels = [_format_legend_label(group) for group in section.groups]
    column_count = min(max(1, 125 // (8 + max(map(len, labels)))), len(labels))
    line_count = math.ceil(sum(1 + label.count("\n") for label in labels) / column_count)
    height_inches += _LEGEND_LINE_INCHES * line_count
    figure = Figure((_WIDTH_INCHES, height_inches), layout="constrained")
    handles = [Line2D([], [], **_get_line_style(index)) for index in range(len(labels))]
    legend = figure.legend(
        handles, [" "] * len(labels), loc="outside lower center", ncols=column_count, frameon=False
    )
    # Labels that are passed to `legend` would have `$x$` parsed as math, and `_x` hidden.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    return figure


def _format_legend_label(group: RunGroup) -> str:
    noun = "runs" if len(group.runs) > 1 else "run"
    return textwrap.fill(f"{group.label} ({len(group.runs)} {noun})", 110)


def _get_line_style(group_index: int) -> dict[str, Any]:
    cycle, color_index = divmod(group_index, len(_COLORS))
    return {"color": _COLORS[color_index], "linestyle": _LINE_STYLES[cycle % len(_LINE_STYLES)]}


def _style_axes(axes: Axes, is_rate: bool) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e8e8e8")
    axes.set_axisbelow(True)
    if is_rate:
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_curve(axes: Axes, curve: Curve, group_index: int, marked: bool = False) -> None:
    """Draw `curve` and its interval, which is too wide with few seeds to set the axis limits."""
    style = _get_line_style(group_index)
    marker = "." if marked or len(curve.x) == 1 else ""
    axes.plot(curve.x, curve.y, marker=marker, linewidth=1.5, **style)
    if curve.interval:
        line_limits = axes.dataLim.frozen()
        axes.fill_between(curve.x, *curve.interval, color=style["color"], alpha=0.14, linewidth=0)
        axes.dataLim.set(line_limits)
