"""The `memq` command."""

import logging
import signal
import sys

import typer

from memq.cli import maps, minecraft
from memq.cli.evaluate import evaluate
from memq.cli.play import play
from memq.cli.report import report
from memq.cli.sweep import sweep
from memq.cli.train import train
from memq.cli.watch import watch
from memq.errors import InputError, MemqError

app = typer.Typer(
    help="Train and evaluate memory Q-networks in Minecraft mazes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("train")(train)
app.command("eval")(evaluate)
app.command("sweep")(sweep)
app.command("report")(report)
app.command("watch")(watch)
app.command("play")(play)
app.add_typer(maps.app, name="maps")
app.add_typer(minecraft.app, name="minecraft")


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each message, since a live progress display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        logging.StreamHandler(sys.stderr).emit(record)


def main() -> None:
    """Run the command in `sys.argv`.

    Exit with 2 for invalid input, 1 for other errors, and 130 after Ctrl-C or SIGTERM.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # handle it like Ctrl-C
    logger = logging.getLogger("memq")
    logger.setLevel(logging.INFO)
    logger.handlers = [_StderrHandler()]
    try:
        app(prog_name="memq")
    except (MemqError, OSError) as error:
        print(f"memq: error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
