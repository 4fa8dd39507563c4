"""A trained network as a greedy policy, for use in the caller's own environment loop."""

import numpy as np
import torch
from numpy.typing import NDArray

from memq.camera.protocol import Frame
from memq.errors import InputError
from memq.networks.base import QNetwork
from memq.networks.layers import FrameShape


class Policy:
    """Call `reset` at the start of each episode, then `act` on each of its frames."""

    def __init__(self, network: QNetwork, frame_shape: FrameShape) -> None:
        self.network = network
        self.frame_shape = frame_shape
        self.reset()

    @torch.no_grad()
    def reset(self) -> None:
        """Clear the network's state, to begin a new episode."""
        self._state = self.network.initial_state(1)
        self.q_values: NDArray[np.float32] | None = None
        """The Q-value of each action at the last `act`."""

    @torch.no_grad()
    def act(self, frame: Frame) -> int:
        """Return the greedy action for `frame`, a uint8 array (height, width, 3)."""
        if np.shape(frame) != self.frame_shape or np.asarray(frame).dtype != np.uint8:
            raise InputError(f"a frame must be uint8, of shape {self.frame_shape}")
        device = next(self.network.parameters()).device
        encoded = self.network.encode(torch.tensor(np.array([frame]), device=device))
        q_values, self._state = self.network.step(encoded, self._state)
        self.q_values = q_values[0].cpu().numpy()
        return int(q_values.argmax())

    @property
    @torch.no_grad()
    def attention(self) -> NDArray[np.float32] | None:
        """The last `act`'s weights on earlier frames, oldest first. None without attention."""
        weights = self.network.attention(self._state)
        return None if weights is None else weights[0].cpu().numpy()
