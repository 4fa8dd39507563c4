"""`memq report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from memq.cli import options
from memq.errors import InputError

_EXPORT_HELP = "Also write the tables as CSV and Markdown, and the figures as PNG and PDF."
_SAMPLE_HELP = "Episodes per run and test split, for the precision figure."


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run or sweep directories.")],
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file.")] = Path("report.html"),
    export: Annotated[Path | None, Option(metavar="DIR", help=_EXPORT_HELP)] = None,
    maps: options.Maps = None,
    camera: options.Camera = None,
    sample: Annotated[int, Option(metavar="N", min=1, help=_SAMPLE_HELP)] = 100,
    high_res: options.HighRes = False,
    force: options.Force = False,
) -> None:
    """Write one HTML page with the runs' curves, tables and episodes."""
    from memq.utils.output_files import check_output_path, write_output_file

    values = options.parse_settings({"maps.source": maps, "camera.kind": camera}, None)
    check_output_path(out, ".html", force=force)
    if export and export.exists() and not export.is_dir():
        raise InputError(f"--export={export} exists and is not a directory")

    from memq.analysis.analyzer import RunAnalyzer
    from memq.analysis.discovery import find_runs
    from memq.cli.progress import capture_views
    from memq.report.document import Report

    analyzer = RunAnalyzer(values, sample, capture_views)
    document = Report(find_runs(runs), analyzer, high_res)
    files = {out: document.render_page()}
    if export:
        export.mkdir(parents=True, exist_ok=True)
        files |= {export / name: data for name, data in document.render_exports().items()}
    for path in files:  # check every path before writing any
        check_output_path(path, path.suffix, force=force)
    for path, data in files.items():
        write_output_file(path, data, force=force)
    print(f"Wrote {out}" + (f", and {len(files) - 1} files in {export}." if export else "."))
