"""Content-addressed frames, so that each distinct frame is stored, sent and encoded once."""

from itertools import repeat

import numpy as np
import xxhash
from numpy.typing import NDArray

from memq.camera.protocol import Frames

FRAME_ID = np.dtype("V16")
FrameIds = NDArray[np.void]
"""128-bit hashes of pixels."""

MISSING = -1


def hash_frames(frames: Frames) -> FrameIds:
    """Return the id of each of `frames`."""
    digests = map(xxhash.xxh3_128_digest, np.ascontiguousarray(frames))
    return np.frombuffer(b"".join(digests), FRAME_ID)


def compute_frame_capacity(megabytes: int, frame_shape: tuple[int, int, int]) -> int:
    """Return how many frames of `frame_shape` fit in `megabytes` MiB."""
    return (megabytes << 20) // int(np.prod(frame_shape))


class FrameTable:
    """A fixed number of frame slots, with an index by frame id. The caller decides what to evict.

    The OS allocates zeroed memory on the first write, so unused slots take none.
    """

    def __init__(self, capacity: int, frame_shape: tuple[int, int, int]) -> None:
        self.frames = np.zeros((capacity, *frame_shape), np.uint8)
        self.ids = np.zeros(capacity, FRAME_ID)
        self._slots: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def capacity(self) -> int:
        return len(self.ids)

    def find_slots(self, ids: FrameIds) -> NDArray[np.int64]:
        """Return the slot of each of `ids`, or `MISSING`."""
        slots = map(self._slots.get, ids.tolist(), repeat(MISSING))
        return np.fromiter(slots, np.int64, len(ids))

    def put(self, slots: NDArray[np.int64], ids: FrameIds, frames: Frames) -> None:
        """Store `frames`, which must not be in the table, and evict the contents of `slots`."""
        for old_id in self.ids[slots].tolist():
            self._slots.pop(old_id, None)
        self.ids[slots] = ids
        self.frames[slots] = frames
        self._slots.update(zip(ids.tolist(), slots.tolist(), strict=True))

    def append(self, ids: FrameIds, frames: Frames) -> NDArray[np.int64]:
        """Store new `frames` in the next free slots, which must suffice. Return all their slots."""
        old_count = len(self)
        slots = np.array([self._slots.setdefault(key, len(self._slots)) for key in ids.tolist()])
        is_new = slots >= old_count
        self.ids[slots[is_new]] = ids[is_new]
        self.frames[slots[is_new]] = frames[is_new]
        return slots

    def clear(self) -> None:
        self._slots.clear()
