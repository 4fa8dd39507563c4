"""Locates Java 8 and the built game. Each error says how to install the missing part."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import platformdirs

from memq.errors import MemqError

JAR_PATH = Path("build", "libs", "MalmoMod-0.37.0-fat.jar")
JNDI_LOOKUP = "org/apache/logging/log4j/core/lookup/JndiLookup.class"
_JDK_HINT = (
    "install JDK 8 (apt install openjdk-8-jdk, or conda install -c conda-forge openjdk=8),"
    " and set JAVA_HOME to it"
)


class LaunchError(MemqError):
    """The game cannot be launched on this machine. The message says how to fix that."""


def get_data_directory() -> Path:
    """Return memq's user data directory.

    Its contents take hours to recreate, so they are not in the cache directory, which tools clear.
    """
    return platformdirs.user_data_path("memq")


def get_game_home() -> Path:
    """Return the directory where `memq minecraft setup` installs `Minecraft` and `Schemas`."""
    return Path(os.environ.get("MEMQ_MINECRAFT") or get_data_directory() / "minecraft").absolute()


def find_java(tool: str = "java") -> Path:
    """Return the path of version 8 of `tool` ("java" or "javac"), or raise LaunchError.

    Only JAVA_HOME is searched if it is set, and the PATH otherwise.
    """
    if sys.platform != "linux":
        raise LaunchError("memq launches Minecraft only on Linux; use the image in docker/")
    java_home = os.environ.get("JAVA_HOME")
    path = shutil.which(tool, path=Path(java_home, "bin") if java_home else None)
    if not path:
        raise LaunchError(f"{tool} was not found in {java_home or 'the PATH'}; {_JDK_HINT}")
    try:
        result = subprocess.run([path, "-version"], capture_output=True, text=True, timeout=30)
    except subprocess.TimeoutExpired:
        raise LaunchError(f"`{path} -version` timed out; {_JDK_HINT}") from None
    version = re.search(r'(?:version "|javac )([\d._]+)', result.stderr + result.stdout)
    if not version or not version[1].startswith("1.8"):
        problem = f"is version {version[1]}" if version else "does not run"
        raise LaunchError(f"Minecraft 1.11 needs Java 8, but {path} {problem}; {_JDK_HINT}")
    return Path(path).absolute()


def find_game() -> Path:
    """Return the installed `Minecraft` directory.

    Raise LaunchError if its jar is missing, corrupt, or vulnerable to Log4Shell.
    """
    game = get_game_home() / "Minecraft"
    try:
        with zipfile.ZipFile(game / JAR_PATH) as jar:
            is_vulnerable = JNDI_LOOKUP in jar.namelist()
    except FileNotFoundError:
        raise LaunchError(f"{game.parent} has no built game; run `memq minecraft setup`") from None
    except zipfile.BadZipFile:
        raise LaunchError(f"{game / JAR_PATH} is corrupt; run `memq minecraft setup`") from None
    if is_vulnerable:
        raise LaunchError(
            f"{game} is an unpatched build, vulnerable to Log4Shell; unset MEMQ_MINECRAFT and run"
            f" `memq minecraft setup --from {game}` to create a patched copy"
        )
    return game
