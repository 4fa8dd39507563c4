"""The progress display of training, sweeps and captures, and their exit after Ctrl-C."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import TextIO

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn
from rich.text import Text

from memq.config.schema import Config
from memq.distributed.capture import capture_missing_views
from memq.errors import StoppedError
from memq.world.maps import Map

_logger = logging.getLogger(__name__)

INTERRUPTED_EXIT_CODE = 130
_METRIC_TEMPLATES = {
    "learner/loss": "loss {:.2g}",
    "acting/success": "train success {:.0%} (exploring)",
    "valid/success": "valid success {:.0%}",
}


@contextlib.contextmanager
def open_display(
    stream: TextIO, initial_text: str, interval_seconds: float = 30, allow_live: bool = True
) -> Iterator[Callable[[float, str, bool], None]]:
    """Show progress on `stream`, and yield `update(fraction, text, is_milestone)`.

    On a terminal, if `allow_live`, the display is a bar that is redrawn in place, and other output
    to the terminal appears above it. Otherwise it is plain lines: one for each milestone, and
    one after `interval_seconds` without any.
    """
    console = Console(file=stream)
    bar = Progress(BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    task_id = bar.add_task("", total=1)
    label = Text(initial_text)
    live = Live(
        Group(bar, label),
        console=console,
        refresh_per_second=2,
        redirect_stderr=sys.stderr.isatty(),
    )
    is_live = allow_live and stream.isatty() and console.is_interactive
    last_print_time = -math.inf

    def update(fraction: float, text: str, is_milestone: bool) -> None:
        nonlocal last_print_time
        if is_live:
            bar.update(task_id, completed=fraction)
            label.plain = text
        elif is_milestone or time.monotonic() - last_print_time >= interval_seconds:
            last_print_time = time.monotonic()
            print(f"{fraction:4.0%} {text}", file=stream, flush=True)

    with live if is_live else contextlib.nullcontext():
        yield update


def format_metrics(metrics: dict[str, float]) -> str:
    """Return a one-line summary of `metrics`, the latest value of each of a run's metrics."""
    steps_per_second = metrics["steps"] / max(metrics["seconds"], 1e-9)
    parts = [
        str(timedelta(seconds=round(metrics["seconds"]))),
        f"{metrics['steps']:,} steps ({steps_per_second:,.0f}/s), {metrics['updates']:,} updates",
        *(text.format(metrics[key]) for key, text in _METRIC_TEMPLATES.items() if key in metrics),
    ]
    return ", ".join(parts)


@contextlib.contextmanager
def exit_on_interrupt(hint: str) -> Iterator[None]:
    """If Ctrl-C or SIGTERM stops the block, log `hint` and exit with `INTERRUPTED_EXIT_CODE`."""
    try:
        yield
    except (StoppedError, KeyboardInterrupt):
        _logger.warning(f"Stopped. {hint}")
        raise typer.Exit(INTERRUPTED_EXIT_CODE) from None


def capture_views(config: Config, grid_maps: list[Map], is_cluster: bool = False) -> None:
    """Capture the missing views of `grid_maps`. Print only to stderr: `--json` uses stdout."""
    hint = "The captured maps are saved, and the same command resumes from them."
    with exit_on_interrupt(hint), contextlib.redirect_stdout(sys.stderr):
        capture_missing_views(config, grid_maps, is_cluster, _monitor_capture)


@contextlib.contextmanager
def _monitor_capture(total_count: int) -> Iterator[Callable[[int], None]]:
    start_time = time.monotonic()

    def on_progress(view_count: int) -> None:
        rate = view_count / (time.monotonic() - start_time)
        remaining = timedelta(seconds=round((total_count - view_count) / rate))
        text = f"{view_count:,} of {total_count:,} views ({rate:,.1f}/s), {remaining} remaining"
        update(view_count / total_count, text, view_count == total_count)

    with open_display(sys.stderr, "Starting Minecraft") as update:
        yield on_progress
