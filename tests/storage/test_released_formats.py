"""Everything that memq 0.2.0 stored still opens. tests/data/README.md describes the fixtures."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import memq
from experiments.records import read_records
from memq.analysis.curves import read_metrics
from memq.camera.voxel import VoxelCamera
from memq.config.parsing import FIELDS, parse_overrides
from memq.config.renamed_keys import RENAMED_KEYS
from memq.config.resolution import build_config
from memq.errors import InputError
from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.settings import MinecraftSettings
from memq.storage.migrations import read_user_config
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import read_progress
from memq.tasks.registry import load_maps
from memq.training.replay import RunReplay
from tests.support.commands import run_memq
from tests.support.minecraft import read_stored_frames

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "data" / "release-0.2.0"
RUN_NAMES = ("finished", "fast-preset", "stopped", "custom-network", "task-file")
SWEEP_OVERRIDES = [
    "preset=debug",
    "device=cpu",
    "network.filters=2",
    "network.units=4",
    "camera.width=8",
    "camera.height=8",
    "replay.capacity=1000",
]


@pytest.fixture(autouse=True)
def copy_fixtures(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "release"))
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("my_net", None)


def read_expected(name):
    return json.loads((FIXTURES / "expected" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", RUN_NAMES)
def test_run_evaluates_to_same_table(name):
    assert memq.evaluate(name, device="cpu") == [pytest.approx(row) for row in read_expected(name)]


@pytest.mark.parametrize("name", RUN_NAMES)
def test_policy_gives_same_q_values(name):
    policy = memq.load_policy(name)
    for step in range(3):
        pixels = np.arange(np.prod(policy.frame_shape)) * (7 + step) % 256
        policy.act(pixels.astype(np.uint8).reshape(policy.frame_shape))
    np.testing.assert_allclose(policy.q_values, read_expected("q-values")[name], atol=1e-5)


@pytest.mark.parametrize("name", RUN_NAMES)
def test_run_resumes_and_extends(name):
    run = RunDirectory(Path(name))
    saved_config = build_config(run.read_settings())
    old_counters = read_progress(run.snapshots[0]).counters
    old_records = read_metrics(run.metrics_file)
    step_budget = old_counters.steps + 5000
    memq.train(
        saved_config.task, config=run.config_file, out=name, steps=step_budget, executor="local"
    )

    progress = read_progress(run.snapshots[0])
    assert progress.finished
    assert progress.counters.steps >= step_budget
    assert progress.counters.updates > old_counters.updates > 0
    assert (progress.counters.refill_steps == 0) == (name == "stopped")
    records = read_metrics(run.metrics_file)
    assert records[: len(old_records)] == old_records
    assert build_config(run.read_settings()).learner == saved_config.learner


def test_renamed_settings_and_metrics_keep_their_values():
    run = RunDirectory(Path("finished"))
    config = build_config(run.read_settings())
    assert (config.learner.learning_rate, config.learner.td_lambda) == (0.002, 0.8)
    assert (config.acting.max_random_start_steps, config.replay.capacity) == (2, 1000)
    assert run.read_record()["recipe"].keys() <= FIELDS.keys()
    keys = {key for record in read_metrics(run.metrics_file) for key in record}
    assert {"learner/learning_rate", "learner/min_importance_weight", "rounds"} <= keys


def test_stopped_run_restores_its_replay():
    run = RunDirectory(Path("stopped"))
    replay = RunReplay(build_config(run.read_settings()))
    counters = read_progress(run.snapshots[0]).counters
    assert replay.load(run.replay_file, counters.steps, counters.updates)
    with np.load(run.replay_file) as stored:
        state = replay.get_state()
        assert set(stored) == {"tie", *state}
        for key, array in state.items():
            np.testing.assert_array_equal(array, stored[key])


def test_sweep_finds_its_finished_runs():
    grid = ["task=i-maze", "net=mqn", "steps=1000", "learner.learning_rate=1e-3,2e-3,3e-3"]
    output = run_memq("sweep", *grid, *SWEEP_OVERRIDES, "--out", "sweep", "--dry-run").stdout
    states = [line.split()[:2] for line in output.splitlines() if line.startswith("i-maze")]
    assert states == [
        ["i-maze-mqn-seed0-learner.rate=0.001", "finished"],
        ["i-maze-mqn-seed0-learner.rate=0.002", "finished"],
        ["i-maze-mqn-seed0-learner.learning_rate=0.003", "waiting"],
    ]


def test_copied_config_migrates_but_handwritten_config_does_not():
    config_file = Path(shutil.copy("finished/config.yaml", "copy.yaml"))
    assert read_user_config(config_file)["learner.learning_rate"] == 0.002
    config_file.write_text("learner:\n  rate: 0.002\n")
    message = r"line 2: learner\.rate was renamed to learner\.learning_"
    with pytest.raises(InputError, match=message):
        read_user_config(config_file)


@pytest.mark.parametrize(("old_key", "new_key"), RENAMED_KEYS.items())
def test_old_key_in_override_reports_new_key(old_key, new_key):
    assert new_key in FIELDS
    with pytest.raises(InputError, match=f"renamed to {new_key} "):
        parse_overrides([f"{old_key}=1"])


def test_view_file_holds_same_frames():
    view_file = ViewFile(MinecraftSettings(views="views.sqlite"), (8, 8))
    maps = load_maps("i-maze", "train")
    assert len(view_file.find_missing_maps(maps)) == len(maps) - 2
    expected = VoxelCamera(maps, 8, 8).render(maps.get_poses(1))
    np.testing.assert_array_equal(read_stored_frames(view_file, maps[1]), expected)


def test_result_file_keeps_every_field():
    [record] = read_records(Path("results"))
    [path] = Path("results").glob("*/*.json")
    stored = json.loads(path.read_text())
    loaded = json.loads(record.model_dump_json())
    stored["settings"] = {
        RENAMED_KEYS.get(key, key): value for key, value in stored["settings"].items()
    }
    assert loaded == stored
    assert loaded["settings"]["learner.learning_rate"] == 0.002


def test_maps_check_prints_same_json_rows():
    shutil.copy("task-file/task/three-cues.yaml", ".")
    output = json.loads(run_memq("maps", "check", "three-cues.yaml", "--json").stdout)
    expected = read_expected("maps-check")
    assert output.keys() == expected.keys()
    assert output["rows"] == expected["rows"]


@pytest.mark.parametrize("name", RUN_NAMES)
def test_map_digests_equal_stored_digests(name):
    run = RunDirectory(Path(name))
    config = build_config(run.read_settings())
    for split, digest in run.read_record()["maps"].items():
        assert load_maps(config.task, split, config.maps).compute_digest() == digest
