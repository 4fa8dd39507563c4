"""Samples the maps of episodes when only a few maps can be loaded, and loading is slow."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MapIndices = NDArray[np.int64]


class MapScheduler:
    """Stays on one batch of up to `capacity` maps for at least `episodes_per_batch` episodes.

    A *pass* shuffles the candidate maps, splits them into batches, and gives every map the same
    number of episodes. A *round* is one episode on each map of the batch, in random order. So every
    map is equally likely in each episode, and the counts are equal after each pass.

    All randomness comes from the `rng` arguments. Actors and resumed runs pass different
    generators, so they visit the maps in independent orders, with no shared or saved state.
    """

    def __init__(self, capacity: int, episodes_per_batch: int) -> None:
        self._capacity = capacity
        self._episodes_per_batch = episodes_per_batch
        self.reset()

    def reset(self) -> None:
        """Discard the current pass, so that later samples depend only on their `rng`."""
        self.batch: list[int] = []
        """The indices of the maps that episodes currently start on."""
        self._pass_candidates: MapIndices = np.empty(0, np.int64)
        self._pending_batches: list[MapIndices] = []
        self._rounds_per_batch = 0
        self._episodes_left = 0
        self._round: list[int] = []

    def sample_maps(
        self,
        rng: np.random.Generator,
        candidates: MapIndices,
        count: int,
        running_maps: Sequence[int] = (),
    ) -> MapIndices:
        """Return one of `candidates` for each of `count` episodes that start together.

        `running_maps` has the map of each episode that continues. With concurrent episodes, those
        on the previous batch need it loaded too. So a batch then takes half of the capacity, and
        gets additional rounds until no episode is left on an earlier one.

        If `candidates` changes, as in a curriculum, the next batch begins a new pass.
        """
        is_concurrent = count + len(running_maps) > 1
        batch_size = max(1, self._capacity // 2) if is_concurrent else self._capacity
        allowed_maps = set(candidates.tolist())
        maps_in_use = set(running_maps)
        map_indices = np.empty(count, np.int64)
        self._round = [index for index in self._round if index in allowed_maps]
        for episode in range(count):
            if not self._round:
                is_finished = self._episodes_left <= 0 and maps_in_use.issubset(self.batch)
                if is_finished or allowed_maps.isdisjoint(self.batch):
                    self._begin_batch(rng, candidates, batch_size)
                order = rng.permutation(self.batch).tolist()
                self._round = [index for index in order if index in allowed_maps]
            map_indices[episode] = map_index = self._round.pop()
            maps_in_use.add(map_index)
            self._episodes_left -= 1
        return map_indices

    def _begin_batch(self, rng: np.random.Generator, candidates: MapIndices, size: int) -> None:
        if not self._pending_batches or not np.array_equal(candidates, self._pass_candidates):
            batch_count = math.ceil(len(candidates) / size)
            self._pass_candidates = candidates
            self._pending_batches = np.array_split(rng.permutation(candidates), batch_count)
            min_size = len(candidates) // batch_count
            self._rounds_per_batch = math.ceil(self._episodes_per_batch / min_size)
        self.batch = self._pending_batches.pop().tolist()
        self._episodes_left = self._rounds_per_batch * len(self.batch)
