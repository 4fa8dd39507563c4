"""Run directories and checkpoints, and the evaluation of a stored run."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from memq.agent.rate_limiter import Counters
from memq.config.resolution import build_config
from memq.errors import InputError
from memq.networks.weights import flatten_parameters
from memq.storage.checkpoints import load_checkpoint, save_checkpoint
from memq.storage.run_directory import RunDirectory
from memq.tasks.registry import load_maps
from memq.training.builder import make_network
from memq.training.recorder import RunRecorder
from memq.training.run_evaluation import evaluate_run
from memq.training.run_spec import RunSpec
from tests.support.commands import run_memq
from tests.support.configs import make_config


def create_run(path, overrides="", digests=None):
    """Create a run with an untrained `last` checkpoint. Return it, its config and its network."""
    config = make_config(overrides)
    run = RunDirectory(path)
    run.create(config, digests or {})
    network = make_network(config)
    flatten_parameters(network).mul_(4)
    save_checkpoint(run.get_checkpoint_path("last"), network, Counters(steps=7))
    return run, config, network


def make_result(split, success, mean_return):
    return {"split": split, "size": None, "success": success, "fail": 0, "reward": mean_return}


def test_config_and_weights_round_trip(tmp_path):
    run, config, network = create_run(tmp_path, "network.window=3 seed=5")
    assert build_config(run.read_settings()) == config
    windowless_network = make_network(make_config())
    assert load_checkpoint(run.get_checkpoint_path("last"), windowless_network) == Counters(steps=7)
    assert torch.equal(flatten_parameters(windowless_network), flatten_parameters(network))


def test_create_rejects_occupied_path(tmp_path):
    run, _, _ = create_run(tmp_path / "run")
    for occupied_path in (run.path, run.config_file, tmp_path):
        with pytest.raises(InputError, match=r"is (not|neither) an empty directory"):
            create_run(occupied_path, "seed=1")
    assert run.read_settings()["seed"] == 0


def test_load_checkpoint_does_not_unpickle(tmp_path):
    run, _, network = create_run(tmp_path)
    marker_file = tmp_path / "unpickled"

    class CreatesFileOnUnpickle:
        def __reduce__(self):
            return open, (marker_file, "w")

    run.get_checkpoint_path("last").write_bytes(pickle.dumps(CreatesFileOnUnpickle()))
    with pytest.raises(InputError, match="is corrupt"):
        load_checkpoint(run.get_checkpoint_path("last"), network)
    assert not marker_file.exists()


def test_loading_rejects_mismatched_network_and_unknown_formats(tmp_path):
    run, _, network = create_run(tmp_path)
    with pytest.raises(InputError, match="does not fit"):
        load_checkpoint(run.get_checkpoint_path("last"), make_network(make_config("net=mqn")))
    safetensors.torch.save_file({}, run.get_checkpoint_path("last"), {"memq_format": "99"})
    with pytest.raises(InputError, match="checkpoint format 99"):
        load_checkpoint(run.get_checkpoint_path("last"), network)
    run.record_file.write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="run format 99"):
        run.read_settings()


def test_best_checkpoint_ranks_by_valid_success_then_return_then_recency(tmp_path):
    run, config, network = create_run(tmp_path)
    recorder = RunRecorder(run, config, lambda record: None)
    parameter_count = len(flatten_parameters(network))
    scores = [(0.5, 0), (0.4, 9), (0.5, -1), (0.5, 0), (0.6, -5), (1, 0.5), (1, 0.4), (0.9, 9)]
    best_steps = []
    for step, (success, mean_return) in enumerate(scores):
        results = [make_result("unseen", -success, 0), make_result("valid", success, mean_return)]
        weights = np.full(parameter_count, step, np.float32)
        recorder.record_validation(Counters(steps=step, updates=1), results, weights)
        best_steps.append(load_checkpoint(run.get_checkpoint_path("best"), network).steps)
        assert (flatten_parameters(network) == best_steps[-1]).all()
    recorder.close()
    assert best_steps == [0, 0, 0, 3, 4, 5, 6, 6]


def test_evaluation_can_override_memory_size_but_not_architecture(tmp_path):
    run, _, _ = create_run(tmp_path, "task=single maps.unseen=200")
    full_memory_results = evaluate_run(run, ["unseen"], {"eval.memory": None})
    assert evaluate_run(run, ["unseen"], {"eval.memory": 0}) != full_memory_results
    assert evaluate_run(run, ["unseen"], {"eval.memory": 50}) == full_memory_results
    with pytest.raises(InputError, match=r"network\.units was fixed by training"):
        evaluate_run(run, changes={"network.units": 8})


def test_blank_memory_flag_applies_to_train_split(tmp_path):
    run, _, _ = create_run(tmp_path, "task=single maps.train=200")
    command = ["eval", run.path, "--split", "train", "--json"]
    default_results = json.loads(run_memq(*command, check=True).stdout)
    blank_results = json.loads(run_memq(*command, "--blank-memory", check=True).stdout)
    assert blank_results != default_results
    assert blank_results == evaluate_run(run, ["train"], {"network.memory": 0})


def test_run_stores_its_task_file_and_edited_task_starts_new_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task_file = Path(shutil.copy(Path(__file__).parents[2] / "maps" / "i-maze.yaml", "My maze.YML"))
    spec = RunSpec(({"task": str(task_file), "preset": "debug", "device": "cpu"},))

    def find_run():
        with spec.reserve_directory(None) as run:
            return run

    run = find_run()
    config = spec.resolve_for_new_run()
    splits = ("train", "valid")
    run.create(config, {split: load_maps(config.task, split).compute_digest() for split in splits})
    save_checkpoint(run.get_checkpoint_path("last"), make_network(config), Counters())
    results = evaluate_run(run)
    assert find_run().path == run.path

    task_file.write_text(task_file.read_text().replace("yellow", "pink"))
    assert find_run().path == run.path.with_name(f"{run.path.name}-2")
    with pytest.raises(InputError, match="before it was edited"):
        spec.resolve_for_resume(run)
    task_file.unlink()
    assert evaluate_run(RunDirectory(run.path.rename("moved"))) == results


@pytest.mark.parametrize(("is_excluded", "warning_count"), [(False, 1), (True, 0)])
def test_evaluation_warns_of_test_maps_in_train_split(
    tmp_path, archive, caplog, is_excluded, warning_count
):
    exclude = archive if is_excluded else "null"
    run, _, _ = create_run(tmp_path, f"task=pattern-matching maps.train=450 maps.exclude={exclude}")
    caplog.clear()
    evaluate_run(run, ["unseen"], {"maps.source": archive, "eval.episodes": 2})
    assert len(caplog.messages) == warning_count
    assert all("The run trained on" in message for message in caplog.messages)


def test_evaluation_warns_of_changed_maps(tmp_path, caplog):
    run, _, _ = create_run(tmp_path, digests={"train": "outdated"})
    evaluate_run(run)
    assert caplog.messages == ["The train maps have changed since training."]
