"""Hardens the game's jar: loopback-only listeners, and no Log4Shell vulnerability."""

import subprocess
import tempfile
import zipfile
from pathlib import Path

from memq.errors import MemqError
from memq.minecraft.install.discovery import JAR_PATH, JNDI_LOOKUP
from memq.minecraft.install.patches import JAVA_SOURCES, LISTENERS


def is_intact(jar: Path) -> bool:
    """Return whether `jar` is a zip file whose entries all pass their checksums."""
    with jar.open("rb") as file:
        try:
            return zipfile.ZipFile(file).testzip() is None
        except Exception:  # corruption raises any of several unrelated exception types
            return False


def is_hardened(jar: Path) -> bool:
    """Return whether `jar` has no JndiLookup class, and all its listeners bind to loopback."""
    with zipfile.ZipFile(jar) as archive:
        names = set(archive.namelist())
        return JNDI_LOOKUP not in names and all(
            name in names and b"getLoopbackAddress" in archive.read(name)
            for name in (f"{listener}.class" for listener in LISTENERS)
        )


def compile_listeners(game: Path, javac: Path) -> dict[str, bytes]:
    """Compile the listeners in `game` with `javac`, and return the class files by jar entry name.

    The game's jar is a sufficient classpath: MineRL runs Forge in development mode, so the jar
    contains every imported class under its unobfuscated name.
    """
    with tempfile.TemporaryDirectory(prefix="memq-") as output_directory:
        # Stop javac from using the annotation processors and sources that the jar also contains.
        command: list[str | Path] = [javac, "-proc:none", "-sourcepath", output_directory]
        command += ["-classpath", JAR_PATH, "-d", output_directory, "-g"]
        command += [JAVA_SOURCES / f"{name}.java" for name in LISTENERS]
        result = subprocess.run(command, cwd=game, capture_output=True, text=True, errors="replace")
        if result.returncode:
            errors = [line for line in result.stderr.splitlines() if "error" in line.lower()]
            raise MemqError(
                f"javac could not compile MineRL's source against its jar ({''.join(errors[:1])});"
                " pass another build, or minerl-0.4.4.tar.gz, to `memq minecraft setup --from`"
            )
        files = Path(output_directory).rglob("*.class")
        return {file.relative_to(output_directory).as_posix(): file.read_bytes() for file in files}


def harden_jar(jar: Path, classes: dict[str, bytes]) -> None:
    """Rewrite `jar` with `classes` (contents by entry name) added, and JndiLookup removed.

    JndiLookup enables Log4Shell. Log4j 2.0-beta9 fails to start if the class is only deleted, so
    references to it are redirected to the harmless DateLookup. The two names have the same length,
    which keeps class files and Log4j's binary plugin list valid.
    """
    new_path = jar.with_suffix(".hardened")
    with zipfile.ZipFile(jar) as old, zipfile.ZipFile(new_path, "w", zipfile.ZIP_DEFLATED) as new:
        # If several entries share a name, Python reads the last one, as Java does.
        for name in dict.fromkeys([*old.namelist(), *classes]):
            if name != JNDI_LOOKUP:
                content = classes[name] if name in classes else old.read(name)
                for package in (b"log4j/core/lookup/", b"log4j.core.lookup."):
                    content = content.replace(package + b"JndiLookup", package + b"DateLookup")
                new.writestr(name, content)
    new_path.replace(jar)
