"""Trains with `memq train`, and kills its processes at random times."""

import json
import os
import random
import subprocess
import sys
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import psutil

from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import read_progress
from tests.support.processes import find_workers, wait_for_exit, wait_until
from tests.support.runs import read_metrics

KILL_TARGETS = ("ActorWorker", "RunReplay", "ProbedLearner", "driver")


def train_with_failures(
    directory, arguments, kill_count, max_interval_seconds, seed, log=lambda message: None
):
    """Run `memq train` with `arguments` in `directory`, and return the finished run.

    Kill `kill_count` processes, waiting up to `max_interval_seconds` before each. Assert that every
    restart restores the latest checkpoint exactly, and that no process outlives its driver.
    """
    run = RunDirectory(directory / "run")
    log_file = directory / "log"
    probe_file = directory / "probes"
    probe_file.touch()
    rng = random.Random(seed)
    targets = rng.sample(list(islice(cycle(KILL_TARGETS), kill_count)), kill_count)
    start_driver = partial(_start_driver, [*arguments, "--out", run.path], probe_file, log_file)
    descendants = set()
    driver = start_driver()
    try:
        wait_until(run.snapshots[0].exists, driver)
        for target in targets:
            time.sleep(rng.uniform(0, max_interval_seconds))
            restore_count = len(_read_probes(probe_file, "restored"))
            if target == "driver":
                candidates = [driver]
            else:
                candidates = wait_until(partial(find_workers, target, driver), driver)
            assert driver.poll() is None, f"the run ended before all {kill_count} kills"
            children = driver.children(recursive=True)
            descendants.update(children)
            rng.choice(candidates).kill()
            if target == "ActorWorker":  # it is replaced without a restart
                log(f"killed {target}")
                continue
            if target == "driver":
                driver.wait()
                assert wait_for_exit(children, 20), list(
                    filter(psutil.Process.is_running, children)
                )
                driver = start_driver()
            probe = wait_until(partial(_read_new_restore, probe_file, restore_count), driver)
            _assert_restores_latest_checkpoint(run, probe, _read_probes(probe_file, "saved"))
            log(f"killed {target}: restored update {probe['updates']}, loss {probe['loss']:.6f}")
        descendants.update(driver.children(recursive=True))
        assert driver.wait(900) == 0, log_file.read_text()
    finally:
        if driver.poll() is None:
            driver.kill()
    assert wait_for_exit(descendants, 20)
    assert "Traceback" not in log_file.read_text()
    assert read_metrics(run)[-1]["progress"] == 1
    return run


def _start_driver(arguments, probe_file, log_file):
    with log_file.open("a") as output:
        return psutil.Popen(
            [sys.executable, "-m", "tests.support.instrumented", "probes", "train", *arguments],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"MEMQ_PROBES": str(probe_file)},
            stdout=output,
            stderr=subprocess.STDOUT,
        )


def _read_probes(probe_file, event):
    probes = map(json.loads, probe_file.read_text().splitlines())
    return [probe for probe in probes if probe["event"] == event]


def _read_new_restore(probe_file, previous_count):
    """Return the latest `restored` probe after the first `previous_count`, or None."""
    probes = _read_probes(probe_file, "restored")
    return probes[-1] if len(probes) > previous_count else None


def _assert_restores_latest_checkpoint(run, restore_probe, save_probes):
    # The run continues meanwhile, and may have written another checkpoint since the restore.
    latest_snapshot = next(
        path
        for path in run.snapshots
        if path.exists() and path.stat().st_mtime < restore_probe["time"]
    )
    assert restore_probe["updates"] == read_progress(latest_snapshot).counters.updates
    saved_states = {(probe["updates"], probe["loss"]) for probe in save_probes}
    assert (restore_probe["updates"], restore_probe["loss"]) in saved_states
