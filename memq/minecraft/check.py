"""`memq minecraft check`: tests each component of the Minecraft camera once, without retries."""

import time
from collections.abc import Callable

import numpy as np

from memq.camera.protocol import Frames
from memq.camera.voxel import VoxelCamera
from memq.minecraft.client.frame_grabber import CapturedFrames, FrameGrabber, InvalidFrameError
from memq.minecraft.client.launcher import find_display
from memq.minecraft.client.mission import build_layout, count_maps_per_mission
from memq.minecraft.client.self_test import SelfTestError, run_self_test
from memq.minecraft.client.session import open_session
from memq.minecraft.install.discovery import find_game, find_java
from memq.minecraft.requirements import check_launch_requirements
from memq.minecraft.settings import MinecraftSettings
from memq.tasks.registry import load_maps
from memq.world.maps import MapSet
from memq.world.settings import MapSettings

_REPORTED_FRAME_COUNT = 16
_MAX_SLOT_COUNT = 240


def check_game(
    settings: MinecraftSettings,
    frame_size: tuple[int, int],
    on_pass: Callable[[str, str], None],
    on_frames: Callable[[Frames, Frames], None],
) -> None:
    """Run the checks in order at (height, width) `frame_size`, and raise at the first failure.

    `on_pass(name, details)` is called after each check. `on_frames(game_frames, builtin_frames)`
    receives the same poses from both cameras: the invalid frames before an error about them, or at
    the end the most colorful views, which are the most informative.
    """

    def report_frames(captured: CapturedFrames) -> None:
        on_frames(captured.frames, VoxelCamera(captured.maps, *frame_size).render(captured.poses))

    if not settings.attach:
        check_launch_requirements()
        on_pass("Java", str(find_java()))
        on_pass("Build", str(find_game()))
        on_pass("Display", find_display())

    start_time = time.monotonic()
    with open_session(settings, next(iter(settings.addresses), None)) as session:
        details = f"ready in {time.monotonic() - start_time:.0f} s, listening on loopback only"
        on_pass("Launch", details if session.process else "attached to the first address")
        try:
            run_self_test(session, frame_size)
            on_pass("Self-test", "field of view, orientation, colors, lighting, slot invariance")

            mazes = list(load_maps("single", "large", MapSettings(large=_MAX_SLOT_COUNT)))
            map_count = count_maps_per_mission(mazes, settings.maps_per_mission)
            i_mazes = load_maps("i-maze", "train", MapSettings(train=1))
            maps = MapSet([*i_mazes, *mazes[: map_count - 1]])
            start_time = time.monotonic()
            frame_grabber = FrameGrabber(session, build_layout(maps), frame_size)
            on_pass("Mission", f"{map_count} maps built in {time.monotonic() - start_time:.0f} s")

            poses = maps.get_poses(0)
            start_step = session.step_count
            start_time = time.monotonic()
            frames = np.stack([frame_grabber.capture_frame(pose) for pose in poses])
        except (SelfTestError, InvalidFrameError) as error:
            report_frames(error.captured)
            raise
        view_rate = len(poses) / (time.monotonic() - start_time)
        view_steps = (session.step_count - start_step) / len(poses)
        on_pass("Speed", f"{view_rate:.1f} views per second, {view_steps:.2f} game steps per view")

    chroma = np.ptp(frames, axis=-1).sum(axis=(1, 2), dtype=np.int64)
    indices = np.sort(np.argsort(-chroma)[:_REPORTED_FRAME_COUNT])
    report_frames(CapturedFrames(frames[indices], maps, poses[indices]))
