"""The high-resolution view in videos and reports, and videos of episodes in the game."""

import numpy as np
import pytest
from PIL import Image

from memq.analysis.analyzer import RunAnalyzer
from memq.camera.textures import TextureSet
from memq.camera.voxel import VoxelCamera
from memq.errors import MemqError
from memq.report.document import Report
from memq.training.saved_run import SavedRun
from memq.visualization import high_res
from memq.visualization.episode_recording import get_agent_label, record_episodes
from memq.visualization.video_frames import render_video_frame
from tests.support.commands import run_memq
from tests.support.minecraft import render_expected_frames
from tests.support.resource_packs import make_texels, write_pack
from tests.support.saved_runs import save_run

SIZE = 64


@pytest.fixture(autouse=True)
def reduce_size(monkeypatch):
    monkeypatch.setattr(high_res, "HIGH_RES_SIZE", SIZE)


def test_high_res_frames_have_poses_textures_and_aspect_ratio_of_agent(tmp_path):
    pack = write_pack(tmp_path / "pack.zip")
    saved_run = SavedRun(save_run(tmp_path / "run", f"camera.textures={pack} camera.height=16"))
    episodes = record_episodes(saved_run, "unseen", None, 3, high_res=True)
    assert len({episode.trace.map_index for episode in episodes}) > 1
    textures = TextureSet(make_texels())
    camera = VoxelCamera(saved_run.load_maps("unseen"), SIZE // 2, SIZE, textures=textures)
    for episode in episodes:
        np.testing.assert_array_equal(episode.high_res_frames, camera.render(episode.trace.poses))


def test_video_frame_adds_panel_left_of_others(tmp_path):
    [episode] = record_episodes(SavedRun(save_run(tmp_path)), "train", 0, 1, high_res=True)
    image = np.asarray(render_video_frame(episode, "FRMQN", 3))
    plain_image = np.asarray(render_video_frame(episode._replace(high_res_frames=None), "FRMQN", 3))
    np.testing.assert_array_equal(image[40:, 436:], plain_image[40:])
    panel = Image.fromarray(image[64:484, 16:436]).resize((SIZE, SIZE), Image.Resampling.NEAREST)
    np.testing.assert_array_equal(panel, episode.high_res_frames[3])


@pytest.mark.parametrize("cache", [True, False])
def test_minecraft_camera_gives_both_views(fake_game, tmp_path, cache):
    pack = write_pack(tmp_path / "pack.zip")
    run = save_run(tmp_path / "run", f"camera.textures={pack}")
    pack.unlink()  # the game has its own textures
    saved_run = SavedRun(run, {"camera.kind": "minecraft", "minecraft.cache": cache})
    [episode] = record_episodes(saved_run, "train", 1, 1, high_res=True)
    maps = saved_run.load_maps("train")
    for frames, size in (episode.frames, 32), (episode.high_res_frames, SIZE):
        expected = render_expected_frames(maps, episode.trace.poses, (size, size))
        np.testing.assert_array_equal(frames, expected)
    assert get_agent_label(saved_run) == "FRMQN in Minecraft"
    assert not fake_game.get_live_processes()


def test_watch_records_in_game_and_then_needs_game_only_for_high_res(
    fake_game, tmp_path, monkeypatch
):
    run = save_run(tmp_path / "run")
    command = ["watch", run.path, "--camera", "minecraft", "--map", 0, "--episodes", 1]
    result = run_memq(*command, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "trained with the builtin camera" in result.stderr
    assert fake_game.read_events("step")
    assert not fake_game.get_live_processes()

    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    saved_run = SavedRun(run, {"camera.kind": "minecraft"})
    record_episodes(saved_run, None, 0, 1)  # from the view file
    with pytest.raises(MemqError, match="--high-res needs the game"):
        record_episodes(saved_run, None, 0, 1, high_res=True)


def test_report_exports_views_figure_only_with_high_res(tmp_path):
    run = save_run(tmp_path, "eval.episodes=4")
    for is_high_res in False, True:
        report = Report([run], RunAnalyzer({}, 8, None), is_high_res)
        assert ("i-maze-views.pdf" in report.render_exports()) == is_high_res
    [rendered] = report.sections
    episode = rendered.episodes[0][1][0]
    axes = rendered.plots[-1].figure.axes
    for upper, lower in zip(axes[:8], axes[8:], strict=True):
        step = int(upper.get_title().removeprefix("step "))
        np.testing.assert_array_equal(upper.images[0].get_array(), episode.high_res_frames[step])
        np.testing.assert_array_equal(lower.images[0].get_array(), episode.frames[step])
    assert step == len(episode.trace.actions)


def test_report_notes_omitted_high_res_frames(tmp_path, monkeypatch):
    def raise_error(*_):
        raise MemqError("no game")

    monkeypatch.setattr("memq.report.document.add_high_res_frames", raise_error)
    report = Report([save_run(tmp_path, "eval.episodes=4")], RunAnalyzer({}, 8, None), True)
    assert report.sections[0].episodes
    assert b"High-resolution frames are omitted: no game" in report.render_page()
