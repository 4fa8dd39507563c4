"""Records greedy episodes step by step, with the network's Q-values and attention."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from memq.agent.rollout import run_rollout
from memq.camera.protocol import Frames
from memq.envs.grid_env import GridEnv
from memq.networks.base import QNetwork, State
from memq.world import engine
from memq.world.maps import Map, MapSet

FloatArray = NDArray[np.float32]


class EpisodeTrace(NamedTuple):
    """One episode of T steps. Step t observes `poses[t]`, takes `actions[t]`, gets `rewards[t]`."""

    start: engine.EnvState
    map_index: int
    poses: NDArray[np.int64]
    """(T + 1,). The last is the final pose."""
    actions: NDArray[np.uint8]
    rewards: FloatArray
    q_values: FloatArray
    """(T, action count)."""
    attention: list[FloatArray] | None
    """For each step, the weights on the memory slots. The last slot is the previous frame."""
    success: bool
    fail: bool

    @property
    def outcome(self) -> str:
        return "success" if self.success else "fail" if self.fail else "timeout"

    def get_attention(self, step: int) -> tuple[int, FloatArray]:
        """Return the oldest step in memory at `step`, and the weights on the frames from it on.

        A window's black padding frames are omitted, so the weights may sum to less than 1.
        """
        assert self.attention is not None
        weights = self.attention[step]
        oldest = step - len(weights)
        return max(oldest, 0), weights[max(-oldest, 0) :]


class RecordedEpisode(NamedTuple):
    """A trace, with all that is needed to display it after the camera is closed."""

    split: str
    maps: MapSet
    trace: EpisodeTrace
    frames: Frames
    """One for each of `trace.poses`."""


def select_start_maps(maps: MapSet, starts: engine.EnvState) -> list[Map]:
    """Return the distinct `maps` that `starts` are on."""
    return list(maps.select(np.unique(maps.get_map_index(starts.pose))))


def trace_episodes(
    network: QNetwork, env: GridEnv, starts: engine.EnvState, with_attention: bool = True
) -> list[EpisodeTrace]:
    """Run `network` greedily from each of `starts`, as evaluation does, and return the traces."""
    traces: list[EpisodeTrace] = []
    batches = env.plan_rollouts(starts.pose)
    for batch in batches:
        traces += _trace_batch(_Recorder(network, with_attention), env, starts.select(batch))
    return [traces[row] for row in np.argsort(np.concatenate(batches))]


class _Recorder(QNetwork):
    """Wraps a network, and records each step's Q-values and attention."""

    def __init__(self, network: QNetwork, with_attention: bool) -> None:
        super().__init__()
        self.network = network
        self._with_attention = with_attention
        self.outputs: list[tuple[FloatArray, FloatArray | None]] = []

    def encode(self, frames: Tensor) -> Tensor:
        return self.network.encode(frames)

    def initial_state(self, batch: int) -> State:
        return self.network.initial_state(batch)

    def advance(self, encoded: Tensor, state: State) -> tuple[Tensor, State]:
        q_values, state = self.network.step(encoded, state)
        weights = self.network.attention(state) if self._with_attention else None
        self.outputs.append((_to_array(q_values), None if weights is None else _to_array(weights)))
        return q_values, state

    def head(self, features: Tensor) -> Tensor:
        return features


def _to_array(tensor: Tensor) -> FloatArray:
    return tensor.cpu().numpy().astype(np.float32)


def _trace_batch(
    recorder: _Recorder, env: GridEnv, starts: engine.EnvState
) -> Iterator[EpisodeTrace]:
    episodes, _, outcomes = run_rollout(recorder, env, starts.pose)
    mask = np.arange(episodes.lengths.max() + 1) <= episodes.lengths[:, None]
    actions = np.zeros(mask.shape, np.uint8)
    actions[mask] = episodes.actions
    rewards = np.zeros(mask.shape, np.float32)
    rewards[mask] = episodes.rewards

    state = starts
    poses = np.empty(mask.shape, np.int64)
    for step in range(mask.shape[1]):
        poses[:, step] = state.pose
        state, *_ = engine.step(env.maps, state, actions[:, step])

    # Episodes leave the batch as they end, so this is each one's batch row at each step.
    rows = np.cumsum(mask[:, 1:], axis=0) - 1
    for index, length in enumerate(episodes.lengths.tolist()):
        steps = list(zip(recorder.outputs[:length], rows[index, :length].tolist(), strict=True))
        attention = [weights[row] for (_, weights), row in steps if weights is not None]
        yield EpisodeTrace(
            starts.select([index]),
            int(env.maps.get_map_index(starts.pose[index])),
            poses[index, : length + 1],
            actions[index, :length],
            rewards[index, :length],
            np.array([q_values[row] for (q_values, _), row in steps]),
            attention if len(attention) == length else None,
            bool(outcomes.success[index]),
            bool(outcomes.fail[index]),
        )
