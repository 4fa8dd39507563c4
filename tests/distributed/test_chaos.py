"""Recovery from killed processes. benchmarks/chaos.py runs the same check at full size."""

from tests.support.chaos import train_with_failures


def test_run_survives_kill_of_every_process_type(tmp_path):
    arguments = ["i-maze", "--preset=debug", "device=cpu", "replay.capacity=5000", "minutes=0.25"]
    run = train_with_failures(tmp_path, arguments, kill_count=4, max_interval_seconds=1.5, seed=0)
    assert len(list(run.get_checkpoint_path("last").parent.glob("*.safetensors"))) == 4
