"""Builds run summaries, by reading run directories and running their networks."""

import contextlib
import logging
from collections.abc import Iterator

import numpy as np
import torch

from memq.analysis.curves import extract_curves, read_metrics
from memq.analysis.paper_results import is_authors_set
from memq.analysis.summary import EvaluatedSplit, GoalVisit, RunSummary, select_test_splits
from memq.envs.grid_env import GridEnv
from memq.envs.starts import make_eval_starts
from memq.errors import InputError, MemqError
from memq.evaluation.attention import measure_attention
from memq.evaluation.indicators import compute_indicator_distance
from memq.evaluation.oracle_bound import compute_oracle_bound
from memq.evaluation.traces import EpisodeTrace, RecordedEpisode, select_start_maps, trace_episodes
from memq.networks.base import QNetwork
from memq.storage.evaluation_file import read_evaluation
from memq.storage.run_directory import RunDirectory
from memq.training.run_evaluation import CaptureCallback, evaluate_run
from memq.training.saved_run import SavedRun
from memq.utils.logs import collect_messages
from memq.utils.settings import SettingValues
from memq.world.engine import EnvState
from memq.world.maps import MapSet
from memq.world.splits import Split

_logger = logging.getLogger(__name__)

_RECORDED_EPISODE_COUNT = 4  # per run, for the episode viewer


class RunAnalyzer:
    """Summarizes runs. Maps that several runs share are loaded and solved once.

    `changes` override each run's settings. `sample_size` is the episode count per run and test
    split for the precision figure. `capture` is called with maps before their frames are needed.
    """

    def __init__(
        self, changes: SettingValues, sample_size: int, capture: CaptureCallback | None
    ) -> None:
        self._changes = changes
        self._sample_size = sample_size
        self._capture = capture
        self._split_cache: dict[object, EvaluatedSplit] = {}

    def read_run(self, directory: RunDirectory) -> RunSummary:
        """Return the run's curves and results. It is evaluated only if no stored results apply."""
        notes: list[str] = []
        with collect_messages(notes, logging.WARNING):
            saved_run = SavedRun(directory, self._changes)
        records = read_metrics(directory.metrics_file)
        last_record = records[-1] if records else {}
        stored_results = read_evaluation(directory)
        run = RunSummary(
            saved_run,
            map_digests=directory.read_record()["maps"],
            code_digest=directory.read_record().get("code"),
            texture_digest=directory.read_record().get("textures"),
            step_count=int(last_record.get("steps", 0)),
            progress=1 if stored_results else last_record.get("progress", 0),
            curves=extract_curves(records),
            notes=notes,
        )
        old, new = saved_run.training_config, saved_run.config
        if (old.maps, old.camera.kind, old.eval) != (new.maps, new.camera.kind, new.eval):
            changes = ", ".join(f"{key}={value}" for key, value in self._changes.items())
            self._evaluate_run(run, f"with {changes}; the curves are from training")
        elif stored_results:
            run.results = stored_results
        else:
            with omit_on_error(run, "Results"):
                self._evaluate_run(run, "since the run has no stored results")
        with omit_on_error(run, "The oracle upper bound and episodes"):
            splits = saved_run.list_splits() if run.results else ()
            run.splits = {split: self._load_split(run, split) for split in splits}
            if not run.task.has_valid_maps:
                notes.append("The task has no valid maps, so valid repeats the training maps.")
        return run

    def analyze_episodes(self, run: RunSummary, record: bool) -> None:
        """Add goal visits and attention statistics to `run`, and episodes if `record` is true."""
        if not run.splits:  # its maps or its task's module are missing
            return
        splits = list(run.splits) if run.task.has_junction else select_test_splits(run.splits)
        starts = {split: self._choose_starts(run, split, record) for split in splits}
        splits = [split for split in splits if len(starts[split].pose)]
        with omit_on_error(run, "Episodes"):
            with collect_messages(run.notes, logging.WARNING):
                networks = {split: run.saved_run.load_network(split) for split in splits}
            if self._capture and splits:
                grid_maps = []
                for split in splits:
                    grid_maps += select_start_maps(run.splits[split].maps, starts[split])
                self._capture(run.config, grid_maps)
            with run.saved_run.make_camera_factory() as camera_factory, _use_one_thread():
                for split, network in networks.items():
                    env = camera_factory.make_env(run.splits[split].maps)
                    _analyze_split(run, split, network, env, starts[split], record)

    def _evaluate_run(self, run: RunSummary, reason: str) -> None:
        run.saved_run.list_splits()  # rejects an invalid --maps before the progress line is logged
        _logger.info(f"Evaluating {run.name}.")
        with collect_messages(run.notes, logging.WARNING):
            directory = run.saved_run.directory
            run.results = evaluate_run(directory, changes=self._changes, capture=self._capture)
        run.notes.append(f"Evaluated for this report, {reason}.")

    def _load_split(self, run: RunSummary, split: Split) -> EvaluatedSplit:
        config = run.config
        key = config.task, split, config.maps, config.eval.episodes, config.eval.seed
        if key not in self._split_cache:
            maps = run.saved_run.load_maps(split)
            bound = compute_oracle_bound(maps, config.eval)
            is_authors = is_authors_set(config.task, split, maps)
            self._split_cache[key] = EvaluatedSplit(maps, maps.compute_digest(), bound, is_authors)
        digest_differs = run.map_digests.get(split) not in (None, self._split_cache[key].digest)
        if digest_differs and config.maps == run.saved_run.training_config.maps:
            raise InputError(f"the {split} maps have changed since the run began")
        return self._split_cache[key]

    def _choose_starts(self, run: RunSummary, split: Split, record: bool) -> EnvState:
        """Return all evaluation starts if the task has a junction, else as few as are needed.

        Consecutive seeds take consecutive slices, so that together they cover more maps.
        """
        maps = run.splits[split].maps
        starts = make_eval_starts(maps, run.config.eval.episodes, run.config.eval.seed)
        if run.task.has_junction:
            return starts
        distances = map(compute_indicator_distance, maps.select(maps.active_indices[:10]))
        has_indicator = any(distance is not None for distance in distances)
        candidate_count = 4 * _RECORDED_EPISODE_COUNT if record else 0
        total = len(starts.pose)
        count = min(total, self._sample_size if has_indicator else candidate_count)
        return starts.select((run.config.seed * count % total + np.arange(count)) % total)


@contextlib.contextmanager
def omit_on_error(run: RunSummary, subject: str) -> Iterator[None]:
    """Turn a MemqError into a warning, and a note on `run` that `subject` is omitted."""
    try:
        yield
    except MemqError as error:
        run.notes.append(f"{subject} are omitted: {error}")
        _logger.warning(f"{run.name}: {run.notes[-1]}")


@contextlib.contextmanager
def _use_one_thread() -> Iterator[None]:
    """Limit PyTorch to one thread. While another run trains, several are three times slower."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def _analyze_split(
    run: RunSummary, split: Split, network: QNetwork, env: GridEnv, starts: EnvState, record: bool
) -> None:
    traces = trace_episodes(network, env, starts, with_attention=run.task.has_junction)
    if traces[0].attention:
        run.attention_stats += measure_attention(run.task, env.maps, traces, run.config.frame_shape)
        run.attention_episode_count += len(traces)
    test_splits = select_test_splits(run.splits)
    if split not in test_splits:
        return
    run.goal_visits += _list_goal_visits(env.maps, traces)
    if not record:
        return
    for trace in _choose_examples(env.maps, traces, _RECORDED_EPISODE_COUNT // len(test_splits)):
        if not run.task.has_junction:  # run it again, with attention
            [trace] = trace_episodes(network, env, trace.start)
        run.episodes.append(RecordedEpisode(split, env.maps, trace, env.camera.render(trace.poses)))


def _list_goal_visits(maps: MapSet, traces: list[EpisodeTrace]) -> list[GoalVisit]:
    terminated = [trace for trace in traces if trace.success or trace.fail]
    map_indices = {trace.map_index for trace in terminated}
    distances = {index: compute_indicator_distance(maps[index]) for index in map_indices}
    visits = ((distances[trace.map_index], trace.success) for trace in terminated)
    return [GoalVisit(distance, success) for distance, success in visits if distance is not None]


def _choose_examples(maps: MapSet, traces: list[EpisodeTrace], count: int) -> list[EpisodeTrace]:
    """Return up to `count` of `traces`, spread over the map sizes.

    If all or none of them succeed, the last is replaced by one with the other outcome.
    """
    by_size = sorted(traces, key=lambda trace: maps.sizes[trace.map_index])
    indices = ((np.arange(count) + 1) * len(by_size) // count - 1).clip(0)
    examples = [by_size[index] for index in np.unique(indices)]
    opposites = [trace for trace in by_size if trace.success != examples[0].success]
    if len(examples) > 1 and opposites and len({trace.success for trace in examples}) == 1:
        examples[-1] = opposites[-1]
    return examples
