"""The number of missions that live steps start in the fake game."""

import gymnasium
import numpy as np

from memq.tasks.registry import load_maps
from memq.world.settings import MapSettings
from tests.support.commands import run_memq
from tests.support.minecraft import SHORT_TIMEOUTS, render_expected_frames


def test_live_training_starts_one_mission_per_batch(fake_game, tmp_path):
    # No I-Maze episode ends within 2 steps, so there are 32 episodes: two batches of 16.
    command = (
        "train i-maze --preset debug --camera minecraft minecraft.cache=false executor=local"
        " maps.train=4 maps.valid=4 maps.unseen=1 minecraft.maps_per_mission=2"
        " minecraft.episodes_per_mission=16 acting.step_limit=2 steps=64 replay.warmup_steps=20"
        " eval.interval_fraction=1 eval.episodes=3"
    )
    run_memq(*command.split(), "--out", tmp_path / "run", check=True)
    missions = [event for event in fake_game.read_events("mission") if event["launch"] == 1]
    assert len(missions) == 1 + 2 + 2  # the self-test, `train`, and 3 maps of `valid`


def test_gymnasium_env_starts_one_mission_per_batch(fake_game):
    maps = load_maps("single", "train", MapSettings(train=6))
    settings = SHORT_TIMEOUTS | {"cache": False, "maps_per_mission": 3, "episodes_per_mission": 9}
    poses = []
    with gymnasium.make(
        "memq:memq/Single-v0", maps=maps, camera="minecraft", minecraft=settings
    ) as env:
        for seed in (0, *[None] * 17):
            frame, _ = env.reset(seed=seed)
            poses.append(env.unwrapped.state.pose)
            [expected] = render_expected_frames(maps, np.array(poses[-1:]))
            np.testing.assert_array_equal(frame, expected)
    assert np.bincount(maps.get_map_index(np.array(poses))).tolist() == [3] * 6
    assert len(fake_game.read_events("mission")) == 1 + 2  # including the self-test
