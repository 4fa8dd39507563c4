"""Minecraft support: installation, the client, frame capture, and map export as data packs."""
