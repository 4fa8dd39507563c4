"""The `acting.*` and `learner.*` settings."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from memq.utils.settings import Fraction, PositiveCount, Settings

BatchSize = Annotated[int, Field(ge=1, le=65_536)]
PositiveFraction = Annotated[float, Field(gt=0, le=1)]


class ActingSettings(Settings):
    """How the actors explore, and which maps they train on."""

    env_count: BatchSize = 32
    """Number of episodes that run in parallel, summed over all actors."""
    epsilon: Fraction = 0.4
    """Each episode explores with ε = `epsilon`^(1 + `epsilon_alpha` × u), u uniform in 0..1."""
    epsilon_alpha: NonNegativeFloat = 4
    """Spread of ε across episodes, below `epsilon`. 0 gives every episode the same ε."""
    anneal_steps: NonNegativeInt = 20_000
    """Steps over which ε anneals from 1 to its final value, unless `anneal_fraction` is sooner."""
    anneal_fraction: PositiveFraction | None = 0.2
    """Fraction of the budget by which ε is fully annealed. null uses only `anneal_steps`."""
    max_random_start_steps: NonNegativeInt = 0
    """For a value n, an episode starts with max(k, 0) random actions, for k uniform in −n/2..n."""
    action_repeat_probability: Fraction = 0
    """Probability that a random action is repeated at the next step, and at each step after."""
    initial_map_count: PositiveCount | None = None
    """Number of training maps at the start of a curriculum that grows to all. null uses all."""
    curriculum_fraction: PositiveFraction = 0.7
    """Fraction of the budget by which the curriculum grows from `initial_map_count` to all maps."""
    step_limit: PositiveCount | None = None
    """Truncate training episodes at this many steps, if the task's own limit is higher."""


class LearnerSettings(Settings):
    """The loss, the optimizer and the target network."""

    batch_size: BatchSize = 16
    """Number of episodes per update, or of steps with `replay.sampler=steps`."""
    updates_per_fetch: Annotated[int, Field(ge=1, le=1024)] = 8
    """Number of updates per fetch from the replay buffer, and between weight broadcasts."""
    optimizer: Literal["adamw", "muon", "rmsprop"] = "adamw"
    """The optimizer. Muon needs fewer updates, slower on wide networks. The paper uses RMSProp."""
    learning_rate: PositiveFloat = 5e-4
    """Learning rate for the first half of the budget. It then decays linearly."""
    final_lr_fraction: Fraction = 0.03
    """Learning rate at the end of the budget, as a fraction of `learning_rate`."""
    weight_decay: NonNegativeFloat = 0.0
    """Weight decay coefficient, decoupled from the gradient and scaled by the learning rate."""
    max_gradient_norm: PositiveFloat = 1
    """A gradient with a larger L2 norm is scaled down to this norm."""
    pixel_noise: NonNegativeFloat = 0.0
    """Standard deviation of Gaussian noise on the online network's training pixels (0..255)."""
    loss: Literal["mean", "sum"] = "mean"
    """Reduction of the Huber loss over the steps of a batch."""
    discount: Fraction = 0.98
    """Discount factor γ."""
    td_lambda: Fraction = 0.9
    """λ of the Peng's Q(λ) targets. 0 gives one-step targets."""
    action_gap: Annotated[float, Field(ge=0, lt=1)] = 0
    """Advantage learning: lower an action's target by this fraction of its gap to the best one."""
    novelty_bonus: NonNegativeFloat = 0.0
    """Intrinsic reward: +bonus for a frame new to the episode, else −bonus; ≤ abs(reward) / 2."""
    double_q: bool = True
    """Double Q-learning: the online network selects the action that the target network values."""
    target_update_rate: PositiveFraction = 0.1
    """Polyak step of the target network toward the online one, per update. 1 uses no target."""
    bootstrap_timeouts: bool = True
    """Bootstrap from the last state of an episode that timed out. If false, it is terminal."""
    clip_rewards: bool = False
    """Clip rewards to −1..1 in the loss."""
