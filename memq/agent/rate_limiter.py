"""Holds the replay ratio within a band, by deciding who may start work. No method blocks."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Self

from memq.replay.settings import ReplaySettings

_STORED_KEYS = ("steps", "episodes", "updates", "trained_steps", "rounds", "refill_steps")


@dataclass
class Counters:
    """A run's totals. `steps` are environment steps, and `trained_steps` those in batches."""

    steps: int = 0
    episodes: int = 0
    updates: int = 0
    trained_steps: int = 0
    rollouts: int = 0
    """Rollouts started. A rollout's index seeds it."""
    refill_steps: int = 0
    """Steps taken only to refill a lost replay. They are not in `steps`."""

    def to_record(self) -> dict[str, int]:
        """Return the counters under the keys that checkpoints and `metrics.jsonl` store."""
        return dict(zip(_STORED_KEYS, astuple(self), strict=True))

    @classmethod
    def from_record(cls, record: Mapping[str, int]) -> Self:
        """Invert `to_record`. A key that `record` lacks counts as 0."""
        return cls(*(record.get(key, 0) for key in _STORED_KEYS))


class RateLimiter:
    """Each environment step after the warm-up adds `settings.ratio` steps to the learner's backlog.

    The learner may start an update group while there is a backlog. Actors may start a rollout while
    the backlog is less than `env_count` episodes add, plus the running update group. Pending work
    is assumed to be as large as the last of its type.
    """

    def __init__(
        self,
        settings: ReplaySettings,
        env_count: int,
        max_length: int,
        counters: Counters | None = None,
    ) -> None:
        self.counters = counters or Counters()
        self.pending_episodes = 0
        self.pending_update_groups = 0
        self.refill_steps_left = 0
        """Steps that the replay must receive before training continues."""
        self._settings = settings
        self._env_count = env_count
        self._episode_length = float(max_length)
        self._group_steps = 0

    @property
    def expected_steps(self) -> float:
        """The step count once the pending episodes end."""
        return self.counters.steps + self.pending_episodes * self._episode_length

    def can_act(self) -> bool:
        if self.pending_episodes >= self._env_count:
            return False
        if self.refill_steps_left:
            return self.pending_episodes * self._episode_length < self.refill_steps_left
        max_backlog = self._settings.ratio * self._env_count * self._episode_length
        if self.pending_update_groups:  # act for the next group, so that it need not wait
            max_backlog += self._group_steps
        return self._get_backlog(self.expected_steps) < max_backlog

    def can_train(self) -> bool:
        # A second group is queued at the learner, so that the learner never idles between two.
        max_pending = 2 if self._group_steps else 1
        if self.refill_steps_left or self.pending_update_groups >= max_pending:
            return False
        return (
            self._get_backlog(self.counters.steps) > self.pending_update_groups * self._group_steps
        )

    def begin_rollout(self, episode_count: int) -> int:
        """Count a rollout of `episode_count` episodes as pending, and return its id."""
        self.pending_episodes += episode_count
        self.counters.rollouts += 1
        return self.counters.rollouts - 1

    def end_rollout(self, episode_count: int, step_count: int) -> None:
        self.pending_episodes -= episode_count
        if self.refill_steps_left:
            self.refill_steps_left = max(self.refill_steps_left - step_count, 0)
            self.counters.refill_steps += step_count
        else:
            self.counters.episodes += episode_count
            self.counters.steps += step_count
        weight = min(1, episode_count / self._env_count)
        self._episode_length += (step_count / episode_count - self._episode_length) * weight

    def cancel_rollout(self, episode_count: int) -> None:
        self.pending_episodes -= episode_count

    def begin_update_group(self) -> None:
        self.pending_update_groups += 1

    def end_update_group(self, update_count: int, trained_steps: int) -> None:
        self.pending_update_groups -= 1
        self.counters.updates += update_count
        self.counters.trained_steps += trained_steps
        self._group_steps = trained_steps

    def _get_backlog(self, step_count: float) -> float:
        due_steps = self._settings.ratio * (step_count - self._settings.warmup_steps)
        return due_steps - self.counters.trained_steps
