"""Temporary signal handlers. Outside the main thread they do nothing."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


def handle_stop_signals(stop: threading.Event) -> contextlib.AbstractContextManager[None]:
    """Make Ctrl-C and SIGTERM set `stop` in the block. A second Ctrl-C interrupts at once."""

    def request_stop(signal_number: int, _: object) -> None:
        if stop.is_set() and signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    return handle_signals(request_stop, signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def handle_signals(
    handler: Callable[[int, Any], object] | int, *signal_numbers: int
) -> Iterator[None]:
    """Install `handler` for `signal_numbers`, and restore the previous handlers on exit."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in signal_numbers if is_main_thread else ():
            stack.callback(signal.signal, number, signal.signal(number, handler) or signal.SIG_DFL)
        yield
