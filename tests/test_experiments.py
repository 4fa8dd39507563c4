"""The sweeps, result files and results page of `python -m experiments`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from experiments import tables
from experiments.evaluation import generate_fresh_maps
from experiments.grids import SWEEPS, load_grids
from experiments.groups import group_records, select_best_learning_rates
from experiments.page import render_page
from experiments.records import CurvePoint, read_records
from memq.config.resolution import resolve_config
from memq.config.sweep_grid import expand_grids
from memq.errors import InputError
from memq.storage.evaluation_file import read_evaluation
from memq.storage.run_directory import RunDirectory
from memq.tasks.i_maze import LENGTHS
from memq.tasks.registry import get_task, load_maps
from memq.world.maps import MapSet
from memq.world.settings import MapSettings

ROOT = Path(__file__).parents[1]
RECORDS = read_records(ROOT / "experiments" / "results")


def run_experiments(*arguments):
    command = [sys.executable, "-m", "experiments", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def resolve_sweep_configs(sweep, has_gpu=False):
    trial_specs = expand_grids(load_grids(sweep), {})
    return [resolve_config(*spec.layers, has_gpu=lambda: has_gpu) for spec in trial_specs]


def test_docs_match_result_files():
    assert (ROOT / "docs" / "results.md").read_text() == render_page(RECORDS)
    summary = tables.format_summary_table(select_best_learning_rates(group_records(RECORDS)))
    assert summary in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("has_gpu", [False, True])
@pytest.mark.parametrize("sweep", [*SWEEPS, "paper-protocol"])
def test_sweep_has_step_budget_and_excludes_test_maps(sweep, has_gpu):
    for config in resolve_sweep_configs(sweep, has_gpu):
        assert config.steps
        assert config.minutes is None
        assert config.maps.source or config.maps.exclude == "paper"
        assert not (config.maps.reflect and config.task in ("i-maze", "pattern-matching"))


@pytest.mark.parametrize("has_gpu", [False, True])
def test_networks_sweep_shares_hyperparameters_within_task(has_gpu):
    ignored = {"net": None, "seed": None, "learner.learning_rate": None}
    configs = resolve_sweep_configs("networks", has_gpu)
    assert len({repr(config.flatten() | ignored) for config in configs}) == 6


def test_learning_rate_selection_uses_only_first_seed_validation():
    def make_record(learning_rate, seed, *valid_success_rates):
        fields = {
            "learning_rate": learning_rate,
            "seed": seed,
            "settings": {"learner.learning_rate": learning_rate, "seed": seed},
            "curve": [CurvePoint(0, 0, success, 0) for success in valid_success_rates],
            "scores": [],
        }
        return RECORDS[0].model_copy(update=fields)

    records = [
        make_record(1, 1, 1, 1),
        make_record(1, 0, 0.8, 0.8),
        make_record(2, 0, 0.2, 0.9),
        make_record(3, 0, 0.9, 0.3),
    ]
    [best_group] = select_best_learning_rates(group_records(records))
    assert best_group.first_run.learning_rate == 3


def test_fresh_maps_exclude_used_maps(archive):
    for task in "pattern-matching", "single":
        settings = MapSettings(source=archive)
        used_sets = [load_maps(task, split, settings) for split in ("train", "valid")]
        fresh_maps = generate_fresh_maps(task, "unseen", used_sets)
        assert len(fresh_maps) > 500
        assert not any(get_task(task).count_overlap(fresh_maps, maps) for maps in used_sets)
        subset = MapSet(list(fresh_maps)[:100])  # the same seed would generate these again
        regenerated_maps = generate_fresh_maps(task, "unseen", [*used_sets, subset])
        assert not get_task(task).count_overlap(regenerated_maps, subset)
    fresh_lengths = set(generate_fresh_maps("i-maze", "unseen", []).sizes)
    assert len(fresh_lengths) == 10
    assert all(fresh_lengths.isdisjoint(lengths) for lengths in LENGTHS.values())


def test_command_searches_learning_rates_writes_page_and_resumes(archive, tmp_path):
    path_flags = [f"--{name}={tmp_path / name}" for name in ("out", "results", "page")]
    learning_rates = "learner.learning_rate=1e-3,2e-3,1e30"  # the last makes the loss overflow
    overrides = ["preset=debug", "steps=600", "seed=0-1", learning_rates, "device=cpu"]
    command = ["networks", "task=i-maze", "net=mqn", *overrides, "--maps", archive, *path_flags]
    result = run_experiments(*command)
    assert result.stderr.endswith("error: 1 of 4 runs failed, and the page omits them\n")

    records = read_records(tmp_path / "results")
    assert sorted(record.seed for record in records) == [0, 0, 1]
    [best_group] = select_best_learning_rates(group_records(records))
    assert len(best_group.runs) == 2
    page = " ".join((tmp_path / "page").read_text().split())
    assert "| MQN, learning rate search | 2 |" in page
    assert "`networks` on IMaze with DQN, DRQN, RMQN, FRMQN;" in page
    assert os.fspath(archive) not in "".join(map(str, records))
    [second_seed_path] = (tmp_path / "out").glob("*/*seed1*")
    for row in read_evaluation(RunDirectory(second_seed_path)):
        score = best_group.runs[1].get_score("authors", row["split"], row["size"])
        assert score.reward == pytest.approx(row["reward"], abs=1e-5)

    resumed = run_experiments(*command, "learner.learning_rate=1e-3,2e-3", "--parallel=2")
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stdout.count(": 0 waiting") == 2
    assert read_records(tmp_path / "results") == records


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("network", "networks"),
        ("task=sek", "seq"),
        ("paper-curve net=dqn", "no selected sweep"),
        ("authors steps=10 --page-only --page=elsewhere.md", "also pass --out, --results"),
    ],
)
def test_command_reports_invalid_argument_in_one_line(arguments, expected_text):
    result = run_experiments(*arguments.split())
    assert result.returncode
    [line] = result.stderr.splitlines()
    assert expected_text in line


def test_read_records_names_corrupt_file(tmp_path):
    (tmp_path / "authors").mkdir()
    (tmp_path / "authors" / "truncated.json").write_text(RECORDS[0].model_dump_json()[:100])
    with pytest.raises(InputError, match=r"truncated\.json"):
        read_records(tmp_path)
