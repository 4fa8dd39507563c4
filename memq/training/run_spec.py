"""The settings that a command requests, and the rules for which stored run they resume."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from memq.camera.resource_packs import load_textures
from memq.config import resolution
from memq.config.parsing import FIELDS
from memq.config.schema import Config
from memq.errors import InputError
from memq.networks.settings import get_network_slug
from memq.storage.job_paths import resolve_output_path
from memq.storage.migrations import infer_preset_values, migrate_trial_name
from memq.storage.run_directory import RunDirectory
from memq.tasks.registry import get_task_file, get_task_slug, load_maps
from memq.utils.settings import SettingValues

PLACEMENT_KEYS = {
    *("executor", "device", "actor_device", "precision", "actors", "threads", "sync_uri"),
    *("eval.interval_fraction", "eval.test_curves", "camera.cache_megabytes", "replay.megabytes"),
    *(key for key in FIELDS if key.startswith("minecraft.") and key != "minecraft.cache"),
}
"""The settings for where and how a run executes. They may change when it resumes."""
_MAP_PATH_KEYS = {"task", "maps.source", "maps.exclude"}
_MAX_LISTED_KEYS = 4


class RunSpec(NamedTuple):
    """`layers` are the user's settings, in increasing precedence. A preset adds the rest."""

    layers: tuple[SettingValues, ...]
    has_gpu: Callable[[], bool] = resolution.has_local_gpu

    def resolve_for_new_run(self) -> Config:
        return resolution.resolve_config(*self.layers, has_gpu=self.has_gpu)

    def resolve_for_resume(self, run: RunDirectory) -> Config:
        """Return the config for resuming `run`. Refuse any setting that changes what it learns."""
        saved = resolution.build_config(run.read_settings())
        preset = run.read_record().get("recipe")
        if not isinstance(preset, dict):
            preset = infer_preset_values(self.layers, run.read_settings())
        preset["maps.generator"] = saved.maps.generator
        config = resolution.resolve_config(*self.layers, has_gpu=self.has_gpu, preset_values=preset)
        old, new = saved.flatten(), config.flatten()
        if saved.net == config.net:
            if run.has_code_changed(config):
                raise InputError(
                    f"{config.net} has been edited since {run.path} began; use another --out. If"
                    f' the network is unchanged, delete the line "code" from {run.record_file}'
                )
            old = resolution.validate_network_values(old)  # its own settings are read as text
        free_keys = PLACEMENT_KEYS.union(resolution.BUDGET_KEYS)
        if run.has_textures(load_textures(config.camera.textures)):
            free_keys.add("camera.textures")
        elif config.camera.textures == saved.camera.textures:
            raise InputError(
                f"camera.textures={saved.camera.textures} has changed since {run.path} began;"
                " use another --out, or give the path of the original textures"
            )
        changed_keys = [key for key in new if key not in free_keys and old.get(key) != new[key]]
        if not changed_keys or (
            set(changed_keys) <= _MAP_PATH_KEYS and _has_same_maps(config, run)
        ):
            return config
        if "task" in changed_keys and get_task_file(config.task) and get_task_file(saved.task):
            raise InputError(
                f"{run.path} holds a run of another task, or of this one before it was edited;"
                f" use another --out, or resume that run with its own copy, {saved.task}"
            )
        changes = [f"{key}={old.get(key)} (not {new[key]})" for key in changed_keys]
        if len(changes) > _MAX_LISTED_KEYS:
            changes[_MAX_LISTED_KEYS:] = ["and more"]
        raise InputError(
            f"{run.path} holds a run with {', '.join(changes)};"
            f" use another --out, or resume that run with --config {run.config_file}"
        )

    @contextlib.contextmanager
    def reserve_directory(self, output_path: Path | None) -> Iterator[RunDirectory]:
        """Yield `output_path`, or else the directory under `runs` to resume or to start in.

        A new one is created at once, to reserve it, and is removed if it stays empty.
        """
        if output_path:
            yield RunDirectory(resolve_output_path(output_path))
            return
        config = self.resolve_for_new_run()
        parent = resolve_output_path(Path("runs"))
        name = f"{get_task_slug(config.task)}-{get_network_slug(config.net)}"
        reserved: set[Path] = set()
        while not (run := RunDirectory(self.find_directory(parent, name, name, reserved))).exists():
            try:
                run.path.mkdir(parents=True)
                break
            except FileExistsError:
                reserved.add(run.path)
        try:
            yield run
        finally:
            with contextlib.suppress(OSError):
                run.path.rmdir()
                parent.rmdir()

    def find_directory(
        self,
        parent: Path,
        prefix: str,
        name: str,
        reserved: Collection[Path] = (),
        fixed_keys: Collection[str] = (),
    ) -> Path:
        """Return the run `parent/prefix*` that this resumes or extends, or else a free `name`.

        Paths in `reserved` are skipped. `fixed_keys`, and the keys in a directory's name, must have
        equal values even if they are in `PLACEMENT_KEYS`.
        """
        for path in *parent.glob(prefix), *sorted(parent.glob(f"{prefix}-*")):
            if path not in reserved and self._can_resume(RunDirectory(path), fixed_keys):
                return path
        paths = (parent / (name if number == 1 else f"{name}-{number}") for number in count(1))
        return next(path for path in paths if path not in reserved and RunDirectory(path).is_free())

    def _can_resume(self, run: RunDirectory, fixed_keys: Collection[str]) -> bool:
        try:
            new = self.resolve_for_resume(run).flatten()
            old = resolution.build_config(run.read_settings()).flatten()
        except (InputError, OSError):
            return False
        name = migrate_trial_name(run.path.name)
        if any(new[key] != old[key] for key in FIELDS if key in fixed_keys or f"-{key}=" in name):
            return False
        budgets = [(new[key], old[key]) for key in resolution.BUDGET_KEYS]
        # A budget in another unit is neither larger nor smaller, and so starts a new run.
        has_common_unit = any(map(all, budgets))
        return has_common_unit and all(
            (new or math.inf) >= (old or math.inf) for new, old in budgets
        )


def _has_same_maps(config: Config, run: RunDirectory) -> bool:
    digests = run.read_record()["maps"]
    return all(
        load_maps(config.task, split, config.maps).compute_digest() == digests.get(split)
        for split in ("train", "valid")
    )
