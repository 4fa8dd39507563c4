"""Learner throughput on one core, which is what the learner gets on a two-core machine."""

from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

from benchmarks.peers.plain_torch import PlainLearner
from benchmarks.timing import ResultRow, Workload, compare_rates, limit_cores, measure_rates
from benchmarks.workloads import (
    CPU_OVERRIDES,
    count_steps,
    generate_maze_rollouts,
    make_config,
    sample_responses,
)
from memq.config.schema import Config
from memq.networks.settings import NETWORKS
from memq.replay.buffer import SampleResponse
from memq.training import builder

MAX_EPISODE_LENGTH = 50
_OVERRIDES_BY_CASE = {net.upper(): f"net={net}" for net in NETWORKS} | {
    "FRMQN at the paper's width": "network.filters=32 network.units=256 learner.optimizer=adamw"
}


def run_benchmark(output_directory: Path) -> Iterator[ResultRow]:
    """Yield the results. The run that generates the episodes is kept in `output_directory`."""
    rollouts = list(islice(generate_maze_rollouts(output_directory, 128), 16))
    for case, overrides in _OVERRIDES_BY_CASE.items():
        config = make_config(f"{CPU_OVERRIDES} learner.updates_per_fetch=1 {overrides}")
        responses = sample_responses(config, rollouts, 6)
        # The baseline is the faster of bf16 and float32.
        baseline_configs = config, config.model_copy(update={"precision": "float32"})
        with limit_cores(1):
            workloads = [make_memq_workload(config, responses)]
            for baseline_config in baseline_configs:
                baseline = PlainLearner(baseline_config, MAX_EPISODE_LENGTH)
                workloads.append(make_training_workload(baseline.train, responses))
            memq_rate, *baseline_rates = measure_rates(*workloads, sample_count=5)
        title = f"CPU learner, {case}, trained steps"
        yield compare_rates(title, memq_rate, "eager PyTorch", max(baseline_rates))


def make_memq_workload(config: Config, responses: list[SampleResponse]) -> Workload:
    """Return a workload that trains a new memq learner with `config` on `responses`."""
    learner = builder.make_learner(config, MAX_EPISODE_LENGTH)
    return make_training_workload(lambda response: learner.train(response, progress=0), responses)


def make_training_workload(
    train: Callable[[SampleResponse], object], responses: list[SampleResponse]
) -> Workload:
    """Return a workload that calls `train` on each of `responses` in turn, and counts the steps.

    An untimed first pass fills the frame cache and warms up every batch shape. The timed passes
    carry no frames.
    """
    for response in responses:
        train(response)
    timed_responses = cycle(
        response._replace(slots=response.slots[:0], pixels=response.pixels[:0])
        for response in responses
    )

    def train_next_response() -> int:
        response = next(timed_responses)
        train(response)
        return count_steps(response)

    return train_next_response
