"""The `replay.*` settings."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat

from memq.utils.settings import Fraction, PositiveCount, Settings


class ReplaySettings(Settings):
    """The replay buffer's size, how it is sampled, and the replay ratio."""

    capacity: Annotated[int, Field(ge=2, le=100_000_000)] = 100_000
    """Number of steps that the replay buffer holds. Each episode's last frame counts as one."""
    megabytes: PositiveCount = 512
    """Memory limit for distinct frames. The oldest episodes are also evicted when it is reached."""
    sampler: Literal["episodes", "steps"] = "episodes"
    """Sample complete episodes by priority, or single steps uniformly, with preceding frames."""
    priority_exponent: Fraction = 0.6
    """An episode's priority is its TD error to this power. 0 samples episodes uniformly."""
    importance_exponent: Fraction = 0.4
    """Exponent of the importance weights, which correct for prioritization: 0 none, 1 fully."""
    ratio: PositiveFloat = 4
    """Replay ratio: the number of trained steps per environment step."""
    warmup_steps: NonNegativeInt = 2000
    """Number of environment steps before training starts."""
