"""Entry point of the fake `java` executable.

Usage: python -m tests.fake_minecraft HOME REAL_JAVA JAVA_ARGUMENTS...
"""

import sys
from pathlib import Path

from tests.fake_minecraft.launch import launch_game

launch_game(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
