"""A ring buffer of episodes whose steps refer to a table of distinct frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memq.camera.frames import MISSING, FrameTable
from memq.camera.protocol import Frames
from memq.errors import InputError
from memq.replay.episodes import Episodes

_STORED_ARRAYS = {
    "references": "reference_counts", "slots": "slots", "actions": "actions", "rewards": "rewards",
    "starts": "starts", "lengths": "lengths", "terminal": "terminal",
}  # fmt: skip
"""The attribute for each array's key in `replay.npz`. The keys are a stored format."""
_STORED_COUNTERS = {
    "oldest": "oldest_id", "next_serial": "next_id",
    "_oldest_step": "_oldest_step", "_next_step": "_next_step",
}  # fmt: skip
"""The attribute for each counter's key in `replay.npz`. The keys are a stored format."""


class EpisodeStore:
    """Holds the episodes whose ids are in `range(oldest_id, next_id)`.

    Episodes and steps are numbered consecutively from the first ever stored. `slots`, `actions`
    and `rewards` are indexed by step number modulo `step_capacity`. `starts`, `lengths` and
    `terminal` are indexed by *row*: episode id modulo `episode_capacity`.

    A frame keeps its slot in `table` while any step refers to it, and after that until the slot
    is reused.
    """

    def __init__(
        self, step_capacity: int, frame_capacity: int, frame_shape: tuple[int, int, int]
    ) -> None:
        self.table = FrameTable(frame_capacity, frame_shape)
        self.reference_counts = np.zeros(frame_capacity, np.int32)

        self.step_capacity = step_capacity
        self.slots = np.zeros(step_capacity, np.int32)
        self.actions = np.zeros(step_capacity, np.uint8)
        self.rewards = np.zeros(step_capacity, np.float32)
        self._oldest_step = self._next_step = 0

        self.episode_capacity = step_capacity // 2  # the shortest episode has two frames
        self.starts = np.zeros(self.episode_capacity, np.int64)
        self.lengths = np.zeros(self.episode_capacity, np.int32)
        self.terminal = np.zeros(self.episode_capacity, np.bool_)
        self.oldest_id = self.next_id = 0

    def __len__(self) -> int:
        return self.next_id - self.oldest_id

    def get_rows(self, start_id: int, end_id: int) -> NDArray[np.int64]:
        """Return the rows of the episodes with ids in `range(start_id, end_id)`."""
        return np.arange(start_id, end_id) % self.episode_capacity

    def get_episode_ids(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the ids of the episodes in `rows`."""
        return self.oldest_id + (rows - self.oldest_id) % self.episode_capacity

    def add(self, episodes: Episodes, slots: NDArray[np.int64], pixels: Frames) -> NDArray:
        """Store `episodes`, evicting the oldest as needed, and return the slots of the new frames.

        `slots` is `table.find_slots(episodes.frame_ids)`. `pixels` holds the MISSING frames.
        """
        step_count = len(episodes.frame_indices)
        if step_count > self.step_capacity or len(slots) > self.table.capacity:
            raise InputError(
                f"one rollout ({step_count:,} steps, {len(slots):,} frames) does not fit the replay"
                " buffer; raise replay.capacity or replay.megabytes, or lower acting.env_count"
            )
        # Count the new references first, so that eviction cannot free the frames that they use.
        is_new = slots == MISSING
        use_counts = np.bincount(episodes.frame_indices, minlength=len(slots)).astype(np.int32)
        self.reference_counts[slots[~is_new]] += use_counts[~is_new]
        self._evict_before(self._next_step + step_count - self.step_capacity)
        new_slots = self._allocate_slots(len(pixels))
        self.table.put(new_slots, episodes.frame_ids[is_new], pixels)
        self.reference_counts[new_slots] = use_counts[is_new]
        slots = slots.copy()
        slots[is_new] = new_slots

        ring_indices = self._get_ring_indices(self._next_step, self._next_step + step_count)
        self.slots[ring_indices] = slots[episodes.frame_indices]
        self.actions[ring_indices] = episodes.actions
        self.rewards[ring_indices] = episodes.rewards
        rows = self.get_rows(self.next_id, self.next_id + len(episodes.lengths))
        self.starts[rows] = self._next_step + np.cumsum(episodes.lengths + 1) - episodes.lengths - 1
        self.lengths[rows] = episodes.lengths
        self.terminal[rows] = episodes.terminal
        self._next_step += step_count
        self.next_id += len(rows)
        return new_slots

    def get_state(self) -> dict[str, Any]:
        """Return the store's arrays by their stored keys. They are views, not copies."""
        attributes = _STORED_ARRAYS | _STORED_COUNTERS
        return {key: np.asarray(getattr(self, name)) for key, name in attributes.items()} | {
            "ids": self.table.ids[: len(self.table)],
            "frames": self.table.frames[: len(self.table)],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Restore `state` into an empty store. Raise ValueError if the capacities differ."""
        for key, name in _STORED_ARRAYS.items():
            if state[key].shape != (shape := getattr(self, name).shape):
                raise ValueError(f"state[{key!r}] has shape {state[key].shape}, expected {shape}")
        self.table.put(np.arange(len(state["ids"])), state["ids"], state["frames"])
        vars(self).update({name: state[key].copy() for key, name in _STORED_ARRAYS.items()})
        vars(self).update({name: int(state[key]) for key, name in _STORED_COUNTERS.items()})

    def _get_ring_indices(self, start_step: int, end_step: int) -> NDArray[np.int64]:
        return np.arange(start_step, end_step) % self.step_capacity

    def _evict_before(self, step: int) -> None:
        """Evict the episodes that start before the step number `step`."""
        start_step = self._oldest_step
        while self._oldest_step < min(step, self._next_step):
            self._oldest_step += int(self.lengths[self.oldest_id % self.episode_capacity]) + 1
            self.oldest_id += 1
        released_slots = self.slots[self._get_ring_indices(start_step, self._oldest_step)]
        np.subtract.at(self.reference_counts, released_slots, np.int32(1))

    def _allocate_slots(self, count: int) -> NDArray[np.int64]:
        """Return `count` unreferenced slots, evicting episodes as needed.

        The lowest slots are used first, so that few pages of the table become resident. Evicting a
        step frees at most one slot, and the eviction stride doubles to limit the number of scans.
        """
        reference_counts = self.reference_counts[: len(self.table) + count]
        stride = 1
        while len(free_slots := np.flatnonzero(reference_counts == 0)) < count:
            self._evict_before(self._oldest_step + max(stride, count - len(free_slots)))
            stride *= 2
        return free_slots[:count]
