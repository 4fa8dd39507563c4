"""Patches to MineRL's source: loopback-only listeners, and fixes to its Gradle build."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from memq.errors import InputError

JAVA_SOURCES = Path("src", "main", "java")
LISTENERS = {  # each class that opens a server socket, and its expression for the port
    "com/microsoft/Malmo/Client/MalmoEnvServer": "port",
    "com/microsoft/Malmo/Utils/TCPInputPoller": "this.requestedPortNumber",
    "com/microsoft/Malmo/Utils/TCPUtils": "port",
}
MAVEN_REPOSITORY = "memq-maven"  # a local repository in the `Minecraft` directory


class Patch(NamedTuple):
    """Replaces the text `old` with `new` in `file`, a path relative to the game directory."""

    file: Path
    old: str
    new: str


# The mod has no authentication, so it must accept only local connections. 0 is the default backlog.
LOOPBACK_PATCHES = [
    Patch(
        JAVA_SOURCES / f"{name}.java",
        f"new ServerSocket({port})",
        f"new ServerSocket({port}, 0, java.net.InetAddress.getLoopbackAddress())",
    )
    for name, port in LISTENERS.items()
]

BUILD_PATCHES = [
    # The pinned MixinGradle must come first. JCenter only redirects to Maven Central, listed next.
    Patch(
        Path("build.gradle"),
        "maven { url 'https://jitpack.io' }\n        jcenter()",
        f"maven {{ url uri('{MAVEN_REPOSITORY}') }}\n        maven {{ url 'https://jitpack.io' }}",
    ),
    # This host has shut down, and any response other than "not found" fails the build.
    Patch(
        Path("build.gradle"),
        "maven {\n"
        '            name = "sonatype"\n'
        '            url = "https://oss.sonatype.org/content/repositories/snapshots/"\n'
        "        }",
        "// memq removed Sonatype's snapshots",
    ),
    # Gradle may run the build in a process with a different working directory.
    Patch(
        Path("build.gradle"),
        "new File('src/main/resources/schemas.index')",
        "new File(projectDir, 'src/main/resources/schemas.index')",
    ),
]


def apply_patches(patches: Iterable[Patch], game: Path) -> None:
    """Apply `patches` to `game`. Each must match exactly once, or be applied already."""
    for file, old, new in patches:
        text = (game / file).read_text("latin-1")  # latin-1 decodes any byte
        if (text.count(old), text.count(new)) not in ((1, 0), (0, 1)):
            raise InputError(
                f"{file} differs from MineRL 0.4.4's at `{' '.join(old.split())}`;"
                " pass an unmodified copy to --from, or omit --from"
            )
        (game / file).write_text(text.replace(old, new), "latin-1")


def check_forge_gradle_owner(owner: str) -> None:
    """Raise InputError unless `owner` is a valid GitHub account name, safe to write to a script."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,38}", owner):
        raise InputError(f"--forge-gradle-owner={owner!r} is not the name of a GitHub account")


def set_forge_gradle_owner(owner: str, game: Path) -> None:
    """Make the build of `game` use the ForgeGradle fork of the GitHub account `owner`.

    The script names the fork twice, as `ForgeGradle` and as `forgegradle`.
    """
    path = game / "build.gradle"
    pattern = r"(?<='com\.github\.)[\w-]+(?=:forgegradle:)"
    text, match_count = re.subn(pattern, owner, path.read_text("latin-1"), flags=re.IGNORECASE)
    if not match_count:
        raise InputError(
            "--forge-gradle-owner does not apply: the source's build.gradle names no fork of"
            " ForgeGradle; pass an unmodified copy to --from, or omit --from"
        )
    path.write_text(text, "latin-1")
