"""Opens the camera that the settings name. No module above this one depends on which it is."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memq.camera.cache import PassThroughCache, ViewCache
from memq.camera.frames import compute_frame_capacity
from memq.camera.protocol import Camera
from memq.camera.resource_packs import load_textures
from memq.camera.settings import CameraSettings
from memq.camera.textures import TextureSet
from memq.camera.voxel import VoxelCamera
from memq.envs.grid_env import GridEnv
from memq.envs.multi_mission_env import MultiMissionEnv
from memq.minecraft.capture.cameras import FileCamera, InMemoryCamera, LiveCamera
from memq.minecraft.capture.capture_plan import CapturePlan
from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.client.managed_client import ManagedClient
from memq.minecraft.client.mission import count_maps_per_mission
from memq.minecraft.requirements import check_launch_requirements
from memq.minecraft.settings import MinecraftSettings
from memq.world.maps import Map, MapSet


class CameraFactory:
    """All its cameras share one game, which starts only if a frame needs it."""

    def __init__(
        self,
        camera: CameraSettings,
        minecraft: MinecraftSettings | None = None,
        worker_index: int = 0,
    ) -> None:
        self._camera = camera
        self._minecraft = minecraft or MinecraftSettings()
        self._size = camera.height, camera.width
        self.is_live = camera.kind == "minecraft" and not self._minecraft.cache
        self.uses_view_file = camera.kind == "minecraft" and self._minecraft.cache
        self._game = ManagedClient(self._minecraft, self._size, worker_index)
        self._file = ViewFile(self._minecraft, self._size)

    @cached_property
    def textures(self) -> TextureSet:
        """Those of `camera.textures`. They are read on first use: other nodes lack the files."""
        return load_textures(self._camera.textures)

    def open(
        self, maps: MapSet, views: InMemoryCamera | None = None, textures: TextureSet | None = None
    ) -> ViewCache:
        """Return a cached camera on `maps`.

        If given, `views` replaces the view file, and `textures` replaces `camera.textures`.
        """
        if self.is_live:
            return PassThroughCache(LiveCamera(maps, self._game))
        camera: Camera
        if self.uses_view_file:
            camera = FileCamera(maps, self._file, self._game) if views is None else views
        else:
            camera = VoxelCamera(maps, *self._size, textures=textures or self.textures)
        capacity = compute_frame_capacity(self._camera.cache_megabytes, camera.frame_shape)
        return ViewCache(camera, maps.pose_count, capacity)

    def make_env(
        self, maps: MapSet, views: InMemoryCamera | None = None, textures: TextureSet | None = None
    ) -> GridEnv:
        """Return an environment on `maps`, seen through the camera that `open` returns."""
        cache = self.open(maps, views, textures)
        camera = cache.camera
        if isinstance(camera, LiveCamera) and len(maps.active_indices) > camera.capacity:
            return MultiMissionEnv(maps, camera, self._minecraft.episodes_per_mission)
        return GridEnv(maps, cache)

    def plan_capture(self, grid_maps: Iterable[Map]) -> CapturePlan:
        """Return the views of `grid_maps` that the view file lacks: none, if no file is used."""
        return CapturePlan(self._file, self._minecraft, grid_maps if self.uses_view_file else ())

    def check_renderable(self, grid_maps: Iterable[Map], is_cluster: bool = False) -> None:
        """Raise now, with instructions, if rendering `grid_maps` would fail later."""
        if self.uses_view_file:
            self.plan_capture(grid_maps).check_can_capture(is_cluster=is_cluster)
        elif self.is_live:
            count_maps_per_mission(list(grid_maps), 1)
            if not self._minecraft.attach:
                check_launch_requirements()

    def load_in_memory(self, maps: MapSet, indices: NDArray[np.int64]) -> InMemoryCamera | None:
        """Return the `views` with which another process can `open` the `maps` at `indices`."""
        if not self.uses_view_file:
            return None
        return FileCamera(maps, self._file, self._game).load_in_memory(indices)

    def warm_up(self) -> None:
        """Launch the game now if every step needs it."""
        if self.is_live:
            self._game.start()

    def close(self) -> None:
        self._game.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
