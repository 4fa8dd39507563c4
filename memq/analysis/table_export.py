"""Formats tables as CSV and Markdown. Labels are escaped, since they hold users' text."""

import csv
import io
import re

from memq.analysis.tables import Table

_CSV_HEADER = ("agent", "source", "runs", "split", "size", "metric", "mean", "standard_error")


def format_csv(table: Table) -> str:
    """Return `table` as CSV, with a row for each cell and rates as fractions."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_CSV_HEADER)
    for row in table.rows:
        # A leading apostrophe stops a spreadsheet from evaluating the label as a formula.
        label = re.sub(r"^(?=\s*[=+\-@])", "'", row.label)
        for column, cell in zip(table.columns, row.cells, strict=True):
            if cell:
                values = (None if value is None else round(value, 6) for value in cell)
                writer.writerow([label, row.source, row.run_count, *column, *values])
    return text.getvalue()


def format_markdown(table: Table) -> str:
    """Return `table` as Markdown, with its title and notes."""
    headings = (f"{column.group_heading} {column.heading}" for column in table.columns)
    rows = [["agent", "runs", *headings]]
    for row in table.rows:
        label = re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", " ".join(row.label.split()))
        cells = (" ".join(cell).strip() for cell in table.format_cells(row))
        rows.append([label, str(row.run_count or ""), *cells])
    return "\n\n".join([f"**{table.title}**", format_markdown_grid(rows), *table.notes]) + "\n"


def format_markdown_grid(rows: list[list[str]], label_column_count: int = 1) -> str:
    """Return `rows` as a Markdown table, right-aligned after `label_column_count` columns."""
    alignments = [":--"] * label_column_count + ["--:"] * (len(rows[0]) - label_column_count)
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], alignments, *rows[1:]])
