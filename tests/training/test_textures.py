"""`camera.textures` in a run: its recorded hash, resuming, evaluation and reports."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import memq
from memq.camera.textures import BUILTIN_TEXTURES, TextureSet
from memq.camera.voxel import VoxelCamera
from memq.errors import InputError
from memq.storage.run_directory import RunDirectory
from memq.training.saved_run import SavedRun
from tests.support.resource_packs import STONE_NAME, make_pack_files, make_texels, write_pack
from tests.support.saved_runs import build_report, save_run

TEXTURES = TextureSet(make_texels())
OTHER_FILES = make_pack_files(seed=1)


@pytest.fixture(autouse=True)
def pack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_pack(tmp_path / "pack.zip")


def train(textures, **arguments):
    flags = {"preset": "debug", "executor": "local", "device": "cpu"} | arguments
    path, _ = memq.train("i-maze", {"camera.textures": textures, "eval.episodes": 2}, **flags)
    return RunDirectory(path)


def assert_renders_with(saved_run, textures):
    maps = saved_run.load_maps("valid")
    poses = np.arange(16)
    frames = saved_run.make_camera_factory().open(maps).render(poses)
    np.testing.assert_array_equal(frames, VoxelCamera(maps, textures=textures).render(poses))


def test_run_trains_on_textures_and_records_hash(pack, monkeypatch):
    used_textures = set()

    def make_camera(*arguments, textures):
        used_textures.add(textures)
        return VoxelCamera(*arguments, textures=textures)

    monkeypatch.setattr("memq.envs.camera_factory.VoxelCamera", make_camera)
    run = train("pack.zip:builtin")
    assert used_textures == {TEXTURES}
    assert run.read_record()["textures"] == TEXTURES.digest
    assert run.read_settings()["camera.textures"] == f"{pack}:builtin"


def test_resume_requires_same_textures_at_any_path(pack, tmp_path):
    run = train(pack)
    write_pack(pack, OTHER_FILES)
    for textures, message in (pack, "has changed since"), (None, "holds a run with camera.text"):
        with pytest.raises(InputError, match=message):
            train(textures, out=run.path)
    assert train(pack).path != run.path

    pack.unlink()
    directory = write_pack(tmp_path / "unpacked", make_pack_files(layout="1.11"))
    assert train(directory, steps=3000).path == run.path
    assert_renders_with(SavedRun(run), TEXTURES)


def test_run_of_earlier_release_has_builtin_textures(pack, tmp_path):
    source = Path(__file__).parents[1] / "data" / "release-0.2.0" / "stopped"
    run = RunDirectory(shutil.copytree(source, tmp_path / "stopped"))
    assert run.has_textures(BUILTIN_TEXTURES)
    with pytest.raises(InputError, match=r"camera\.textures=None \(not "):
        memq.train(
            run.read_settings()["task"],
            {"camera.textures": pack},
            out=run.path,
            config=run.config_file,
        )


def test_invalid_textures_write_nothing(pack, tmp_path):
    write_pack(pack, make_pack_files() | {STONE_NAME: b""})
    with pytest.raises(InputError, match=r"stone\.png .* is corrupt"):
        train(pack, out="run")
    with pytest.raises(InputError, match="only to the built-in camera"):
        train(pack, camera="minecraft")
    assert list(tmp_path.iterdir()) == [pack]


def test_evaluation_uses_other_textures_only_on_request(pack, tmp_path, caplog):
    run = save_run(tmp_path / "run", f"camera.textures={pack} eval.episodes=2")
    copy = pack.rename(tmp_path / "copy.zip")
    with pytest.raises(InputError, match=r"cannot load the run's textures .* exists at"):
        memq.evaluate(run.path)
    memq.load_policy(run.path)  # renders nothing
    write_pack(pack, OTHER_FILES)
    with pytest.raises(InputError, match="have changed since the run began"):
        memq.evaluate(run.path)

    assert_renders_with(SavedRun(run, {"camera.textures": str(copy)}), TEXTURES)
    assert not caplog.messages
    for setting, textures in (str(pack), TextureSet(make_texels(1))), (None, BUILTIN_TEXTURES):
        assert_renders_with(SavedRun(run, {"camera.textures": setting}), textures)
    assert len(caplog.messages) == 2
    assert caplog.messages[1] == "The run did not train with camera.textures=builtin."


def test_report_groups_runs_by_texture_hash(pack, tmp_path):
    copy = shutil.copy(pack, tmp_path / "copy.zip")
    for seed, textures in enumerate([pack, copy, "null"]):
        save_run(
            tmp_path / f"runs/{seed}", f"seed={seed} camera.textures={textures} eval.episodes=2"
        )
    pack.unlink()
    [rendered] = build_report(tmp_path / "runs").sections
    groups = {group.label: len(group.runs) for group in rendered.section.groups}
    assert groups == {f"FRMQN, camera.textures={TEXTURES.digest[:6]}": 2, "FRMQN": 1}
    assert "Episodes are omitted: cannot load the run's" in rendered.section.runs[0].notes[0]
