"""Writes a game's working directory: its port, rendering options and resource pack.

The game rotates and mirrors the stone texture by world position. An agent could then identify the
map, and so the correct goal, from its walls. The resource pack leaves a single stone variant.
"""

import json
import shutil
from pathlib import Path

_PACK_NAME = "memq"

_OPTIONS = {
    "fov": "0.0",  # 70°, as in the paper; MineRL's default is 130°
    "ao": "0",  # no smooth lighting, like the paper's self-lit blocks
    "renderDistance": "8",  # fog then begins at 96 blocks, beyond the far corner of any map
    "difficulty": "0",  # peaceful: after a mission ends, nothing else stops mobs from spawning
    "bobView": "false",
    "renderClouds": "false",
    "snooperEnabled": "false",  # Mojang's telemetry
    "resourcePacks": json.dumps([_PACK_NAME]),
}

_PACK_FILES = {
    "pack.mcmeta": {"pack": {"pack_format": 3, "description": "The same stone everywhere"}},
    "assets/minecraft/blockstates/stone.json": {"variants": {"normal": {"model": "stone"}}},
}

# The configuration that MineRL's launchClient.sh writes for `-port PORT -env`.
_MOD_CONFIG = """\
malmoports {{
  I:portOverride={port}
}}
malmoscore {{
  I:policy=0
}}
malmoperformance {{
  I:outDir=NONE
}}
malmoseed {{
  I:seed=NONE
}}
envtype {{
  B:env=true
}}
"""


def populate_working_directory(directory: Path, game_directory: Path, port: int) -> None:
    """Copy the configuration of `game_directory` to `directory`, with memq's options and `port`."""
    lines = (game_directory / "run" / "options.txt").read_text().splitlines()
    options = dict(line.split(":", 1) for line in lines if ":" in line) | _OPTIONS
    (directory / "options.txt").write_text("".join(f"{key}:{options[key]}\n" for key in options))

    config_directory = directory / "config"
    config_directory.mkdir()
    for path in (game_directory / "run" / "config").glob("*.cfg"):
        shutil.copyfile(path, config_directory / path.name)
    (config_directory / "malmomodCLIENT.cfg").write_text(_MOD_CONFIG.format(port=port))
    forge_path = config_directory / "forge.cfg"  # disable Forge's online version check
    forge_path.write_text(forge_path.read_text().replace("VersionCheck=false", "VersionCheck=true"))

    for name, content in _PACK_FILES.items():
        path = directory / "resourcepacks" / _PACK_NAME / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
