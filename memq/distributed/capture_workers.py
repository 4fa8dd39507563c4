"""Captures views in parallel: each worker drives one game, and this process writes the file."""

import contextlib
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import ray

from memq.camera.protocol import Frames
from memq.distributed.connection import ensure_ray
from memq.distributed.placement import CORES_PER_GAME, STORE_BYTES, check_capacity
from memq.distributed.worker_pool import CallDispatcher, RemoteCall, WorkerPool
from memq.errors import MemqError
from memq.minecraft.capture.capture_plan import CapturePlan
from memq.minecraft.client.managed_client import ManagedClient
from memq.minecraft.settings import MinecraftSettings
from memq.world.maps import MapSet


class CaptureWorker:
    """The Ray actor that drives one game."""

    def __init__(self, settings: MinecraftSettings, size: tuple[int, int], index: int) -> None:
        """`size` is the frames' (height, width), and `index` is this worker's in the pool."""
        self._client = ManagedClient(settings, size, index)

    def warm_up(self) -> str:
        return ray.util.get_node_ip_address()

    def capture_frames(self, batch: MapSet, index: int) -> tuple[Frames, Frames | None]:
        """Return every view of the map `batch[index]`, and the game's self-test frames."""
        frames = self._client.capture_frames(batch, batch.get_poses(index))
        return frames, self._client.self_test_frames

    def close(self) -> None:
        self._client.close()


def capture_in_parallel(
    plan: CapturePlan, game_count: int, is_cluster: bool, on_progress: Callable[[int], None]
) -> None:
    """Capture every map of `plan` in up to `game_count` games. One working game is sufficient.

    After each map, `on_progress` is called with the count of views captured so far.
    """
    game_count = min(game_count, len(plan.grid_maps))
    settings = plan.settings
    waiting = deque((batch, 0) for batch in plan.split_into_batches(game_count))
    attempt_seconds = settings.launch_timeout_seconds + 4 * settings.mission_timeout_seconds
    view_count = 0

    def submit_map(worker_index: int, batch: MapSet, index: int) -> None:
        on_done = partial(store_map, worker_index, batch, index)
        on_lost = partial(waiting.appendleft, (batch, index))
        call = RemoteCall("capture_frames", (batch, index), on_done, on_lost)
        capture_seconds = batch[index].pose_count * settings.step_timeout_seconds
        pool.send(worker_index, call, settings.attempts * attempt_seconds + capture_seconds)

    def store_map(worker_index: int, batch: MapSet, index: int, result: tuple) -> None:
        nonlocal view_count
        if index + 1 < len(batch):  # this game has already built the rest of the batch
            submit_map(worker_index, batch, index + 1)
        elif not waiting:
            pool.actors[worker_index].close.remote()
        frames, self_test_frames = result
        plan.file.add(batch[index], frames, self_test_frames)
        view_count += len(frames)
        on_progress(view_count)

    cpu_count = 1 if settings.attach else CORES_PER_GAME
    options = {"num_cpus": cpu_count, "scheduling_strategy": "SPREAD"}
    worker_class: Any = ray.remote(CaptureWorker).options(**options)
    make_worker = partial(worker_class.remote, settings, plan.file.frame_shape[:2])
    dispatcher = CallDispatcher()
    pool = WorkerPool(dispatcher, make_worker, is_cluster, (MemqError, OSError))
    with ensure_ray(game_count * CORES_PER_GAME, 0, STORE_BYTES["cpu"]), contextlib.closing(pool):
        if is_cluster:
            check_capacity(game_count, options, None)
        for worker_index in range(game_count):
            pool.start_worker(worker_index)
        while waiting or pool.busy_count:
            while waiting and pool.idle:
                submit_map(pool.idle[0], *waiting.popleft())
            dispatcher.wait(1)
            pool.replace_timed_out()
