"""Installs the game during the image build: `python build_game.py OUTPUT_DIRECTORY`.

The game is copied to OUTPUT_DIRECTORY without Gradle's downloads. The build argument
FORGE_GRADLE_OWNER, which Docker passes in the environment, is setup's --forge-gradle-owner.
"""

import os
import sys
from pathlib import Path

from memq.errors import MemqError
from memq.minecraft.install.build import LOG_NAME, install_game
from memq.minecraft.install.discovery import get_game_home
from memq.minecraft.install.sources import copy_source

try:
    game = install_game(None, print, os.environ.get("FORGE_GRADLE_OWNER") or None)
    copy_source(game, Path(sys.argv[1]))
except MemqError as error:
    log_path = get_game_home() / LOG_NAME
    if log_path.exists():  # it is in Docker's build cache, which the user cannot read
        print(log_path.read_text(errors="replace")[-10_000:])
    sys.exit(f"memq: error: {error}")
