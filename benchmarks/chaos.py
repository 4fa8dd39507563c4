"""Train on I-Maze while its actor, replay, learner and driver are killed 20 times in all."""

import argparse
from pathlib import Path

from memq.cli.evaluate import print_results_table
from memq.storage.evaluation_file import read_evaluation
from tests.support.chaos import train_with_failures

KILL_COUNT = 20
MAX_KILL_INTERVAL_SECONDS = 12
STEP_COUNT = 4_000_000


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("directory", type=Path, help="a new directory, for the run and its log")
    parser.add_argument("seed", type=int, nargs="?", default=0, help="seeds training and the kills")
    arguments = parser.parse_args()
    directory = arguments.directory.absolute()
    directory.mkdir()
    train_arguments = ["i-maze", "--seed", str(arguments.seed), f"steps={STEP_COUNT}"]
    run = train_with_failures(
        directory, train_arguments, KILL_COUNT, MAX_KILL_INTERVAL_SECONDS, arguments.seed, print
    )
    print_results_table(read_evaluation(run) or [])


if __name__ == "__main__":
    main()
