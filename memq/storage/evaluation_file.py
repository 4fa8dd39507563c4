"""`evaluation.json`: a finished run's final evaluation, stored so that it is not repeated."""

import json

from memq.evaluation.results import EvalResult
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import read_progress
from memq.utils.files import write_atomic

EVALUATION_FORMAT = 1


def write_evaluation(run: RunDirectory, rows: list[EvalResult]) -> None:
    text = json.dumps(_make_header(run) | {"rows": rows}, indent=1)
    write_atomic(run.evaluation_file, text.encode())


def read_evaluation(run: RunDirectory) -> list[EvalResult] | None:
    """Return the stored results, or None unless they belong to the run's latest snapshot."""
    try:
        stored = json.loads(run.evaluation_file.read_bytes())
        rows = stored.pop("rows")
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return rows if stored == _make_header(run) else None


def _make_header(run: RunDirectory) -> dict[str, object]:
    progress = read_progress(run.snapshots[0])
    return {"format": EVALUATION_FORMAT, "updates": progress and progress.counters.updates}
