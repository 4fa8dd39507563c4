"""Runs a batch of episodes to their ends with fixed weights, for both acting and evaluation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from memq.camera.frames import FRAME_ID, FrameIds
from memq.camera.protocol import Frames
from memq.envs.base import BatchedEnv, Observations, StartIds
from memq.networks.base import QNetwork
from memq.replay.episodes import Episodes

Exploration = Callable[[int, NDArray[np.int64], NDArray[np.int64]], NDArray[np.int64]]
"""Maps the time step, the indices of the running episodes and their greedy actions to actions."""


class Outcomes(NamedTuple):
    """One entry for each episode. One that neither succeeded nor failed timed out."""

    returns: NDArray[np.float64]
    success: NDArray[np.bool_]
    fail: NDArray[np.bool_]


class Rollout(NamedTuple):
    episodes: Episodes
    frames: Frames
    """The pixels of `episodes.frame_ids`."""
    outcomes: Outcomes


@torch.inference_mode()
def run_rollout(
    network: QNetwork,
    env: BatchedEnv,
    starts: StartIds,
    explore: Exploration | None = None,
    step_limit: int | None = None,
    bf16: bool = False,
) -> Rollout:
    """Run one episode from each of `starts`: greedily, unless `explore` replaces the actions.

    An episode leaves the batch when it ends, so no work goes to finished ones.
    """
    count = len(starts)
    device = next(network.parameters()).device
    shape = (count, min(env.max_episode_length, step_limit or env.max_episode_length) + 1)
    frames = np.zeros(shape, np.int32)
    actions = np.zeros(shape, np.uint8)
    rewards = np.zeros(shape)
    lengths = np.zeros(count, np.int32)
    terminal, success, fail = np.zeros((3, count), np.bool_)
    cache = _EncodingCache(network, device)
    running = np.arange(count)

    with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
        state = network.initial_state(count)
        frames[:, 0] = cache.add(env.reset(starts, step_limit))
        for time in range(shape[1] - 1):
            q_values, state = network.step(cache.encode(frames[running, time]), state)
            action = q_values.argmax(dim=1).cpu().numpy()
            if explore:
                action = explore(time, running, action)
            result = env.step(action)
            actions[running, time] = action
            rewards[running, time] = result.rewards
            frames[running, time + 1] = cache.add(result.observations)
            has_ended = result.terminated | result.truncated
            if has_ended.any():
                # Episodes that continue overwrite these entries when they end.
                lengths[running] = time + 1
                terminal[running] = result.terminated
                success[running] = result.success
                fail[running] = result.fail
                if has_ended.all():
                    break
                kept = np.flatnonzero(~has_ended)
                running = running[kept]
                env.keep(kept)
                kept_rows = torch.from_numpy(kept).to(device)
                state = tuple(part.index_select(0, kept_rows) for part in state)

    mask = np.arange(shape[1]) <= lengths[:, None]
    steps = frames[mask], actions[mask], rewards[mask].astype(np.float32)
    episodes = Episodes(cache.get_ids(), lengths, terminal, *steps)
    return Rollout(episodes, cache.get_frames(), Outcomes(rewards.sum(axis=1), success, fail))


class _EncodingCache:
    """The distinct frames of one rollout, indexed in order of appearance and encoded once.

    It copies their pixels, since the environment may drop them before the episodes are sent.
    """

    def __init__(self, network: QNetwork, device: torch.device) -> None:
        self._network = network
        self._device = device
        self._indices: dict[bytes, int] = {}
        self._frames: list[Tensor] = []
        self._encoded = torch.empty(0)
        self._encoded_count = 0

    def add(self, observations: Observations) -> NDArray[np.int64]:
        """Return the index of each observation, and keep those that are new."""
        slots, inverse = np.unique(observations.slots, return_inverse=True)
        old_count = len(self._indices)
        frame_ids = observations.ids[slots].tolist()
        indices = np.array([self._indices.setdefault(key, len(self._indices)) for key in frame_ids])
        if len(self._indices) > old_count:
            self._frames.append(torch.as_tensor(observations.values[slots[indices >= old_count]]))
        return indices[inverse]

    def encode(self, indices: NDArray[np.int32]) -> Tensor:
        """Return the encodings of the frames at `indices`. Call it once after each `add`."""
        start, end = self._encoded_count, len(self._indices)
        if end > start:
            encoded = self._network.encode(self._frames[-1].to(self._device))
            if end > len(self._encoded):
                grown = encoded.new_empty(2 * end, *encoded.shape[1:])
                if start:
                    grown[:start] = self._encoded[:start]
                self._encoded = grown
            self._encoded[start:end] = encoded
            self._encoded_count = end
        return self._encoded.index_select(0, torch.from_numpy(indices).to(self._device))

    def get_ids(self) -> FrameIds:
        return np.frombuffer(b"".join(self._indices), FRAME_ID)

    def get_frames(self) -> Frames:
        return torch.cat(self._frames).cpu().numpy()
