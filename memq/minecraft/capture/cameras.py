"""The three Minecraft cameras: live, backed by the view file, and in memory.

Each `render` takes pose indices (N,) of the camera's maps and returns frames (N, height, width, 3).
"""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.camera.frames import FRAME_ID, MISSING
from memq.camera.protocol import Frames
from memq.errors import MemqError
from memq.minecraft.capture.capture_plan import CapturePlan
from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.client.managed_client import ManagedClient
from memq.minecraft.client.mission import count_maps_per_mission
from memq.world.maps import Map, MapSet


class LiveCamera:
    """Captures every frame from the game on request, without caching.

    Attributes:
        capacity: The number of maps that fit in one mission.
        batches: Groups of up to `capacity` map indices that will be rendered together. A mission
            that is started for one map of a batch also builds the others.
    """

    def __init__(self, maps: MapSet, client: ManagedClient) -> None:
        self.frame_shape = (*client.frame_size, 3)
        self.capacity = count_maps_per_mission(list(maps), client.settings.maps_per_mission)
        self.batches: list[Sequence[int]] = [
            *batched(np.unique(maps.active_indices).tolist(), self.capacity)
        ]
        self._maps = maps
        self._client = client
        self._loaded_indices: list[int] = []  # of the maps in the current mission

    def render(self, poses: NDArray[np.int64]) -> Frames:
        """Capture `poses`, those of the current mission first, since a new mission is slow."""
        maps = self._maps
        frames = np.empty((len(poses), *self.frame_shape), np.uint8)
        map_indices = maps.get_map_index(poses)
        queue = sorted(set(map_indices.tolist()), key=lambda i: i not in self._loaded_indices)
        for position, index in enumerate(queue):
            if index not in self._loaded_indices:
                # Maps that were just rendered have running episodes, so they are kept if they fit.
                missing_indices = queue[position:]
                self._load([*missing_indices, *queue, *self._find_batch(missing_indices)])
            slot = self._loaded_indices.index(index)
            offset = self._loaded_maps.get_poses(slot)[0] - maps.get_poses(index)[0]
            mask = map_indices == index
            frames[mask] = self._client.capture_frames(self._loaded_maps, poses[mask] + offset)
        return frames

    def _find_batch(self, map_indices: list[int]) -> Sequence[int]:
        """Return a batch with one of `map_indices`, or else the block of indices with the first."""
        for batch in self.batches:
            if not set(batch).isdisjoint(map_indices):
                return batch
        start = map_indices[0] // self.capacity * self.capacity
        return range(len(self._maps))[start : start + self.capacity]

    def _load(self, map_indices: list[int]) -> None:
        """Select the first `capacity` distinct `map_indices` for the next mission."""
        self._loaded_indices = sorted(list(dict.fromkeys(map_indices))[: self.capacity])
        self._loaded_maps = MapSet(list(self._maps.select(self._loaded_indices)))


class InMemoryCamera(NamedTuple):
    """Captured views in memory, for processes that may have neither the view file nor the game."""

    frames: Frames
    """The distinct frames, (frame_count, height, width, 3)."""
    frame_indices: NDArray[np.int32]
    """(pose_count,): each pose's index into `frames`, or `MISSING`."""

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        height, width, channels = self.frames.shape[1:]
        return height, width, channels

    def render(self, poses: NDArray[np.int64]) -> Frames:
        indices = self.frame_indices[poses]
        if (indices == MISSING).any():
            raise MemqError(f"the view at pose {poses[indices == MISSING][0]} was not captured")
        return self.frames.take(indices, axis=0)


class FileCamera:
    """Reads frames from the view file. If a map is missing, all its views are captured first."""

    def __init__(self, maps: MapSet, file: ViewFile, client: ManagedClient) -> None:
        self.frame_shape = file.frame_shape
        self._maps = maps
        self._file = file
        self._client = client
        self._frame_ids = np.zeros(maps.pose_count, FRAME_ID)
        self._is_loaded = np.zeros(len(maps), np.bool_)

    def render(self, poses: NDArray[np.int64]) -> Frames:
        map_indices = self._maps.get_map_index(poses)
        self._load_frame_ids(map_indices)
        return self._file.read_frames(self._frame_ids[poses], self._maps.select(map_indices))

    def load_in_memory(self, map_indices: NDArray[np.int64]) -> InMemoryCamera:
        """Return a camera that holds every view of the maps at `map_indices`."""
        self._load_frame_ids(map_indices)
        mask = np.isin(self._maps.get_map_index(np.arange(self._maps.pose_count)), map_indices)
        frame_indices = np.full(len(mask), MISSING, np.int32)
        unique_ids, frame_indices[mask] = np.unique(self._frame_ids[mask], return_inverse=True)
        frames = self._file.read_frames(unique_ids, self._maps.select(map_indices))
        return InMemoryCamera(frames, frame_indices)

    def _load_frame_ids(self, map_indices: NDArray[np.int64]) -> None:
        maps = self._maps
        if len(new_indices := np.unique(map_indices[~self._is_loaded[map_indices]])):
            self._capture_missing_maps(maps.select(new_indices))
            for index in new_indices:
                self._frame_ids[maps.get_poses(index)] = self._file.read_frame_ids(maps[index])
            self._is_loaded[new_indices] = True

    def _capture_missing_maps(self, grid_maps: Iterable[Map]) -> None:
        """Add `grid_maps` to the file, and stop the game once every active map is stored."""
        plan = CapturePlan(self._file, self._client.settings, grid_maps)
        if not plan.grid_maps:
            return
        plan.check_can_capture()
        for batch in plan.split_into_batches():
            for index, grid_map in enumerate(batch):
                frames = self._client.capture_frames(batch, batch.get_poses(index))
                assert self._client.self_test_frames is not None
                self._file.add(grid_map, frames, self._client.self_test_frames)
        if not self._file.find_missing_maps(self._maps.select(self._maps.active_indices)):
            self._client.close()
