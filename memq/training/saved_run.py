"""A saved run, opened for evaluation: its settings, maps, weights and camera."""

import logging

from memq.camera.settings import BUILTIN_PACK, CameraSettings
from memq.config.resolution import build_config, check_minecraft_settings_apply, choose_device
from memq.config.schema import Config
from memq.envs.camera_factory import CameraFactory
from memq.errors import InputError, make_unknown_name_error
from memq.minecraft.settings import MinecraftSettings
from memq.networks.base import QNetwork
from memq.networks.check import uses_memory_setting
from memq.networks.settings import get_network_info
from memq.storage.checkpoints import load_checkpoint
from memq.storage.run_directory import RunDirectory
from memq.tasks.registry import get_task, load_maps
from memq.training.builder import make_network
from memq.utils.settings import SettingValues
from memq.world.maps import MapSet
from memq.world.splits import Split

_logger = logging.getLogger(__name__)

CHECKPOINTS = ("best", "last")
_CHANGEABLE_PREFIXES = (
    "eval.", "maps.", "minecraft.", "camera.kind", "camera.textures", "camera.cache_", "device",
    "actors", "network.memory",
)  # fmt: skip


class SavedRun:
    """Opens `run` with the settings in `changes`, which `config` has and `training_config` lacks.

    `checkpoint` defaults to "best", or to "last" if the run has no best checkpoint.
    """

    def __init__(
        self, run: RunDirectory, changes: SettingValues | None = None, checkpoint: str | None = None
    ) -> None:
        if checkpoint not in (None, *CHECKPOINTS):
            raise make_unknown_name_error("checkpoint", checkpoint, CHECKPOINTS)
        saved = run.read_settings()
        changes = changes or {}
        for key in changes:
            if not key.startswith(_CHANGEABLE_PREFIXES):
                advice = "only eval.*, maps.*, minecraft.*, camera.textures and device can change"
                raise InputError(f"{key} was fixed by training; {advice}")
        device = choose_device(str(changes.get("device", "auto")))
        # A saved game address is not reused: by now it may belong to another program.
        placement = {"minecraft.attach": None, "actors": 1, "actor_device": "auto"}
        if changes.get("camera.kind") == "minecraft":
            changes = {"camera.textures": None, **changes}  # the game has its own
        self._has_explicit_textures = "camera.textures" in changes
        self.directory = run
        self.training_config = build_config(saved)
        self.config = build_config(saved | placement | changes | {"device": device})
        self._is_code_checked = False
        self._are_textures_checked = False
        self.checkpoint = checkpoint or (
            "best" if run.get_checkpoint_path("best").exists() else "last"
        )
        _check_changes_apply(self.config, changes)
        cameras = self.training_config.camera.kind, self.config.camera.kind
        if cameras[0] != cameras[1]:
            _logger.warning(
                f"The run trained with the {cameras[0]} camera, but is evaluated with the"
                f" {cameras[1]} one, whose pixels differ."
            )

    def list_splits(self) -> list[Split]:
        """Return the splits to evaluate: all, or only `unseen` if `maps.sizes` was changed."""
        if self.config.maps.sizes != self.training_config.maps.sizes:
            return ["unseen"]
        return get_task(self.config.task).list_splits(self.config.maps)

    def load_maps(self, split: Split) -> MapSet:
        return load_maps(self.config.task, split, self.config.maps)

    def load_network(self, split: Split) -> QNetwork:
        """Return the trained network, with the memory size and window for `split`."""
        network = make_network(self.config, split)
        if not self._is_code_checked and self.directory.has_code_changed(self.config):
            _logger.warning(f"{self.config.net} has been edited since the run began.")
        self._is_code_checked = True
        load_checkpoint(self.directory.get_checkpoint_path(self.checkpoint), network)
        return network

    def make_camera_factory(
        self, camera: CameraSettings | None = None, minecraft: MinecraftSettings | None = None
    ) -> CameraFactory:
        """Return a factory with `camera` and `minecraft`, which default to those of `config`.

        Raise InputError if the run's textures have changed, unless `changes` names the textures.
        """
        factory = CameraFactory(camera or self.config.camera, minecraft or self.config.minecraft)
        if self.config.camera.kind == self.training_config.camera.kind == "builtin":
            self._check_textures(factory)
        return factory

    def _check_textures(self, factory: CameraFactory) -> None:
        setting = self.config.camera.textures or BUILTIN_PACK
        if self._has_explicit_textures:
            if not self.directory.has_textures(factory.textures) and not self._are_textures_checked:
                _logger.warning(f"The run did not train with camera.textures={setting}.")
            self._are_textures_checked = True
            return
        try:
            is_unchanged = self.directory.has_textures(factory.textures)
        except InputError as error:
            raise InputError(
                f"cannot load the run's textures (camera.textures=PATH overrides them): {error}"
            ) from None
        if not is_unchanged:
            raise InputError(
                f"the textures in {setting} have changed since the run began; pass"
                " camera.textures=PATH, with the original ones or to accept others"
            )


def _check_changes_apply(config: Config, changes: SettingValues) -> None:
    check_minecraft_settings_apply(config, changes)
    info = get_network_info(config.net)
    changes_memory = (changes.get("eval.memory"), changes.get("network.memory")) != (None, None)
    if changes_memory and not info.has_memory:
        advice = "eval.window=1 hides earlier frames"
        if info.has_memory is False:
            raise InputError(f"{config.net} has no memory to change; {advice}")
        if not uses_memory_setting(config.net, config.network, config.frame_shape):
            raise InputError(f"{config.net} ignores settings.memory; {advice}")
    if changes.get("eval.window") is not None and info.stacks_frames:
        raise InputError(f"eval.window would change nothing: {config.net} has a fixed frame stack")
