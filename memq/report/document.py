"""Builds a report on runs: one HTML page, and its tables and figures as files."""

import logging
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import jinja2

from memq.analysis.analyzer import RunAnalyzer, omit_on_error
from memq.analysis.groups import (
    Section,
    find_differing_settings,
    get_comparable_settings,
    group_runs,
)
from memq.analysis.summary import RunSummary
from memq.analysis.table_export import format_csv, format_markdown
from memq.analysis.tables import Table, build_tables
from memq.errors import InputError
from memq.evaluation.attention import attends_to_indicator, compute_fraction_above_chance
from memq.report.viewer import encode_data_uri, serialize_episode
from memq.storage.run_directory import RunDirectory
from memq.visualization.episode_view import ACTION_LABELS, EpisodeView, build_episode_view
from memq.visualization.high_res import add_high_res_frames
from memq.visualization.plots import Plot, build_plots

_logger = logging.getLogger(__name__)


class RenderedSection(NamedTuple):
    slug: str
    """A unique prefix for the section's file names and anchor."""
    section: Section
    tables: list[Table]
    plots: list[Plot]
    episodes: list[tuple[str, list[EpisodeView]]]
    """The name and the episodes of each run in the viewer."""


class Report:
    """A report on `runs`. Unreadable runs are omitted with a warning, unless all are unreadable.

    `high_res` adds high-resolution frames to the episodes, and a figure with some of them.
    """

    def __init__(
        self, runs: Sequence[RunDirectory], analyzer: RunAnalyzer, high_res: bool = False
    ) -> None:
        self._high_res = high_res
        summaries = []
        self.warnings: list[str] = []
        for directory in runs:
            try:
                summaries.append(analyzer.read_run(directory))
            except InputError as error:
                self.warnings.append(f"{directory.path.name} is omitted: {error}")
                if len(self.warnings) == len(runs):
                    raise
        for message in self.warnings:
            _logger.warning(message)

        self.sections: list[RenderedSection] = []
        for section in group_runs(summaries):
            for group in section.groups:
                for run in group.runs:
                    analyzer.analyze_episodes(run, record=run is group.runs[0])
            self.sections.append(self._render_section(section))

    def render_page(self) -> bytes:
        """Return the HTML page in UTF-8."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("memq.report", "page"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        environment.globals |= {function.__name__: function for function in _TEMPLATE_FUNCTIONS}
        html = environment.get_template("report.html").render(
            sections=self.sections, warnings=self.warnings, action_labels=ACTION_LABELS
        )
        return html.encode(errors="replace")  # a directory's name need not be valid Unicode

    def render_exports(self) -> dict[str, bytes]:
        """Return the tables as CSV and Markdown, and the figures as PNG and PDF, by file name."""
        files: dict[str, bytes] = {}
        for slug, _, tables, plots, _ in self.sections:
            for table in tables:
                files[f"{slug}-{table.name}.csv"] = format_csv(table).encode()
                files[f"{slug}-{table.name}.md"] = format_markdown(table).encode()
            for plot in plots:
                files[f"{slug}-{plot.name}.png"] = plot.render("png")
                files[f"{slug}-{plot.name}.pdf"] = plot.render("pdf")
        return files

    def _render_section(self, section: Section) -> RenderedSection:
        slug = section.task.replace(":", ".") + ("-authors" if section.authors_splits else "")
        # Some file systems ignore case.
        if any(other.slug.lower() == slug.lower() for other in self.sections):
            slug += f"-{len(self.sections) + 1}"
        episodes = [(run.name, self._build_views(run)) for run in section.runs if run.episodes]
        plots = build_plots(section, episodes)
        return RenderedSection(slug, section, build_tables(section), plots, episodes)

    def _build_views(self, run: RunSummary) -> list[EpisodeView]:
        views = [build_episode_view(episode, run.task) for episode in run.episodes]
        if self._high_res:
            with omit_on_error(run, "High-resolution frames"):
                return add_high_res_frames(run.saved_run, run.episodes, views)
        return views


def list_column_groups(table: Table) -> list[tuple[str, int]]:
    """Return the upper headings of `table`, each with the number of columns that it spans."""
    headings = (column.group_heading for column in table.columns)
    return [(heading, len(list(columns))) for heading, columns in groupby(headings)]


_TEMPLATE_FUNCTIONS = (
    attends_to_indicator, compute_fraction_above_chance, encode_data_uri, find_differing_settings,
    format_csv, format_markdown, get_comparable_settings, list_column_groups, serialize_episode,
)  # fmt: skip
