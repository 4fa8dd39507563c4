"""Verifies, on each new game, the rendering properties that memq cannot set or query.

The test room has no symmetric view, and its many edges move with the field of view. View files
store its frames, so changing the room requires a new `VIEWS_FORMAT`.
"""

import numpy as np
from numpy.typing import NDArray

from memq.camera.protocol import Frames
from memq.camera.rays import FIELD_OF_VIEW
from memq.camera.voxel import VoxelCamera
from memq.errors import MemqError
from memq.minecraft.client.frame_grabber import CapturedFrames, FrameGrabber, InvalidFrameError
from memq.minecraft.client.frame_validation import (
    FrameDefect,
    compute_difference_fraction,
    compute_mismatch_fraction,
)
from memq.minecraft.client.mission import MissionLayout
from memq.minecraft.client.session import Session
from memq.world.maps import FLOOR, INNER_WALL, OUTER_WALL, VIEW_COUNT, Map, MapSet
from memq.world.rules import Rules

_ROOM = """
    #########
    #ry.c.lr#
    #.lr.yc+#
    #cy.lr..#
    #r.cSy.l#
    #.ly.cr+#
    #+.rl.y+#
    #++.c.lr#
    #########
"""
_WOOL_COLORS = {"r": "red", "y": "yellow", "c": "cyan", "l": "lime"}
_SLOT_ORIGINS = ((0, 16, 0), (48, 16, 32), (16, 240, 48))
_WRONG_FIELDS_OF_VIEW = (50, 60, 77, 85, 100, 110, 130)  # 77°: a flying player; 130°: MineRL's
_MAX_MISMATCH = 0.1
_MIN_IMPROVEMENT = 0.02
_BUILD_HINT = "so this is not the MineRL 0.4.4 that `memq minecraft setup` builds"
_OPTIONS_HINT = "memq configures this in the games that it launches; see docs/minecraft.md"


class SelfTestError(MemqError):
    """The game runs, but renders incorrectly. `captured` holds the frames that failed."""

    def __init__(self, message: str, captured: CapturedFrames) -> None:
        super().__init__(message, captured)
        self.captured = captured

    def __str__(self) -> str:
        return f"the game failed its self-test: {self.args[0]}"


def run_self_test(session: Session, frame_size: tuple[int, int]) -> Frames:
    """Capture the test room in three slots, and raise `SelfTestError` if it renders incorrectly.

    Return its frames (8, height, width, 3), by which two games can be compared. They are in
    reverse pose order, since a view looking down is the most informative and so goes first.
    """
    maps = MapSet([_build_room()] * len(_SLOT_ORIGINS))
    slot_poses = maps.spawn_floors[:, None] * VIEW_COUNT + np.arange(VIEW_COUNT)[::-1]

    def capture_views(poses: NDArray[np.int64], long_wait: bool = False) -> CapturedFrames:
        frames = np.stack([frame_grabber.capture_frame(pose, long_wait) for pose in poses])
        return CapturedFrames(frames, maps, poses)

    try:
        frame_grabber = FrameGrabber(session, MissionLayout(maps, _SLOT_ORIGINS), frame_size)
        baseline = capture_views(slot_poses[0], long_wait=True)
    except InvalidFrameError as error:
        if error.defect == FrameDefect.DARK:
            raise SelfTestError(error.defect, error.captured) from None
        _check_projection(error.captured)
        raise
    _check_projection(baseline)

    for slot, poses in enumerate(slot_poses):
        captured = capture_views(poses)
        difference = compute_difference_fraction(captured.frames, baseline.frames)
        if difference > session.settings.slot_tolerance:
            cause = (
                "between two captures of the same views; increase minecraft.stable_frames"
                if slot == 0
                else "when a map is built in another slot, which would let an agent identify the"
                f" map. Stone needs memq's resource pack: {_OPTIONS_HINT}"
            )
            raise SelfTestError(f"{difference:.1%} of the pixels change {cause}", captured)
    return baseline.frames


def _build_room() -> Map:
    cells = np.array([list(line) for line in _ROOM.split()])
    heights = np.select([cells == "#", cells == "+"], [OUTER_WALL, INNER_WALL], FLOOR)
    tiles = np.select([cells == symbol for symbol in _WOOL_COLORS], range(1, len(_WOOL_COLORS) + 1))
    rules = Rules((), tuple(enumerate(_WOOL_COLORS.values(), start=1)), 0, 1)
    return Map(heights.astype(np.uint8), tiles.astype(np.uint8), cells == "S", rules)


def _check_projection(captured: CapturedFrames) -> None:
    """Raise `SelfTestError` if a wrong orientation, channel order or field of view fits the frames.

    Its fraction of mismatched pixels must be below `_MAX_MISMATCH`, and lower than that of the
    correct rendering by `_MIN_IMPROVEMENT`.
    """
    frames, maps, poses = captured
    height, width = frames.shape[1:3]
    expected = VoxelCamera(maps, height, width, textured=False).render(poses)
    candidates = {
        f"its frames are upside down, {_BUILD_HINT}": expected[:, ::-1],
        f"its frames are mirrored, {_BUILD_HINT}": expected[:, :, ::-1],
        f"its frames have red and blue swapped, {_BUILD_HINT}": expected[..., ::-1],
    }
    for degrees in _WRONG_FIELDS_OF_VIEW:
        cause = f"its field of view is about {degrees}°, not {FIELD_OF_VIEW}°"
        message = f"{cause}. It needs fov:0.0 in options.txt: {_OPTIONS_HINT}"
        candidates[message] = VoxelCamera(maps, height, width, degrees, textured=False).render(
            poses
        )
    mismatch, message = min(
        (compute_mismatch_fraction(frames, candidates[message]), message) for message in candidates
    )
    expected_mismatch = compute_mismatch_fraction(frames, expected)
    if mismatch < min(_MAX_MISMATCH, expected_mismatch - _MIN_IMPROVEMENT):
        raise SelfTestError(message, captured) from None
