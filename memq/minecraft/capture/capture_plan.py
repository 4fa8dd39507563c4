"""Finds the views that are missing from the view file, and estimates the cost of capturing them."""

import math
from collections.abc import Iterable

from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.client.mission import count_maps_per_mission
from memq.minecraft.install.discovery import LaunchError
from memq.minecraft.requirements import check_launch_requirements
from memq.minecraft.settings import MinecraftSettings
from memq.world.maps import Map, MapSet

# MineRL's users report 20 to 57 steps per second without a GPU, and a view takes 2.3 steps.
ASSUMED_VIEWS_PER_SECOND = 10
_FRAME_OVERHEAD_BYTES = 80  # the frame id, in its map's row and in two indexes


class CapturePlan:
    """The subset of `grid_maps` that is missing from `file`, and the number of its views."""

    def __init__(
        self, file: ViewFile, settings: MinecraftSettings, grid_maps: Iterable[Map]
    ) -> None:
        self.file = file
        self.settings = settings
        self.grid_maps = file.find_missing_maps(grid_maps)
        self.view_count = sum(grid_map.pose_count for grid_map in self.grid_maps)

    def split_into_batches(self, game_count: int = 1) -> list[MapSet]:
        """Split the maps into one batch per mission, small enough to occupy `game_count` games."""
        map_count = len(self.grid_maps)
        capacity = count_maps_per_mission(self.grid_maps, self.settings.maps_per_mission)
        batch_count = min(map_count, game_count * math.ceil(map_count / (game_count * capacity)))
        return [MapSet(self.grid_maps[start::batch_count]) for start in range(batch_count)]

    def check_can_capture(self, is_cluster: bool = False) -> None:
        """Raise early if a map is too large, no game can be launched, or the file is read-only.

        On a cluster, skip the launch check: the nodes that run the games report their own errors.
        """
        if not self.grid_maps:
            return
        count_maps_per_mission(self.grid_maps, 1)
        try:
            if not self.settings.attach and not is_cluster:
                check_launch_requirements()
        except LaunchError as error:
            height, width, _ = self.file.frame_shape
            state = "is missing" if self.file.path.exists() else "does not exist but must hold"
            raise LaunchError(
                f"{self.file.path} {state} {self.view_count:,} views of {width} × {height}, and the"
                f" game cannot be launched: {error}. Or run `memq minecraft capture` on another"
                " machine, and pass its output as minecraft.views=FILE"
            ) from None
        self.file.check_writable()

    def describe(self, game_count: int) -> str:
        """Return the view count, the estimated hours with `game_count` games, and the disk space.

        The hours exclude launching the games and creating a world for each mission.
        """
        if not self.grid_maps:
            return f"{self.file.path} has every view"
        game_count = min(game_count, len(self.grid_maps))
        games = "1 game" if game_count == 1 else f"{game_count} games"
        hours = self.view_count / game_count / ASSUMED_VIEWS_PER_SECOND / 3600
        byte_count = self.view_count * (math.prod(self.file.frame_shape) + _FRAME_OVERHEAD_BYTES)
        return (
            f"{self.view_count:,} views of {len(self.grid_maps):,} maps to capture: about"
            f" {hours:,.2f} hours on {games} at {ASSUMED_VIEWS_PER_SECOND} views per second each,"
            f" and at most {math.ceil(byte_count / 1e6):,} MB in {self.file.path}"
        )
