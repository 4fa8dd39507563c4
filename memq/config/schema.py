"""The typed config of a run, composed of each component's settings."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from memq.agent.settings import ActingSettings, LearnerSettings
from memq.camera.settings import CameraSettings
from memq.evaluation.settings import EvalSettings
from memq.minecraft.settings import MinecraftSettings
from memq.networks.settings import NetworkSection, get_network_info
from memq.replay.settings import ReplaySettings
from memq.utils.settings import PositiveCount, Seed, Settings
from memq.world.settings import MapSettings

PLUGIN_KEYS = ("task", "net")
"""The settings that may name a custom class."""
MAX_WEIGHTS = 500_000_000


class Config(Settings):
    task: str
    """One of the six tasks, the path of a task file, or `package.module:Class`."""
    net: str = "frmqn"
    """The network: `dqn`, `drqn`, `mqn`, `rmqn`, `frmqn`, or `package.module:Class`."""
    preset: Literal["fast", "paper", "debug"] = "fast"
    """The hyperparameters that apply wherever you set none."""
    seed: Seed = 0
    """Seeds the initial weights, the episodes and the replay's sampling."""
    steps: PositiveCount | None = None
    """The budget in environment steps. All schedules scale with the budget."""
    minutes: PositiveFloat | None = None
    """The budget in wall-clock time. With `steps` too, the run ends when either is spent."""

    executor: Literal["ray", "local"] = "ray"
    """ray runs actors, replay and learner in parallel. local runs them in turn, in one process."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the learner runs. auto uses a GPU if there is one."""
    actor_device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the actors' networks run. auto uses the learner's GPU if all fit on its node."""
    precision: Literal["auto", "float32"] = "auto"
    """auto trains in bf16 on hardware that has it. Weights and evaluation are always float32."""
    actors: Annotated[int, Field(ge=1, le=256)] = 1
    """Number of actors, which divide `acting.env_count`, and of games that capture views."""
    threads: Annotated[int, Field(ge=1, le=256)] | None = None
    """The learner's CPU threads. null uses the cores that actors leave, up to 8; 1 if local."""
    sync_uri: Annotated[str, Field(pattern=r"^s3://[\w.-]+(/.*)?$")] | None = None
    """An `s3://BUCKET/PREFIX` to keep a copy of the run in, and to resume it from."""

    maps: MapSettings = MapSettings()
    camera: CameraSettings = CameraSettings()
    minecraft: MinecraftSettings = MinecraftSettings()
    network: NetworkSection = NetworkSection()
    acting: ActingSettings = ActingSettings()
    replay: ReplaySettings = ReplaySettings()
    learner: LearnerSettings = LearnerSettings()
    eval: EvalSettings = EvalSettings()

    def flatten(self) -> dict[str, Any]:
        """Return every setting by its dotted key."""
        flat: dict[str, Any] = {}
        for name, value in self.model_dump().items():
            if isinstance(value, dict):
                flat |= {f"{name}.{key}": setting for key, setting in value.items()}
            else:
                flat[name] = value
        return flat

    def get_progress(self, step_count: float, seconds: float) -> float:
        """Return the fraction of the budget that `step_count` or `seconds` spends, at most 1."""
        by_steps = step_count / (self.steps or math.inf)
        by_time = seconds / 60 / (self.minutes or math.inf)
        return min(1, max(by_steps, by_time))

    @property
    def plugins(self) -> set[tuple[str, str]]:
        """Each of `PLUGIN_KEYS` with its value."""
        return {(key, getattr(self, key)) for key in PLUGIN_KEYS}

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.camera.height, self.camera.width, 3

    @property
    def envs_per_actor(self) -> int:
        """The number of episodes in one rollout."""
        return 1 if self.is_live else -(-self.acting.env_count // self.actors)

    @property
    def is_live(self) -> bool:
        """Whether the game renders every step, rather than captured views being reused."""
        return self.camera.kind == "minecraft" and not self.minecraft.cache

    @property
    def game_count(self) -> int:
        return len(self.minecraft.addresses) or self.actors

    @property
    def window(self) -> int | None:
        """The number of frames that a Q-value depends on. None is the whole episode."""
        stacks_frames = get_network_info(self.net).stacks_frames
        return self.network.stack if stacks_frames else self.network.window

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.steps is None and self.minutes is None:
            raise ValueError("a run needs a budget: set steps or minutes")
        if self.steps is not None and self.steps <= self.replay.warmup_steps:
            raise ValueError(
                f"steps={self.steps} would end the run before it trains;"
                f" raise it above replay.warmup_steps={self.replay.warmup_steps}, or lower that"
            )
        if self.replay.sampler == "steps" and self.window is None:
            raise ValueError("replay.sampler=steps needs a network.window")
        if self.actors > self.acting.env_count:
            raise ValueError(
                f"actors={self.actors} is more than the acting.env_count={self.acting.env_count}"
                " that they share"
            )
        if self.actor_device == "cuda" and self.device == "cpu":
            raise ValueError("actor_device=cuda needs the learner on a GPU")
        if self.is_live and self.game_count < self.actors:
            raise ValueError(f"actors={self.actors} need an address each in minecraft.attach")
        if min(self.camera.height, self.camera.width) < 4:
            raise ValueError("the networks need a camera.width and camera.height of 4 or more")
        feature_count = (
            (self.camera.height // 4) * (self.camera.width // 4) * 2 * self.network.filters
        )
        if feature_count * 6 * self.network.units > MAX_WEIGHTS:
            raise ValueError(
                f"the network would have over {MAX_WEIGHTS:,} weights; lower camera.width,"
                " camera.height, network.filters or network.units"
            )
        return self
