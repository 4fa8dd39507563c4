"""Trains runs with memq's training loop, and reads their metrics."""

import json
import logging
import threading

import numpy as np

from memq.distributed.cluster import ClusterInfo
from memq.storage.run_directory import RunDirectory
from memq.tasks.registry import load_maps
from memq.training.trainer import train
from memq.utils.logs import collect_messages
from tests.support.configs import make_config


class Trainer:
    """Trains the run at `path`. Unless `executor=local`, the test must have started Ray."""

    def __init__(self, path, is_cluster=False):
        self.run = RunDirectory(path)
        self.messages = []
        self._open_executor = ClusterInfo(is_cluster).open_executor

    def train(self, overrides, on_metrics=lambda record: None, maps=None):
        """Start or resume the run, and return its metrics records. Set `stop` to interrupt it.

        `maps`, if given, replaces the task's maps in both `train` and `valid`.
        """
        self.config = config = make_config(overrides)
        self.stop = threading.Event()
        if not self.run.exists():
            self.run.create(config, {})
        splits = {
            split: maps or load_maps(config.task, split, config.maps)
            for split in ("train", "valid")
        }
        with collect_messages(self.messages, logging.INFO):
            train(config, self.run, splits, self._open_executor, self.stop, on_metrics)
        return read_metrics(self.run)


def read_metrics(run):
    """Return the metrics records of `run`. Assert that all parse, and that no counter decreases."""
    records = [json.loads(line) for line in run.metrics_file.read_text().splitlines()]
    for key in ("steps", "episodes", "updates", "trained_steps", "seconds"):
        assert (np.diff([record[key] for record in records]) >= 0).all(), key
    return records


def get_column(records, key):
    """Return the values of `key` in those `records` that have it."""
    return np.array([record[key] for record in records if key in record])
