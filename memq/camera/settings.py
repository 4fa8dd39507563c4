"""The `camera.*` settings."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from memq.utils.settings import PositiveCount, Settings

FrameSide = Annotated[int, Field(ge=1, le=1024)]
CameraKind = Literal["builtin", "minecraft"]
CAMERA_KINDS = get_args(CameraKind)
BUILTIN_PACK = "builtin"
"""In `camera.textures`, stands for memq's own textures instead of a path."""


class CameraSettings(Settings):
    """The renderer, its textures, the frame size and the size of the view cache."""

    kind: CameraKind = "builtin"
    """Renderer of the agent's frames."""
    width: FrameSide = 32
    """Frame width, in pixels."""
    height: FrameSide = 32
    """Frame height, in pixels."""
    textures: str | None = None
    """Minecraft jars or resource packs for the built-in camera, as PATH:PATH. null is memq's."""
    cache_megabytes: PositiveCount = 256
    """Maximum size of the frame cache, in MiB, per process and map set."""

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        """OpenGL pads each row to 4 bytes, and the mod's buffer has no space for the padding."""
        if self.kind == "minecraft" and self.width % 4:
            raise ValueError("the Minecraft camera needs a width that is a multiple of 4")
        return self

    @model_validator(mode="after")
    def _check_textures(self) -> Self:
        if self.kind == "minecraft" and self.textures is not None:
            raise ValueError("textures apply only to the built-in camera; the game has its own")
        return self


def split_pack_paths(setting: str) -> list[str]:
    """Split a value of `camera.textures` at its colons, unless it is one path that exists."""
    return [setting] if Path(setting).exists() else setting.split(":")
