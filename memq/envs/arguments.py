"""Builds a `GridEnv` from the arguments of `gymnasium.make`. docs/environments.md lists them."""

import functools
import os
from collections.abc import Sequence
from typing import Any

from memq.camera.resource_packs import load_textures, read_packs
from memq.camera.settings import CAMERA_KINDS, CameraKind, CameraSettings
from memq.camera.textures import TextureSet
from memq.envs.camera_factory import CameraFactory
from memq.envs.grid_env import GridEnv
from memq.errors import InputError, make_unknown_name_error
from memq.formats import paper_reader
from memq.minecraft.settings import MinecraftSettings
from memq.tasks.registry import BUILTIN_TASKS, get_task_file, load_maps
from memq.world.maps import MapSet
from memq.world.settings import MapSettings
from memq.world.splits import Split

METADATA = {"render_modes": ["rgb_array"], "render_fps": 4}
MapsArgument = str | os.PathLike[str] | MapSettings | MapSet | None
TexturesArgument = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | TextureSet | None

_load_cached_maps = functools.lru_cache(maxsize=4)(load_maps)


def open_grid_env(
    task: str | None,
    split: Split = "train",
    maps: MapsArgument = None,
    width: int = 32,
    height: int = 32,
    render_mode: str | None = None,
    camera: CameraKind = "builtin",
    minecraft: MinecraftSettings | dict[str, Any] | None = None,
    textures: TexturesArgument = None,
) -> tuple[GridEnv, CameraFactory]:
    """Return the environment, and its camera factory, which the caller must close."""
    if render_mode not in (None, "rgb_array"):
        raise make_unknown_name_error("render mode", render_mode, ["rgb_array"])
    if camera not in CAMERA_KINDS:
        raise make_unknown_name_error("camera", camera, CAMERA_KINDS)
    if minecraft and camera != "minecraft":
        raise InputError('minecraft= would change nothing without camera="minecraft"')
    if textures is not None and camera == "minecraft":
        raise InputError('textures= would change nothing with camera="minecraft"')
    texture_set = _load_texture_set(textures)
    map_set = _load_map_set(task, split, maps)
    minecraft = MinecraftSettings.model_validate(minecraft or {})
    if len(minecraft.addresses) > 1:
        raise InputError("an environment attaches to one game; give each its own address")
    factory = CameraFactory(CameraSettings(kind=camera, width=width, height=height), minecraft)
    factory.check_renderable(map_set.select(map_set.active_indices))
    return factory.make_env(map_set, textures=texture_set), factory


def _load_texture_set(textures: TexturesArgument) -> TextureSet:
    if isinstance(textures, TextureSet):
        return textures
    if textures is None or isinstance(textures, str):
        return load_textures(textures)
    paths = [textures] if isinstance(textures, os.PathLike) else textures
    if not isinstance(paths, Sequence) or not all(isinstance(p, str | os.PathLike) for p in paths):
        raise InputError("textures= must be a path, a list of paths or a TextureSet")
    return read_packs(paths)


def _load_map_set(task: str | None, split: Split, maps: MapsArgument) -> MapSet:
    if isinstance(maps, MapSet):
        return maps
    path = os.fspath(maps) if isinstance(maps, str | os.PathLike) else None
    if path and get_task_file(path):
        if task is not None:
            raise InputError("a task file defines its own rules; pass it to memq/Custom-v0")
        return load_maps(path, split)
    if task is None:
        if path is None:
            raise InputError("memq/Custom-v0 needs maps=, a task file or one task's directory")
        return paper_reader.read_task_directory(path)
    settings = maps if isinstance(maps, MapSettings) else MapSettings(source=path)
    # Files may change between two environments, but generated maps cannot.
    reads_files = settings.source or settings.exclude or task not in BUILTIN_TASKS
    return (load_maps if reads_files else _load_cached_maps)(task, split, settings)
