"""Reads the configuration files in the game's working directory."""

import json
import re
import zipfile
from pathlib import Path

from tests.fake_minecraft.render import RenderSettings

OPTIONS_PATH = Path("options.txt")
CONFIG_PATH = Path("config", "malmomodCLIENT.cfg")
STONE_PATH = "assets/minecraft/blockstates/stone.json"  # inside a resource pack
PACK_FORMAT = 3


def read_port():
    """Return the port that the mod's configuration selects."""
    return int(re.search(r"portOverride=(\d+)", CONFIG_PATH.read_text())[1])


def read_options():
    """Return the entries of options.txt as a dict of strings."""
    lines = OPTIONS_PATH.read_text().splitlines() if OPTIONS_PATH.exists() else []
    return dict(line.split(":", 1) for line in lines if ":" in line)


def parse_render_settings(options):
    """Return the `RenderSettings` that `options` and the resource packs it lists select."""
    pack_names = json.loads(options.get("resourcePacks", "[]"))
    pack_paths = [Path("resourcepacks", name) for name in pack_names]
    return RenderSettings(
        fov=70 + 40 * float(options.get("fov", 0)),
        render_distance=int(options.get("renderDistance", 12)),
        stone_variants=not any(_has_single_stone_variant(path) for path in pack_paths),
    )


def _has_single_stone_variant(pack_path):
    """Return False for an unreadable pack too: the game skips it and does not tell the client."""
    try:
        pack = pack_path if pack_path.is_dir() else zipfile.Path(pack_path)
        metadata = json.loads((pack / "pack.mcmeta").read_text())["pack"]
        variants = json.loads((pack / STONE_PATH).read_text())["variants"]["normal"]
        (variant,) = variants if isinstance(variants, list) else [variants]
        has_valid_metadata = metadata["pack_format"] == PACK_FORMAT and "description" in metadata
        return has_valid_metadata and "model" in variant
    except (OSError, zipfile.BadZipFile, ValueError, KeyError, TypeError):
        return False
