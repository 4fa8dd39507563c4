"""The names of a task's map splits."""

from typing import Literal, get_args

from memq.errors import make_unknown_name_error

Split = Literal["train", "valid", "unseen", "large"]
SPLITS: tuple[Split, ...] = get_args(Split)
TEST_SPLITS: tuple[Split, ...] = ("unseen", "large")


def check_split(split: str) -> None:
    """Raise InputError unless `split` is one of `SPLITS`."""
    if split not in SPLITS:
        raise make_unknown_name_error("split", split, SPLITS, {"test": "unseen"})
