"""Which maps of a run need views from the game."""

import logging

from memq.config.schema import Config
from memq.envs.camera_factory import CameraFactory
from memq.minecraft.capture.capture_plan import ASSUMED_VIEWS_PER_SECOND
from memq.training.run_evaluation import load_test_maps, select_evaluated_maps
from memq.world.maps import Map, MapSet

_logger = logging.getLogger(__name__)


def list_required_maps(config: Config, train: MapSet, valid: MapSet) -> tuple[list[Map], list[Map]]:
    """Return the maps that training needs, and those plus the final evaluation's."""
    if config.camera.kind != "minecraft":
        return [], []
    training_maps = [*train.select(train.active_indices), *select_evaluated_maps([valid], config)]
    all_maps = training_maps + select_evaluated_maps(load_test_maps(config).values(), config)
    return all_maps if config.eval.test_curves else training_maps, all_maps


def check_views(
    config: Config, training_maps: list[Map], all_maps: list[Map], is_cluster: bool
) -> None:
    """Log how long the game will take for the whole run, or raise now if it cannot render it."""
    factory = CameraFactory(config.camera, config.minecraft)
    factory.check_renderable(all_maps, is_cluster)
    plan = factory.plan_capture(all_maps)
    if config.is_live:
        hours = (config.steps or 0) / config.actors / ASSUMED_VIEWS_PER_SECOND / 3600
        duration = f": about {hours:,.2f} hours at that rate" if hours else ""
        _logger.info(
            f"The game renders every step, at about {ASSUMED_VIEWS_PER_SECOND} a second for each"
            f" actor{duration}. No view is stored."
        )
    elif plan.view_count > factory.plan_capture(training_maps).view_count:
        _logger.info(f"With the final evaluation, {plan.describe(config.game_count)}.")
