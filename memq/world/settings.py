"""The `maps.*` settings."""

from typing import Annotated

from pydantic import Field

from memq.utils.settings import Seed, Settings
from memq.world.maps import MAX_MAPS

MapCount = Annotated[int, Field(ge=1, le=MAX_MAPS)]


class MapSettings(Settings):
    """Where a task's maps come from, and how many are generated."""

    source: str | None = None
    """The authors' map archive, its `tasks` directory, or `paper` to download. null: generate."""
    exclude: str | None = None
    """An archive, given like `maps.source`, whose test maps and patterns are never generated."""
    reflect: bool = False
    """Add the mirror image of each training maze, unless it is in a split or in `maps.exclude`."""
    seed: Seed = 0
    """Seed of the map generators. Independent of `seed`, so that runs share the same maps."""
    generator: Annotated[int, Field(ge=1, le=2)] = 2
    """Maze generator version, fixed for a run. In version 1, splits can share rotated mazes."""
    train: MapCount | None = None
    """Number of training maps to generate. null: the task's default."""
    valid: MapCount | None = None
    """Number of validation maps to generate. null: the task's default."""
    unseen: MapCount | None = None
    """Number of test maps to generate for the `unseen` split. null: the task's default."""
    large: MapCount | None = None
    """Number of larger test maps to generate for the `large` split. null: the task's default."""
    sizes: str | None = None
    """Corridor lengths or maze sides of the generated `unseen` split, such as 12,60 or 15-20."""
