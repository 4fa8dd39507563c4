"""The prioritized replay buffer, and the messages that it exchanges with actors and the learner."""

import json
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.camera.frames import MISSING
from memq.camera.protocol import Frames
from memq.replay.episode_store import EpisodeStore
from memq.replay.episodes import Episodes
from memq.replay.samplers import Sampler
from memq.replay.sum_tree import SumTree

BLACK_FRAME_SLOT = -1
"""The slot of the frames before an episode's start. Arrays that it indexes have one extra entry."""
_RECENT_KEY_COUNT = 4096  # far more insert requests than can be in flight at once


class InsertRequest(NamedTuple):
    """An actor's request to store episodes."""

    key: int
    """An idempotency key: a repeat of an accepted request is ignored, so retries are safe."""
    episodes: bytes
    """The result of `Episodes.to_bytes`."""
    attached_indices: NDArray[np.int64]
    """The frames in `pixels`, as ascending indices into `Episodes.frame_ids`."""
    pixels: Frames


class Batch[Array](NamedTuple):
    """Sequences of steps from episodes, sorted by decreasing length, as arrays or tensors.

    Entries past the end of a sequence are padding, with arbitrary values. `history` is the
    number of frames that precede the first trained step.
    """

    slots: Array
    """(distinct frames,) int64: the slot of each frame in the frame table."""
    frame_indices: Array
    """(batch, history + steps + 1) int64: each step's frame, as an index into `slots`."""
    actions: Array
    """(batch, steps) int64."""
    rewards: Array
    """(batch, steps) float32."""
    lengths: Array
    """(batch,) int64: the number of trained steps."""
    terminal: Array
    """(batch,) bool: whether the sequence's last step reached a terminal state."""
    timed_out: Array
    """(batch,) bool: whether the sequence's last step reached the step limit."""
    importance_weights: Array
    """(batch,) float32: the weight of each sequence in the loss."""


class SampleResponse(NamedTuple):
    """Batches for the learner, with those of their frames that its frame cache is missing."""

    response_id: int
    """Counts the responses from 1. The learner acknowledges it in its next `fetch`."""
    batches: list[Batch]
    episode_ids: NDArray[np.int64]
    """The episode of each sequence, concatenated over `batches`."""
    slots: NDArray[np.int64]
    """The frame table slots of `pixels`."""
    pixels: Frames


class PriorityUpdate(NamedTuple):
    """The learner's TD error magnitude for each sequence of a `SampleResponse`."""

    episode_ids: NDArray[np.int64]
    errors: NDArray[np.float32]


class ReplayBuffer:
    """Samples batches from `store` by priority. Leaf i of `tree` is the priority of row i."""

    def __init__(self, store: EpisodeStore, sampler: Sampler, seed: int) -> None:
        self.store = store
        self.sampler = sampler
        self.tree = SumTree(store.episode_capacity)
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._accepted_keys: deque[int] = deque(maxlen=_RECENT_KEY_COUNT)
        self._response_count = 0
        self._is_slot_sent = np.zeros(store.table.capacity, np.bool_)
        self._slot_positions = np.zeros(store.table.capacity + 1, np.int64)

    def insert(self, request: InsertRequest) -> NDArray[np.int64]:
        """Store the episodes of `request` if each of their frames is stored or attached.

        Otherwise store nothing. Return the missing frames, as indices into `Episodes.frame_ids`.
        """
        if request.key in self._accepted_keys:
            return np.empty(0, np.int64)
        store = self.store
        episodes = Episodes.from_bytes(request.episodes)
        slots = store.table.find_slots(episodes.frame_ids)
        new_indices = np.flatnonzero(slots == MISSING)
        missing_indices = np.setdiff1d(new_indices, request.attached_indices, assume_unique=True)
        if len(missing_indices):
            return missing_indices

        previous_oldest_id = store.oldest_id
        pixels = request.pixels[np.searchsorted(request.attached_indices, new_indices)]
        self._is_slot_sent[store.add(episodes, slots, pixels)] = False
        self.tree.set(store.get_rows(previous_oldest_id, store.oldest_id), 0)
        new_rows = store.get_rows(store.next_id - len(episodes.lengths), store.next_id)
        self.tree.set(new_rows, self.sampler.compute_initial_priorities(episodes.lengths))
        self._accepted_keys.append(request.key)
        return missing_indices

    def fetch(
        self,
        batch_count: int,
        batch_size: int,
        last_response_id: int,
        priority_update: PriorityUpdate | None = None,
    ) -> SampleResponse:
        """Apply `priority_update`, then sample `batch_count` batches of `batch_size` sequences.

        Sampling is stratified: a batch has one sample from each of `batch_size` equal intervals
        of the total priority.

        `last_response_id` identifies the last response that the learner received, or is 0. If that
        is not the last one sent, a response was lost or the learner restarted, so frames are sent
        again.
        """
        if priority_update:
            self._update_priorities(*priority_update)
        if last_response_id != self._response_count:
            self._is_slot_sent[:] = False
        self._response_count += 1

        offsets = self._rng.random((batch_count, batch_size))
        rows = self.tree.find((np.arange(batch_size) + offsets) / batch_size)
        longest_first = np.argsort(-self.store.lengths[rows], kind="stable")
        rows = np.take_along_axis(rows, longest_first, axis=1)
        batches = [self._make_batch(batch_rows) for batch_rows in rows]
        episode_ids = self.store.get_episode_ids(rows.ravel())

        slots = np.concatenate([batch.slots for batch in batches])
        is_missing = (slots != BLACK_FRAME_SLOT) & ~self._is_slot_sent[slots]
        slots, _ = self._deduplicate(slots[is_missing])
        self._is_slot_sent[slots] = True
        pixels = self.store.table.frames.take(slots, axis=0)
        return SampleResponse(self._response_count, batches, episode_ids, slots, pixels)

    def reseed(self, stream_id: int) -> None:
        """Switch to the random stream that the buffer's seed and `stream_id` determine."""
        self._rng = np.random.default_rng([self._seed, stream_id])

    def get_state(self) -> dict[str, Any]:
        """Return the arrays of `replay.npz` by their stored keys. They are views, not copies."""
        rows = self.store.get_rows(self.store.oldest_id, self.store.next_id)
        return self.store.get_state() | {
            "priorities": self.tree.get(rows),
            "largest_error": np.array(self.sampler.max_error),
            "rng": np.array(json.dumps(self._rng.bit_generator.state)),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Restore `state`, from `get_state`, into an empty buffer.

        Raise ValueError, and change nothing, if `state` was saved with a different capacity.
        """
        self.store.set_state(state)
        rows = self.store.get_rows(self.store.oldest_id, self.store.next_id)
        self.tree.set(rows, state["priorities"])
        self.sampler.max_error = float(state["largest_error"])
        self._rng.bit_generator.state = json.loads(str(state["rng"]))

    def _update_priorities(self, episode_ids: NDArray[np.int64], errors: NDArray) -> None:
        if not np.isfinite(errors).all():
            raise ValueError("a TD error in priority_update is not finite")
        is_stored = episode_ids >= self.store.oldest_id
        rows = episode_ids[is_stored] % self.store.episode_capacity
        priorities = self.sampler.compute_priorities(errors[is_stored], self.store.lengths[rows])
        self.tree.set(rows, priorities)

    def _make_batch(self, rows: NDArray[np.int64]) -> Batch:
        """Build a batch with one sequence from the episode in each of `rows`.

        Padding repeats a sequence's last frame, so that it adds no frames to encode.
        """
        store = self.store
        history = self.sampler.history_length
        starts, lengths, importance_weights = self.sampler.sample_slices(
            store.lengths[rows], self.tree.get(rows), self._rng
        )
        ends = starts + lengths
        steps = np.minimum(starts[:, None] + np.arange(-history, lengths.max() + 1), ends[:, None])
        ring_indices = store.starts[rows, None] % store.step_capacity + steps
        step_slots = store.slots.take(ring_indices, mode="wrap").astype(np.int64)
        if history:
            step_slots[steps < 0] = BLACK_FRAME_SLOT
        slots, frame_indices = self._deduplicate(step_slots.ravel())
        trained_indices = ring_indices[:, history:-1]
        ends_episode = ends == store.lengths[rows]
        return Batch(
            slots,
            frame_indices.reshape(steps.shape),
            store.actions.take(trained_indices, mode="wrap").astype(np.int64),
            store.rewards.take(trained_indices, mode="wrap"),
            lengths.astype(np.int64),
            ends_episode & store.terminal[rows],
            ends_episode & ~store.terminal[rows],
            importance_weights.astype(np.float32),
        )

    def _deduplicate(self, slots: NDArray[np.int64]) -> tuple[NDArray, NDArray]:
        """Return `np.unique(slots, return_inverse=True)`, but unsorted, in a third of the time.

        Scattering the positions by slot leaves one representative position for each distinct slot.
        """
        self._slot_positions[slots] = positions = np.arange(len(slots))
        representatives = self._slot_positions.take(slots)
        unique_positions = np.flatnonzero(representatives == positions)
        positions[unique_positions] = np.arange(len(unique_positions))
        return slots.take(unique_positions), positions.take(representatives)
