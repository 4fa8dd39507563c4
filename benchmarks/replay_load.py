"""Load test of the replay process: python -m benchmarks.replay_load [KEY=VALUE ...]

The real replay buffer runs on Ray, pinned to one core, with the GPU settings for `seq`. Fake actors
insert recorded episodes at increasing rates, while this process samples as the learner would.
"""

import os
import sys
import time
from itertools import count, cycle
from typing import Any, cast

import numpy as np
import psutil
import ray
from numpy.typing import NDArray

from benchmarks.workloads import count_steps, make_dummy_outcomes
from memq.agent.actor import send_rollout
from memq.agent.rollout import Rollout
from memq.camera.frames import hash_frames
from memq.camera.protocol import Frames
from memq.camera.voxel import VoxelCamera
from memq.config.parsing import parse_overrides
from memq.config.resolution import resolve_config
from memq.config.schema import Config
from memq.distributed.local_ray import start_local_ray
from memq.replay.buffer import InsertRequest, PriorityUpdate
from memq.replay.episodes import Episodes
from memq.tasks.registry import load_maps
from memq.training.replay import RunReplay
from memq.world import engine
from memq.world.maps import MapSet

TARGET_STEP_RATES = (125_000, 250_000, 500_000, 1_000_000, 2_000_000)
DURATION_SECONDS = 8
# Like a trained agent's episodes: short, and mostly moving forward, so that few frames repeat.
EPISODE_LENGTH = 20
ACTION_PROBABILITIES = (0.15, 0.15, 0.05, 0.05, 0.5, 0.1)

ActorHandle = Any  # Ray generates a handle's methods at run time


class LazyFrames:
    """The frames at `poses`, rendered only when the replay buffer requests them."""

    def __init__(self, camera: VoxelCamera, poses: NDArray[np.int64]) -> None:
        self._camera = camera
        self._poses = poses

    def __getitem__(self, indices: NDArray[np.int64]) -> Frames:
        return self._camera.render(self._poses[indices])


class FakeActor:
    """Inserts recorded rollouts into `replay`, in a cycle."""

    def __init__(
        self, config: Config, maps: MapSet, worker_index: int, replay: ActorHandle
    ) -> None:
        rng = np.random.default_rng(worker_index)
        camera = VoxelCamera(maps)
        # The actors together record twice the replay's capacity. If their frames overflow its
        # frame table, evicted frames are sent again.
        rollout_count = 2 * config.replay.capacity // (config.acting.env_count * EPISODE_LENGTH)
        self._rollouts = cycle(
            [record_rollout(maps, camera, rng, config.envs_per_actor) for _ in range(rollout_count)]
        )
        self._rollout_ids = count(worker_index << 32)
        self._replay = replay

    def insert_rollouts(self, target_rate: float, duration_seconds: float) -> NDArray[np.float64]:
        """Insert up to `target_rate` steps per second. Return the steps and frames per second."""
        step_count = 0
        frame_count = 0
        start_time = time.monotonic()
        while (elapsed_seconds := time.monotonic() - start_time) < duration_seconds:
            time.sleep(max(0, step_count / target_rate - elapsed_seconds))
            rollout = next(self._rollouts)
            frame_count += send_rollout(next(self._rollout_ids), rollout, self._insert)
            step_count += int(rollout.episodes.lengths.sum())
        return np.array([step_count, frame_count]) / (time.monotonic() - start_time)

    def _insert(self, request: InsertRequest) -> NDArray[np.int64]:
        return ray.get(self._replay.insert.remote(request))


def record_rollout(
    maps: MapSet, camera: VoxelCamera, rng: np.random.Generator, episode_count: int
) -> Rollout:
    """Return `episode_count` episodes of random actions on `maps`."""
    state = engine.sample_start_states(maps, rng, episode_count)
    actions = rng.choice(6, (EPISODE_LENGTH + 1, episode_count), p=ACTION_PROBABILITIES)
    poses = []
    for step_actions in actions:
        poses.append(state.pose)
        state = engine.step(maps, state, step_actions)[0]
    unique_poses, pose_index_by_step = np.unique(np.transpose(poses).ravel(), return_inverse=True)
    frame_ids, pose_index_by_frame, frame_index_by_pose = np.unique(
        hash_frames(camera.render(unique_poses)), return_index=True, return_inverse=True
    )
    episodes = Episodes(
        frame_ids=frame_ids,
        lengths=np.full(episode_count, EPISODE_LENGTH, np.int32),
        terminal=np.ones(episode_count, np.bool_),
        frame_indices=frame_index_by_pose[pose_index_by_step].astype(np.int32),
        actions=actions.T.ravel().astype(np.uint8),
        rewards=np.zeros(actions.size, np.float32),
    )
    frames = LazyFrames(camera, unique_poses[pose_index_by_frame])
    return Rollout(episodes, cast(Frames, frames), make_dummy_outcomes(episode_count))


class FakeLearner:
    """Samples from `replay` and returns random priorities, without training."""

    def __init__(self, replay: ActorHandle) -> None:
        self._replay = replay
        self._last_response_id = 0

    def sample_groups(self, target_rate: float, duration_seconds: float) -> float:
        """Sample up to `target_rate` steps per second. Return the steps per second."""
        rng = np.random.default_rng(0)
        step_count = 0
        update = None
        start_time = time.monotonic()
        while (elapsed_seconds := time.monotonic() - start_time) < duration_seconds:
            time.sleep(max(0, step_count / target_rate - elapsed_seconds))
            response = ray.get(self._replay.sample_group.remote(self._last_response_id, update))
            self._last_response_id = response.response_id
            errors = rng.random(len(response.episode_ids), np.float32)
            update = PriorityUpdate(response.episode_ids, errors)
            step_count += count_steps(response)
        return step_count / (time.monotonic() - start_time)


def isolate_on_one_core(isolated_process: psutil.Process) -> None:
    """Pin `isolated_process` to one core, and the rest of this process tree to the other cores."""
    isolated_core, *other_cores = os.sched_getaffinity(0)
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        cores = [isolated_core] if process == isolated_process else other_cores
        for thread in process.threads():
            os.sched_setaffinity(thread.id, cores)


def main(overrides: list[str]) -> None:
    config = resolve_config({"task": "seq"}, parse_overrides(overrides), has_gpu=lambda: True)
    maps = load_maps("seq", "train", config.maps)
    replay: ActorHandle = ray.remote(RunReplay).options(num_cpus=0).remote(config)
    actor_class = ray.remote(FakeActor).options(num_cpus=0)
    actors: list[ActorHandle] = [
        actor_class.remote(config, maps, worker_index, replay)
        for worker_index in range(config.actors)
    ]
    ray.get([actor.__ray_ready__.remote() for actor in actors])
    replay_process = psutil.Process(ray.get(replay.__ray_call__.remote(lambda _: os.getpid())))
    isolate_on_one_core(replay_process)

    inserted_count = 0
    fill_seconds = 2
    while inserted_count < 1.2 * config.replay.capacity:
        futures = [actor.insert_rollouts.remote(np.inf, fill_seconds) for actor in actors]
        insert_rate, _ = np.sum(ray.get(futures), axis=0)
        inserted_count += fill_seconds * insert_rate

    print("Per second:\n     target    inserted  new frames     sampled     replay CPU")
    learner = FakeLearner(replay)
    for target_rate in TARGET_STEP_RATES:
        start_cpu_seconds = _get_cpu_seconds(replay_process)
        start_time = time.monotonic()
        actor_rate = target_rate / len(actors)
        futures = [actor.insert_rollouts.remote(actor_rate, DURATION_SECONDS) for actor in actors]
        sample_rate = learner.sample_groups(target_rate * config.replay.ratio, DURATION_SECONDS)
        insert_rate, frame_rate = np.sum(ray.get(futures), axis=0)
        cpu_seconds = _get_cpu_seconds(replay_process) - start_cpu_seconds
        utilization = cpu_seconds / (time.monotonic() - start_time)
        rates = target_rate, insert_rate, frame_rate, sample_rate
        print(*(f"{rate:11,.0f}" for rate in rates), f"{utilization:14.0%}")


def _get_cpu_seconds(process: psutil.Process) -> float:
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system


if __name__ == "__main__":
    with start_local_ray(cpus=1, gpus=0, store_bytes=2 << 30):
        main(sys.argv[1:])
