"""Builds the fake game's jar from MineRL's mod and the fake Minecraft in `java/game`.

Each file in `java/game` holds several packages, and needs no imports: `_split_fake_sources` writes
one file per class. Pruner.java then compiles the mod against them.
"""

import hashlib
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import platformdirs
from filelock import FileLock

from memq.minecraft.install.download import MINERL_SHA256
from memq.minecraft.install.patches import JAVA_SOURCES, LOOPBACK_PATCHES, apply_patches

JAVA_DIRECTORY = Path(__file__).with_name("java")
_MOD_PACKAGE = Path("com", "microsoft", "Malmo")
# The fake's Minecraft and MinecraftServer extend these two mixins. The others are not applied.
_LOOP_MIXINS = ("MixinMinecraftGameloop", "MixinMinecraftServerRun")
# The fake replaces the launcher and the class transformers. The compass handler crashes javac.
_EXCLUDED_SOURCES = ("Launcher/*", "Launcher/*/*", "Mixin*", "Overclocking*", "*FromCompass*")
_JDK_PACKAGES = ("io", "lang.reflect", "nio", "util", "util.concurrent", "util.regex")
_CLASS_PATTERN = re.compile(
    r"^package (?P<package>[\w.]+);"
    r"|^(?:@.*\n)?public (?:abstract )?(?:class|enum|@?interface) (?P<name>\w+)"
    r"(?:.*}$|(?s:.*?)^}$)",
    re.MULTILINE,
)


def build_jar(minerl_source, jdk_directory):
    """Return the path of the jar in the user's cache, after building it if its inputs changed."""
    digest = hashlib.sha256(f"{MINERL_SHA256} {LOOPBACK_PATCHES}".encode())
    for path in Path(__file__), *sorted(JAVA_DIRECTORY.rglob("*.java")):
        digest.update(path.read_bytes())
    cache_directory = platformdirs.user_cache_path("memq", ensure_exists=True)
    jar_path = cache_directory / f"fake-minecraft-{digest.hexdigest()[:16]}.jar"
    with FileLock(jar_path.with_suffix(".lock")):
        if not jar_path.exists():
            with tempfile.TemporaryDirectory(dir=cache_directory) as name:
                malmo_directory = Path(minerl_source, "minerl", "Malmo")
                _compile_jar(malmo_directory, jdk_directory, Path(name)).rename(jar_path)
    return jar_path


def _compile_jar(malmo_directory, jdk_directory, build_directory):
    def run_tool(name, *arguments):
        command = [jdk_directory / "bin" / name, *arguments]
        result = subprocess.run(command, cwd=build_directory, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"{name} failed:\n{result.stdout}{result.stderr}")

    mod_directory = _copy_mod_sources(malmo_directory / "Minecraft", build_directory)
    fake_directory = build_directory / "fake"
    _split_fake_sources(fake_directory)
    class_directory = build_directory / "classes"
    generated_directory = build_directory / "generated"
    class_directory.mkdir()
    generated_directory.mkdir()

    # As in MineRL's build.gradle, the classes of the mission XML are generated from its schemas.
    schema_paths = sorted((malmo_directory / "Schemas").absolute().glob("*.xsd"))
    run_tool("xjc", "-d", "generated", "-p", "com.microsoft.Malmo.Schemas", *schema_paths)
    generated_paths = generated_directory.rglob("*.java")
    run_tool("javac", "-encoding", "ISO-8859-1", "-d", class_directory, *generated_paths)

    class_path = f".:{jdk_directory / 'lib' / 'tools.jar'}"
    run_tool("javac", "-cp", class_path, "-d", ".", JAVA_DIRECTORY / "Pruner.java")
    pruner = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", class_path, "Pruner")
    run_tool("java", *pruner, mod_directory, fake_directory, class_directory)

    jar_path = build_directory / "game.jar"
    with zipfile.ZipFile(jar_path, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\nMain-Class: fake.Main\n")
        jar.writestr("schemas.index", "".join(f"{path.name}\n" for path in schema_paths))
        for path in schema_paths:
            jar.write(path, path.name)
        for path in class_directory.rglob("*.class"):
            jar.write(path, path.relative_to(class_directory))
    return jar_path


def _copy_mod_sources(game_directory, build_directory):
    """Copy the mod's sources, apply the patches of `memq minecraft setup`, and return the copy."""
    source_directory = build_directory / JAVA_SOURCES
    shutil.copytree(game_directory / JAVA_SOURCES / _MOD_PACKAGE, source_directory / _MOD_PACKAGE)
    apply_patches(LOOPBACK_PATCHES, build_directory)
    for path in list(source_directory.rglob("*.java")):
        if path.stem in _LOOP_MIXINS:
            # A mixin is merged into its target class. A subclass needs public members instead.
            pattern = r"@Shadow\s+(?:private |public )?|private (?=void runGameLoop)"
            path.write_text(re.sub(pattern, "public ", path.read_text("latin-1")), "latin-1")
        elif any(map(path.match, _EXCLUDED_SOURCES)):
            path.unlink()
    return source_directory


def _split_fake_sources(output_directory):
    """Write each top-level class to its own file, with its original line numbers."""
    sources = {}  # by (package, class name)
    for path in sorted((JAVA_DIRECTORY / "game").glob("*.java")):
        text = path.read_text()
        for match in _CLASS_PATTERN.finditer(text):
            if match["package"]:
                package = match["package"]
            else:
                sources[package, match["name"]] = (
                    "\n" * text.count("\n", 0, match.start()) + match[0]
                )
    imports = [f"java.{package}.*" for package in _JDK_PACKAGES]
    imports += [f"{package}.{name}" for package, name in sources if name != "Thread"]
    header = "".join(f"import {name}; " for name in imports)
    for (package, name), source in sources.items():
        path = output_directory.joinpath(*package.split("."), f"{name}.java")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"package {package}; {header}{source}\n")
