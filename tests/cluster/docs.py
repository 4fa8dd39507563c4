"""Extracts the commands of docs/clusters.md, so that the tests run exactly what is documented."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_BLOCKS = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/clusters.md").read_text(), re.M | re.S)


def find_documented_command(prefix):
    """Return the only documented command that starts with `prefix`, without its comment."""
    [command] = (
        line for block in _BLOCKS for line in block.splitlines() if line.startswith(prefix)
    )
    return command.partition("  #")[0].strip()
