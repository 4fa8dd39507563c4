"""Resolves the settings that a user gives, and a preset, into a complete `Config`."""

import os
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from memq.camera.settings import BUILTIN_PACK, split_pack_paths
from memq.config.parsing import FIELDS
from memq.config.presets import get_preset_values
from memq.config.schema import Config
from memq.errors import InputError
from memq.formats.file_tree import PAPER
from memq.networks.settings import parse_network_settings
from memq.tasks.base import PresetContext
from memq.tasks.registry import get_task, get_task_file
from memq.utils.settings import SettingValues, describe_validation_error

BUDGET_KEYS = ("steps", "minutes")
# The settings that may be a path, each with the keyword that is not one.
_PATH_KEYS = {
    "task": None,
    "maps.source": PAPER,
    "maps.exclude": PAPER,
    "camera.textures": BUILTIN_PACK,
    "minecraft.views": None,
}


def has_local_gpu() -> bool:
    import torch  # slow to import, so only once the settings have been parsed

    return torch.cuda.is_available()


def resolve_config(
    *layers: SettingValues,
    has_gpu: Callable[[], bool] = has_local_gpu,
    preset_values: SettingValues | None = None,
) -> Config:
    """Return the config in which each of `layers` overrides the earlier ones and the preset.

    `preset_values` replaces the preset's current values, for a run that resumes.
    """
    values = _merge_layers(*layers)
    preset = _get_text(values, "preset")
    device = choose_device(_get_text(values, "device"), has_gpu)
    if preset_values is None:
        preset_values = resolve_preset(*layers, device=device)
    for layer in layers:
        if layer.get("preset", preset) != preset and layer.keys() >= preset_values.keys():
            raise InputError(f"preset={preset} would change nothing: --config sets every key")
    values = _merge_layers(preset_values, values, {"device": device})
    config = build_config(validate_network_values(values))
    check_minecraft_settings_apply(config, layers[-1])
    return config


def resolve_preset(*layers: SettingValues, device: str) -> SettingValues:
    """Return the preset's values for the settings in `layers`, on `device`."""
    values = _merge_layers(*layers)
    preset, net, camera = (_get_text(values, key) for key in ("preset", "net", "camera.kind"))
    maps = build_partial_config(
        {key: values[key] for key in values if key.startswith("maps.")}
    ).maps
    context = PresetContext(preset, net, device, camera, "authors" if maps.source else "generated")
    is_live = camera == "minecraft" and values.get("minecraft.cache") is False
    # A live game is too slow for a time limit, and one would make local runs irreproducible.
    is_untimed = is_live or values.get("executor") == "local"
    task = get_task(_resolve_path("task", _get_text(values, "task")))
    return get_preset_values(task, context, maps, is_untimed)


def validate_network_values(values: SettingValues) -> SettingValues:
    """Return `values` with every setting of their network: validated, or its class's default."""
    keys = (key for key in values if key.startswith("network."))
    section = {key.removeprefix("network."): values[key] for key in keys}
    settings = parse_network_settings(_get_text(values, "net"), section).model_dump(mode="json")
    return values | {f"network.{name}": value for name, value in settings.items()}


def check_minecraft_settings_apply(config: Config, values: SettingValues) -> None:
    """Refuse a `minecraft.*` value without that camera: the user has probably omitted the flag."""
    for key, value in values.items() if config.camera.kind != "minecraft" else ():
        if key.startswith("minecraft.") and value != FIELDS[key].default:
            raise InputError(f"{key} would change nothing without --camera minecraft")


def build_config(values: SettingValues) -> Config:
    """Return the config with `values`, and defaults for the rest. No preset is applied."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        if key in _PATH_KEYS and value is not None:
            paths = split_pack_paths(str(value)) if key == "camera.textures" else [str(value)]
            value = ":".join(path and _resolve_path(key, path) for path in paths)
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Config(**nested)
    except ValidationError as error:
        raise InputError(describe_validation_error(error)) from None


def build_partial_config(values: SettingValues) -> Config:
    """Return `build_config(values)`, for a command that has no task or budget."""
    return build_config({"task": "i-maze", "minutes": 1} | values)


def choose_device(device: str, has_gpu: Callable[[], bool] = has_local_gpu) -> str:
    """Return `cpu` or `cuda` for the setting `device`, which may be `auto`."""
    if device != "cpu" and has_gpu():
        return "cuda"
    if device == "cuda":
        raise InputError("device=cuda, but there is no GPU; use device=cpu or device=auto")
    return "cpu"


def _merge_layers(*layers: SettingValues) -> SettingValues:
    values: SettingValues = {}
    for layer in layers:
        # A budget replaces an earlier one in either unit: minutes=60 must not stop at old steps.
        if any(layer.get(key) is not None for key in BUDGET_KEYS):
            values |= dict.fromkeys(BUDGET_KEYS)
        values |= layer
    return values


def _resolve_path(key: str, text: str) -> str:
    """Make the value of `key` absolute if it is a path, since runs are opened from anywhere."""
    is_path = get_task_file(text) if key == "task" else text != _PATH_KEYS[key]
    # Path.expanduser would raise on ~nobody.
    return os.path.abspath(os.path.expanduser(text)) if is_path else text  # noqa: PTH100, PTH111


def _get_text(values: SettingValues, key: str) -> str:
    return str(values.get(key, FIELDS[key].default))
