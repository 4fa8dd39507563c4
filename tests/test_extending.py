"""Runs the task and the network of docs/extending.md, from modules outside memq."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

import memq
from memq.errors import InputError
from tests.support.commands import run_memq

MANUAL = (Path(__file__).parents[1] / "docs" / "extending.md").read_text()
TASK_SOURCE, NETWORK_SOURCE = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
TASK = "t_maze:TMaze"
NETWORK = "decay_net:DecayNet"


@pytest.fixture(autouse=True)
def user_directory(tmp_path, monkeypatch):
    (tmp_path / "t_maze.py").write_text(TASK_SOURCE)
    (tmp_path / "decay_net.py").write_text(NETWORK_SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("t_maze", None)
    sys.modules.pop("decay_net", None)


def test_custom_task_and_network_train_on_ray():
    command = f"train {TASK} --net {NETWORK} network.decay=0.8 --preset debug device=cpu"
    result = run_memq(*command.split())
    assert result.returncode == 0, result.stderr

    run = Path("runs/tmaze-decaynet")
    assert yaml.safe_load((run / "config.yaml").read_text())["network"]["decay"] == 0.8
    assert memq.load_policy(run).network.decay == 0.8
    evaluation = json.loads((run / "evaluation.json").read_text())
    assert evaluation["updates"] > 0
    unseen_sizes = [row["size"] for row in evaluation["rows"] if row["split"] == "unseen"]
    assert unseen_sizes == [None, 7, 10]
    assert json.loads(run_memq("eval", run, "--json").stdout) == evaluation["rows"]

    for command in "report runs", f"watch {run} --out episode.gif", f"maps check {TASK}":
        result = run_memq(*command.split())
        assert result.returncode == 0, result.stderr


def test_custom_network_learns_custom_task():
    _, rows = memq.train(TASK, net=NETWORK, executor="local", device="cpu")
    assert rows[0]["split"] == "train"
    assert rows[0]["success"] > 0.7  # guessing gives 0.5, and rounding varies by processor


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"net": NETWORK, "network.decay": 2}, r"network\.decay.* 1"),
        ({"net": NETWORK, "network.decai": 0.5}, r"network\.decay"),
        ({"net": "frmqn", "network.decay": 0.5}, r"frmqn.*network\.decay"),
        ({"maps.sizes": 12}, r"maps\.sizes does not apply to t_maze:TMaze"),
    ],
)
def test_invalid_setting_is_refused_before_writing(settings, message):
    with pytest.raises(InputError, match=message):
        memq.train(TASK, settings, executor="local", device="cpu")
    assert not Path("runs").exists()


def with_rules(grid, **changes):
    return grid._replace(rules=replace(grid.rules, **changes))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda grid: grid._replace(tiles=grid.tiles.astype(int)), "must be uint8"),
        (lambda grid: grid._replace(tiles=grid.tiles.T), "one 2-D shape"),
        (lambda grid: grid._replace(spawns=np.zeros_like(grid.spawns)), "no cell is marked"),
        (lambda grid: with_rules(grid, step_limit=0), "step_limit=0"),
        (lambda grid: with_rules(grid, colors=((1, "grey"),)), "gray"),
        (lambda grid: with_rules(grid, colors=((256, "red"),)), "tile id 256"),
        (
            lambda grid: with_rules(grid, chains=(memq.RewardChain((1, 2), (1.0,), True),)),
            "one reward for each",
        ),
        (
            lambda grid: with_rules(grid, chains=(memq.RewardChain((-1,), (1.0,), True),)),
            "tile ids from 0",
        ),
    ],
)
def test_invalid_map_is_refused(corrupt, message):
    from t_maze import build_map

    class Broken(memq.Task):
        def generate_maps(self, split, settings):
            return [corrupt(build_map(4, "lime"))]

    with pytest.raises(InputError, match=message):
        Broken("broken").load_maps("train")
