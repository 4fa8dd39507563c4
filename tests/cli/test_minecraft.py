"""End-to-end tests of the commands that use Minecraft, against the fake game."""

import json
import os
import signal
import subprocess
from collections import Counter
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import yaml
from PIL import Image

from memq.camera import textures, voxel
from memq.minecraft.capture.view_file import ViewFile
from memq.minecraft.client.protocol import Connection
from memq.minecraft.settings import MinecraftSettings
from memq.tasks.registry import load_maps
from memq.world.maps import MapSet
from memq.world.settings import MapSettings
from tests.fake_minecraft import Fault, FaultPlan
from tests.support.commands import run_memq, start_memq
from tests.support.minecraft import install_fake_minecraft, read_stored_frames, render_ground_truth
from tests.support.processes import wait_for_exit, wait_until

pytestmark = pytest.mark.malmo

# I-Mazes of length 5, 7, 3 and 4.
TASK_ARGUMENTS = "i-maze --preset debug maps.train=4 maps.valid=2 maps.unseen=2"
MAPS = MapSet(
    [
        *load_maps("i-maze", "train", MapSettings(train=4)),
        *load_maps("i-maze", "valid", MapSettings(valid=2)),
        *load_maps("i-maze", "unseen", MapSettings(unseen=2)),
    ]
)
POSES = np.arange(MAPS.pose_count)


def read_all_frames(path):
    """Return every frame of `MAPS` from the view file at `path`, or the default one if None."""
    file = ViewFile(MinecraftSettings(views=path and str(path)), (32, 32))
    return np.concatenate([read_stored_frames(file, grid_map) for grid_map in MAPS])


@pytest.fixture(scope="module")
def captured(tmp_path_factory, minerl_source):
    """Run a capture with two actors and many injected faults, killing a game and then an actor."""
    directory = tmp_path_factory.mktemp("captured")
    faults = [
        Fault("dropped_teleport", probability=0.1),
        Fault("stale_blocks", duration_steps=15),
        Fault("chunk_sky", trigger="arrival", probability=0.2, duration_steps=6),
        *(
            Fault(kind, probability=0.005, duration_steps=3)
            for kind in ("stuck_sky", "black", "pixel_noise", "frozen")
        ),
        Fault("truncated_reply", launch=3, occurrence=400),
        Fault("slow_step", delay_seconds=0.002),  # leaves time to kill the processes
    ]
    with install_fake_minecraft(directory, minerl_source) as fake_game:
        fake_game.set_plan(FaultPlan(*faults, latency_ticks=(1, 4)))
        process = start_memq(
            f"minecraft capture {TASK_ARGUMENTS} actors=2 minecraft.maps_per_mission=2"
            f" --out {directory / 'views'}"
        )

        def find_capturing_game(launch):
            step_counts = Counter(
                event["pid"] for event in fake_game.read_events("step") if event["launch"] == launch
            )
            return next(
                (psutil.Process(pid) for pid in step_counts if step_counts[pid] > 400), None
            )

        wait_until(lambda: find_capturing_game(1), process).kill()
        game = wait_until(lambda: find_capturing_game(2), process)
        actor = next(parent for parent in game.parents() if "CaptureWorker" in parent.cmdline()[0])
        orphans = actor.children(recursive=True)
        actor.kill()
        orphans_exited = wait_for_exit(orphans, 5) and process.poll() is None
        stdout, stderr = process.communicate(timeout=200)
        assert process.returncode == 0, stderr
        assert wait_for_exit(fake_game.get_live_processes())
        return SimpleNamespace(
            view_path=directory / "views",
            stdout=stdout,
            stderr=stderr,
            orphans=orphans,
            orphans_exited=orphans_exited,
            fired_faults={event["fault"] for event in fake_game.read_events("fault")},
            directories=[event["cwd"] for event in fake_game.read_events("launch")],
            faults=faults,
            mission_counts=Counter(event["launch"] for event in fake_game.read_events("mission")),
        )


def test_capture_reports_cost_and_survives_faults(captured):
    assert f"{MAPS.pose_count} views of 8 maps to capture: about 0.01 hours on 2" in captured.stderr
    assert "was lost. Starting a replacement" in captured.stderr
    assert "has every view" in captured.stdout
    assert captured.fired_faults == {fault.fault_type for fault in captured.faults}
    assert len(captured.orphans) == 5  # two supervisor processes, Xvfb, the JVM and its sidecar
    assert captured.orphans_exited
    assert max(captured.mission_counts.values()) >= 3  # the self-test and two batches of maps
    assert not any(map(os.path.exists, captured.directories))


def test_captured_frames_match_ground_truth_and_builtin_geometry(captured):
    expected = render_ground_truth(MAPS, POSES)
    np.testing.assert_array_equal(
        read_all_frames(captured.view_path), [truth.frame for truth in expected]
    )

    # These textures encode the material in the red channel, and the face's shade in the green.
    labels = np.zeros(textures.BUILTIN_TEXTURES.texels.shape)
    labels[..., 0] = 10 * np.arange(len(labels))[:, None, None]
    labels[..., 1] = 100
    camera = voxel.VoxelCamera(MAPS, textures=textures.TextureSet(labels))
    red, shade, _ = np.moveaxis(camera.render(POSES).astype(int), -1, 0)
    blocks = np.array(textures.MATERIALS)[np.rint(10 * red / shade).astype(int)]
    np.testing.assert_array_equal(blocks, [truth.blocks for truth in expected])
    shades = {"top": 100, "bottom": 50, "north": 80, "south": 80, "east": 60, "west": 60}
    faces = [truth.faces for truth in expected]
    np.testing.assert_array_equal(shade, np.vectorize(shades.get)(faces))


def test_train_and_eval_use_view_file_without_java(captured, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    run_directory = tmp_path / "run"
    command = f"train {TASK_ARGUMENTS} --camera minecraft minecraft.views={captured.view_path}"
    trained = run_memq(*command.split(), "--out", run_directory)
    assert (trained.returncode, trained.stderr) == (0, "")
    config = yaml.safe_load((run_directory / "config.yaml").read_text())
    assert config["camera"]["kind"] == "minecraft"

    minecraft = run_memq("eval", run_directory, "--json")
    builtin = run_memq("eval", run_directory, "--json", "--camera", "builtin")
    assert len(json.loads(minecraft.stdout)) == len(json.loads(builtin.stdout)) == 7
    assert not minecraft.stderr
    assert "trained with the minecraft camera, but is evaluated with the builtin" in builtin.stderr
    uncaptured = run_memq("eval", run_directory, "--split", "unseen", "maps.unseen=6")
    assert uncaptured.returncode == 1
    assert "is missing 224 views" in uncaptured.stderr


def test_train_captures_each_view_once_outside_time_budget(fake_game, tmp_path):
    # The launch alone exceeds the budget, which allows for compiling Numba functions.
    fake_game.set_plan(FaultPlan(Fault("slow_launch", delay_seconds=15, launch=(1, 2))))
    command = f"train {TASK_ARGUMENTS} --camera minecraft actors=2 minutes=0.25"
    result = run_memq(*command.split(), "--out", tmp_path / "run")
    assert result.returncode == 0, result.stderr
    assert f"With the final evaluation, {MAPS.pose_count} views" in result.stderr
    assert not fake_game.get_live_processes()
    np.testing.assert_array_equal(
        read_all_frames(None), [truth.frame for truth in render_ground_truth(MAPS, POSES)]
    )

    # Each capture keeps one pose for several steps. A self-test adds 32 captures, and each mission
    # adds one of its start cell.
    steps = sorted(fake_game.read_events("step"), key=lambda event: event["launch"])
    groups = groupby(steps, lambda event: (event["launch"], event["pose"]))
    capture_count = sum(len(list(group)) > 1 for _, group in groups)
    overhead_count = 32 * len(fake_game.read_events("launch")) + len(
        fake_game.read_events("mission")
    )
    assert capture_count == MAPS.pose_count + overhead_count


def test_capture_resumes_after_sigterm(fake_game):
    fake_game.set_plan(FaultPlan(Fault("slow_step", delay_seconds=0.003)))
    command = f"minecraft capture {TASK_ARGUMENTS}"
    file = ViewFile(MinecraftSettings(), (32, 32))
    process = start_memq(command)
    wait_until(lambda: len(file.find_missing_maps(MAPS)) < 7, process)
    process.send_signal(signal.SIGTERM)
    assert "the same command resumes" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert wait_for_exit(fake_game.get_live_processes())

    fake_game.set_plan(FaultPlan())
    missing_count = len(file.find_missing_maps(MAPS))
    result = run_memq(*command.split(), check=True)
    assert f"views of {missing_count} maps to capture" in result.stderr
    assert 0 < missing_count < 7
    assert not file.find_missing_maps(MAPS)


def test_capture_reassigns_maps_of_failed_game(fake_game):
    with (
        fake_game.launch_headless() as healthy,
        fake_game.launch_headless(fov=1.5) as misconfigured,
    ):
        command = f"minecraft capture {TASK_ARGUMENTS} --split train"
        result = run_memq(*command.split(), f"minecraft.attach={misconfigured},{healthy}")
        assert len(fake_game.get_live_processes()) == 2
    assert (
        "Actor 0 was removed, and the others take its work: the game failed its self-test"
        in result.stderr
    )
    assert "has every view" in result.stdout


def test_live_training_uses_one_game_per_actor(fake_game, tmp_path):
    fake_game.set_plan(
        FaultPlan(Fault("slow_step", delay_seconds=0.005))
    )  # so that both actors collect steps
    command = (
        f"train {TASK_ARGUMENTS} --camera minecraft minecraft.cache=false actors=2 steps=250"
        " replay.warmup_steps=60 eval.interval_fraction=1 eval.episodes=1 acting.step_limit=20"
    )
    result = run_memq(*command.split(), "--out", tmp_path / "run")
    assert result.returncode == 0, result.stderr
    step_counts = Counter(event["launch"] for event in fake_game.read_events("step"))
    assert len(step_counts) == 3  # the third game runs the final evaluation
    assert step_counts[1] + step_counts[2] > 2 * 250 + 2 * 100
    assert not fake_game.get_live_processes()
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("faults", "line_prefixes", "message"),
    [
        ((), "Java Build Display Launch Self-test Mission Speed The", ""),
        (["no_glx"], "Java Build Display", "libgl1-mesa-dri"),
        (["bgr"], "Java Build Display Launch The", "red and blue swapped"),
    ],
)
def test_check_stops_at_first_failure_and_saves_frames(
    fake_game, tmp_path, faults, line_prefixes, message
):
    fake_game.set_plan(FaultPlan(*map(Fault, faults)))
    result = run_memq("minecraft", "check", cwd=tmp_path)
    assert [line.split()[0] for line in result.stdout.splitlines()] == line_prefixes.split()
    assert (result.returncode, len(result.stderr.splitlines())) == (len(faults), len(faults))
    assert message in result.stderr
    if not faults:
        assert len(fake_game.read_events("mission")) == 2
    if line_prefixes.endswith("The"):
        assert len(Image.open(tmp_path / "minecraft-check.png").getcolors(10**6)) > 100


@pytest.mark.parametrize("crashes", [False, True])
def test_maps_open_ends_mission_and_waits_for_game_exit(fake_game, crashes):
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as xvfb:
        try:
            display = f":{xvfb.stdout.readline().strip()}"
            process = start_memq("maps open seq --map 3", env=os.environ | {"DISPLAY": display})
            assert "press Enter" in process.stdout.readline() + process.stdout.readline()
            [launch] = fake_game.read_events("launch")
            if crashes:
                fake_game.get_live_processes()[0].kill()
            else:  # equivalent to closing the window
                connection = Connection(("127.0.0.1", launch["port"]), 20)
                connection._send("<Exit>NOW</Exit>")
                assert connection._receive_bool()  # the mod exits only if it could send this
            stderr = process.communicate(timeout=20)[1]
        finally:
            xvfb.terminate()
    assert (process.returncode, "the game crashed" in stderr) == (crashes, crashes)
    assert launch["display"] == display
    last_step = fake_game.read_events("step")[-1]
    assert (last_step["night_vision"], last_step["pose"]) == (True, [3.5, 17, 2.5, 90, 0])
    assert len(fake_game.read_events("mission_end")) == 1


@pytest.mark.parametrize(
    ("command", "variable", "hint"),
    [
        ("minecraft check", "JAVA_HOME", "install JDK 8"),
        ("minecraft setup", "JAVA_HOME", "install JDK 8"),
        ("minecraft check", "MEMQ_MINECRAFT", "run `memq minecraft setup`"),
        ("minecraft capture seq", "MEMQ_MINECRAFT", "run `memq minecraft setup`"),
        ("minecraft capture i-maze", "PATH", "apt install xvfb"),
        ("train i-maze --camera minecraft", "JAVA_HOME", "minecraft.views=FILE"),
        ("train i-maze --camera minecraft minecraft.cache=false", "JAVA_HOME", "install JDK 8"),
        ("maps open i-maze", "MEMQ_MINECRAFT", "run `memq minecraft setup`"),
        ("maps open i-maze", "DISPLAY", "ssh -X"),
    ],
)
def test_commands_report_how_to_fix_missing_dependency(
    fake_game, tmp_path, command, variable, hint
):
    empty_directory = tmp_path / "empty"
    empty_directory.mkdir()
    environment = os.environ | {variable: "" if variable == "DISPLAY" else str(empty_directory)}
    result = run_memq(*command.split(), cwd=empty_directory, env=environment, timeout=60)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert hint in line
    assert not list(empty_directory.iterdir())
    assert not fake_game.read_events()
