"""Plan a sweep's trials, and capture the views that they need."""

from collections.abc import Callable
from pathlib import Path

from memq.config.sweep_grid import TrialSpec
from memq.distributed.cluster import ClusterInfo
from memq.distributed.sweep import Trial
from memq.errors import InputError
from memq.storage.evaluation_file import read_evaluation
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import is_finished
from memq.tasks.registry import load_maps
from memq.training.required_views import list_required_maps
from memq.training.run_spec import RunSpec


def plan_trials(trial_specs: list[TrialSpec], directory: Path, cluster: ClusterInfo) -> list[Trial]:
    """Return a trial under `directory` for each of `trial_specs`, with its settings validated.

    A run keeps its directory when the sweep varies one more setting, which lengthens its name.
    """
    if RunDirectory(directory).exists():
        raise InputError(f"--out={directory} is a run directory; a sweep needs a separate one")
    named_paths = {directory / trial_spec.name for trial_spec in trial_specs}
    used_paths: set[Path] = set()
    trials = []
    for layers, stem, name, varied_keys in trial_specs:
        spec = RunSpec(layers, cluster.has_gpu)
        path = directory / name
        if path in used_paths or not RunDirectory(path).exists():
            excluded_paths = used_paths | (named_paths - {path})
            path = spec.find_directory(directory, stem, name, excluded_paths, varied_keys)
        used_paths.add(path)
        trials.append(_make_trial(spec, RunDirectory(path)))
    return trials


def _make_trial(spec: RunSpec, run: RunDirectory) -> Trial:
    config = spec.resolve_for_resume(run) if run.exists() else spec.resolve_for_new_run()
    if config.sync_uri:
        sync_uri = f"{config.sync_uri.rstrip('/')}/{run.path.name}"
        spec = spec._replace(layers=(*spec.layers[:-1], spec.layers[-1] | {"sync_uri": sync_uri}))
    elif is_finished(run, config) and (results := read_evaluation(run)):
        return Trial(spec, run, config, "finished", results=results)
    return Trial(spec, run, config)


def capture_trial_views(trials: list[Trial], is_cluster: bool, capture: Callable) -> None:
    """Capture every view that `trials` need in advance, so that no two runs capture the same one.

    `capture` is called like `capture_missing_views`.
    """
    distinct_configs = {
        (config.task, config.maps, config.camera, config.minecraft, config.eval): config
        for config in (trial.config for trial in trials)
        if config.camera.kind == "minecraft"
    }
    for config in distinct_configs.values():
        map_sets = (load_maps(config.task, split, config.maps) for split in ("train", "valid"))
        _, grid_maps = list_required_maps(config, *map_sets)
        capture(config, grid_maps, is_cluster)
