"""Presets: the values that differ from the settings' defaults. Each task adds its own."""

from typing import cast

from memq.networks.settings import get_network_info
from memq.tasks.base import PresetContext, Task
from memq.tasks.paper import TRAINING_STEP_LIMIT
from memq.tasks.registry import get_task
from memq.utils.settings import SettingValues
from memq.world.settings import MapSettings

_DEBUG_VALUES: SettingValues = {
    "steps": 3000,
    "maps.train": 40, "maps.valid": 10, "maps.unseen": 26, "maps.large": 10,
    "network.filters": 4, "network.units": 16,
    "acting.env_count": 8, "acting.anneal_steps": 1000,
    "replay.warmup_steps": 200, "replay.ratio": 2,
    "learner.batch_size": 8, "learner.updates_per_fetch": 2,
    "eval.interval_fraction": 0.5,
}  # fmt: skip

# A wasted step costs little, so without wider action gaps a greedy agent often repeats one forever.
_FAST_VALUES: SettingValues = {"learner.action_gap": 0.5}

_BATCH_SIZE = 32
_STEPS_PER_UPDATE = 4
_PAPER_VALUES: SettingValues = {
    "steps": 15_000_000, "maps.train": None,
    "network.pixel_mean": 0, "network.pixel_scale": 255,
    "acting.env_count": 8, "acting.epsilon": 0.1, "acting.epsilon_alpha": 0,
    "acting.anneal_steps": 1_000_000,
    "replay.sampler": "steps", "replay.capacity": 50_000,
    "replay.ratio": _BATCH_SIZE / _STEPS_PER_UPDATE, "replay.warmup_steps": 50_000,
    "learner.batch_size": _BATCH_SIZE, "learner.updates_per_fetch": 32, "learner.loss": "sum",
    "learner.optimizer": "rmsprop", "learner.max_gradient_norm": 20, "learner.final_lr_fraction": 1,
    "learner.discount": 0.99, "learner.td_lambda": 0, "learner.double_q": False,
    # The authors update the target network by 0.001 at every environment step.
    "learner.target_update_rate": 1 - 0.999**_STEPS_PER_UPDATE,
    "learner.bootstrap_timeouts": False, "learner.clip_rewards": True,
    "eval.interval_fraction": 0.01,
}  # fmt: skip


def get_preset_values(
    task: Task, context: PresetContext, maps: MapSettings | None = None, is_untimed: bool = False
) -> SettingValues:
    """Return the values of `context.preset` for `task`, whose maps are loaded with `maps`.

    With `is_untimed`, `fast` has no `minutes` budget. `debug` is the same for all tasks.
    """
    if context.preset == "debug":
        return dict(_DEBUG_VALUES)
    values = dict(_PAPER_VALUES if context.preset == "paper" else _FAST_VALUES)
    if task.base_preset:
        values |= get_task(task.base_preset).get_preset_overrides(context._replace(maps="custom"))
        if (context.preset, context.device) == ("fast", "cpu"):
            # Scale the capacity by the step limit, to hold as many episodes as in the base task.
            step_limit = max(
                task.get_training_step_limit(maps or MapSettings()), TRAINING_STEP_LIMIT
            )
            capacity = cast(int, values["replay.capacity"])
            values["replay.capacity"] = capacity * step_limit // TRAINING_STEP_LIMIT
    values |= task.get_preset_overrides(context)
    if context.preset == "paper" and get_network_info(context.net).stacks_frames:
        values["network.stack"] = values.pop("network.window")
        del values["eval.window"]
    if context.preset == "fast" and is_untimed:
        values["minutes"] = None
    return values
