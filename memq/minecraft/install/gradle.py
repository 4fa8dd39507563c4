"""Runs MineRL's Gradle build, and retries it after download errors."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

import psutil

from memq.errors import MemqError
from memq.minecraft.install.download import download_mixin_gradle
from memq.minecraft.install.gradle_errors import GradleFailure, diagnose_failure
from memq.minecraft.install.patches import (
    BUILD_PATCHES,
    MAVEN_REPOSITORY,
    apply_patches,
    set_forge_gradle_owner,
)

TIMEOUT_MINUTES = 90.0  # MineRL users report builds of 15 to 30 minutes
RETRY_DELAYS_SECONDS = (15, 60, 180)
HTTP_TIMEOUT_SECONDS = 180  # JitPack may build an artifact before it responds

_TIMEOUT_PROPERTIES = (
    # For dependencies. The default is 30 s.
    "org.gradle.internal.http.connectionTimeout",
    "org.gradle.internal.http.socketTimeout",
    # For Java's own HTTP client, which Gradle's wrapper uses. The default is no timeout.
    "sun.net.client.defaultConnectTimeout",
    "sun.net.client.defaultReadTimeout",
)
# getAssets is skipped: it downloads sounds and translations over plain HTTP, which Mojang rejects.
_ARGUMENTS = "-g run/gradle --no-daemon --console=plain -x getAssets shadowJar"
# Without a POM, Gradle would also query the other repositories for the plugin.
_POM = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.SpongePowered</groupId>
  <artifactId>MixinGradle</artifactId>
  <version>dcfaf61</version>
</project>
"""


def run_gradle(
    game: Path,
    log: TextIO,
    print_status: Callable[[str], None],
    forge_gradle_owner: str | None = None,
) -> None:
    """Build the jar in `game`, with Gradle's output going to `log`.

    After a download error, retry once for each of `RETRY_DELAYS_SECONDS`. Raise MemqError, with the
    probable cause, after any other failure or the last attempt.
    """
    _prepare_project(game, forge_gradle_owner)
    delays = iter(RETRY_DELAYS_SECONDS)
    while failure := _run_attempt(game, log):
        delay_seconds = next(delays, None) if failure.is_retryable else None
        if delay_seconds is None:
            hint = f"; {failure.hint}" if failure.hint else ""
            raise MemqError(
                f"Gradle failed: {failure.cause}{hint}. Its log is {log.name}."
                " Running setup again resumes the build"
            )
        message = f"Gradle failed: {failure.cause}. Retrying in {delay_seconds:g} s"
        print_status(message)
        print(f"\nmemq: {message}\n", file=log, flush=True)
        time.sleep(delay_seconds)


def _run_attempt(game: Path, log: TextIO) -> GradleFailure | None:
    """Run Gradle once, for at most `TIMEOUT_MINUTES`. Return None if it succeeds."""
    log_path = Path(log.name)
    log_offset = log_path.stat().st_size
    timeout_options = [f"-D{name}={HTTP_TIMEOUT_SECONDS * 1000}" for name in _TIMEOUT_PROPERTIES]
    gradle = subprocess.Popen(
        ["./gradlew", *timeout_options, *_ARGUMENTS.split()],
        cwd=game,
        env=os.environ | {"GRADLE_USER_HOME": str(game / "run" / "gradle")},  # for the wrapper
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
    )
    try:
        if gradle.wait(TIMEOUT_MINUTES * 60) == 0:
            return None
    except subprocess.TimeoutExpired:
        return GradleFailure(f"it timed out after {TIMEOUT_MINUTES:g} minutes")
    finally:
        _kill_process_tree(gradle)
    return diagnose_failure(log_path.read_bytes()[log_offset:].decode(errors="replace"))


def _prepare_project(game: Path, forge_gradle_owner: str | None) -> None:
    """Patch the build script, and add the plugin and files that the build needs to `game`."""
    apply_patches(BUILD_PATCHES, game)
    if forge_gradle_owner:
        set_forge_gradle_owner(forge_gradle_owner, game)
    plugin_directory = game / MAVEN_REPOSITORY / "com/github/SpongePowered/MixinGradle/dcfaf61"
    plugin_directory.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(download_mixin_gradle(), plugin_directory / "MixinGradle-dcfaf61.jar")
    (plugin_directory / "MixinGradle-dcfaf61.pom").write_text(_POM)
    # MineRL's setup.py writes this file, so it is missing from a git checkout.
    (game / "src/main/resources/version.properties").write_text("malmomod.version=0.37.0\n")
    (game / "gradlew").chmod(0o755)


def _kill_process_tree(gradle: subprocess.Popen[bytes]) -> None:
    """Kill `gradle` and its descendants, if it is still running.

    Even with --no-daemon, Gradle may fork a second JVM outside its process group.
    """
    if gradle.poll() is None:
        for process in psutil.Process(gradle.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        gradle.kill()
        gradle.wait()
