"""A run's actor, replay and learner, for tests that call them one at a time.

To train for a budget, use `tests.support.runs.Trainer` with `executor=local`.
"""

from memq.agent.actor import RolloutRequest
from memq.envs.camera_factory import CameraFactory
from memq.tasks.registry import load_maps
from memq.training import builder
from memq.training.replay import RunReplay


class Components:
    """Each method makes one call to one component. The actor keeps its initial weights."""

    def __init__(self, config):
        self.config = config
        self.maps = load_maps(config.task, "train", config.maps)
        env = CameraFactory(config.camera, config.minecraft).make_env(self.maps)
        max_length = builder.get_max_episode_length(config, self.maps)
        self.actor = builder.make_actor(config, env)
        self.replay = RunReplay(config)
        self.learner = builder.make_learner(config, max_length)
        self.rollout_count = 0
        self.priority_update = None
        self._last_response_id = 0

    def act(self):
        """Insert one rollout into the replay, with the epsilon of step 0. Return its stats."""
        request = RolloutRequest(self.rollout_count, self.config.acting.env_count, step_count=0)
        self.rollout_count += 1
        return self.actor.act(request, self.replay.insert)

    def fetch(self):
        """Apply the last priority update, and sample the batches of one update group."""
        response = self.replay.sample_group(self._last_response_id, self.priority_update)
        self._last_response_id = response.response_id
        return response

    def train(self, response, progress=0):
        """Run one update group on `response`, and return its stats."""
        stats, self.priority_update = self.learner.train(response, progress)
        return stats
