"""Ray actors get a run's textures from the driver, since other nodes lack the pack."""

import numpy as np

from memq.camera.textures import TextureSet
from memq.camera.voxel import VoxelCamera
from memq.distributed import ray_executor, workers
from memq.distributed.local_ray import start_local_ray
from memq.training import trainer
from tests.support.resource_packs import make_texels, write_pack
from tests.support.runs import Trainer, get_column


def test_actors_render_textures_without_pack_file(tmp_path, monkeypatch):
    pack = write_pack(tmp_path / "pack.zip")
    textures = TextureSet(make_texels())
    load_splits = trainer._load_splits

    def load_splits_and_delete_pack(*arguments):
        splits = load_splits(*arguments)
        pack.unlink()
        return splits

    class CheckingActor(workers.ActorWorker):
        def validate(self, weights):
            poses = np.arange(16)
            for env in self.actor.env, *self._eval_envs.values():
                expected = VoxelCamera(env.maps, textures=textures).render(poses)
                np.testing.assert_array_equal(env.camera.render(poses), expected)
            return super().validate(weights)

    monkeypatch.setattr(trainer, "_load_splits", load_splits_and_delete_pack)
    monkeypatch.setattr(ray_executor, "ActorWorker", CheckingActor)
    with start_local_ray(cpus=3, gpus=0, store_bytes=200 << 20):
        records = Trainer(tmp_path / "run").train(f"camera.textures={pack}")
    assert len(get_column(records, "valid/success"))
    assert not pack.exists()
