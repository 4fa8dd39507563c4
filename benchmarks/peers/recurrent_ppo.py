"""Time to solve I-Maze with sb3-contrib's RecurrentPPO: python -m benchmarks.peers.recurrent_ppo"""

import gymnasium
import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.peers.timed_run import ENV_ID, Policy, TimedRun, get_drqn_settings, parse_arguments
from memq.networks.layers import Encoder

HYPERPARAMETERS = {
    "env_count": 64,
    "rollout_length": 32,
    "batch_size": 512,
    "epoch_count": 4,
    "learning_rate": 2e-3,
    "entropy_coefficient": 0.05,
    "thread_count": 2,
}


class DrqnFeaturesExtractor(BaseFeaturesExtractor):
    """The layers of memq's DRQN below its LSTM."""

    def __init__(self, observation_space: gymnasium.spaces.Box) -> None:
        settings = get_drqn_settings()
        channel_count, height, width = observation_space.shape
        super().__init__(observation_space, settings.units)
        self.encoder = Encoder(settings, (height, width, channel_count))
        self.hidden = torch.nn.Linear(self.encoder.features, settings.units)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        """Map `frames` (batch, channels, height, width) to features (batch, units)."""
        return self.hidden(self.encoder(frames.permute(0, 2, 3, 1).contiguous())).relu()


def main() -> None:
    arguments = parse_arguments(HYPERPARAMETERS)
    torch.set_num_threads(arguments.thread_count)
    model = RecurrentPPO(
        "CnnLstmPolicy",
        DummyVecEnv([lambda: gymnasium.make(ENV_ID).unwrapped] * arguments.env_count),
        learning_rate=arguments.learning_rate,
        n_steps=arguments.rollout_length,
        batch_size=arguments.batch_size,
        n_epochs=arguments.epoch_count,
        gamma=0.98,
        ent_coef=arguments.entropy_coefficient,
        seed=arguments.seed,
        device="cpu",
        policy_kwargs={
            "features_extractor_class": DrqnFeaturesExtractor,
            "normalize_images": False,
            "lstm_hidden_size": get_drqn_settings().units,
            "net_arch": [],
        },
    )

    def make_policy() -> Policy:
        state = None

        def select_actions(frames: np.ndarray) -> np.ndarray:
            nonlocal state
            actions, state = model.predict(frames, state, deterministic=True)
            return actions

        return select_actions

    timed_run = TimedRun(arguments.minutes, make_policy)
    model.learn(10**12, ConvertCallback(lambda *_: timed_run.should_continue(model.num_timesteps)))


if __name__ == "__main__":
    main()
