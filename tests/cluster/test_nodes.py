"""The node commands of the three cluster configs, with fakes for the programs that they call."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import click
import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.sdk import get_docker_host_mount_location

from tests.cluster.docs import ROOT
from tests.support.requirements import skip_unless_ci

CONFIG_FILES = ("config.yaml", "builtin.yaml", "ssh.yaml")


def load_config(file):
    """Return the validated cluster config `file`, with Ray's defaults merged in."""
    config = yaml.safe_load((ROOT / "cluster" / file).read_text())
    if file == "ssh.yaml":
        config["provider"] |= {"head_ip": "10.77.0.2", "worker_ips": ["10.77.0.3"]}
    config = prepare_config(config)
    validate_config(config)
    return config


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A node's home directory, with the scripts where the cluster configs mount them."""
    home = tmp_path / "my home"
    shutil.copytree(ROOT / "cluster/node", home / "memq-cluster/node")
    shutil.copy(ROOT / ".python-version", home / "memq-cluster")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(ROOT)
    return home


def run_shell(line, **variables):
    command = ["bash", "-c", line]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_shell_scripts_pass_shellcheck():
    scripts = sysconfig.get_path("scripts")
    executable = shutil.which("shellcheck", path=scripts) or shutil.which("shellcheck")
    if not executable:
        skip_unless_ci("needs shellcheck")
    files = [ROOT / "run", *ROOT.glob("cluster/**/*.sh"), *ROOT.glob("tests/cluster/*.sh")]
    subprocess.run([executable, *files], check=True)


@pytest.mark.parametrize("file", ["pyproject.toml", "docker/Dockerfile", "README.md"])
def test_file_names_only_project_python_version(file):
    uncommented = re.sub(r"# .*", "", (ROOT / file).read_text())
    versions = re.findall(r'python(?: |:| = ">=)?(3\.\d+)', uncommented, re.I)
    assert set(versions) == {(ROOT / ".python-version").read_text().strip()}


def test_ssh_config_requires_addresses():
    config = yaml.safe_load((ROOT / "cluster/ssh.yaml").read_text())
    with pytest.raises(click.ClickException, match="supply a `head_ip` and list of `worker_ips`"):
        prepare_config(config)


@pytest.mark.parametrize("file", CONFIG_FILES)
def test_ray_starts_with_token_loopback_dashboard_and_no_usage_stats(file, home, fake_programs):
    fake_programs.add("ray")
    config = load_config(file)
    for line in config["head_start_ray_commands"] + config["worker_start_ray_commands"]:
        # `ray up` exports these, unless the user has opted out.
        exported = {"RAY_USAGE_STATS_ENABLED": "1", "RAY_enable_autoscaler_v2": "1"}
        assert run_shell(line, RAY_HEAD_IP="10.77.0.2", **exported).returncode == 0
    head, worker = (call for call in fake_programs.read_calls("ray") if call["argv"][1] == "start")
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in head["argv"]
    assert "--address=10.77.0.2:6379" in worker["argv"]
    for node in (head, worker):
        assert node["env"]["RAY_USAGE_STATS_ENABLED"] == "0"
        assert node["env"]["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")


@pytest.mark.parametrize("file", CONFIG_FILES)
def test_nodes_mount_checkout_and_install_no_other_ray(file):
    config = load_config(file)
    common_mounts = {"memq", "cluster/node"}
    expected = (
        common_mounts if config["docker"] else set(load_config("ssh.yaml")["file_mounts"].values())
    )
    assert set(config["file_mounts"].values()) == expected
    for remote, local in config["file_mounts"].items():
        assert remote == f"~/memq-cluster/{Path(local).name}"
    setup = config["head_setup_commands"] + config["worker_setup_commands"]
    assert not [line for line in setup if "pip install" in line]  # Ray's defaults do


def test_install_script_uses_project_python_and_extends_path_once(home, fake_programs):
    fake_programs.add("pip")
    fake_programs.add("nvidia-smi", "sys.exit(1)")
    make_venv = "mkdir -p venv/bin; cp $(command -v pip) venv/bin; cp $0 venv/bin"
    python = Path(shutil.which("pip")).with_name("python3.99")
    python.write_text(f'#!/bin/sh\nif [ "$1" = -c ]; then echo 3.99; else {make_venv}; fi\n')
    python.chmod(0o755)
    (home / ".bashrc").write_text("# no trailing newline")
    (home / "memq-cluster/.python-version").write_text("3.99\n")

    assert run_shell("bash ~/memq-cluster/node/install.sh python3.99").returncode == 0
    shutil.rmtree(home / "memq-cluster/venv")
    [line] = load_config("ssh.yaml")["worker_setup_commands"]
    assert run_shell(line).returncode == 0

    assert (home / "memq-cluster/venv/bin/python3.99").exists()
    torch, memq = (call["argv"] for call in fake_programs.read_calls("pip")[-2:])
    assert torch[-2:] == ["https://download.pytorch.org/whl/cpu", "torch"]
    assert memq[-3:] == ["--constraint", "constraints.txt", ".[cluster]"]
    path = run_shell("source ~/.bashrc; echo $PATH").stdout.strip()
    assert path == f"{home}/memq-cluster/bin:{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("python", "message"),
    [("python3.99", "python3.99 was not found"), ("old", "old is Python 3.9, but memq needs 3.14")],
)
def test_install_script_reports_missing_or_wrong_python(python, message, home, fake_programs):
    fake_programs.add("old", "print('3.9')")
    result = run_shell(f"bash ~/memq-cluster/node/install.sh {python}")
    assert result.returncode == 1
    assert message in result.stderr


@pytest.fixture
def install_python(home, fake_programs):
    """A function that runs builtin.yaml's `setup_commands`, with a fake `sudo` that runs `code`."""

    def install_python(code):
        fake_programs.add("sudo", code)
        fake_programs.add("sleep")
        [line] = load_config("builtin.yaml")["setup_commands"]
        return run_shell(line)

    return install_python


def test_python_installation_retries_while_apt_index_is_locked(install_python, home, fake_programs):
    # The first two index updates fail, and the packages are unknown until one has succeeded.
    counter = home / "index-updates"
    result = install_python(
        f"counter = open({str(counter)!r}, 'a')\n"
        "counter.write('x' * ('add-apt-repository' in sys.argv))\n"
        "sys.exit(100 * (counter.tell() < 3))"
    )
    assert result.returncode == 0
    calls = [call["argv"][1:] for call in fake_programs.read_calls("sudo")]
    assert [call[0] for call in calls] == ["add-apt-repository", "apt-get"] * 3
    version = (ROOT / ".python-version").read_text().strip()
    assert calls[-1][-2:] == [f"python{version}-dev", f"python{version}-venv"]
    assert len(fake_programs.read_calls("sleep")) == 2


def test_python_installation_tolerates_failed_index_update(install_python, fake_programs):
    assert install_python("sys.exit('add-apt-repository' in sys.argv)").returncode == 0
    assert not fake_programs.read_calls("sleep")


def test_python_installation_fails_after_last_attempt(install_python):
    result = install_python("sys.exit(100)")
    assert result.returncode == 1
    assert re.search(r"apt could not install python3\.\d+ in 10 attempts\n$", result.stderr)


@pytest.fixture
def initialize_node(home, fake_programs):
    """A function that runs config.yaml's `initialization_commands` for a node type."""
    fake_programs.add("cloud-init", "print('eu-west-1')")
    fake_programs.add(
        "aws", "print('secret' if 'get-login-password' in sys.argv else 'registry/memq')"
    )
    config = load_config("config.yaml")
    mounts = home / get_docker_host_mount_location(config["cluster_name"]).lstrip("/")
    shutil.copytree(home / "memq-cluster", mounts / "~/memq-cluster")

    def initialize_node(node_type):
        [line] = (config | config["available_node_types"][node_type])["initialization_commands"]
        return run_shell(line.replace(" /tmp/", " ~/tmp/"))

    return initialize_node


@pytest.mark.parametrize(("node_type", "device"), [("head", "gpu"), ("worker", "cpu")])
def test_instance_pulls_image_that_ray_runs(node_type, device, initialize_node, fake_programs):
    fake_programs.add("docker")
    assert initialize_node(node_type).returncode == 0
    login, pull, tag = fake_programs.read_calls("docker")
    assert (login["argv"][-1], login["stdin"]) == ("registry", "secret\n")
    assert pull["argv"][1:] == ["pull", f"registry/memq:{device}"]
    image = load_config("config.yaml")["docker"][f"{node_type}_image"]
    assert tag["argv"][1:] == ["tag", f"registry/memq:{device}", image]


def test_pull_image_reports_missing_image(initialize_node, fake_programs):
    fake_programs.add("docker", "sys.exit('pull' in sys.argv)")
    result = initialize_node("head")
    assert result.returncode == 1
    assert "memq:gpu in eu-west-1; run cluster/push_images.py" in result.stderr


def test_container_runs_checkout_and_uses_compose_volumes():
    docker = load_config("config.yaml")["docker"]
    image_home = re.search(r"^ENV HOME=(.*)", (ROOT / "docker/Dockerfile").read_text(), re.M)[1]
    assert f"--env PYTHONPATH={image_home}/memq-cluster" in docker["run_options"]
    compose = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())
    runs, views, _ = compose["services"]["train"]["volumes"]
    assert {f"--volume memq_{runs}", f"--volume memq_{views}"} < set(docker["head_run_options"])
