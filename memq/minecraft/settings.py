"""The `minecraft.*` settings."""

import re
from typing import Annotated

from pydantic import Field, field_validator

from memq.utils.settings import Fraction, PositiveCount, Settings

Seconds = Annotated[float, Field(gt=0, le=86_400)]
StableFrameCount = Annotated[int, Field(ge=2, le=1000)]
Address = tuple[str, int]
_ADDRESS_PATTERN = r"\[?((?:[\w-]{1,63}\.)*[\w-]{1,63}|[\da-f:]{2,39})]?:(\d{1,5})"


class MinecraftSettings(Settings):
    views: str | None = None
    """Path of the view file. null means `views.sqlite` in memq's user data directory."""
    cache: bool = True
    """If false, the view file is not used: every step captures its frame from the game."""
    attach: str | None = None
    """Comma-separated HOST:PORT addresses of running games. null launches one game per actor."""
    maps_per_mission: PositiveCount = 64
    """Number of maps of up to 16 × 16 built per mission. Lower it if missions time out at start."""
    episodes_per_mission: Annotated[int, Field(ge=1, le=1_000_000)] = 256
    """With `cache` false, the minimum number of episodes before the next batch of maps is built."""
    stable_frames: StableFrameCount = 2
    """Number of consecutive identical frames required to accept a frame."""
    first_stable_frames: StableFrameCount = 8
    """Replaces `stable_frames` after a change of map, or if a move left the frame unchanged."""
    frame_timeout_steps: Annotated[int, Field(ge=10, le=100_000)] = 100
    """Additional game steps to wait for a valid frame before the game is restarted."""
    map_tolerance: Fraction = 0.02
    """Maximum fraction of a frame's pixels whose color does not match the map's block."""
    slot_tolerance: Fraction = 0.0
    """Fraction of pixels allowed to differ across map slots or games. Agents may exploit them."""
    launch_timeout_seconds: Seconds = 300
    """Timeout for launching a game."""
    mission_timeout_seconds: Seconds = 180
    """Timeout for starting a mission, which includes creating its world."""
    step_timeout_seconds: Seconds = 30
    """Timeout for one game step."""
    attempts: Annotated[int, Field(ge=1, le=1000)] = 3
    """Maximum number of attempts to capture one frame. The game is restarted after a failure."""
    restart_steps: Annotated[int, Field(ge=1000, le=10_000_000)] = 100_000
    """Game steps after which a game is restarted, since a long-running game slows down."""

    @property
    def addresses(self) -> list[Address]:
        """The (host, port) pairs of `attach`."""
        return _parse_addresses(self.attach) if self.attach else []

    @field_validator("attach")
    @classmethod
    def _check_addresses(cls, text: str | None) -> str | None:
        if text is not None:
            _parse_addresses(text)
        return text


def _parse_addresses(text: str) -> list[Address]:
    addresses = []
    for part in re.split(r"[,;\s]+", text.strip(",; ")):
        match = re.fullmatch(_ADDRESS_PATTERN, part, re.ASCII | re.IGNORECASE)
        if not match or not 0 < int(match[2]) < 2**16:
            raise ValueError(f"{part[:100]!r} is not of the form HOST:PORT")
        addresses.append((match[1], int(match[2])))
    if len(set(addresses)) < len(addresses):
        raise ValueError("an address is listed twice, but a game serves only one actor")
    return addresses
