"""Complete episodes in the form that actors send to the replay buffer: frame ids, no pixels."""

from dataclasses import dataclass

import msgpack
import numpy as np
from numpy.typing import NDArray

from memq.camera.frames import FRAME_ID, FrameIds

_WIRE_DTYPES: dict[str, np.typing.DTypeLike] = {
    "frame_ids": FRAME_ID, "lengths": "<i4", "terminal": "?",
    "frame_indices": "<i4", "actions": "u1", "rewards": "<f4",
}  # fmt: skip


@dataclass(frozen=True)
class Episodes:
    """The episodes of one rollout.

    The last three fields concatenate the episodes, with length + 1 entries each: a frame, the
    action taken on it, and that action's reward. The last frame's action and reward are 0.
    """

    frame_ids: FrameIds
    """The ids of the distinct frames in the episodes."""
    lengths: NDArray[np.int32]
    """The step count of each episode."""
    terminal: NDArray[np.bool_]
    """Whether each episode reached a terminal state, rather than the step limit."""
    frame_indices: NDArray[np.int32]
    """Each step's frame, as an index into `frame_ids`."""
    actions: NDArray[np.uint8]
    rewards: NDArray[np.float32]

    def to_bytes(self) -> bytes:
        """Serialize the episodes with msgpack."""
        arrays = {key: np.asarray(getattr(self, key), dtype) for key, dtype in _WIRE_DTYPES.items()}
        return msgpack.packb({key: array.tobytes() for key, array in arrays.items()})

    @classmethod
    def from_bytes(cls, message: bytes) -> "Episodes":
        """Deserialize `message`, a result of `to_bytes`."""
        data = msgpack.unpackb(message)
        return cls(**{key: np.frombuffer(data[key], dtype) for key, dtype in _WIRE_DTYPES.items()})
