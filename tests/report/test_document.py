"""The report's grouping, tables, notes, cells and exported files."""

import csv
import io
import shutil
import sys
from pathlib import Path

import pytest

from memq.analysis.groups import RunGroup
from memq.analysis.statistics import Estimate
from memq.analysis.summary import GoalVisit
from memq.analysis.table_export import format_csv, format_markdown
from memq.analysis.tables import Column, Table, TableRow
from memq.errors import InputError
from memq.training.run_evaluation import evaluate_run
from memq.visualization.plots import build_plots
from tests.support.saved_runs import build_report, save_run

ROOT = Path(__file__).parents[2]
PLUGIN_SOURCE = """
import memq
from memq.networks.recurrent import MQN
from tests.support.worlds import parse_map

class Corridor(memq.Task):
    has_valid_maps = False

    def generate_maps(self, split, settings):
        return [parse_map("##### #S.2# #####")]

class ScaledSettings(memq.NetworkSettings):
    scale: float = 1

class Scaled(MQN):
    settings_class = ScaledSettings
"""


@pytest.fixture
def plugin_file(tmp_path, monkeypatch):
    """The importable module `report_plugin`, with a custom task and a custom network."""
    path = tmp_path / "report_plugin.py"
    path.write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    sys.modules.pop("report_plugin", None)


def read_csv_cells(table):
    """Return the mean and standard error in `table`'s CSV, by agent, split, size and metric."""
    return {
        (row["agent"], row["split"], row["size"], row["metric"]): (
            float(row["mean"]),
            row["standard_error"] and float(row["standard_error"]),
        )
        for row in csv.DictReader(io.StringIO(format_csv(table)))
    }


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_report_averages_only_finished_runs_that_differ_in_seed(tmp_path):
    save_run(tmp_path / "a", "seed=0", success=0.2)
    save_run(tmp_path / "b", "seed=1 actors=2", success=0.4)
    save_run(tmp_path / "c", "seed=2 learner.discount=0.5", success=0.9)
    save_run(tmp_path / "d", "net=drqn learner.discount=0.5", success=0.7)
    unfinished = save_run(tmp_path / "e", "seed=3", finished=False)
    with unfinished.metrics_file.open("a") as file:
        file.write('{"steps": 20')
    save_run(tmp_path / "f", "task=single-indicator")

    i_maze, maze = build_report(tmp_path, tmp_path / "a").sections
    groups = i_maze.section.groups
    assert [[run.name for run in group.runs] for group in groups] == [
        ["d"],
        ["a", "b"],
        ["c"],
        ["e"],
    ]
    drqn, averaged, discounted, partial = (group.label for group in groups)
    assert (drqn, discounted) == ("DRQN", "FRMQN, learner.discount=0.5")
    assert partial.endswith("seed 3, unfinished at 25%")
    cells = read_csv_cells(i_maze.tables[0])
    assert cells[averaged, "unseen", "40", "success"] == (0.3, 0.1)
    assert cells[discounted, "unseen", "40", "success"] == (0.9, "")
    assert cells["oracle", "unseen", "40", "success"] == (1, "")
    assert not any("paper" in agent for agent, *_ in cells)
    assert groups[-1].runs[0].results == evaluate_run(unfinished)
    assert {episode.split for episode in maze.section.runs[0].episodes} == {"unseen", "large"}


def test_report_shows_paper_results_on_authors_maps(tmp_path, archive):
    run = save_run(tmp_path / "run", "task=single eval.episodes=200")
    changes = {"maps.source": shutil.copy(archive, tmp_path / "any-name.tgz").as_posix()}
    report = build_report(run.path, changes=changes)
    [rendered] = report.sections
    cells = read_csv_cells(rendered.tables[0])
    assert cells["RMQN, paper", "large", "", "success"] == (0.693, "")
    assert cells["DQN, paper", "train", "", "reward"] == (0.31, "")
    assert 0.9 < cells["oracle", "train", "", "success"][0] < 1
    assert rendered.section.runs[0].results == evaluate_run(run, changes=changes)
    page = report.render_page()
    assert b"Chockalingam" in page
    assert b"Evaluated for this report, with maps.source=" in page


def test_report_omits_and_notes_unavailable_parts(tmp_path):
    replace_in_file(
        save_run(tmp_path / "custom").config_file, "net: frmqn", "net: absent.module:Net"
    )
    replace_in_file(
        save_run(tmp_path / "moved", "maps.valid=4").config_file, "valid: 4", "valid: 6"
    )
    save_run(tmp_path / "corrupt").record_file.write_text("{")
    save_run(tmp_path / "unfinished", finished=False).get_checkpoint_path("best").unlink()
    report = build_report(tmp_path, ROOT / "tests/data/release-0.1.0-run")
    runs = {run.name: run for run in report.sections[0].section.runs}
    for name, reason in ("custom", "no module absent"), ("moved", "maps have changed"):
        assert runs[name].results[0]["success"] == 0.5
        assert not runs[name].episodes
        assert reason in runs[name].notes[-1]
    assert "no checkpoint" in runs["unfinished"].notes[-1]
    assert runs["unfinished"].curves
    rows = report.sections[0].tables[-1].rows
    assert [row.label for row in rows if row.source == "oracle"] == ["oracle"]
    assert runs["release-0.1.0-run"].episodes
    assert b"corrupt is omitted" in report.render_page()
    with pytest.raises(InputError, match=r"run\.json is corrupt"):
        build_report(tmp_path / "corrupt")


def test_report_separates_runs_of_edited_task_file(tmp_path):
    task = shutil.copy(ROOT / "maps/i-maze.yaml", tmp_path / "custom.yaml")
    for seed in range(3):
        if seed == 2:
            replace_in_file(task, "-0.04", "-0.05")
        save_run(tmp_path / f"run{seed}", f"task={task} seed={seed}")
    [rendered] = build_report(tmp_path).sections
    assert rendered.section.title == "custom.yaml"
    assert [len(group.runs) for group in rendered.section.groups] == [2, 1]
    assert rendered.section.runs[0].episodes


def test_report_supports_custom_task_and_network_settings(tmp_path, plugin_file):
    task = "task=report_plugin:Corridor"
    save_run(tmp_path / "builtin", task)
    for seed, scale in enumerate((1, 1, 2)):
        settings = f"{task} net=report_plugin:Scaled network.scale={scale} seed={seed}"
        save_run(tmp_path / f"custom{seed}", settings)
    report = build_report(tmp_path)
    [rendered] = report.sections
    assert rendered.section.title == "report_plugin:Corridor"
    assert [(group.label, len(group.runs)) for group in rendered.section.groups] == [
        ("FRMQN", 1),
        ("report_plugin:Scaled, network.scale=1.0", 2),
        ("report_plugin:Scaled, network.scale=2.0", 1),
    ]
    assert [name for name, _ in rendered.episodes] == ["builtin", "custom0", "custom2"]
    page = report.render_page().decode()
    assert page.count("<code>network.scale=") == 2
    assert "The task has no valid maps" in page
    file_names = report.render_exports().keys()
    assert "report_plugin.Corridor-splits.csv" in file_names
    assert all(name.startswith("report_plugin.Corridor-") for name in file_names)


def test_report_labels_runs_from_before_network_gained_setting(tmp_path, plugin_file):
    for name in "new", "old":
        run = save_run(tmp_path / name, "net=report_plugin:Scaled")
    replace_in_file(run.config_file, "  scale: 1", "  removed: 1")
    labels = [group.label for group in build_report(tmp_path).sections[0].section.groups]
    keys = [label.partition("=")[0] for label in labels]
    assert keys == [f"report_plugin:Scaled, network.{key}" for key in ("scale", "removed")]


def test_report_keeps_stored_results_when_task_module_is_missing(tmp_path):
    replace_in_file(save_run(tmp_path / "run").config_file, "task: i-maze", "task: absent:Task")
    report = build_report(tmp_path)
    assert read_csv_cells(report.sections[0].tables[0])["FRMQN", "unseen", "", "success"][0] == 0.5
    assert b"there is no module absent" in report.render_page()


def test_report_notes_evaluation_warnings_on_their_run_only(tmp_path, plugin_file):
    run = save_run(tmp_path / "a", "task=report_plugin:Corridor net=report_plugin:Scaled")
    save_run(tmp_path / "b", "task=report_plugin:Corridor")
    replace_in_file(plugin_file, "float = 1", "float = 2")
    report = build_report(run.path, tmp_path / "b", changes={"maps.seed": 1})
    builtin_notes, custom_notes = (" ".join(run.notes) for run in report.sections[0].section.runs)
    assert "has been edited" in custom_notes
    assert "has been edited" not in builtin_notes
    for notes in builtin_notes, custom_notes:
        assert notes.count("trained on 1 of these 1 unseen maps") == 1
    assert report.render_page().count(b"has been edited") == 1


def test_plots_show_data_and_literal_labels(tmp_path):
    save_run(tmp_path / "run", success=0.8)
    section = build_report(tmp_path).sections[0].section
    [run] = section.runs
    label = r"_$\nonsense$ 迷路"
    run.goal_visits = [GoalVisit(2, True), GoalVisit(5, True), GoalVisit(5, False)]
    curves, precision = build_plots(section._replace(groups=[RunGroup(label, [run])]))
    assert curves.figure.axes[1].lines[0].get_xydata().tolist() == [[0, 0], [500, 0.4], [1000, 0.8]]
    assert precision.figure.axes[0].lines[-1].get_xydata().tolist() == [[2, 1], [5, 0.5]]
    assert curves.figure.legends[0].get_texts()[0].get_text().startswith(label)
    assert curves.render("png").startswith(b"\x89PNG")


def test_table_export_escapes_labels():
    row = TableRow('=cmd|"a,b"\n<b>', "runs", 2, [Estimate(-0.5, 0.25)])
    table = Table("name", "Title", [Column("unseen", None, "reward")], [row])
    assert read_csv_cells(table) == {("'" + row.label, "unseen", "", "reward"): (-0.5, 0.25)}
    assert r'| =cmd\|"a,b" \<b\> | 2 | -0.50 ±0.25 |' in format_markdown(table).splitlines()
