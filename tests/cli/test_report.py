"""`memq report` and `memq watch`."""

import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image, ImageSequence

from memq.cli.main import main
from tests.support import commands
from tests.support.requirements import skip_unless_ci
from tests.support.saved_runs import save_run

WATCH = "watch run --split train --map 3 --episodes 1"  # an untrained agent times out


@pytest.fixture
def run_main(tmp_path, monkeypatch, capsys):
    """Runs a command in a directory that holds `run`, and returns its exit status and output."""
    save_run(tmp_path / "run", "eval.episodes=4")
    monkeypatch.chdir(tmp_path)

    def run_command(command):
        monkeypatch.setattr(sys, "argv", ["memq", *command.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, "".join(capsys.readouterr())

    return run_command


def test_report_exports_files_and_overwrites_only_with_force(run_main, tmp_path):
    (tmp_path / "files").mkdir()
    existing_file = tmp_path / "files/i-maze-sizes.md"
    existing_file.write_text("old")
    status, output = run_main("report run --export files")
    assert (status, existing_file.read_text()) == (2, "old")
    assert "--force" in output
    assert not (tmp_path / "report.html").exists()

    assert run_main("report run --export files --force")[0] == 0
    assert "| FRMQN | 1 | 50.0 | 50.0 |" in existing_file.read_text()
    for name, signature in (
        ("curves.png", b"\x89PNG"),
        ("curves.pdf", b"%PDF"),
        ("splits.csv", b"agent"),
    ):
        assert (tmp_path / f"files/i-maze-{name}").read_bytes().startswith(signature)
    assert "report.html exists" in run_main("report run")[1]


def test_watch_writes_gif_with_one_frame_per_step(run_main):
    status, output = run_main(f"{WATCH} --fps 10")
    assert (status, output.splitlines()[0]) == (0, "train map 3, length 7: timeout after 50 steps")
    with Image.open("episodes.gif") as gif:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert durations == [100] * 50 + [400]
    assert "episodes.gif exists" in run_main(WATCH)[1]


@pytest.mark.parametrize(("flag", "width"), [("", 800), ("--high-res", 1236)])
def test_watch_writes_mp4(run_main, flag, width):
    if not shutil.which("ffmpeg"):
        skip_unless_ci("needs ffmpeg")
    assert run_main(f"{WATCH} {flag} --out video.mp4")[0] == 0
    probe = "ffprobe -v error -show_entries stream=width,height,nb_frames -of csv=p=0 video.mp4"
    assert subprocess.check_output(probe.split(), text=True).strip() == f"{width},496,54"


def test_high_res_flag_widens_gif_and_adds_figure(run_main, tmp_path):
    assert run_main(f"{WATCH} --high-res")[0] == 0
    with Image.open("episodes.gif") as gif:
        assert gif.size == (1236, 496)
    assert run_main("report run --high-res")[0] == 0
    assert "Views along an episode" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("command", [WATCH, "maps show i-maze", "--help"])
def test_commands_without_statistics_do_not_import_scipy_stats(tmp_path, command):
    save_run(tmp_path / "run")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = commands.run_memq(*command.split(), cwd=tmp_path, env=environment)
    assert result.returncode == 0
    assert "memq.cli" in result.stderr
    assert "scipy.stats" not in result.stderr


def test_invalid_input_prints_one_line_error(run_main, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    for command, message in {
        "report nowhere": "neither a run directory",
        "report run --out page.txt": "must end in .html",
        "report run --export run/run.json": "is not a directory",
        "report run --maps nowhere": "no map file or directory",
        "watch nowhere": "not a run directory",
        "watch run --out video.avi": ".gif or .mp4",
        "watch run --out video.mp4": "needs ffmpeg",
        "watch run camera.textures=nowhere": "no Minecraft jar or resource pack",
        "watch run --map -1": "there is no map -1",
        "watch run --split large": "has no large split",
    }.items():
        status, output = run_main(command)
        assert (status, output.count("\n")) == (2, 1), output
        assert message in output
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
