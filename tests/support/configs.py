"""Small configs for tests."""

from memq.config.parsing import parse_overrides
from memq.config.resolution import resolve_config


def make_config(overrides=""):
    """Return the debug preset for I-Maze on a CPU, with the `KEY=VALUE` words of `overrides`."""
    words = f"task=i-maze preset=debug device=cpu {overrides}".split()
    return resolve_config(parse_overrides(words))
