"""Installs a built and hardened game into `get_game_home()`.

The build runs in a staging directory and is renamed to its final path only when complete, so
`find_game` never sees a partial build, even if setup is killed.
"""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from memq.errors import InputError, MemqError
from memq.minecraft.install import sources
from memq.minecraft.install.discovery import JAR_PATH, find_java, get_game_home
from memq.minecraft.install.download import download_minerl
from memq.minecraft.install.gradle import run_gradle
from memq.minecraft.install.jar import compile_listeners, harden_jar, is_hardened
from memq.minecraft.install.patches import LOOPBACK_PATCHES, apply_patches, check_forge_gradle_owner

LICENSE_NOTICE = (
    "Minecraft belongs to Mojang, whose terms apply to your use of it:"
    " https://www.minecraft.net/eula\nDo not redistribute the built game."
)
LOG_NAME = "memq-setup.log"
_DIRECTORY_NAMES = ("Schemas", "Minecraft")  # in installation order
_MARKER_NAME = "made-by-memq"  # setup modifies only directories that contain this file


def install_game(
    source: Path | None, print_status: Callable[[str], None], forge_gradle_owner: str | None = None
) -> Path:
    """Install the game unless a valid build exists, and return its `Minecraft` directory.

    `source` is a path that `find_source` accepts. If it is None, a built minerl package is used
    when one is installed, and MineRL is downloaded otherwise. `print_status` receives progress
    messages. If Gradle runs, it uses the ForgeGradle fork of the GitHub account
    `forge_gradle_owner`, by default the one that the source names.
    """
    if forge_gradle_owner is not None:
        check_forge_gradle_owner(forge_gradle_owner)
    print_status(LICENSE_NOTICE)
    javac = find_java("javac")
    find_java()  # fail early if the `java` that Gradle runs is unusable
    source = source and sources.find_source(source)
    home = get_game_home()
    game = home / "Minecraft"
    if not sources.find_build_defect(game) and is_hardened(game / JAR_PATH):
        print_status(f"The game is already set up in {home}")
        return game

    _check_destination(home, source)
    with _open_locked_log(home) as log:
        source = source or sources.find_installed_build() or download_minerl()
        print_status(f"Copying from {source}")
        staging_directory = _prepare_staging_directory(home)
        sources.copy_source(source, staging_directory)
        _build_jar(staging_directory / "Minecraft", javac, log, print_status, forge_gradle_owner)
        subprocess.run(["chmod", "-R", "a+rX", staging_directory], check=True)  # overrides umask
        for name in _DIRECTORY_NAMES:
            (staging_directory / name).rename(home / name)
        staging_directory.rmdir()
    print_status(f"The game is set up in {home}")
    return game


def _build_jar(
    game: Path,
    javac: Path,
    log: TextIO,
    print_status: Callable[[str], None],
    forge_gradle_owner: str | None,
) -> None:
    """Patch and harden `game`. Gradle runs only if the source had no jar."""
    apply_patches(LOOPBACK_PATCHES, game)
    if (game / JAR_PATH).exists():
        harden_jar(game / JAR_PATH, compile_listeners(game, javac))
    else:
        print_status(f"Building with Gradle, which can take 30 minutes. Its log is {log.name}")
        run_gradle(game, log, print_status, forge_gradle_owner)
        if defect := sources.find_build_defect(game):
            raise MemqError(f"Gradle finished, but its build {defect}. Its log is {log.name}")
        harden_jar(game / JAR_PATH, {})
    if not is_hardened(game / JAR_PATH):
        raise MemqError(
            f"{game / JAR_PATH} would accept remote connections; delete {game} and retry"
        )


def _check_destination(home: Path, source: Path | None) -> None:
    """Raise InputError if installing into `home` would modify the user's files or `source`."""
    for directory in (home / name for name in _DIRECTORY_NAMES):
        if os.path.lexists(directory) and not (directory / _MARKER_NAME).exists():
            raise InputError(
                f"memq did not create {directory} and will not modify it; set MEMQ_MINECRAFT to"
                " another directory, and pass an existing installation to --from"
            )
    if source and source.is_dir() and home.resolve().is_relative_to(source.parent):
        raise InputError(f"{home} is inside the source; set MEMQ_MINECRAFT to another directory")


@contextlib.contextmanager
def _open_locked_log(home: Path) -> Iterator[TextIO]:
    """Open the setup log in `home`, lock it against concurrent setups, and truncate it.

    Gradle inherits the file descriptor, so it holds the lock even if memq is killed.
    """
    import fcntl  # unavailable on Windows, which `find_java` has already rejected

    if not home.exists():
        home.mkdir(parents=True, exist_ok=True)
        home.chmod(0o755)
    with (home / LOG_NAME).open("a") as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"another setup or its Gradle process is still running; see {log.name}"
            raise MemqError(message) from None
        log.truncate(0)
        yield log


def _prepare_staging_directory(home: Path) -> Path:
    """Return the staging directory in `home`, containing any previous build without its jar.

    An unfinished or corrupt build is reused because it contains Gradle's downloads.
    """
    staging_directory = home / "memq-unfinished"
    staging_directory.mkdir(exist_ok=True)
    for name in reversed(_DIRECTORY_NAMES):
        if (home / name).exists():
            (home / name).rename(staging_directory / name)
        (staging_directory / name).mkdir(exist_ok=True)
        (staging_directory / name / _MARKER_NAME).touch()
    (staging_directory / "Minecraft" / JAR_PATH).unlink(missing_ok=True)
    return staging_directory
