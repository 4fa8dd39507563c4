"""A fake Gradle: the `java` that gradlew runs, in the fake JDK that `write_jdk` creates.

It compiles the mod's three listeners with the real javac, against stub classes. Two files in the
fake JDK's directory connect it to a test: `behavior.json` can make it fail or hang, and
`calls.jsonl` records each run. The behavior `failures` lists the outputs of first runs that fail.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

JAR = "build/libs/MalmoMod-0.37.0-fat.jar"
CACHE_DIRECTORY = "run/gradle/caches"
_LISTENERS = ("Client/MalmoEnvServer", "Utils/TCPUtils", "Utils/TCPInputPoller")


def write_jdk(directory, javac, stubs):
    """Create a JDK in `directory` whose `java` runs this module and whose `javac` is `javac`."""
    (directory / "bin").mkdir(parents=True)
    (directory / "calls.jsonl").touch()
    for tool, version, command in (
        ("java", 'version "1.8.0"', [sys.executable, "-S", __file__, directory, javac, stubs]),
        ("javac", "javac 1.8.0", [javac]),
    ):
        print_version = f"[ \"$1\" = -version ] && echo '{version}' && exit"
        run_tool = f'exec {shlex.join(map(str, command))} "$@"'
        script = directory / "bin" / tool
        script.write_text(f"#!/bin/sh\n{print_version}\n{run_tool}\n")
        script.chmod(0o755)


def build_game(game, javac, stubs):
    """Create the outputs of MineRL's build in `game`: the fat jar, and Forge's cached files."""
    sources = [game / f"src/main/java/com/microsoft/Malmo/{name}.java" for name in _LISTENERS]
    # Cached by content: javac takes seconds, and the tests use only two versions of the sources.
    classes = stubs.with_name(hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest())
    if not classes.exists():
        output_directory = tempfile.mkdtemp(dir=stubs.parent)
        subprocess.run([javac, "-cp", stubs, "-d", output_directory, *sources], check=True)
        Path(output_directory).rename(classes)
    for name in (
        JAR,
        f"{CACHE_DIRECTORY}/minecraft/net/minecraft/natives/1.11.2/liblwjgl64.so",
        f"{CACHE_DIRECTORY}/minecraft/de/oceanlabs/mcp/mcp_snapshot/20161220/fields.csv",
    ):
        (game / name).parent.mkdir(parents=True, exist_ok=True)
        (game / name).touch()
    with zipfile.ZipFile(game / JAR, "w", zipfile.ZIP_DEFLATED) as jar:
        for directory in (classes, stubs):
            for file in sorted(filter(Path.is_file, directory.rglob("*"))):
                jar.write(file, file.relative_to(directory))


def main(jdk, javac, stubs, *arguments):
    """Act as one Gradle run in the working directory."""
    behavior_file = Path(jdk, "behavior.json")
    download = Path(
        CACHE_DIRECTORY, "modules-2", "download.jar"
    )  # shows whether a build was resumed
    behavior = json.loads(behavior_file.read_text()) if behavior_file.exists() else {}
    run_index = len(Path(jdk, "calls.jsonl").read_text().splitlines())
    if run_index < len(behavior.get("failures", ())):
        behavior = {"build": False, "exit_code": 1, "output": behavior["failures"][run_index]}
    call = {"arguments": arguments, "home": os.environ["GRADLE_USER_HOME"], "pids": [os.getpid()]}
    call |= {"cwd": str(Path.cwd()), "resumed": download.exists()}
    download.parent.mkdir(parents=True, exist_ok=True)
    download.touch()
    if behavior.get("build", True):
        build_game(Path.cwd(), javac, Path(stubs))
    if behavior.get("hang"):
        call["pids"].append(subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
    with Path(jdk, "calls.jsonl").open("a") as calls:
        print(json.dumps(call), file=calls)
    print(behavior.get("output", ""))
    time.sleep(60 if behavior.get("hang") else 0)
    sys.exit(behavior.get("exit_code", 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
