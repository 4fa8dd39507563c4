"""Complete training runs on the local executor."""

import contextlib

import pytest
import torch

from memq.errors import StoppedError
from memq.networks.settings import NETWORKS
from memq.networks.weights import flatten_parameters
from memq.storage.checkpoints import load_checkpoint
from memq.tasks.i_maze import build_i_maze
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS
from memq.training.builder import make_network
from memq.world.maps import MapSet
from tests.support.runs import Trainer, get_column, read_metrics

MAX_EPISODE_LENGTH = 50
# Validates only the final weights.
LOCAL = "executor=local eval.interval_fraction=1 eval.test_curves=false"


def train_network(directory, overrides):
    """Train a run to its end. Return its config, its final network and its metrics records."""
    trainer = Trainer(directory)
    records = trainer.train(f"{LOCAL} {overrides}")
    network = make_network(trainer.config)
    load_checkpoint(trainer.run.get_checkpoint_path("last"), network)
    return trainer.config, network, records


def assert_trains(directory, overrides):
    """Assert that training changes every tensor, and keeps the replay ratio."""
    config, network, records = train_network(directory, overrides)
    initial_tensors = make_network(config).state_dict()
    for name, tensor in network.state_dict().items():
        assert tensor.isfinite().all()
        assert (tensor != initial_tensors[name]).any(), f"{name} was not trained"
    final_record = records[-1]
    due_steps = config.replay.ratio * (final_record["steps"] - config.replay.warmup_steps)
    sequence_count = config.learner.updates_per_fetch * config.learner.batch_size
    assert 0 <= final_record["trained_steps"] - due_steps < sequence_count * MAX_EPISODE_LENGTH
    assert -3 <= get_column(records, "valid/reward")[-1] <= 1.5


def solves_short_i_maze(directory, overrides):
    """Return whether a validation, one every 20,000 steps, reaches 100% within 400,000 steps."""
    rules = get_paper_task("i-maze").make_rules()
    maps = MapSet([build_i_maze(4, is_yellow, rules) for is_yellow in (True, False)])
    hyperparameters = (
        "preset=fast steps=500000 precision=float32 network.filters=8 network.units=64"
        " acting.env_count=64 acting.anneal_steps=10000 acting.step_limit=20"
        " acting.max_random_start_steps=8 learner.batch_size=32 learner.learning_rate=3e-3"
        " learner.weight_decay=0.1 learner.pixel_noise=0"
        " executor=local eval.interval_fraction=0.04"
    )
    trainer = Trainer(directory)

    def stop_when_decided(record):
        if record.get("valid/success") == 1 or record.get("valid/steps", 0) >= 400_000:
            trainer.stop.set()

    with contextlib.suppress(StoppedError):
        trainer.train(f"{hyperparameters} {overrides}", stop_when_decided, maps)
    return get_column(read_metrics(trainer.run), "valid/success").max() == 1


@pytest.mark.parametrize("net", NETWORKS)
@pytest.mark.parametrize("task", BUILTIN_TASKS)
def test_every_network_trains_on_every_task(tmp_path, task, net):
    assert_trains(tmp_path, f"task={task} net={net} steps=1000 eval.episodes=4")


@pytest.mark.parametrize("net", NETWORKS)
def test_paper_preset_trains_every_network(tmp_path, net):
    assert_trains(
        tmp_path,
        f"preset=paper device=auto net={net} steps=150 replay.warmup_steps=100 acting.env_count=1"
        " learner.updates_per_fetch=2 eval.episodes=2 network.filters=4 network.units=16",
    )


def test_seed_determines_final_weights(tmp_path):
    def train_weights(name, seed):
        _, network, _ = train_network(tmp_path / name, f"steps=1500 seed={seed}")
        return flatten_parameters(network)

    weights = train_weights("first", seed=1)
    assert torch.equal(weights, train_weights("same-seed", seed=1))
    assert not torch.equal(weights, train_weights("other-seed", seed=2))


def test_frmqn_solves_short_i_maze(tmp_path):
    assert solves_short_i_maze(tmp_path, "net=frmqn")


def test_memoryless_network_does_not_solve_short_i_maze(tmp_path):
    # It can exceed 50%, by learning to store the cue in its pitch or yaw.
    assert not solves_short_i_maze(tmp_path, "net=mqn network.memory=0")
