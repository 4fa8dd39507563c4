"""Moves the player to each requested pose of one mission, and waits for a valid frame.

A teleport goes through the game's server and usually takes effect in the third reply. A rotation
is applied by the client and takes effect at once. So the 8 views of a cell take 4 + 7 × 2 steps.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.camera.protocol import Frame, Frames
from memq.camera.voxel import VoxelCamera
from memq.minecraft.client.frame_validation import (
    FrameDefect,
    compute_difference_fraction,
    find_frame_defect,
)
from memq.minecraft.client.mission import PLAYER_NAME, MissionLayout, Pose, build_start_cell
from memq.minecraft.client.protocol import ClientError
from memq.minecraft.client.session import Session
from memq.world.maps import MapSet

_TELEPORT_LAG_STEPS = 2
_RETRY_STEPS = 10  # interval at which commands are sent again
_DISTINCT_VIEW_FRACTION = 0.1  # reference frames that differ in more pixels are distinct views
_POSE_TOLERANCE = 1e-3  # in blocks or degrees
# Maps have roofs. Night vision lights every block fully, as in the paper, for 20 million steps.
_NIGHT_VISION = f"chat /effect {PLAYER_NAME} minecraft:night_vision 1000000 0 true"

_Validator = Callable[[Frame], FrameDefect | None]


class CapturedFrames(NamedTuple):
    """Frames (N, height, width, 3) from the game, and their poses (N,) in `maps`."""

    frames: Frames
    maps: MapSet
    poses: NDArray[np.int64]


class InvalidFrameError(ClientError):
    """The frame was stable at the requested pose, but had `defect` until the timeout."""

    def __init__(self, defect: FrameDefect, captured: CapturedFrames) -> None:
        super().__init__(defect)
        self.defect = defect
        self.captured = captured


class FrameGrabber:
    """Starts a mission that builds `layout`, and captures frames of (height, width) `frame_size`.

    The game starts a mission even if building its blocks failed halfway, and may keep rendering
    the previous mission's blocks for a while. So the player spawns in a start cell, which is built
    last, and the constructor waits until the frame shows that cell's new wall color.
    """

    def __init__(
        self, session: Session, layout: MissionLayout, frame_size: tuple[int, int]
    ) -> None:
        self._session = session
        self._layout = layout
        self._reference_camera = VoxelCamera(layout.maps, *frame_size, textured=False)
        self._previous_map_index: int | None = None
        self._previous: tuple[Frame, Frame] | None = None  # (frame, reference_frame)

        start_cell = build_start_cell(session.mission_count)
        session.start_mission([layout, start_cell], start_cell.get_world_pose(0), frame_size)
        session.step([_NIGHT_VISION])
        [wall] = VoxelCamera(start_cell.maps, *frame_size, textured=False).render(np.array([0]))
        # The center of the frame shows the wall at any field of view.
        center = tuple(slice(size * 3 // 8, size - size * 3 // 8) for size in frame_size)
        self._wait_for_frame(
            start_cell, 0, lambda frame: find_frame_defect(frame[center], wall[center], 0.5)
        )

    def capture_frame(self, pose: int, long_wait: bool = False) -> Frame:
        """Return the frame (height, width, 3) at `pose`, a pose index of `layout.maps`.

        With `long_wait`, and after a change of map, require `first_stable_frames` identical frames.
        """
        map_index = self._layout.maps.get_map_index(pose)
        long_wait |= map_index != self._previous_map_index
        self._previous_map_index = map_index
        [reference_frame] = self._reference_camera.render(np.array([pose]))

        def find_defect(frame: Frame) -> FrameDefect | None:
            # Stone walls all match one reference frame, so compare with the previous bytes too.
            if self._previous and np.array_equal(frame, self._previous[0]):
                difference = compute_difference_fraction(reference_frame, self._previous[1])
                if difference > _DISTINCT_VIEW_FRACTION:
                    return FrameDefect.FROZEN
            return find_frame_defect(frame, reference_frame, self._session.settings.map_tolerance)

        frame = self._wait_for_frame(self._layout, pose, find_defect, long_wait)
        self._previous = frame, reference_frame
        return frame

    def _wait_for_frame(
        self, layout: MissionLayout, pose: int, find_defect: _Validator, long_wait: bool = False
    ) -> Frame:
        """Return the first stable frame without a defect once the game reports `pose`.

        A stale frame, one that is unchanged since the player was at another pose, needs the long
        wait too. A defect that persists triggers a rotation, since the game may not render missing
        chunks until the player moves, or the night vision command again if the frame is dark.
        """
        session = self._session
        settings = session.settings
        target = layout.get_world_pose(pose)
        long_count = max(settings.stable_frames, settings.first_stable_frames)
        stale_frame = None if _is_at(session.pose, target) else session.frame
        stable_count = rotation_step = refresh_step = 0
        error = None
        for step in range(long_count + settings.frame_timeout_steps):
            commands = []
            previous_frame = session.frame
            if step % _RETRY_STEPS == 0:
                commands = _build_teleport(session.pose, target)
                # Delay the rotation so that it takes effect in the same frame as the teleport.
                rotation_step = step + _TELEPORT_LAG_STEPS * len(commands)
            can_refresh = step > refresh_step + long_count + _RETRY_STEPS
            if step == rotation_step:
                commands += _build_rotation(session.pose, target)
            elif error and can_refresh and (step + 1) % _RETRY_STEPS == 0:
                commands = [_NIGHT_VISION if error.defect == FrameDefect.DARK else "camera 0 90"]
                refresh_step = step
            if not session.step(commands):
                stable_count = 0
                continue
            if not _is_at(session.pose, target):
                stale_frame = session.frame
                stable_count = 0
                continue
            stable_count = stable_count + 1 if np.array_equal(session.frame, previous_frame) else 1
            is_stale = stale_frame is not None and np.array_equal(session.frame, stale_frame)
            if stable_count >= (long_count if long_wait or is_stale else settings.stable_frames):
                if not (defect := find_defect(session.frame)):
                    return session.frame
                captured = CapturedFrames(session.frame[None], layout.maps, np.array([pose]))
                error = InvalidFrameError(defect, captured)
        if error:
            raise error
        if stable_count:
            raise ClientError("the frame did not stabilize within minecraft.frame_timeout_steps")
        raise ClientError(f"the player did not reach {target}, but is at {session.pose}")


def _is_at(pose: Pose, target: Pose) -> bool:
    return not _build_teleport(pose, target) and not _build_rotation(pose, target)


def _build_teleport(pose: Pose, target: Pose) -> list[str]:
    """Return the commands, one or none, that move the player from `pose` to `target`."""
    is_at_target = math.dist(pose[:3], target[:3]) < _POSE_TOLERANCE
    return [] if is_at_target else [f"tp {target.x} {target.y} {target.z}"]


def _build_rotation(pose: Pose, target: Pose) -> list[str]:
    """Return the commands, one or none, that rotate the player from `pose` to `target`.

    This is not the shortest rotation: the game does not wrap yaw, and a large float would round.
    """
    pitch = target.pitch - pose.pitch
    yaw = target.yaw - pose.yaw
    if abs(pitch) < _POSE_TOLERANCE and abs(math.remainder(yaw, 360)) < _POSE_TOLERANCE:
        return []
    return [f"camera {pitch:.6f} {yaw:.6f}"]
