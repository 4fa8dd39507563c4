"""Checks of the Dockerfile and Compose file that need no Docker engine."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from memq.cli.main import app
from memq.distributed.placement import STORE_BYTES
from memq.minecraft.install.discovery import get_data_directory
from tests.support.requirements import skip_unless_ci

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text().replace("\\\n", "")
SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def get_stage(name):
    return re.search(rf"^FROM \S+ AS {name}$(.*?)^FROM", DOCKERFILE, re.M | re.S)[1]


def parse_copies(text):
    """Return the (source, destination directory) of each COPY from the checkout in `text`."""
    lines = map(str.split, re.findall(r"^COPY (?!--from)(.*)", text, re.M))
    return [(source, destination) for *sources, destination in lines for source in sources]


def copy_like_docker(source, destination):
    """Copy the checkout's file `source`, or the contents of that directory, as COPY does."""
    destination.mkdir(parents=True, exist_ok=True)
    if (ROOT / source).is_dir():
        shutil.copytree(ROOT / source, destination, dirs_exist_ok=True)
    else:
        shutil.copy(ROOT / source, destination)


@pytest.mark.parametrize(
    "command",
    [
        "hadolint docker/Dockerfile",
        "check-jsonschema --builtin-schema compose-spec docker/compose.yaml",
    ],
)
def test_docker_files_pass_linters(command):
    tool, *arguments = command.split()
    executable = shutil.which(tool, path=sysconfig.get_path("scripts")) or shutil.which(tool)
    if not executable:
        skip_unless_ci(f"needs {tool}")
    subprocess.run([executable, *arguments], cwd=ROOT, check=True)


def test_copied_paths_exist_and_are_not_ignored():
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    assert len(parse_copies(DOCKERFILE)) > len(allowed)
    for source, _ in parse_copies(DOCKERFILE):
        assert (ROOT / source).exists()
        assert any(Path(source).is_relative_to(path) for path in allowed), source


def test_build_game_stage_provides_all_imports(tmp_path):
    for source, destination in parse_copies(get_stage("build-game")):
        copy_like_docker(source, tmp_path / destination)
    imported = {
        (node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).split(".")[0]
        for file in tmp_path.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    installed = re.search(r"pip install --no-cache-dir (.*)", get_stage("build-game"))[1].split()
    assert imported - sys.stdlib_module_names == {"memq", *installed}

    # -S hides the installed memq. With no JDK, setup stops before it would download anything.
    environment = {"PYTHONPATH": sysconfig.get_path("purelib"), "JAVA_HOME": str(tmp_path)}
    environment["MEMQ_MINECRAFT"] = str(tmp_path / "cache")
    command = [sys.executable, "-S", "build_game.py", "game"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert re.fullmatch("memq: error: javac was not found.*\n", result.stderr)


def test_final_stage_installs_dependencies_and_builds_wheel(tmp_path):
    for source, destination in parse_copies(DOCKERFILE.rpartition("\nFROM ")[2]):
        copy_like_docker(source, tmp_path / destination)
    list_arguments = shlex.split(re.search(r"^RUN python (-c .*) > ", DOCKERFILE, re.M)[1])
    requirements = subprocess.check_output(
        [sys.executable, *list_arguments], cwd=tmp_path, text=True
    )
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    cluster_extra = project["optional-dependencies"]["cluster"]
    assert requirements.splitlines() == project["dependencies"] + cluster_extra
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(build, cwd=tmp_path, check=True)


@pytest.mark.parametrize("service", SERVICES.values(), ids=SERVICES)
def test_service_runs_valid_command_and_persists_results(service, monkeypatch):
    assert CliRunner().invoke(app, [*service["entrypoint"][1:], "--help"]).exit_code == 0
    assert get_stage(f"torch-{service['build'].get('args', {}).get('DEVICE', 'cpu')}")
    assert service["init"]
    assert not {"ports", "network_mode", "privileged"} & service.keys()
    assert int(service["shm_size"].removesuffix("gb")) << 30 > max(STORE_BYTES.values())

    variables = dict(re.findall(r"^ENV (\w+)=(\S+)", DOCKERFILE, re.M))
    monkeypatch.setenv("HOME", variables["HOME"])
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    working_directory = Path(re.findall(r"^WORKDIR (.*)", DOCKERFILE, re.M)[-1])
    mounts = {Path(volume.split(":")[1]) for volume in service["volumes"]}
    assert mounts >= {get_data_directory(), working_directory / "runs"}
    assert not any(Path(variables["MEMQ_MINECRAFT"]).is_relative_to(mount) for mount in mounts)
    created_directories = re.search(r"^USER .*^RUN mkdir -p (.*?)$", DOCKERFILE, re.M | re.S)[
        1
    ].split()
    # Docker creates a missing mount point as root.
    assert mounts == {working_directory / path for path in created_directories}
