"""Without a game, one error lists every missing requirement."""

import os
import sys

import pytest

from memq.minecraft.install.discovery import LaunchError
from memq.minecraft.requirements import check_launch_requirements
from tests.support.commands import run_memq


@pytest.mark.parametrize(
    ("command", "display_hint"),
    [
        ("minecraft check", "apt install xvfb"),
        ("minecraft capture i-maze", "apt install xvfb"),
        ("train i-maze --camera minecraft minecraft.cache=false", "apt install xvfb"),
        ("maps open i-maze", "ssh -X"),
    ],
)
def test_command_lists_all_missing_requirements(command, display_hint, tmp_path):
    names = ("JAVA_HOME", "MEMQ_MINECRAFT", "PATH", "XDG_DATA_HOME")
    environment = os.environ | dict.fromkeys(names, str(tmp_path)) | {"DISPLAY": ""}
    result = run_memq(*command.split(), cwd=tmp_path, env=environment, timeout=120)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    for text in ("3 requirements", "install JDK 8", display_hint, "run `memq minecraft setup`"):
        assert text in line


def test_unsupported_platform_is_only_error(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(LaunchError, match=r"^memq launches Minecraft only on Linux; [^;]*$"):
        check_launch_requirements()
