"""`memq maps open`: opens a map in the game's window for interactive play."""

import time
from collections.abc import Callable

from memq.minecraft.client.frame_grabber import FrameGrabber
from memq.minecraft.client.mission import build_layout
from memq.minecraft.client.protocol import ClientError
from memq.minecraft.client.session import open_session
from memq.minecraft.datapack import choose_start
from memq.minecraft.requirements import check_launch_requirements
from memq.minecraft.settings import MinecraftSettings
from memq.world import engine
from memq.world.maps import Map, MapSet

_WINDOW_SIZE = (540, 960)  # (height, width)


def open_interactive_session(
    grid_map: Map, settings: MinecraftSettings, on_open: Callable[[], None]
) -> None:
    """Build `grid_map`, move the player to its start, and call `on_open`.

    Return when the window is closed, or immediately if the game is attached. The mission is ended
    before `on_open`, because during a mission the mod crashes the game when a menu opens, as on
    Esc. The world and the night vision persist, and the game then runs in real time.
    """
    maps = MapSet([grid_map])
    layout = build_layout(maps)
    row, column, yaw = choose_start(grid_map)
    state = engine.make_start_state(maps, maps.get_floor_index(0, row, column), yaw // 90)
    if not settings.attach:
        check_launch_requirements(window=True)
    settings = settings.model_copy(update={"map_tolerance": 1})  # accept any field of view
    with open_session(settings, next(iter(settings.addresses), None), window=True) as session:
        FrameGrabber(session, layout, _WINDOW_SIZE).capture_frame(state.pose)
        session.end_mission()
        on_open()
        if session.process:
            while session.process.is_alive():
                time.sleep(0.2)
            if session.process.has_crashed():
                raise ClientError("the game crashed")
