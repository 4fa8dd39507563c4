"""The errors that a user can fix. The command line prints them without a traceback."""

import difflib
from collections.abc import Collection, Mapping


class MemqError(Exception):
    """A failure whose message is complete without a traceback."""


class InputError(MemqError, ValueError):
    """An invalid setting, name or file."""


class CorruptFileError(InputError):
    """A file that memq wrote is corrupt."""


class RunWriteError(MemqError):
    """Metrics or a checkpoint could not be written to the run directory."""


class StoppedError(MemqError):
    """The work was interrupted, and its state has been saved."""


def make_unknown_name_error(
    kind: str, name: object, choices: Collection[str], aliases: Mapping[str, str] | None = None
) -> InputError:
    """Return the error for a `name` that is not in `choices`. It suggests the most similar one.

    `aliases` maps other names that users may try to the choice that each stands for.
    """

    def compute_similarity(choice: str) -> tuple[float, float]:
        # A dotted name is also matched by its last part, since users omit the section.
        full_ratio, suffix_ratio = (
            difflib.SequenceMatcher(None, str(name).lower()[:100], text).ratio()
            for text in (choice, choice.rpartition(".")[2])
        )
        return max(full_ratio, suffix_ratio), full_ratio

    candidates = {choice: choice for choice in choices} | dict(aliases or {})
    suggestion = candidates[max(candidates, key=compute_similarity)]
    return InputError(f"unknown {kind} {name!r}. Did you mean {suggestion!r}?")
