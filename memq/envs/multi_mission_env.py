"""`GridEnv` on a live game, for maps that do not fit in one mission."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memq.camera.cache import PassThroughCache
from memq.envs.base import StartIds
from memq.envs.grid_env import GridEnv
from memq.envs.map_scheduler import MapIndices, MapScheduler
from memq.envs.starts import find_candidate_maps, sample_start
from memq.minecraft.capture.cameras import LiveCamera
from memq.world import engine
from memq.world.engine import EnvState
from memq.world.maps import MapSet


class MultiMissionEnv(GridEnv):
    """Groups episodes by batch of maps, because a new mission takes over 10 s.

    Each method that chooses or orders starts also tells `camera` which maps to build together.
    """

    def __init__(self, maps: MapSet, camera: LiveCamera, episodes_per_mission: int) -> None:
        super().__init__(maps, PassThroughCache(camera))
        self._live_camera = camera
        self._scheduler = MapScheduler(camera.capacity, episodes_per_mission)

    def sample_starts(self, rng: np.random.Generator, count: int, level_count: int) -> StartIds:
        map_indices = self._sample_maps(rng, self.maps.active_indices[:level_count], count)
        return self._sample_start_states(rng, map_indices).pose

    def sample_reset_starts(
        self, rng: np.random.Generator, count: int, options: dict[str, Any], is_reseeded: bool
    ) -> list[EnvState]:
        if is_reseeded:
            self._scheduler.reset()
        if options.get("map") is not None:
            self._live_camera.batches = []  # so that it builds consecutive maps
            return super().sample_reset_starts(rng, count, options, is_reseeded)
        map_indices = self._sample_maps(rng, find_candidate_maps(self.maps, options), count)
        return [sample_start(self.maps, rng, options | {"map": index}) for index in map_indices]

    def plan_rollouts(self, starts: StartIds) -> list[NDArray[np.int64]]:
        """Return one rollout for each of `starts`, ordered so that each map is built once."""
        episodes_by_map: dict[int, list[int]] = {}
        for episode, map_index in enumerate(self.maps.get_map_index(starts).tolist()):
            episodes_by_map.setdefault(map_index, []).append(episode)
        self._live_camera.batches = [*batched(episodes_by_map, self._live_camera.capacity)]
        return [np.array([episode]) for group in episodes_by_map.values() for episode in group]

    def _sample_spare_starts(self, rng: np.random.Generator) -> EnvState:
        """Sample only for the episodes that have ended, since the batch depends on the others."""
        if self._spare_count:  # the previous `move` rejected its actions, and used none
            return EnvState(*self._spare_starts)
        has_ended = self._states[3].astype(np.bool_)
        running_maps = self.maps.get_map_index(self.poses[~has_ended]).tolist()
        ended_count = int(has_ended.sum())
        map_indices = self._sample_maps(rng, self.maps.active_indices, ended_count, running_maps)
        return self._sample_start_states(rng, map_indices)

    def _sample_maps(
        self,
        rng: np.random.Generator,
        candidates: MapIndices,
        count: int,
        running_maps: Sequence[int] = (),
    ) -> MapIndices:
        map_indices = self._scheduler.sample_maps(rng, candidates, count, running_maps)
        self._live_camera.batches = [self._scheduler.batch]
        return map_indices

    def _sample_start_states(self, rng: np.random.Generator, map_indices: MapIndices) -> EnvState:
        floor_indices = engine.sample_spawns(self.maps, rng, map_indices)
        quarter_turns = rng.integers(4, size=len(map_indices))
        return engine.make_start_state(self.maps, floor_indices, quarter_turns)
