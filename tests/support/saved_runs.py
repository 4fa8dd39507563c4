"""Creates run directories without training, and builds reports on them."""

import json

from memq.agent.rate_limiter import Counters
from memq.analysis.analyzer import RunAnalyzer
from memq.analysis.discovery import find_runs
from memq.report.document import Report
from memq.storage.checkpoints import save_checkpoint
from memq.storage.evaluation_file import write_evaluation
from memq.storage.run_directory import RunDirectory
from memq.tasks.registry import load_maps
from memq.training.builder import make_network
from tests.support.configs import make_config


def save_run(path, settings="", success=0.5, finished=True, network=None):
    """Create a run with untrained weights, whose curve and stored results reach `success`."""
    config = make_config(settings)
    run = RunDirectory(path)
    map_sets = {split: load_maps(config.task, split, config.maps) for split in ("train", "valid")}
    run.create(config, {split: maps.compute_digest() for split, maps in map_sets.items()})
    save_checkpoint(run.get_checkpoint_path("best"), network or make_network(config), Counters())
    records = [
        {
            "steps": steps + 50,
            "progress": steps / (1000 if finished else 4000),
            "valid/steps": steps,
            "valid/success": success * steps / 1000,
            "valid/reward": success - 1,
        }
        for steps in (0, 500, 1000)
    ]
    run.metrics_file.write_text("".join(json.dumps(record) + "\n" for record in records))
    if finished:
        metrics = {"episodes": 8, "success": success, "fail": 0.125, "reward": -0.5}
        results = [{"split": "unseen", "size": size, **metrics} for size in (None, 5, 40)]
        write_evaluation(run, results)
    return run


def build_report(*paths, changes=None):
    """Return a report on the runs in `paths`, evaluated with the settings in `changes`."""
    analyzer = RunAnalyzer(changes or {}, sample_size=8, capture=None)
    return Report(find_runs(paths), analyzer)
