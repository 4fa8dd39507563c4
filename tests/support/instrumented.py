"""Runs `memq` with instrumented workers, for tests and benchmarks.

    python -m tests.support.instrumented probes|fresh-frames ARGUMENT...

With `probes`, the learner appends its update count and its loss on a fixed batch to $MEMQ_PROBES
whenever it is saved or restored. With `fresh-frames`, every frame that an actor renders is unique.
"""

import json
import os
import sys
import time

import numpy as np
import torch

from memq.camera.cache import PassThroughCache
from memq.cli.main import main
from memq.distributed import ray_executor, workers
from memq.replay.buffer import Batch
from tests.support.worlds import UniqueFrameCamera


def compute_probe_loss(learner):
    """Return the loss on a fixed batch: a fingerprint of the online and target networks."""
    rng = np.random.default_rng(0)
    slots = np.arange(8)
    frame_indices = rng.integers(8, size=(2, 7))
    actions = rng.integers(6, size=(2, 6))
    rewards = rng.normal(size=(2, 6)).astype(np.float32)
    lengths = np.array([6, 4])
    terminal = np.array([True, False])
    weights = np.ones(2, np.float32)
    batch = Batch(slots, frame_indices, actions, rewards, lengths, terminal, ~terminal, weights)
    original_frames = learner.frames.take(torch.tensor(slots))
    learner.frames.put(slots, rng.integers(256, size=original_frames.shape, dtype=np.uint8))
    torch.manual_seed(0)
    fields = [torch.tensor(field, device=learner.device) for field in batch]
    loss, _ = learner.loss(fields, packed=False)
    learner.frames.put(slots, original_frames.numpy())
    return loss.item()


class ProbedLearner(workers.LearnerWorker):
    def get_state(self):
        self._write_probe("saved")
        return super().get_state()

    def set_state(self, state):
        super().set_state(state)
        self._write_probe("restored")

    def _write_probe(self, event):
        learner = self.learner
        probe = {"event": event, "updates": learner.updates, "loss": compute_probe_loss(learner)}
        with open(os.environ["MEMQ_PROBES"], "a") as file:  # noqa: PTH123
            file.write(json.dumps(probe | {"time": time.time()}) + "\n")


class UniqueFramesActor(workers.ActorWorker):
    def __init__(self, config, worker_index, *arguments):
        super().__init__(config, worker_index, *arguments)
        camera = UniqueFrameCamera(self.actor.env.camera.camera)
        camera.count = worker_index << 28  # unique across actors too
        self.actor.env.camera = PassThroughCache(camera)


if __name__ == "__main__":
    if sys.argv.pop(1) == "probes":
        ray_executor.LearnerWorker = ProbedLearner
    else:
        ray_executor.ActorWorker = UniqueFramesActor
    main()
