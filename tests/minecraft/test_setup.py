"""`memq minecraft setup`, on MineRL's real source with a real JDK 8. Only Gradle is a fake."""

import contextlib
import functools
import hashlib
import http.server
import ipaddress
import itertools
import json
import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from lxml import etree
from typer.testing import CliRunner

from memq.cli.main import app
from memq.errors import InputError, MemqError
from memq.minecraft.install import download, gradle
from memq.minecraft.install.build import install_game
from memq.minecraft.install.discovery import (
    JAR_PATH,
    JNDI_LOOKUP,
    LaunchError,
    find_game,
    find_java,
)
from memq.minecraft.install.jar import harden_jar, is_hardened
from memq.minecraft.install.patches import JAVA_SOURCES, LOOPBACK_PATCHES
from memq.minecraft.install.sources import find_installed_build, find_source
from tests.support import fake_gradle, java_stubs
from tests.support.processes import wait_until
from tests.support.requirements import skip_unless_ci

PLUGIN_BYTES = b"fake MixinGradle"
SERVER_SOURCE = JAVA_SOURCES / "com/microsoft/Malmo/Client/MalmoEnvServer.java"
JITPACK_TIMEOUT_OUTPUT = """* What went wrong:
> Could not resolve com.github.brandonhoughton:ForgeGradle:FG_2.2_patched-SNAPSHOT.
   > Could not HEAD 'https://jitpack.io/com/github/brandonhoughton/ForgeGradle/maven-metadata.xml'.
      > Read timed out

* Try:
Run with --info"""
INTERPOLATOR = "org.apache.logging.log4j.core.lookup.Interpolator"


@pytest.fixture(scope="module")
def toolchain(tmp_path_factory):
    """The real JDK 8, and the stubs compiled with it."""
    try:
        java = find_java()
        javac = find_java("javac")
    except LaunchError as error:
        skip_unless_ci(str(error))
    directory = tmp_path_factory.mktemp("java")
    stubs = directory / "stubs"
    stubs.mkdir()
    subprocess.run([javac, "-d", stubs, *java_stubs.write_stubs(directory)], check=True)
    (stubs / java_stubs.PLUGIN_LIST).parent.mkdir(parents=True)
    (stubs / java_stubs.PLUGIN_LIST).write_bytes(java_stubs.encode_plugin_list())
    return SimpleNamespace(java=java, javac=javac, stubs=stubs)


@pytest.fixture(scope="module")
def server(minerl_archive, tmp_path_factory):
    """A loopback HTTP server for both downloads, and the `download` constants that point to it."""
    directory = tmp_path_factory.mktemp("served")
    requests = []
    (directory / "minerl").symlink_to(minerl_archive)
    (directory / "plugin").write_bytes(PLUGIN_BYTES)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{httpd.server_port}"
        constants = {"MINERL_URL": f"{url}/minerl", "MIXIN_GRADLE_URL": f"{url}/plugin"}
        constants["MIXIN_GRADLE_SHA256"] = hashlib.sha256(PLUGIN_BYTES).hexdigest()
        yield SimpleNamespace(constants=constants, requests=requests)
        httpd.shutdown()


@pytest.fixture(autouse=True)
def machine(toolchain, server, tmp_path, monkeypatch):
    """A user's environment in which setup reaches only the fake Gradle and the local server."""
    jdk = tmp_path / "a jdk"
    home = tmp_path / 'it\'s a "$home"'
    fake_gradle.write_jdk(jdk, toolchain.javac, toolchain.stubs)
    monkeypatch.setenv("JAVA_HOME", str(jdk))
    monkeypatch.setenv("MEMQ_MINECRAFT", str(home))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, value in server.constants.items():
        monkeypatch.setattr(download, name, value)
    server.requests.clear()

    def configure_gradle(**behavior):
        (jdk / "behavior.json").write_text(json.dumps(behavior))

    def read_gradle_calls():
        return [json.loads(line) for line in (jdk / "calls.jsonl").read_text().splitlines()]

    return SimpleNamespace(
        jdk=jdk,
        home=home,
        requests=server.requests,
        configure_gradle=configure_gradle,
        read_gradle_calls=read_gradle_calls,
    )


@pytest.fixture
def unbuilt_game(minerl_source, tmp_path):
    """The `Minecraft` directory of an unbuilt minerl 0.4.4 in a site-packages directory."""
    site_packages = tmp_path / "site"
    shutil.copytree(minerl_source / "minerl/Malmo", site_packages / "minerl/Malmo")
    (site_packages / "minerl/__init__.py").write_text("raise RuntimeError('minerl was imported')")
    (site_packages / "minerl.dist-info").mkdir()
    (site_packages / "minerl.dist-info/METADATA").write_text("Name: minerl\nVersion: 0.4.4\n")
    return site_packages / "minerl/Malmo/Minecraft"


@pytest.fixture
def built_game(unbuilt_game, toolchain):
    """The same, built as by pip. Its listeners bind to all interfaces, so never run them."""
    fake_gradle.build_game(unbuilt_game, toolchain.javac, toolchain.stubs)
    return unbuilt_game


def run_setup(source=None, forge_gradle_owner=None):
    """Install the game from `source`, and return the status messages."""
    messages = []
    assert install_game(source, messages.append, forge_gradle_owner) == find_game()
    return "\n".join(messages)


def read_tree(directory):
    """Return the mode and contents of everything under `directory`, by relative path."""
    return {
        path.relative_to(directory): (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in directory.rglob("*")
    }


def replace_in_file(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def run_log4j(toolchain, jar):
    """Run the Log4j stub in `jar`, which prints the two lookup classes that it loads."""
    return subprocess.run(
        [toolchain.java, "-cp", jar, INTERPOLATOR], capture_output=True, text=True
    )


def assert_game_is_hardened(toolchain):
    jar = find_game() / JAR_PATH
    assert run_log4j(toolchain, jar).stdout.split() == ["DateLookup", "DateLookup"]
    assert JNDI_LOOKUP not in zipfile.ZipFile(jar).namelist()
    assert is_hardened(jar)  # checked before any port is opened
    with psutil.Popen([toolchain.java, "-cp", jar, "probe.Listen"], stdin=subprocess.PIPE) as jvm:

        def get_listener_ips():
            ips = [sock.laddr.ip for sock in jvm.net_connections() if sock.status == "LISTEN"]
            return len(ips) == 3 and ips

        addresses = {ip.removeprefix("::ffff:") for ip in wait_until(get_listener_ips)}
    assert all(ipaddress.ip_address(address).is_loopback for address in addresses)


def test_setup_patches_builds_and_hardens_download(machine, toolchain):
    previous_umask = os.umask(0o077)
    try:
        assert "minecraft.net/eula" in run_setup()
    finally:
        os.umask(previous_umask)
    assert_game_is_hardened(toolchain)
    assert machine.requests == ["/minerl", "/plugin"]
    names = sorted(path.name for path in machine.home.iterdir())
    assert names == ["Minecraft", "Schemas", "memq-setup.log"]
    for path in (machine.home, *machine.home.glob("[MS]*"), *machine.home.glob("*/**/*")):
        expected_mode = 0o5 if path.is_dir() else 0o4
        assert path.stat().st_mode & 0o7 in (expected_mode, 0o5), path

    (call,) = machine.read_gradle_calls()
    assert " ".join(call["arguments"]).endswith(
        " -g run/gradle --no-daemon --console=plain -x getAssets shadowJar"
    )
    for name in ("connectionTimeout", "socketTimeout"):
        assert f"-Dorg.gradle.internal.http.{name}=180000" in call["arguments"]
    assert call["home"] == f"{call['cwd']}/run/gradle"

    # Resolve the plugin's coordinates as Gradle would: its jar must be in the first repository.
    script = (find_game() / "build.gradle").read_text()
    assert not re.search(rf"jcenter|oss\.sonatype|{re.escape(str(machine.home))}", script)
    assert script.count("{") == script.count("}")
    repository = re.search(r"repositories \{\s+maven \{ url uri\('(.+)'\)", script)[1]
    group, name, version = re.search(r"classpath\('(.*MixinGradle.*)'\)", script)[1].split(":")
    directory = find_game() / repository / group.replace(".", "/") / name / version
    assert (directory / f"{name}-{version}.jar").read_bytes() == PLUGIN_BYTES
    pom = etree.parse(directory / f"{name}-{version}.pom").getroot()
    assert [element.text for element in pom] == ["4.0.0", group, name, version]


def test_loopback_patches_cover_every_server_socket(minerl_source):
    game = minerl_source / "minerl/Malmo/Minecraft"
    socket_pattern = re.compile(rb"new \S*(ServerSocket|DatagramSocket)\(|ServerSocketChannel")
    socket_files = [
        file.relative_to(game)
        for file in game.rglob("*.java")
        for _ in socket_pattern.finditer(file.read_bytes())
    ]
    assert sorted(socket_files) == sorted(patch.file for patch in LOOPBACK_PATCHES)


def test_setup_copies_installed_build_without_gradle_or_network(
    built_game, machine, toolchain, monkeypatch
):
    replace_in_file(
        built_game / "build.gradle", "jcenter()", "maven { url 'file:/the/users/own/fix' }"
    )
    (built_game / "run/saves").mkdir()
    (built_game / "run/saves/world").touch()
    (built_game / "run/options.txt").chmod(0o400)
    link_target = (built_game / SERVER_SOURCE).rename(built_game / "linked.java")
    (built_game / SERVER_SOURCE).symlink_to(link_target)
    with zipfile.ZipFile(built_game / JAR_PATH, "a") as jar:  # entries that javac must ignore
        jar.writestr("META-INF/services/javax.annotation.processing.Processor", "no.Such")
        jar.writestr(zipfile.ZipInfo("com/microsoft/Malmo/MalmoMod.java", (2100, *[1] * 5)), "?")
    monkeypatch.syspath_prepend(built_game.parents[2])
    snapshot = read_tree(built_game.parents[2])

    run_setup()
    assert read_tree(built_game.parents[2]) == snapshot
    assert not machine.read_gradle_calls()
    assert not machine.requests
    assert not (find_game() / "run/saves").exists()
    assert (find_game() / "run/config/forge.cfg").is_file()
    assert (machine.home / "Schemas/Mission.xsd").is_file()
    assert_game_is_hardened(toolchain)


def test_setup_accepts_memq_build_as_source(unbuilt_game, machine, tmp_path, monkeypatch):
    run_setup(unbuilt_game)
    monkeypatch.setenv("MEMQ_MINECRAFT", str(tmp_path / "second"))
    run_setup(machine.home)
    assert find_game() == tmp_path / "second/Minecraft"
    assert len(machine.read_gradle_calls()) == 1


def test_setup_reports_source_that_does_not_compile_against_jar(built_game):
    replace_in_file(built_game / SERVER_SOURCE, "new Profiler()", "new Missing()")
    with pytest.raises(MemqError, match=r"MalmoEnvServer.java:\d+: error: cannot find symbol"):
        run_setup(built_game)
    with pytest.raises(LaunchError):
        find_game()


def test_log4j_fails_to_start_if_jndi_lookup_is_only_deleted(built_game, toolchain, tmp_path):
    assert run_log4j(toolchain, built_game / JAR_PATH).stdout.split() == [
        "JndiLookup",
        "JndiLookup",
    ]
    with (
        zipfile.ZipFile(built_game / JAR_PATH) as old,
        zipfile.ZipFile(tmp_path / "stripped.jar", "w") as new,
    ):
        for name in set(old.namelist()) - {JNDI_LOOKUP}:
            new.writestr(name, old.read(name))
    assert "NoClassDefFoundError" in run_log4j(toolchain, tmp_path / "stripped.jar").stderr


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_harden_jar_keeps_duplicate_entry_that_java_reads(built_game, toolchain):
    with zipfile.ZipFile(built_game / JAR_PATH, "a") as jar:
        jar.writestr(java_stubs.PLUGIN_LIST, b"\0\x10java.lang.String")
    assert run_log4j(toolchain, built_game / JAR_PATH).stdout.split()[1] == "String"
    harden_jar(built_game / JAR_PATH, {})
    assert run_log4j(toolchain, built_game / JAR_PATH).stdout.split()[1] == "String"


def test_find_source_accepts_every_supported_layout(
    unbuilt_game, minerl_archive, minerl_source, monkeypatch
):
    for directory in (unbuilt_game, *unbuilt_game.parents[:3]):
        assert find_source(directory) == unbuilt_game
    assert find_source(minerl_source) == minerl_source / "minerl/Malmo/Minecraft"
    assert find_source(minerl_archive) == minerl_archive
    monkeypatch.chdir(unbuilt_game)
    assert find_source(Path()) == unbuilt_game


def test_find_installed_build_skips_unusable_build(built_game, monkeypatch):
    monkeypatch.syspath_prepend(built_game.parents[2])
    assert find_installed_build() == built_game
    (built_game / JAR_PATH).write_text("corrupt")
    assert find_installed_build() is None
    (built_game / JAR_PATH).unlink()
    assert find_installed_build() is None


def test_setup_rejects_invalid_source_before_writing(built_game, machine, tmp_path):
    def assert_rejected(path, message):
        with pytest.raises(InputError, match=message):
            run_setup(path)
        assert not machine.home.exists()

    assert_rejected(tmp_path / "absent", "absent does not exist")
    assert_rejected(built_game / "build.gradle", "hash differs")
    assert_rejected(machine.jdk, "contains no Malmo mod")
    (tmp_path / "new/minerl/MCP-Reborn").mkdir(parents=True)
    assert_rejected(tmp_path / "new", r"is MineRL 1\.0")
    (built_game / JAR_PATH).write_text("truncated")
    assert_rejected(built_game, "has a corrupt build/libs")
    shutil.rmtree(built_game / "run/gradle")
    assert_rejected(built_game, "is missing run/gradle/.*natives")
    (built_game / JAR_PATH).unlink()
    shutil.rmtree(built_game.parent / "Schemas")
    assert_rejected(built_game, "Schemas")
    replace_in_file(built_game / SERVER_SOURCE, "<StepServer", "<Step")
    assert_rejected(built_game, "is upstream Malmo or an older MineRL")
    replace_in_file(built_game.parents[2] / "minerl.dist-info/METADATA", "0.4.4", "0.3.7")
    assert_rejected(built_game, r"is MineRL 0\.3\.7")


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (SERVER_SOURCE, "new ServerSocket(port)", "new ServerSocket(port + 1)"),
        (SERVER_SOURCE, "new ServerSocket(port)", "new ServerSocket(port); new ServerSocket(port)"),
        ("build.gradle", "jcenter()", ""),
    ],
)
def test_setup_aborts_unless_patch_matches_exactly_once(unbuilt_game, machine, file, old, new):
    replace_in_file(unbuilt_game / file, old, new)
    with pytest.raises(InputError, match=f"{file} differs"):
        run_setup(unbuilt_game)
    assert not machine.read_gradle_calls()


@pytest.mark.parametrize(
    ("tool", "message"), [("javac", "javac was not found"), ("java", "is version 17")]
)
def test_setup_downloads_nothing_without_jdk_8(machine, tool, message):
    if tool == "javac":
        (machine.jdk / "bin/javac").unlink()
    else:
        replace_in_file(machine.jdk / "bin/java", "1.8.0", "17")
    with pytest.raises(LaunchError, match=f"{message}.*install JDK 8"):
        run_setup()
    assert not machine.requests
    assert not machine.home.exists()


def test_setup_never_runs_plugin_with_wrong_hash(unbuilt_game, machine, monkeypatch):
    monkeypatch.setattr(download, "MIXIN_GRADLE_SHA256", "0" * 64)
    with pytest.raises(MemqError, match="wrong SHA-256"):
        run_setup(unbuilt_game)
    assert not machine.read_gradle_calls()


def test_setup_preserves_user_files_in_game_home(unbuilt_game, machine):
    (machine.home / "build").mkdir(parents=True)
    (machine.home / "build/thesis.tex").write_text("mine")
    machine.home.chmod(0o700)
    (machine.home / "build").chmod(0o700)
    snapshot = read_tree(machine.home)
    run_setup(unbuilt_game)
    assert snapshot.items() < read_tree(machine.home).items()
    assert machine.home.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(("home", "message"), [("..", "did not create"), ("src/x", "inside the")])
def test_setup_never_modifies_source_installation(built_game, monkeypatch, home, message):
    monkeypatch.setenv("MEMQ_MINECRAFT", str(built_game / home))
    snapshot = read_tree(built_game.parent)
    with pytest.raises(InputError, match=message):
        run_setup(built_game)
    assert read_tree(built_game.parent) == snapshot


def test_setup_rebuilds_only_if_jar_is_corrupt(unbuilt_game, machine):
    run_setup(unbuilt_game)
    snapshot = read_tree(machine.home)
    assert "already set up" in run_setup()
    assert read_tree(machine.home) == snapshot
    assert machine.requests == ["/plugin"]

    jar = find_game() / JAR_PATH
    valid_bytes = jar.read_bytes()
    (find_game() / "run/notes.txt").touch()
    method_offset = valid_bytes.rindex(b"PK\1\2") + 10  # the last entry's compression method
    overwritten = [
        valid_bytes[:offset] + b"\xff\xff" + valid_bytes[offset + 2 :]
        for offset in (900, method_offset)
    ]
    for call_count, corrupt_bytes in enumerate([valid_bytes[:-100], *overwritten], 2):
        jar.write_bytes(corrupt_bytes)
        run_setup(unbuilt_game)
        assert len(machine.read_gradle_calls()) == call_count
        assert machine.read_gradle_calls()[-1]["resumed"]
        assert zipfile.ZipFile(jar).testzip() is None
    assert (find_game() / "run/notes.txt").exists()


def test_setup_reports_gradle_failure_cause_and_resumes(unbuilt_game, machine):
    cause_by_report = {
        "> Could not find a:b:1.": "a:b:1 was not found",
        "> Could not find tools.jar.": "not part of a JDK",
        "> java.io.IOException: No space left on device": "the disk is full",
        "Execution failed for task ':jaxb'.\n> Something new.": "failed: Something new. Its log",
    }
    for report, cause in cause_by_report.items():
        text = f"a retry timed out\n* What went wrong:\n{report}\n\n* Try:\nRun with --info"
        machine.configure_gradle(exit_code=1, output=text)
        with pytest.raises(MemqError, match=cause) as failure:
            run_setup(unbuilt_game)
        log = Path(re.fullmatch(r".*Its log is (.*\.log).*", str(failure.value))[1])
        assert log.read_text().strip() == text
        with pytest.raises(LaunchError):
            find_game()
    machine.configure_gradle(build=False)
    with pytest.raises(MemqError, match="its build is missing build/libs"):
        run_setup(unbuilt_game)
    machine.configure_gradle()
    run_setup(unbuilt_game)
    assert [call["resumed"] for call in machine.read_gradle_calls()] == [False, *[True] * 5]
    assert machine.requests == ["/plugin"]


@pytest.fixture
def retry_delays(monkeypatch):
    """The delays that setup requests before its retries. They do not elapse."""
    delays = []
    monkeypatch.setattr(gradle, "time", SimpleNamespace(sleep=delays.append))
    return delays


def test_setup_retries_gradle_after_download_error(unbuilt_game, machine, retry_delays):
    machine.configure_gradle(failures=[JITPACK_TIMEOUT_OUTPUT] * 2)
    assert "a download from jitpack.io failed. Retrying in 60 s" in run_setup(unbuilt_game)
    assert retry_delays == [15, 60]
    assert [call["resumed"] for call in machine.read_gradle_calls()] == [False, True, True]
    assert (machine.home / "memq-setup.log").read_text().count("Read timed out") == 2


def test_setup_names_host_after_last_retry(unbuilt_game, machine, retry_delays):
    machine.configure_gradle(exit_code=1, build=False, output=JITPACK_TIMEOUT_OUTPUT)
    with pytest.raises(MemqError, match=r"from jitpack\.io failed.*--forge-gradle-owner.*Its log"):
        run_setup(unbuilt_game)
    assert retry_delays == [15, 60, 180]
    assert len(machine.read_gradle_calls()) == 4


def test_setup_diagnoses_only_output_of_last_attempt(unbuilt_game, machine, retry_delays):
    machine.configure_gradle(failures=[JITPACK_TIMEOUT_OUTPUT, ""])
    with pytest.raises(MemqError, match="it was killed, or printed nothing"):
        run_setup(unbuilt_game)
    assert retry_delays == [15]


def test_real_gradle_wrapper_times_out_and_is_retried(
    unbuilt_game, toolchain, retry_delays, monkeypatch
):
    monkeypatch.setenv("JAVA_HOME", str(toolchain.java.parents[1]))
    monkeypatch.delenv("GRADLE_OPTS", raising=False)
    monkeypatch.setattr(gradle, "HTTP_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(gradle, "TIMEOUT_MINUTES", 0.5)
    monkeypatch.setattr(gradle, "RETRY_DELAYS_SECONDS", (15,))
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        replace_in_file(
            unbuilt_game / "gradle/wrapper/gradle-wrapper.properties",
            "https://services.gradle.org",
            f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}",
        )
        with pytest.raises(MemqError, match=r"a download from 127\.0\.0\.1 failed"):
            run_setup(unbuilt_game)
    assert retry_delays == [15]


def test_setup_overrides_forge_gradle_owner_for_one_run(unbuilt_game, machine):
    def read_owners(game):
        return re.findall(r"(\w+):forgegradle:", (game / "build.gradle").read_text(), re.I)

    machine.configure_gradle(failures=["interrupted"])
    arguments = ["minecraft", "setup", "--from", str(unbuilt_game)]
    CliRunner().invoke(app, [*arguments, "--forge-gradle-owner", "MineDojo"])
    assert read_owners(machine.home / "memq-unfinished/Minecraft") == ["MineDojo"] * 2
    run_setup(unbuilt_game)
    assert read_owners(find_game()) == ["brandonhoughton"] * 2


@pytest.mark.parametrize("owner", ["", "a'b", "MineDojo/ForgeGradle", "a\n"])
def test_setup_rejects_invalid_forge_gradle_owner(machine, owner):
    with pytest.raises(InputError, match="is not the name of a GitHub account"):
        run_setup(forge_gradle_owner=owner)
    assert not machine.home.exists()


def test_setup_rejects_forge_gradle_owner_without_fork_in_script(unbuilt_game):
    replace_in_file(unbuilt_game / "build.gradle", "com.github.brandonhoughton", "net.example")
    with pytest.raises(InputError, match="names no fork of ForgeGradle"):
        run_setup(unbuilt_game, "MineDojo")


@pytest.mark.parametrize("source_type", ["archive", "directory"])
def test_installed_launch_script_runs_jar(
    source_type, minerl_archive, built_game, tmp_path, monkeypatch
):
    monkeypatch.setenv("MEMQ_MINECRAFT", str(tmp_path / "game"))  # the script allows no spaces
    run_setup(minerl_archive if source_type == "archive" else built_game)
    java = tmp_path / "java"
    java.write_text('#!/bin/sh\necho "java $*"\n')
    java.chmod(0o755)
    command = ["./launchClient.sh", "-port", "9000", "-env", "-runDir", find_game() / "run"]
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    result = subprocess.run(command, cwd=find_game(), env=environment, capture_output=True)
    assert result.stdout.decode().endswith(f" -jar ../{JAR_PATH}\n")


def test_setup_rejects_jar_with_unpatched_listeners(built_game, tmp_path, monkeypatch):
    unpatched_jar = (built_game / JAR_PATH).rename(tmp_path / "stale.jar")

    def run_gradle(game, *arguments):
        gradle.run_gradle(game, *arguments)
        shutil.copy(unpatched_jar, game / JAR_PATH)

    monkeypatch.setattr("memq.minecraft.install.build.run_gradle", run_gradle)
    with pytest.raises(MemqError, match="would accept remote connections"):
        run_setup(built_game)
    with pytest.raises(LaunchError):
        find_game()


def test_gradle_timeout_kills_gradle_and_daemon(unbuilt_game, machine, monkeypatch):
    machine.configure_gradle(hang=True, build=False)
    monkeypatch.setattr(gradle, "TIMEOUT_MINUTES", 0.03)
    with pytest.raises(MemqError, match=r"timed out after 0\.03 minutes.*memq-setup\.log"):
        run_setup(unbuilt_game)
    wait_until(lambda: not any(map(is_alive, machine.read_gradle_calls()[0]["pids"])))


def test_setup_interrupted_at_any_rename_leaves_no_game_and_resumes(unbuilt_game, monkeypatch):
    class Interrupted(BaseException):
        pass

    def make_interruptible(rename):
        def rename_or_raise(*paths):
            if next(rename_counter) == interrupt_index:
                raise Interrupted
            rename(*paths)

        return rename_or_raise

    run_setup(unbuilt_game)
    monkeypatch.setattr(os, "rename", make_interruptible(os.rename))
    monkeypatch.setattr(os, "replace", make_interruptible(os.replace))
    for rename_index in range(5):  # two directories to staging, the jar, and two directories back
        (find_game() / JAR_PATH).write_text("corrupt")
        rename_counter = itertools.count()
        interrupt_index = rename_index
        with pytest.raises(Interrupted):
            run_setup(unbuilt_game)
        with pytest.raises(LaunchError):
            find_game()
        interrupt_index = None
        run_setup(unbuilt_game)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_setup_resumes_after_being_killed_during_gradle(
    unbuilt_game, machine, server, signal_number
):
    program = (
        "from memq.cli.main import main;"
        f"from memq.minecraft.install import download; vars(download).update({server.constants});"
        "main()"
    )
    machine.configure_gradle(hang=True)
    process = subprocess.Popen(
        [sys.executable, "-c", program, "minecraft", "setup", "--from", unbuilt_game]
    )
    try:
        (call,) = wait_until(machine.read_gradle_calls)
        with pytest.raises(MemqError, match="is still running"):
            run_setup(unbuilt_game)
    finally:
        process.send_signal(signal_number)
        process.wait()
    if signal_number == signal.SIGKILL:
        try:
            with pytest.raises(MemqError, match="or its Gradle process is still running"):
                run_setup(unbuilt_game)
        finally:
            for pid in call["pids"]:
                os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, call["pids"])))
    with pytest.raises(LaunchError):
        find_game()
    machine.configure_gradle()
    run_setup(unbuilt_game)
    assert machine.read_gradle_calls()[-1]["resumed"]


def test_docker_build_script_prints_failure_log_and_copies_game(
    machine, tmp_path, monkeypatch, capsys
):
    script = str(Path(__file__).parents[2] / "docker/build_game.py")
    monkeypatch.setattr(sys, "argv", [script, str(tmp_path / "image")])
    machine.configure_gradle(exit_code=1, output="Gradle's output\n* What went wrong:\nSomething")
    with pytest.raises(SystemExit, match="Gradle failed: Something"):
        runpy.run_path(script)
    assert "Gradle's output" in capsys.readouterr().out
    machine.configure_gradle()
    monkeypatch.setenv("FORGE_GRADLE_OWNER", "MineDojo")
    runpy.run_path(script)
    assert "MineDojo:ForgeGradle" in (tmp_path / "image/Minecraft/build.gradle").read_text()
    assert os.access(tmp_path / "image/Minecraft/launchClient.sh", os.X_OK)

    shutil.rmtree(machine.home)
    monkeypatch.setenv("MEMQ_MINECRAFT", str(tmp_path / "image"))
    assert "already set up" in run_setup()
    assert not (find_game() / fake_gradle.CACHE_DIRECTORY / "modules-2").exists()
