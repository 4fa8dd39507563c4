"""A session with one game, launched or attached: it starts missions and parses observations."""

import contextlib
import json
import math
import time
import uuid
from collections.abc import Iterator, Sequence

import numpy as np

from memq.camera.protocol import Frame
from memq.errors import MemqError
from memq.minecraft.client.launcher import GameProcess
from memq.minecraft.client.mission import (
    PLAYER_NAME,
    MissionLayout,
    Pose,
    build_mission_xml,
    format_pose_key,
)
from memq.minecraft.client.protocol import ClientError, Connection, Reply
from memq.minecraft.settings import Address, MinecraftSettings


class Session:
    """Created by `open_session`. `process` is None for an attached game."""

    frame: Frame
    """The latest frame, (height, width, 3)."""
    pose: Pose
    """The latest pose that the game reported."""

    def __init__(
        self, connection: Connection, process: GameProcess | None, settings: MinecraftSettings
    ) -> None:
        self._connection = connection
        self.process = process
        self.settings = settings
        self.step_count = self.mission_count = 0

    def start_mission(
        self, layouts: Sequence[MissionLayout], start: Pose, frame_size: tuple[int, int]
    ) -> None:
        """Create a new world with `layouts`, and spawn the player at `start`.

        `frame_size` is (height, width). From then on, the game advances only on `step`.
        """
        self._frame_shape = (*frame_size, 3)
        mission_id = str(uuid.uuid4())
        self._pose_key = format_pose_key(mission_id)  # identifies this mission's replies
        self.pose = start
        xml = build_mission_xml(layouts, start, frame_size, mission_id)
        timeout_seconds = self.settings.mission_timeout_seconds
        if self.mission_count:
            self._connection.reconnect(self.settings.step_timeout_seconds)
        self.mission_count += 1
        self._connection.quit_mission(timeout_seconds)
        for _ in self._retry_with_backoff("accept a mission"):
            if self._connection.submit_mission(xml, mission_id, timeout_seconds):
                break
            if self.process:
                self.process.check_mission_was_valid()
        self._parse_reply(self._connection.wait_for_start(timeout_seconds))
        if self.process:
            self.process.check_listening_ports()  # a mission opens a second port

    def step(self, commands: Sequence[str] = ()) -> bool:
        """Run one tick with `commands`, and update `frame`. Return whether `pose` was reported."""
        self.step_count += 1
        reply = self._connection.step(commands, self.settings.step_timeout_seconds)
        return self._parse_reply(reply)

    def end_mission(self) -> None:
        """End the mission, and wait until the game confirms it."""
        for _ in self._retry_with_backoff("end its mission"):
            if self._connection.quit_mission(self.settings.step_timeout_seconds):
                return

    def _retry_with_backoff(self, action: str) -> Iterator[None]:
        """Yield once per attempt. At the mission timeout, raise an error that names `action`."""
        timeout_seconds = self.settings.mission_timeout_seconds
        deadline = time.monotonic() + timeout_seconds
        delay_seconds = 0.1
        while time.monotonic() < deadline:
            yield
            time.sleep(delay_seconds)
            delay_seconds = min(2 * delay_seconds, 1)
        setting = f"minecraft.mission_timeout_seconds={timeout_seconds:g}"
        raise ClientError(f"the game did not {action} within {setting}")

    def _parse_reply(self, reply: Reply) -> bool:
        if len(reply.pixels) != (size := np.prod(self._frame_shape)):
            raise ClientError(f"the game sent a frame of {len(reply.pixels):,} bytes, not {size:,}")
        try:
            info = json.loads(reply.info)
            if info.keys() and self._pose_key not in info:
                raise MemqError("another program has taken over the game, which serves one client")
            entities = info.get(self._pose_key, ())
            if players := [entity for entity in entities if entity["name"] == PLAYER_NAME]:
                self.pose = Pose(*(float(players[0][key]) for key in Pose._fields))
            if not all(map(math.isfinite, self.pose)):
                raise ValueError
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ClientError(f"the game sent a malformed pose: {reply.info[:60]!r}") from None
        self.frame = np.frombuffer(reply.pixels, np.uint8).reshape(self._frame_shape)[::-1]
        return bool(players)


@contextlib.contextmanager
def open_session(
    settings: MinecraftSettings, address: Address | None = None, window: bool = False
) -> Iterator[Session]:
    """Attach to the game at `address`, or launch one if it is None, in a window if `window`.

    On exit a launched game is stopped. An attached game is left running, but its mission is ended,
    since an idle mission uses two cores.
    """
    with contextlib.ExitStack() as stack:
        process = None
        if address is None:
            process = GameProcess(settings.launch_timeout_seconds, window)
            stack.callback(process.close)
            address = process.address
        try:
            connection = Connection(address, settings.step_timeout_seconds)
            stack.callback(connection.close)
            yield Session(connection, process, settings)
            if not process:
                with contextlib.suppress(ClientError):
                    connection.quit_mission(timeout_seconds=2)
        except ClientError as error:
            raise (process.diagnose_error(error) if process else error) from None
