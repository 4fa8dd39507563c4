"""Captures the views that are missing from the view file. Imports Ray only if there are any."""

import contextlib
import logging
from collections.abc import Callable

from memq.config.schema import Config
from memq.envs.camera_factory import CameraFactory
from memq.world.maps import Map

_logger = logging.getLogger(__name__)

CaptureMonitor = Callable[[int], contextlib.AbstractContextManager[Callable[[int], None]]]
"""Takes the total view count. Its context manager yields a callback for the captured count."""


def capture_missing_views(
    config: Config,
    grid_maps: list[Map],
    is_cluster: bool = False,
    monitor: CaptureMonitor = lambda _: contextlib.nullcontext(lambda _: None),
) -> None:
    """Capture the views of `grid_maps` that the camera in `config` needs and does not have."""
    camera_factory = CameraFactory(config.camera, config.minecraft)
    camera_factory.check_renderable(grid_maps, is_cluster)
    plan = camera_factory.plan_capture(grid_maps)
    if plan.view_count:
        _logger.info(f"Starting the capture. {plan.describe(config.game_count)}.")

        from memq.distributed.capture_workers import capture_in_parallel

        with monitor(plan.view_count) as on_progress:
            capture_in_parallel(plan, config.game_count, is_cluster, on_progress)
