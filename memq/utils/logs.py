"""Collects memq's log messages, to show them somewhere other than stderr."""

import contextlib
import logging
from collections.abc import Iterator, MutableSequence


class _ListHandler(logging.Handler):
    def __init__(self, messages: MutableSequence[str]) -> None:
        super().__init__()
        self._messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append(record.getMessage())


@contextlib.contextmanager
def collect_messages(messages: MutableSequence[str], level: int) -> Iterator[None]:
    """Append to `messages` everything that memq logs at `level` or above in this block."""
    logger = logging.getLogger("memq")
    handler = _ListHandler(messages)
    handler.setLevel(level)
    previous_level = logger.level
    logger.setLevel(min(level, logger.getEffectiveLevel()))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
