"""Downloading, patching, building and locating the Minecraft client of MineRL 0.4.4.

Throughout this package, `game` is the path of a MineRL `Minecraft` directory.
"""
