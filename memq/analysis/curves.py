"""Reads a run's learning curves from its `metrics.jsonl`."""

import contextlib
import json
import math
from itertools import product
from pathlib import Path

import numpy as np

from memq.analysis.statistics import Curve
from memq.storage.migrations import migrate_metrics

SOURCES = ("acting", "valid", "unseen", "large")
METRICS = ("reward", "success")
_MAX_POINT_COUNT = 200


def read_metrics(path: Path) -> list[dict[str, float]]:
    """Return the records in `path`, with their finite numbers only.

    Incomplete lines are skipped, since the run may still be writing.
    """
    records = []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with contextlib.suppress(ValueError, AttributeError):
            items = migrate_metrics(json.loads(line)).items()
            numbers = ((key, value) for key, value in items if isinstance(value, int | float))
            records.append({key: value for key, value in numbers if math.isfinite(value)})
    return [record for record in records if "steps" in record]


def extract_curves(records: list[dict[str, float]]) -> dict[tuple[str, str], Curve]:
    """Return the curves in `records` by source and metric. Long ones are averaged in bins."""
    curves = {}
    for source, metric in product(SOURCES, METRICS):
        # An evaluation is logged when it ends, but uses the weights from when it began.
        keys = "steps" if source == "acting" else "valid/steps", f"{source}/{metric}"
        matching = (record for record in records if all(key in record for key in keys))
        if points := sorted([record[key] for key in keys] for record in matching):
            bins = np.array_split(points, min(len(points), _MAX_POINT_COUNT))
            curves[source, metric] = Curve(*np.array([chunk.mean(axis=0) for chunk in bins]).T)
    return curves
