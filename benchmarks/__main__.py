"""Run benchmarks of memq against other libraries, and print the results as a Markdown table."""

import argparse
import importlib
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.timing import TABLE_HEADER
from memq.distributed.allocator import configure_worker_process


class Part(NamedTuple):
    """A module with a `run_benchmark` function, and the optional packages that it imports."""

    module: str
    requirements: tuple[str, ...] = ()


PARTS = {
    "environments": Part("benchmarks.environments", ("miniworld",)),
    "replay": Part("benchmarks.replay", ("cpprb",)),
    "learner": Part("benchmarks.learner"),
    "gpu": Part("benchmarks.gpu"),
    "waits": Part("benchmarks.command_latency"),
    # RLlib is installed with Ray, but its dependencies, such as lz4, are not.
    "race": Part("benchmarks.time_to_solve", ("sb3_contrib", "lz4")),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    choices = ", ".join(PARTS)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {choices}; by default all but replay"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("build/benchmarks"), help="the directory for training runs"
    )
    arguments = parser.parse_args()
    # cpprb does not build for Python 3.14, so `replay` needs a separate virtual environment.
    names = arguments.parts or [name for name in PARTS if name != "replay"]
    for name in names:
        if name not in PARTS:
            parser.error(f"unknown part {name!r}; choose from {choices}")
        if missing := [package for package in PARTS[name].requirements if not find_spec(package)]:
            parser.error(f"{name} requires {', '.join(missing)}; see docs/performance.md")
    configure_worker_process(torch.get_num_threads())
    print(TABLE_HEADER)
    for name in names:
        for row in importlib.import_module(PARTS[name].module).run_benchmark(arguments.out):
            print(row, flush=True)


if __name__ == "__main__":
    main()
