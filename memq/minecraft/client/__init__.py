"""The Minecraft client: process management, the wire protocol, and validated frame capture."""
