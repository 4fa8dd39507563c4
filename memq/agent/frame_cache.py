"""The learner's copy of the replay's frame table, so that batches carry slots and no pixels."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from memq.camera.protocol import Frames
from memq.replay.buffer import BLACK_FRAME_SLOT


class FrameCache:
    """Frames on `device`, by slot. `table_shape` is (capacity, height, width, 3).

    An extra last slot, `BLACK_FRAME_SLOT`, holds a black frame. On a CPU the frames are in a numpy
    array, because numpy's indexing copies entire rows where PyTorch's copies single bytes.
    """

    def __init__(self, table_shape: tuple[int, ...], device: torch.device) -> None:
        self.capacity, *frame_shape = table_shape
        shape = (self.capacity + 1, *frame_shape)
        self._array = np.zeros(shape, np.uint8) if device.type == "cpu" else None
        if self._array is None:
            self._tensor = torch.empty(shape, dtype=torch.uint8, device=device)
            self._tensor[BLACK_FRAME_SLOT] = 0

    def put(self, slots: NDArray[np.int64], pixels: Frames) -> None:
        """Store `pixels`, (count, height, width, 3), in `slots`, (count,)."""
        if self._array is None:
            device = self._tensor.device
            self._tensor[torch.tensor(slots, device=device)] = torch.tensor(pixels, device=device)
        else:
            self._array[slots] = pixels

    def take(self, slots: Tensor) -> Tensor:
        """Return a copy of the frames in `slots`, as (count, height, width, 3) uint8."""
        if self._array is None:
            return self._tensor[slots]
        return torch.from_numpy(self._array.take(slots.numpy(), axis=0))
