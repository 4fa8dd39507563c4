"""Throughput of the built-in renderer and the Gymnasium environments, on one core."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import cast

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from benchmarks.peers.miniworld_maze import open_miniworld
from benchmarks.timing import ResultRow, Workload, compare_rates, limit_cores, measure_rates
from memq.camera.voxel import VoxelCamera
from memq.tasks.registry import load_maps
from memq.world.settings import MapSettings

CACHED_MAPS = MapSettings(train=100)  # few enough that all their views fit in the view cache
WARMUP_STEP_COUNT = 1_000_000


def run_benchmark(output_directory: Path) -> Iterator[ResultRow]:
    """Yield the results. This part trains nothing, so `output_directory` is unused."""
    rng = np.random.default_rng(0)
    maps = load_maps("seq", "large", MapSettings())
    with limit_cores(1):
        for size in 32, 64:
            camera = VoxelCamera(maps, size, size)
            env = gymnasium.make("memq:memq/Seq-v0", maps=CACHED_MAPS, width=size, height=size)
            with open_miniworld(size) as miniworld_env:
                render_rate, step_rate, miniworld_rate = measure_rates(
                    partial(_render_random_poses, camera, maps.pose_count, rng),
                    _make_step_workload(env, WARMUP_STEP_COUNT // 4),
                    _make_step_workload(miniworld_env, 0),
                )
            title = f"Rendering, {size} × {size}"
            yield compare_rates(title, render_rate, "MiniWorld", miniworld_rate)
            title = f"One environment, {size} × {size}, cached views"
            yield compare_rates(title, step_rate, "MiniWorld", miniworld_rate)
        for env_name, map_settings in ("IMaze", None), ("Seq", CACHED_MAPS):
            for env_count in 256, 4096:
                envs = gymnasium.make_vec(f"memq:memq/{env_name}-v0", env_count, maps=map_settings)
                step_rate, copy_rate = _measure_vector_env(envs, rng)
                title = f"{env_count:,} environments of {env_name}, cached views"
                yield compare_rates(title, step_rate, "array copy", copy_rate)


def _render_random_poses(camera: VoxelCamera, pose_count: int, rng: np.random.Generator) -> int:
    return len(camera.render(rng.integers(pose_count, size=256)))


def _make_step_workload(env: gymnasium.Env, warmup_step_count: int) -> Workload:
    """Return a workload that takes random actions in `env`, and resets it as needed."""
    env.reset(seed=0)
    action_count = cast(Discrete, env.action_space).n
    actions = cycle(np.random.default_rng(0).integers(action_count, size=99_991).tolist())

    def run_steps(step_count: int = 100) -> int:
        for _ in range(step_count):
            _, _, terminated, truncated, _ = env.step(next(actions))
            if terminated or truncated:
                env.reset()
        return step_count

    run_steps(warmup_step_count)
    return run_steps


def _measure_vector_env(envs: gymnasium.vector.VectorEnv, rng: np.random.Generator) -> list[float]:
    """Return the frames per second of stepping `envs`, and of only copying a batch of frames."""
    frames, _ = envs.reset(seed=0)
    action_count = cast(Discrete, envs.single_action_space).n
    actions = cycle(rng.integers(action_count, size=(997, len(frames))))
    for _ in range(WARMUP_STEP_COUNT // len(frames)):
        envs.step(next(actions))
    return measure_rates(
        lambda: len(envs.step(next(actions))[0]), lambda: len(frames.copy()), sample_seconds=0.2
    )
