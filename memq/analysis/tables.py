"""Builds a section's result tables, in the layout of the paper's Tables 1-3."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from memq.analysis import paper_results
from memq.analysis.groups import RunGroup, Section
from memq.analysis.statistics import Estimate, estimate_mean
from memq.analysis.summary import RunSummary, select_test_splits
from memq.world.splits import SPLITS, Split

Metric = Literal["success", "fail", "reward"]
METRIC_LABELS: dict[Metric, str] = {"success": "success", "fail": "fail", "reward": "return"}
_NOTE = (
    "Rates are in percent. ± is the standard error over seeds; a single run has none. The oracle"
    " knows the map and uses the same starts, so its success rate is an upper bound."
)


class Column(NamedTuple):
    split: Split
    size: int | None
    """None for the whole split."""
    metric: Metric

    @property
    def group_heading(self) -> str:
        """The upper heading, which adjacent columns share."""
        return self.split if self.size is None else f"{self.split}, size"

    @property
    def heading(self) -> str:
        return METRIC_LABELS[self.metric] if self.size is None else str(self.size)


class TableRow(NamedTuple):
    label: str
    source: Literal["runs", "oracle", "paper"]
    run_count: int | None
    cells: list[Estimate | None]


class Table(NamedTuple):
    name: str
    title: str
    columns: list[Column]
    rows: list[TableRow]

    @property
    def notes(self) -> list[str]:
        has_paper_rows = any(row.source == "paper" for row in self.rows)
        return [_NOTE, paper_results.CITATION] if has_paper_rows else [_NOTE]

    def format_cells(self, row: TableRow) -> Iterator[tuple[str, str]]:
        """Yield `format_estimate` of each cell of `row`."""
        for column, cell in zip(self.columns, row.cells, strict=True):
            yield format_estimate(cell, column.metric)


def format_estimate(estimate: Estimate | None, metric: Metric) -> tuple[str, str]:
    """Return the mean and standard error as text, empty if absent. Rates are in percent."""
    scale, digit_count = (1, 2) if metric == "reward" else (100, 1)
    mean, error = estimate or (None, None)
    mean_text = "" if mean is None else f"{scale * mean:.{digit_count}f}"
    return mean_text, "" if error is None else f"±{scale * error:.{digit_count}f}"


def build_tables(section: Section) -> list[Table]:
    """Return the tables of `section` by split and by map size. The paper's layout comes first."""
    keys = {(result["split"], result["size"]) for run in section.runs for result in run.results}
    splits = [split for split in SPLITS if (split, None) in keys]
    split_columns = [Column(split, None, metric) for split in splits for metric in METRIC_LABELS]
    size_columns = [
        Column(split, size, "success")
        for split in select_test_splits(splits)
        for size in sorted(size for name, size in keys if name == split and size is not None)
    ]
    paper_name, paper_number = paper_results.TABLES.get(section.task, (None, None))
    titles = {"splits": "Results by split", "sizes": "Success by map size"}
    if paper_name:
        titles[paper_name] += f" (the paper's Table {paper_number})"
    columns = {"splits": split_columns, "sizes": size_columns if len(size_columns) > 1 else []}
    names = sorted(filter(columns.get, titles), key=lambda name: name != paper_name)
    return [_build_table(section, name, titles[name], columns[name]) for name in names]


def _build_table(section: Section, name: str, title: str, columns: list[Column]) -> Table:
    rows = [_build_group_row(group, columns) for group in section.groups]
    rows += [*_build_oracle_rows(section, columns), *_build_paper_rows(section, columns)]
    return Table(name, title, columns, [row for row in rows if any(row.cells)])


def _build_group_row(group: RunGroup, columns: list[Column]) -> TableRow:
    by_run = [run.results for run in group.runs if run.results]
    lookups = [{(row["split"], row["size"]): row for row in results} for results in by_run]
    cells = []
    for split, size, metric in columns:
        values = [lookup[split, size][metric] for lookup in lookups if (split, size) in lookup]
        cells.append(estimate_mean(values) if values else None)
    return TableRow(group.label, "runs", len(by_run), cells)


def _build_oracle_rows(section: Section, columns: list[Column]) -> Iterator[TableRow]:
    """Yield one row, or several if the groups' maps or starts give different upper bounds."""
    labels_by_cells: dict[tuple[Estimate | None, ...], list[str]] = {}
    for group in section.groups:
        cells = tuple(_get_oracle_bound(group.runs[0], column) for column in columns)
        if any(cells):
            labels_by_cells.setdefault(cells, []).append(group.label)
    for cells, labels in labels_by_cells.items():
        label = "oracle" if len(labels_by_cells) == 1 else f"oracle, for {'; '.join(labels)}"
        yield TableRow(label, "oracle", None, list(cells))


def _get_oracle_bound(run: RunSummary, column: Column) -> Estimate | None:
    bounds = run.splits[column.split].oracle_bound if column.split in run.splits else {}
    is_known = column.metric == "success" and column.size in bounds
    return Estimate(bounds[column.size]) if is_known else None


def _build_paper_rows(section: Section, columns: list[Column]) -> Iterator[TableRow]:
    for net in paper_results.PAPER_NETWORKS:
        cells = [
            paper_results.get_published_result(section.task, net, *column)
            if column.split in section.authors_splits
            else None
            for column in columns
        ]
        yield TableRow(f"{net.upper()}, paper", "paper", None, cells)
