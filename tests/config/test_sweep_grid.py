"""Parsing sweep grids, and expanding them to trials."""

import pytest

from memq.config.sweep_grid import expand_grids, parse_grid, read_grids
from memq.errors import InputError

FILE = """\
task: [seq, single]
learner:
  learning_rate: [1e-3, 5e-4]
seed: 0-1
---
task: i-maze
net: dqn, drqn
"""


def list_trial_names(grids, overrides):
    return [trial.name for trial in expand_grids(grids, parse_grid(overrides.split()))]


def test_expand_grids_names_each_distinct_combination():
    assert list_trial_names(
        [], "task=seq net=DQN,dqn, seed=1,0-1 steps=1e6 maps.source=paper,/a/b;c.gz"
    ) == [
        f"seq-dqn-seed{seed}-maps.source={source}"
        for seed in (0, 1)
        for source in ("paper", "b_c.gz")
    ]


def test_documents_accumulate_and_command_line_overrides_them(tmp_path):
    (tmp_path / "sweep.yaml").write_text(FILE)
    grids = read_grids(tmp_path / "sweep.yaml")
    assert len(list_trial_names(grids, "")) == 2 * 2 * 2 + 2
    assert list_trial_names(grids, "task=seq seed=3 net=mqn") == [
        "seq-mqn-seed3-learner.learning_rate=0.001",
        "seq-mqn-seed3-learner.learning_rate=0.0005",
        "seq-mqn-seed3",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: [seq, maze]", "line 1: unknown task 'maze'"),
        ("task: seq\nseed: [[0]]", "line 2: seed takes a value, or a list"),
        ("task: seq\nseed: 4-0", "ascending range"),
        ("task: seq\nseed: 0-999999999999", "up to 10,000 seeds"),
        ("task: [seq, single]\nseed: 0-9999", "20,000 runs, and the limit is 10,000"),
        ("seed: 0-2", "must set task"),
    ],
)
def test_invalid_sweep_is_rejected(tmp_path, text, message):
    (tmp_path / "sweep.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        list_trial_names(read_grids(tmp_path / "sweep.yaml"), "")
