"""`metrics.jsonl`, and the same values for TensorBoard."""

import json
import logging
import os
import time

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from memq.storage.run_directory import RunDirectory

_logger = logging.getLogger(__name__)

MetricsRecord = dict[str, float]


def truncate_metrics(run: RunDirectory, limits: MetricsRecord) -> list[MetricsRecord]:
    """Truncate the file at the first record that exceeds one of `limits`, and return the rest.

    An incomplete last line is dropped too.
    """
    if not run.metrics_file.exists():
        return []
    records = []
    kept_bytes = 0
    *lines, _ = run.metrics_file.read_bytes().split(b"\n")
    for number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line)
            if any(record.get(key, 0) > limit for key, limit in limits.items()):
                break
            records.append(record)
        except (ValueError, AttributeError, TypeError):
            _logger.warning(f"Line {number} of {run.metrics_file} is corrupt, and is ignored.")
        kept_bytes += len(line) + 1
    os.truncate(run.metrics_file, kept_bytes)
    return records


class MetricsWriter:
    """Appends records after `steps`. Writes are unbuffered, so a full disk raises in the caller."""

    def __init__(self, run: RunDirectory, steps: int) -> None:
        run.tensorboard.mkdir(exist_ok=True)
        name = f"events.out.tfevents.{time.time():.6f}"  # TensorBoard reads them in name order
        self._file = run.metrics_file.open("ab", buffering=0)
        self._events = RecordWriter((run.tensorboard / name).open("wb", buffering=0))
        self._write_event(file_version="brain.Event:2")
        # This makes TensorBoard discard the later steps of earlier files.
        self._write_event(step=steps + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, counters: MetricsRecord, values: MetricsRecord) -> None:
        text = (json.dumps(counters | values) + "\n").encode()
        while text:  # a nearly full disk accepts a part, and then raises
            text = text[self._file.write(text) :]
        scalars = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        self._write_event(step=int(counters["steps"]), summary=Summary(value=scalars))

    def close(self) -> None:
        self._file.close()
        self._events.close()

    def _write_event(self, **fields: object) -> None:
        self._events.write(Event(wall_time=time.time(), **fields).SerializeToString())
