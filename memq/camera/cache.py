"""The view cache: a camera wrapper that renders each pose once."""

import numpy as np
from numpy.typing import NDArray

from memq.camera.frames import FrameTable, hash_frames
from memq.camera.protocol import Camera, Frame, Frames


class ViewCache:
    """Caches up to `capacity` frames of `camera`. When it is full, it is cleared.

    Poses with identical frames share one slot of `table`.
    """

    caches_frames = True

    def __init__(self, camera: Camera, pose_count: int, capacity: int) -> None:
        self.camera = camera
        self.frame_shape = camera.frame_shape
        self.table = FrameTable(max(1, min(capacity, pose_count)), self.frame_shape)
        # Each pose's slot + 1. With 0 for a miss, the OS allocates no memory for untouched pages.
        self._entries = np.zeros(pose_count, np.int32)

    def render(self, poses: NDArray[np.int64]) -> Frames:
        """Return a copy of the frame of each of `poses`."""
        slots = self.get_frame_slots(poses)
        return self.table.frames.take(slots, axis=0)

    def render_one(self, pose: int) -> Frame:
        """Return a copy of the frame of `pose`. On a hit, it is faster than `render`."""
        entry = self._entries[pose]
        return self.table.frames[entry - 1].copy() if entry else self.render(np.array([pose]))[0]

    def get_frame_slots(self, poses: NDArray[np.int64]) -> NDArray[np.int32]:
        """Return the slots of `poses` in `table`. They are valid until the next call."""
        entries = self._entries.take(poses)
        if np.count_nonzero(entries) < len(entries):
            uncached = np.unique(poses[entries == 0])
            if len(self.table) + len(uncached) > self.table.capacity:
                uncached = np.unique(poses)
                self._reset(len(uncached))
            frames = self.camera.render(uncached)
            self._entries[uncached] = self.table.append(hash_frames(frames), frames) + 1
            entries = self._entries[poses]
        return entries - 1

    def _reset(self, min_capacity: int) -> None:
        self._entries = np.zeros(len(self._entries), np.int32)
        self.table.clear()
        if min_capacity > self.table.capacity:  # all frames of one call must fit
            self.table = FrameTable(min_capacity, self.frame_shape)


class PassThroughCache(ViewCache):
    """Has the interface of `ViewCache`, but renders every requested pose on every call."""

    caches_frames = False

    def __init__(self, camera: Camera) -> None:
        super().__init__(camera, pose_count=0, capacity=1)

    def render_one(self, pose: int) -> Frame:
        return self.render(np.array([pose]))[0]

    def get_frame_slots(self, poses: NDArray[np.int64]) -> NDArray[np.int32]:
        self._reset(len(poses))
        frames = self.camera.render(poses)
        return self.table.append(hash_frames(frames), frames).astype(np.int32)
