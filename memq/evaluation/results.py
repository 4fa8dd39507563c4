"""Evaluation results: success rate, fail rate and mean return, by split and map size."""

from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import NDArray
from rich import box
from rich.table import Table

if TYPE_CHECKING:
    from memq.agent.rollout import Outcomes


class EvalResult(TypedDict):
    """One row of results. `size` is None for the whole split, and `reward` is the mean return."""

    split: str
    size: int | None
    episodes: int
    success: float
    fail: float
    reward: float


def summarize_outcomes(
    split: str, sizes: NDArray[np.int64], outcomes: "Outcomes"
) -> list[EvalResult]:
    """Return the total of `outcomes`, then a row for each distinct map size in `sizes` (N,)."""

    def make_row(size: int | None, mask: NDArray[np.bool_]) -> EvalResult:
        reward, success, fail = (float(field[mask].mean()) for field in outcomes)
        episodes = int(mask.sum())
        return EvalResult(
            split=split, size=size, episodes=episodes, success=success, fail=fail, reward=reward
        )

    total = make_row(None, np.ones(len(sizes), np.bool_))
    return [total, *(make_row(size, sizes == size) for size in np.unique(sizes).tolist())]


def format_results_table(rows: list[EvalResult]) -> Table:
    """Return `rows` as a table for the terminal."""
    table = Table("split", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in ("size", "episodes", "success", "fail", "reward"):
        table.add_column(name, justify="right")
    for row in rows:
        is_total = row["size"] is None
        table.add_row(
            row["split"],
            "all" if is_total else str(row["size"]),
            f"{row['episodes']:,}",
            f"{row['success']:.1%}",
            f"{row['fail']:.1%}",
            f"{row['reward']:.2f}",
            style="bold" if is_total else None,
        )
    return table
