"""The interface of the built-in renderer and of Minecraft. Callers depend only on it."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
"""(height, width, 3): RGB, top row first."""
Frames = NDArray[np.uint8]
"""(count, height, width, 3)."""


class Camera(Protocol):
    """Renders first-person frames in the `MapSet` that it was created for."""

    @property
    def frame_shape(self) -> tuple[int, int, int]: ...

    def render(self, poses: NDArray[np.int64]) -> Frames:
        """Return the frame of each of `poses`, in an array that the caller owns."""
