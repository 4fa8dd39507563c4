"""The rollouts and batches that the replay and learner benchmarks use as input."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

import memq
from memq.agent.actor import EpsilonGreedy, RolloutRequest, sample_epsilons, send_rollout
from memq.agent.rollout import Outcomes, Rollout, run_rollout
from memq.camera.frames import hash_frames
from memq.config.parsing import parse_overrides
from memq.config.resolution import resolve_config
from memq.config.schema import Config
from memq.replay.buffer import SampleResponse
from memq.replay.episodes import Episodes
from memq.storage.run_directory import RunDirectory
from memq.training.replay import RunReplay
from memq.training.saved_run import SavedRun
from memq.world import engine

SEED = 1000  # not used in hyperparameter tuning
# Pinned, so that a change to the CPU's `fast` preset is not mistaken for a change in speed.
CPU_OVERRIDES = (
    "network.units=96 learner.batch_size=64 learner.action_gap=0 learner.novelty_bonus=0"
    " learner.discount=0.97 learner.weight_decay=0.05 learner.max_gradient_norm=1"
)
PRETRAINING_STEP_COUNT = 2_000_000


def make_config(overrides: str) -> Config:
    """Return the config of `seq` on a CPU, with space-separated KEY=VALUE `overrides`."""
    return resolve_config(parse_overrides(f"task=seq device=cpu {overrides}".split()))


def generate_maze_rollouts(output_directory: Path, episode_count: int) -> Iterator[Rollout]:
    """Yield rollouts of `episode_count` episodes each from an agent trained on `seq`.

    The run is kept in `output_directory`, and reused. An untrained agent would bias the results
    toward memq, which deduplicates frames: it sees the same few frames repeatedly.
    """
    run_path = output_directory / "seq"
    settings = parse_overrides(CPU_OVERRIDES.split())
    memq.train("seq", settings, out=run_path, steps=PRETRAINING_STEP_COUNT, seed=SEED, device="cpu")
    saved_run = SavedRun(RunDirectory(run_path), {"device": "cpu"})
    rng = np.random.default_rng(SEED)
    maps = saved_run.load_maps("train")
    network = saved_run.load_network("train")
    acting = saved_run.config.acting
    env = saved_run.make_camera_factory().make_env(maps)
    for rollout_id in count():
        request = RolloutRequest(rollout_id, episode_count, PRETRAINING_STEP_COUNT, progress=1)
        epsilons = sample_epsilons(acting, request, rng)
        starts = engine.sample_start_states(maps, rng, episode_count)
        explore = EpsilonGreedy(acting, epsilons, env.spec.action_count, rng)
        yield run_rollout(network, env, starts.pose, explore)


def generate_noise_rollouts(episode_count: int, episode_length: int = 50) -> Iterator[Rollout]:
    """Yield rollouts of `episode_count` episodes of random pixels, so that no frame repeats."""
    rng = np.random.default_rng(SEED)
    frame_count = episode_count * (episode_length + 1)
    while True:
        frames = rng.integers(256, size=(frame_count, 32, 32, 3), dtype=np.uint8)
        episodes = Episodes(
            frame_ids=hash_frames(frames),
            lengths=np.full(episode_count, episode_length, np.int32),
            terminal=np.ones(episode_count, np.bool_),
            frame_indices=np.arange(frame_count, dtype=np.int32),
            actions=rng.integers(6, size=frame_count, dtype=np.uint8),
            rewards=rng.random(frame_count, np.float32),
        )
        yield Rollout(episodes, frames, make_dummy_outcomes(episode_count))


def make_dummy_outcomes(episode_count: int) -> Outcomes:
    """Return zeros as the outcomes of a synthetic rollout. The replay buffer does not read them."""
    flags = np.zeros(episode_count, np.bool_)
    return Outcomes(np.zeros(episode_count), flags, flags)


def sample_responses(
    config: Config, rollouts: list[Rollout], response_count: int
) -> list[SampleResponse]:
    """Insert `rollouts` into a new replay buffer, and sample `response_count` update groups.

    A learner must train on them in order, since each omits the frames that earlier ones carried.
    """
    replay = RunReplay(config)
    for rollout_id, rollout in enumerate(rollouts):
        send_rollout(rollout_id, rollout, replay.insert)
    return [replay.sample_group(last_id, None) for last_id in range(response_count)]


def count_steps(response: SampleResponse) -> int:
    """Return the number of steps in the batches of `response`, without padding."""
    return sum(int(batch.lengths.sum()) for batch in response.batches)
