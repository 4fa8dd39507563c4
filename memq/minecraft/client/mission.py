"""Lays out a mission's maps in the world, and generates the mission XML that builds them.

Each map occupies a slot: a box of whole chunks. The slots are stacked within 4 × 4 chunks, so the
game never unloads one. They are aligned to chunks on all three axes because the game renders a
chunk relative to its corner, so rounding errors are the same in every slot.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from memq.errors import InputError
from memq.minecraft.blocks import Box, Point, build_blocks, decompose_into_boxes
from memq.minecraft.client.protocol import VERSION
from memq.world import engine
from memq.world.maps import FLOOR, INNER_WALL, Map, MapSet
from memq.world.rules import Rules

CHUNK_SIZE = 16
MAX_MAP_SIZE = 4 * CHUNK_SIZE
WORLD_HEIGHT = 256
PLAYER_NAME = "MineRLAgent0"


class Pose(NamedTuple):
    """The world position of the player's feet, and the view angles in degrees."""

    x: float
    y: float
    z: float
    yaw: float
    pitch: float


class MissionLayout(NamedTuple):
    """The maps of one mission, and the world position of each map's minimum corner."""

    maps: MapSet
    origins: Sequence[Point]

    def get_world_pose(self, pose: int) -> Pose:
        """Convert `pose`, a pose index of `maps`, to world coordinates."""
        row, column, yaw, pitch = map(int, engine.decode_pose(self.maps, pose))
        x, y, z = self.origins[self.maps.get_map_index(pose)]
        return Pose(x + row + 0.5, y + 1, z + column + 0.5, yaw, pitch)


def build_layout(maps: MapSet) -> MissionLayout:
    """Assign a slot to each of `maps`, which must fit in one mission."""
    return MissionLayout(maps, _list_slot_origins(_compute_slot_shape(list(maps)))[: len(maps)])


def build_start_cell(mission_index: int) -> MissionLayout:
    """Return a one-cell map below the slots, whose wall color alternates with `mission_index`.

    Both colors look the same with red and blue swapped, which is left to the self-test to detect.
    """
    floor = np.pad([[True]], 1)
    heights = np.where(floor, FLOOR, INNER_WALL).astype(np.uint8)
    rules = Rules((), ((1, ("lime", "magenta")[mission_index % 2]),), 0, 1)
    return MissionLayout(MapSet([Map(heights, np.ones_like(heights), floor, rules)]), [(0, 4, 0)])


def count_maps_per_mission(grid_maps: Sequence[Map], max_chunk_count: int) -> int:
    """Return how many of `grid_maps`, in any selection, fit in `max_chunk_count` chunks.

    The result is at least 1. Raise `InputError` if a map is wider than `MAX_MAP_SIZE`.
    """
    shape = _compute_slot_shape(grid_maps)
    map_count = max(1, max_chunk_count * CHUNK_SIZE**3 // math.prod(shape))
    return min(map_count, len(_list_slot_origins(shape)))


def _compute_slot_shape(grid_maps: Sequence[Map]) -> Point:
    """Return the (x, y, z) size in blocks of the smallest slot that holds any of `grid_maps`."""
    shapes = np.array([(*grid.heights.shape, int(grid.heights.max()) + 1) for grid in grid_maps])
    row_count, column_count, _ = shapes[shapes[:, :2].max(axis=1).argmax()]
    if max(row_count, column_count) > MAX_MAP_SIZE:
        raise InputError(
            f"a map of {row_count} × {column_count} is too large for the game, whose limit is"
            f" {MAX_MAP_SIZE} × {MAX_MAP_SIZE}: beyond that it unloads blocks or hides them in fog."
            " The built-in camera and `memq maps export` support larger maps"
        )
    x, z, y = (np.ceil(shapes.max(axis=0) / CHUNK_SIZE).astype(int) * CHUNK_SIZE).tolist()
    return x, y, z


def _list_slot_origins(shape: Point) -> list[Point]:
    """Return the origins of all slots of `shape`, above the ground's layer of chunks."""
    x_size, y_size, z_size = shape
    xs = range(0, MAX_MAP_SIZE - x_size + 1, x_size)
    ys = range(CHUNK_SIZE, WORLD_HEIGHT - y_size + 1, y_size)
    zs = range(0, MAX_MAP_SIZE - z_size + 1, z_size)
    return [(x, y, z) for y, x, z in product(ys, xs, zs)]


def build_mission_xml(
    layouts: Sequence[MissionLayout], start: Pose, frame_size: tuple[int, int], mission_id: str
) -> str:
    """Return the XML of a mission that builds `layouts` in order and spawns the player at `start`.

    `frame_size` is (height, width). The XML holds only numbers and strings that memq generates, so
    nothing needs escaping.

    The template follows MineRL's own missions, since only those have run in the real game.
    tests/minecraft/test_minerl_client.py lists each difference and its reason.

    Constraints on the template:
    - Nothing may precede `<MissionInit`.
    - The mode is Creative so that the player cannot die, which would end the mission.
    - `forceReset="true"` creates a new world, which takes over 10 s for each mission. It is
      required: when a mission ends, MineRL's ServerStateMachine unregisters from Forge's event
      bus, and only a new world registers another.
    """
    cuboids = "".join(
        _format_cuboid(box, origin)
        for layout in layouts
        for grid_map, origin in zip(layout.maps, layout.origins, strict=True)
        for box in decompose_into_boxes(build_blocks(grid_map))
    )
    return _MISSION_TEMPLATE.format(
        version=VERSION,
        name=PLAYER_NAME,
        cuboids=cuboids,
        start=start,
        size=frame_size,
        key=format_pose_key(mission_id),
        mission_id=mission_id,
    )


def format_pose_key(mission_id: str) -> str:
    """Return the key of the pose in the mission's replies. The schema forbids a leading digit."""
    return f"memq-{mission_id}"


def _format_cuboid(box: Box, origin: Point) -> str:
    corners = " ".join(
        f'{axis}{number}="{coordinate + offset}"'
        for number, corner in ((1, box.low), (2, box.high))
        for axis, coordinate, offset in zip("xyz", corner, origin, strict=True)
    )
    is_wool = box.name not in ("air", "stone")
    block = f'type="wool" colour="{box.name.upper()}"' if is_wool else f'type="{box.name}"'
    return f"<DrawCuboid {corners} {block}/>"


_MISSION_TEMPLATE = """\
<MissionInit xmlns="http://ProjectMalmo.microsoft.com" SchemaVersion="" PlatformVersion="{version}">
 <Mission>
  <About><Summary>memq</Summary></About>
  <ModSettings>
   <MsPerTick>50</MsPerTick>
  </ModSettings>
  <ServerSection>
   <ServerInitialConditions>
    <Time><StartTime>6000</StartTime><AllowPassageOfTime>false</AllowPassageOfTime></Time>
    <Weather>clear</Weather>
    <AllowSpawning>false</AllowSpawning>
   </ServerInitialConditions>
   <ServerHandlers>
    <FlatWorldGenerator generatorString="" forceReset="true"/>
    <DrawingDecorator>{cuboids}</DrawingDecorator>
    <ServerQuitWhenAnyAgentFinishes/>
   </ServerHandlers>
  </ServerSection>
  <AgentSection mode="Creative">
   <Name>{name}</Name>
   <AgentStart>
    <Placement x="{start.x}" y="{start.y}" z="{start.z}" yaw="{start.yaw}" pitch="{start.pitch}"/>
   </AgentStart>
   <AgentHandlers>
    <FileBasedPerformanceProducer/>
    <ObservationFromDamage/>
    <PauseCommand/>
    <VideoProducer want_depth="false">
     <Width>{size[1]}</Width><Height>{size[0]}</Height>
    </VideoProducer>
    <ObservationFromNearbyEntities>
     <Range name="{key}" xrange="1" yrange="1" zrange="1"/>
    </ObservationFromNearbyEntities>
    <AbsoluteMovementCommands/>
    <CameraCommands/>
    <ChatCommands/>
   </AgentHandlers>
  </AgentSection>
 </Mission>
 <ExperimentUID>{mission_id}</ExperimentUID>
 <ClientRole>0</ClientRole>
 <ClientAgentConnection>
  <ClientIPAddress>127.0.0.1</ClientIPAddress>
  <ClientMissionControlPort>0</ClientMissionControlPort>
  <ClientCommandsPort>0</ClientCommandsPort>
  <AgentIPAddress>127.0.0.1</AgentIPAddress>
  <AgentMissionControlPort>0</AgentMissionControlPort>
  <AgentVideoPort>0</AgentVideoPort>
  <AgentDepthPort>0</AgentDepthPort>
  <AgentLuminancePort>0</AgentLuminancePort>
  <AgentObservationsPort>0</AgentObservationsPort>
  <AgentRewardsPort>0</AgentRewardsPort>
  <AgentColourMapPort>0</AgentColourMapPort>
 </ClientAgentConnection>
</MissionInit>"""
