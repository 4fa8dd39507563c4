"""Locates, validates and copies a source: MineRL 0.4.4's archive or game directory.

A source is never modified.
"""

import contextlib
import hashlib
import importlib.metadata
import importlib.util
import shutil
import tarfile
from pathlib import Path

from memq.errors import InputError
from memq.minecraft.install.discovery import JAR_PATH
from memq.minecraft.install.download import MINERL_SHA256
from memq.minecraft.install.jar import is_intact
from memq.minecraft.install.patches import JAVA_SOURCES

_MALMO_PREFIX = "minerl-0.4.4/minerl/Malmo/"
_LAUNCH_SCRIPT = "launchClient.sh"  # users run it to start a game for `minecraft.attach`
_FORGE_CACHE = Path("run", "gradle", "caches", "minecraft")
_RUNTIME_PATHS = (
    JAR_PATH,
    Path("run", "options.txt"),
    _FORGE_CACHE / "net/minecraft/natives/1.11.2",
    _FORGE_CACHE / "de/oceanlabs/mcp/mcp_snapshot/20161220",
)
# These exclude the user's worlds and logs, and Gradle's own downloads.
_COPY_PATTERNS = (
    "../Schemas/*",
    "*.txt",  # licenses
    "build.gradle",
    "gradlew",
    _LAUNCH_SCRIPT,
    "gradle/**/*",
    "src/**/*",
    "run/options.txt",
    "run/config/*",
    f"{_FORGE_CACHE}/**/*",
    str(JAR_PATH),
)


def find_build_defect(game: Path) -> str | None:
    """Return why `game` cannot run, as a verb phrase ("is missing ..."), or None if it can."""
    for path in _RUNTIME_PATHS:
        if not (game / path).exists():
            return f"is missing {path}"
    return None if is_intact(game / JAR_PATH) else f"has a corrupt {JAR_PATH}"


def find_source(path: Path) -> Path:
    """Return `path` if it is MineRL 0.4.4's archive, or else the `Minecraft` directory under it.

    Raise InputError if `path` is neither, or if its game can be neither run nor built.
    """
    if path.is_file():
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != MINERL_SHA256:
                raise InputError(f"{path} is not minerl-0.4.4.tar.gz: its SHA-256 hash differs")
        return path
    if not path.is_dir():
        raise InputError(f"{path} does not exist")
    game = _find_game_directory(path.resolve())
    if not (game / JAR_PATH).exists() and not (game.parent / "Schemas").is_dir():
        raise InputError(f"{game} cannot be built without MineRL's Schemas directory next to it")
    if (game / JAR_PATH).exists() and (defect := find_build_defect(game)):
        raise InputError(f"{game} {defect}; pass another build to --from, or omit --from")
    return game


def _find_game_directory(directory: Path) -> Path:
    """Return the `Minecraft` directory at or under `directory`, if it is MineRL 0.4.4's."""
    requirement = "memq needs MineRL 0.4.4; omit --from to download it"
    for subpath in (".", "Minecraft", "Malmo/Minecraft", "minerl/Malmo/Minecraft"):
        game = directory / subpath
        server_source = game / JAVA_SOURCES / "com/microsoft/Malmo/Client/MalmoEnvServer.java"
        if server_source.is_file():
            break
    else:
        if any((directory / subpath / "MCP-Reborn").exists() for subpath in (".", "minerl")):
            raise InputError(f"{directory} is MineRL 1.0, but {requirement}")
        raise InputError(f"{directory} contains no Malmo mod, but {requirement}")

    site_packages = [str(game.parents[2])] if game.match("minerl/Malmo/*") else []
    distributions = importlib.metadata.distributions(name="minerl", path=site_packages)
    versions = {distribution.version for distribution in distributions}
    if versions and "0.4.4" not in versions:
        raise InputError(f"{directory} is MineRL {max(versions)}, but {requirement}")
    if b'"<StepServer"' not in server_source.read_bytes():
        raise InputError(f"{directory} is upstream Malmo or an older MineRL, but {requirement}")
    return game


def find_installed_build() -> Path | None:
    """Return the built game of the minerl 0.4.4 in this Python environment, or None.

    The package is located but not imported, because importing it would fail.
    """
    spec = importlib.util.find_spec("minerl")
    for directory in (spec and spec.submodule_search_locations) or ():
        with contextlib.suppress(InputError):
            game = find_source(Path(directory))
            if (game / JAR_PATH).exists():
                return game
    return None


def copy_source(source: Path, destination: Path) -> None:
    """Copy `Minecraft` and `Schemas` from `source`, a result of `find_source`, into `destination`.

    Links are replaced by their contents, and only the launch script is executable.
    """
    if source.is_file():
        with tarfile.open(source) as archive:
            for member in archive:
                if member.name.startswith(_MALMO_PREFIX) and (file := archive.extractfile(member)):
                    target = destination / member.name.removeprefix(_MALMO_PREFIX)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(file.read())
    else:
        for pattern in _COPY_PATTERNS:
            for path in filter(Path.is_file, source.glob(pattern)):
                target = destination / "Minecraft" / path.relative_to(source)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)
    if (script := destination / "Minecraft" / _LAUNCH_SCRIPT).exists():
        script.chmod(0o755)
