"""memq works when it is installed as a package, without the checkout."""

import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run_command(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_wheel_installed_from_git_url_trains(tmp_path):
    source = tmp_path / "source"
    environment = tmp_path / "environment"
    shutil.copytree(ROOT / "memq", source / "memq", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        run_command("git", *command, cwd=source)
    commit = run_command("git", "rev-parse", "HEAD", cwd=source).strip()

    # The new environment reuses this one's libraries, but not its editable install of memq.
    venv.create(environment, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    pip_arguments = (
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
    )
    (site_packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin" / "python"
    memq = environment / "bin" / "memq"
    run_command(python, "-m", "pip", *pip_arguments, f"git+{source.as_uri()}", cwd=tmp_path)
    shutil.rmtree(source)

    module_repr = run_command(python, "-c", "import memq; print(memq)", cwd=tmp_path)
    assert str(site_packages) in module_repr
    output = run_command(memq, "train", "seq", "--preset", "debug", cwd=tmp_path)
    assert "large" in output
    run_command(memq, "report", "runs", cwd=tmp_path)
    assert "<script" in (tmp_path / "report.html").read_text()  # the wheel includes the assets
    assert commit in (tmp_path / "runs" / "seq-frmqn" / "run.json").read_text()
