"""A run's directory. docs/training.md describes its files."""

import contextlib
import json
import platform
import subprocess
import uuid
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import yaml

from memq.camera.resource_packs import load_textures
from memq.camera.textures import BUILTIN_TEXTURES, TextureSet
from memq.config.schema import Config
from memq.errors import InputError
from memq.storage.migrations import migrate_settings, read_stored_config
from memq.tasks.registry import get_task_file, get_task_slug
from memq.utils.files import write_atomic
from memq.utils.plugins import is_import_name
from memq.utils.settings import SettingValues

RUN_FORMAT = 2
# The files that may remain if a process is killed while it creates a run.
_PARTIAL_RUN_NAMES = {".lock", "run.json", ".run.json.partial", "task", ".config.yaml.partial"}


class RunDirectory:
    """The files of the run at `path`. `snapshots` has the latest, then the previous one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_file = path / "config.yaml"
        self.record_file = path / "run.json"
        self.metrics_file = path / "metrics.jsonl"
        self.tensorboard = path / "tensorboard"
        self.evaluation_file = path / "evaluation.json"
        self.replay_file = path / "replay.npz"
        self.snapshots = (
            self.get_checkpoint_path("resume"),
            self.get_checkpoint_path("resume-previous"),
        )

    def get_checkpoint_path(self, name: str) -> Path:
        return self.path / "checkpoints" / f"{name}.safetensors"

    def exists(self) -> bool:
        return self.record_file.is_file() and self.config_file.is_file()

    def is_free(self) -> bool:
        """Return whether a new run can be created here without overwriting anything."""
        if not self.path.is_dir():
            return not self.path.exists()
        names = {child.name for child in self.path.iterdir()}
        return not names or (".lock" in names and names <= _PARTIAL_RUN_NAMES)

    def check_usable(self) -> None:
        if not self.exists() and not self.is_free():
            raise InputError(f"--out={self.path} is neither an empty directory nor a run directory")

    def create(
        self, config: Config, digests: dict[str, str], preset: SettingValues | None = None
    ) -> None:
        """Create a run with the map `digests` and `preset` values. The caller holds the lock."""
        if not self.is_free():
            raise InputError(f"--out={self.path} is not an empty directory")
        self.path.mkdir(parents=True, exist_ok=True)
        record = {
            "format": RUN_FORMAT, "id": uuid.uuid4().hex, "code": _get_code_digest(config),
            "commit": _get_commit(), "versions": _get_versions(), "maps": digests, "recipe": preset,
            "textures": _get_texture_digest(load_textures(config.camera.textures)),
        }  # fmt: skip
        write_atomic(self.record_file, (json.dumps(record, indent=2) + "\n").encode())
        self.copy_task_file(config.task, config.task)
        self.write_config(config)

    def copy_task_file(self, task: str, stored_task: str) -> None:
        """If `task` is a file, store a copy under the name of `stored_task`, for evaluation."""
        if task_file := get_task_file(task):
            copy = self._get_task_copy(stored_task)
            text = task_file.read_bytes()
            if not copy.exists() or copy.read_bytes() != text:
                copy.parent.mkdir(exist_ok=True)
                self.evaluation_file.unlink(missing_ok=True)
                write_atomic(copy, text)

    def write_config(self, config: Config) -> None:
        text = yaml.safe_dump(config.model_dump(), sort_keys=False)
        write_atomic(self.config_file, text.encode())

    def has_code_changed(self, config: Config) -> bool:
        """Return whether the run's custom network has been edited since the run began."""
        digest = self.read_record().get("code")
        return bool(digest) and digest != _get_code_digest(config)

    def has_textures(self, textures: TextureSet) -> bool:
        """Return whether the run began with `textures`."""
        return self.read_record().get("textures") == _get_texture_digest(textures)

    def read_record(self) -> dict[str, Any]:
        """Return the content of `run.json`, or raise InputError."""
        if not self.record_file.is_file():
            raise InputError(f"{self.path} is not a run directory: it has no run.json")
        try:
            record = json.loads(self.record_file.read_bytes())
            version = record["format"]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{self.record_file} is corrupt") from None
        if version not in range(1, RUN_FORMAT + 1):
            raise InputError(f"{self.path} has run format {version}, which needs a newer memq")
        if not isinstance(record.get("maps"), dict):
            raise InputError(f"{self.record_file} is corrupt")
        if isinstance(record.get("recipe"), dict):
            record["recipe"] = migrate_settings(record["recipe"])
        return record

    def read_settings(self) -> SettingValues:
        """Return the content of `config.yaml`. A task file's path is that of the run's copy."""
        self.read_record()
        values = read_stored_config(self.config_file)
        if "task" not in values:
            raise InputError(f"{self.config_file} is corrupt: it names no task")
        if get_task_file(task := str(values["task"])):
            values["task"] = str(self._get_task_copy(task).absolute())
        return values

    def _get_task_copy(self, task: str) -> Path:
        return self.path / "task" / f"{get_task_slug(task)}.yaml"


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` for the block. The system releases the lock if this process dies."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another process is using {directory}") from None
    try:
        yield
    finally:
        lock.release()


def _get_code_digest(config: Config) -> str | None:
    if not is_import_name(config.net):
        return None
    from memq.networks.registry import compute_code_digest  # imports PyTorch

    return compute_code_digest(config.net)


def _get_texture_digest(textures: TextureSet) -> str | None:
    """Return None for the built-in textures, which is also how runs of earlier releases read."""
    return None if textures == BUILTIN_TEXTURES else textures.digest


def _get_versions() -> dict[str, str]:
    versions = {name: metadata.version(name) for name in ("memq", "torch", "ray", "numpy", "numba")}
    return {"python": platform.python_version(), **versions}


def _get_commit() -> str | None:
    """Return the commit of the checkout that memq runs from, or of the git URL it came from."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        try:
            return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip()
        except FileNotFoundError:  # no git
            return None
    origin = json.loads(metadata.distribution("memq").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")
