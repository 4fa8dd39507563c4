"""Fixtures for the cluster tests."""

import json
import os
import sys

import pytest


class FakePrograms:
    """Fake executables at the front of the PATH, which record their calls."""

    def __init__(self, directory):
        self._directory = directory
        self._log = directory / "calls.jsonl"
        self._log.touch()

    def add(self, name, code=""):
        """Create the executable `name`, which records its call and then runs the Python `code`."""
        (self._directory / name).write_text(
            f"#!{sys.executable} -S\n"
            "import json, os, sys\n"
            "stdin = sys.stdin.read() if '--password-stdin' in sys.argv else None\n"
            f"call = dict(argv=[{name!r}, *sys.argv[1:]], stdin=stdin, env=dict(os.environ))\n"
            f"with open({str(self._log)!r}, 'a') as log: print(json.dumps(call), file=log)\n"
            f"{code}\n"
        )
        (self._directory / name).chmod(0o755)

    def read_calls(self, name):
        """Return the `argv`, `stdin` and `env` of each call to `name`, in order."""
        calls = map(json.loads, self._log.read_text().splitlines())
        return [call for call in calls if call["argv"][0] == name]


@pytest.fixture
def fake_programs(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("fake_programs")
    monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)
    return FakePrograms(directory)
