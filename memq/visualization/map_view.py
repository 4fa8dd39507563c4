"""The display data of one map, which the terminal and PNG output share."""

import numpy as np

from memq.camera.protocol import Frames
from memq.camera.voxel import VoxelCamera
from memq.minecraft.datapack import choose_start
from memq.world import engine
from memq.world.maps import VIEW_COUNT, Map, MapSet
from memq.world.oracle import Oracle

AGENT_FRAME_SIZE = 32
YAWS = (0, 90, 180, 270)
PITCHES = ("level", "down")


class MapView:
    """A map, seen from the start that a data pack uses, so that it can be compared with the game.

    `route` is the cell at each step of the shortest solution, or empty if there is none.
    """

    def __init__(self, grid_map: Map, title: str) -> None:
        self.grid_map = grid_map
        self.title = title
        self._maps = MapSet([grid_map])
        row, column, self.yaw = choose_start(grid_map)
        self.start_cell = row, column
        self._floor_index = self._maps.get_floor_index(0, row, column)
        self.route, self._reward_labels = self._run_shortest_solution()

    def render_frames(self, size: int) -> Frames:
        """Return the frames from the start cell, as (pitch, yaw, `size`, `size`, 3)."""
        poses = self._floor_index * VIEW_COUNT + np.arange(VIEW_COUNT)
        frames = VoxelCamera(self._maps, size, size).render(poses)
        return frames.reshape(len(YAWS), len(PITCHES), size, size, 3).swapaxes(0, 1)

    def describe_rules(self) -> str:
        """Return a sentence with the map's size, step limit and step penalty."""
        rules = self.grid_map.rules
        size = self._maps.sizes[0]
        return f"Size {size}; at most {rules.step_limit:,} steps, each {rules.penalty:+g}."

    def describe_solution(self) -> str:
        """Return a sentence with the length and the rewards of the shortest solution."""
        start = f"From cell {self.start_cell} at yaw {self.yaw},"
        if not self.route:
            return f"{start} the map cannot be solved within the step limit."
        step_count = len(self.route) - 1
        length = f"{step_count:,} steps" if step_count > 1 else "1 step"
        return (
            f"{start} the shortest solution takes {length}: {', then '.join(self._reward_labels)}."
        )

    def _run_shortest_solution(self) -> tuple[list[tuple[int, int]], list[str]]:
        """Return the cell at each step, and a label for each reward. Both empty if unsolvable."""
        rules = self.grid_map.rules
        state = engine.make_start_state(self._maps, self._floor_index, self.yaw // 90)
        actions = Oracle(self._maps).shortest_win(state)
        if actions is None:
            return [], []
        route = [self.start_cell]
        reward_labels = []
        for action in actions:
            state, reward, terminated, _ = engine.step(self._maps, state, action)
            row, column = map(int, self._maps.get_position(state.pose // VIEW_COUNT))
            route.append((row, column))
            if terminated or reward != rules.penalty:
                color = dict(rules.colors).get(self.grid_map.tiles[row, column], "stone")
                reward_labels.append(f"{color} ({reward:+g})")
        return route, reward_labels
