"""Time to solve I-Maze with RLlib's DQN and an LSTM: python -m benchmarks.peers.rllib_dqn"""

import gymnasium
import numpy as np
import torch
import tree
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.dqn.torch.default_dqn_torch_rl_module import DefaultDQNTorchRLModule
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.tune.registry import register_env

from benchmarks.peers.timed_run import ENV_ID, Policy, TimedRun, get_drqn_settings, parse_arguments
from memq.distributed.local_ray import start_local_ray

HYPERPARAMETERS = {
    "env_count": 16,
    "rollout_length": 16,
    "batch_size": 16,
    "sequence_length": 20,
    "burn_in_length": 0,
    "updates_per_rollout": 4,
    "learning_rate": 1e-3,
    "anneal_steps": 100_000,
    "target_update_steps": 1000,
    "thread_count": 2,
}
NETWORK_SETTINGS = get_drqn_settings()


def normalize_frames(frames: np.ndarray) -> np.ndarray:
    """Return `frames` as float32, shifted and scaled as memq's encoder does."""
    return (frames.astype(np.float32) - NETWORK_SETTINGS.pixel_mean) / NETWORK_SETTINGS.pixel_scale


def make_env(env_config: object) -> gymnasium.Env:
    """Return I-Maze with normalized frames. RLlib passes `env_config`, which is unused."""
    env = gymnasium.make(ENV_ID).unwrapped
    space = gymnasium.spaces.Box(-np.inf, np.inf, env.observation_space.shape)
    return gymnasium.wrappers.TransformObservation(env, normalize_frames, space)


class PatchedDqnModule(DefaultDQNTorchRLModule):
    """With an LSTM and N environments, RLlib broadcasts exploratory actions to shape (N, N)."""

    def _forward_exploration(self, batch: dict, t: int) -> dict:
        outputs = super()._forward_exploration(batch, t)
        return outputs | {Columns.ACTIONS: outputs[Columns.ACTIONS].diagonal()[:, None]}


def main() -> None:
    arguments = parse_arguments(HYPERPARAMETERS)
    register_env("i-maze", make_env)
    # RLlib's prioritized buffer does not support sequences.
    replay_config = {"type": "EpisodeReplayBuffer", "capacity": 100_000}
    model_config = DefaultModelConfig(
        conv_filters=[[NETWORK_SETTINGS.filters, 4, 2], [2 * NETWORK_SETTINGS.filters, 4, 2]],
        use_lstm=True,
        lstm_cell_size=NETWORK_SETTINGS.units,
        max_seq_len=arguments.sequence_length,
        head_fcnet_hiddens=[],
    )
    module_spec = RLModuleSpec(module_class=PatchedDqnModule)
    steps_per_rollout = arguments.env_count * arguments.rollout_length
    sequences_per_rollout = arguments.updates_per_rollout * arguments.batch_size
    config = (
        DQNConfig()
        .environment("i-maze")
        .debugging(seed=arguments.seed, log_level="ERROR", log_sys_usage=False)
        .env_runners(
            num_envs_per_env_runner=arguments.env_count,
            rollout_fragment_length=arguments.rollout_length,
        )
        .rl_module(model_config=model_config, rl_module_spec=module_spec)
        .training(
            lr=arguments.learning_rate,
            gamma=0.98,
            train_batch_size_per_learner=arguments.batch_size,
            training_intensity=sequences_per_rollout / steps_per_rollout,
            burn_in_len=arguments.burn_in_length,
            replay_buffer_config=replay_config,
            epsilon=[(0, 1.0), (arguments.anneal_steps, 0.1)],
            target_network_update_freq=arguments.target_update_steps,
            num_steps_sampled_before_learning_starts=2000,
        )
    )
    algorithm = config.build_algo()
    torch.set_num_threads(arguments.thread_count)

    def make_policy() -> Policy:
        module = algorithm.get_module()
        state = None

        def select_actions(frames: np.ndarray) -> np.ndarray:
            nonlocal state
            if state is None:
                state = tree.map_structure(
                    lambda tensor: tensor.expand(len(frames), *tensor.shape),
                    module.get_initial_state(),
                )
            observations = torch.from_numpy(normalize_frames(frames))[:, None]
            outputs = module.forward_inference({Columns.OBS: observations, Columns.STATE_IN: state})
            state = outputs[Columns.STATE_OUT]
            return outputs[Columns.ACTIONS].ravel().numpy()

        return select_actions

    timed_run = TimedRun(arguments.minutes, make_policy)
    step_count = 0
    while timed_run.should_continue(step_count):
        step_count = int(algorithm.train()["num_env_steps_sampled_lifetime"])
    algorithm.stop()


if __name__ == "__main__":
    # A Ray instance that RLlib started would contact other hosts. One that memq starts does not.
    with start_local_ray(cpus=2, gpus=0, store_bytes=200 << 20):
        main()
