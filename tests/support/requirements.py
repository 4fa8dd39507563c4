"""Handles missing external dependencies of tests."""

import os

import pytest


def skip_unless_ci(reason):
    """Skip the test with `reason`. Under `.ci/run`, which installs every dependency, fail it."""
    if os.environ.get("MEMQ_TEST_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)
