"""The actor's rollouts, exploration and curriculum, and the frames that it sends."""

import gc
import tracemalloc

import numpy as np
import pytest
import torch

from memq.agent.actor import RolloutRequest, get_curriculum_size, sample_epsilons
from memq.agent.rollout import run_rollout
from memq.agent.settings import ActingSettings
from memq.camera.cache import ViewCache
from memq.camera.voxel import VoxelCamera
from memq.envs.maze_env import MazeEnv
from memq.networks.settings import NETWORKS
from memq.networks.weights import flatten_parameters
from memq.replay.episodes import Episodes
from memq.world import engine
from memq.world.maps import VIEW_COUNT
from tests.support.components import Components
from tests.support.configs import make_config
from tests.support.worlds import UniqueFrameCamera


def make_actor(overrides):
    return Components(make_config(overrides)).actor


def split_by_episode(episodes, values):
    return np.split(values, np.cumsum(episodes.lengths + 1)[:-1])


def collect_episodes(actor, request):
    """Run the rollout of `request`, and return the episodes that `actor` sends to the replay."""
    insert_requests = []

    def insert(insert_request):
        insert_requests.append(insert_request)
        return []  # no frame is missing

    actor.act(request, insert)
    return Episodes.from_bytes(insert_requests[0].episodes)


@pytest.mark.parametrize("net", NETWORKS)
def test_batched_rollout_matches_single_gymnasium_episodes(net):
    components = Components(make_config(f"task=single net={net} network.memory=5"))
    maps = components.maps
    network = components.actor.network.double()
    flatten_parameters(network).mul_(3)
    rng = np.random.default_rng(0)
    start_poses = engine.sample_start_states(maps, rng, 24).pose
    greedy_actions = np.zeros((24, 50), int)

    def explore(time, running, greedy):
        greedy_actions[running, time] = greedy
        return rng.choice([0, 1, 3, 4, 4, 4], len(running))

    episodes, frames, outcomes = run_rollout(network, components.actor.env, start_poses, explore)
    assert len(set(episodes.lengths)) > 2
    assert len(np.unique(greedy_actions)) > 2
    fields = (episodes.frame_indices, episodes.actions, episodes.rewards)
    episode_fields = zip(*(split_by_episode(episodes, field) for field in fields), strict=True)
    env = MazeEnv(None, maps=maps)
    for row, (frame_indices, actions, rewards) in enumerate(episode_fields):
        *cell, yaw, _ = engine.decode_pose(maps, start_poses[row])
        map_index = maps.floor_map[start_poses[row] // VIEW_COUNT]
        frame, _ = env.reset(options={"map": map_index, "cell": cell, "yaw": yaw})
        state = network.initial_state(1)
        for time in range(episodes.lengths[row]):
            assert np.array_equal(frame, frames[frame_indices[time]])
            with torch.no_grad():
                q_values, state = network.step(network.encode(torch.tensor(frame)[None]), state)
            assert q_values.argmax() == greedy_actions[row, time]
            frame, reward, terminated, truncated, info = env.step(actions[time])
            assert np.float32(reward) == rewards[time]
        assert np.array_equal(frame, frames[frame_indices[-1]])
        assert (terminated, truncated) == (episodes.terminal[row], not episodes.terminal[row])
        assert info["success"] == outcomes.success[row]
        assert outcomes.fail[row] == (terminated and not info["success"])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("frames_repeat", [True, False], ids=["repeated frames", "unique frames"])
def test_learner_frames_match_camera_despite_evictions(frames_repeat, device, monkeypatch):
    frame_capacity = 45
    monkeypatch.setattr("memq.training.replay.compute_frame_capacity", lambda *_: frame_capacity)
    overrides = "task=single acting.env_count=3 acting.step_limit=14 acting.epsilon=1"
    components = Components(make_config(f"{overrides} device={device}"))
    maps = components.maps
    frame_cache = components.learner.frames
    reference_camera = VoxelCamera(maps)
    camera = VoxelCamera(maps) if frames_repeat else UniqueFrameCamera(VoxelCamera(maps))
    components.actor.env.camera = ViewCache(camera, maps.pose_count, capacity=4)
    rendered_rows = slice(0 if frames_repeat else 1, None)  # UniqueFrameCamera overwrites row 0

    start_states = []  # indexed by episode id
    sample_start_states = engine.sample_start_states

    def record_start_states(*arguments):
        states = sample_start_states(*arguments)
        start_states.extend(states.select(row) for row in range(len(states.pose)))
        return states

    monkeypatch.setattr(engine, "sample_start_states", record_start_states)
    sent_frame_count = 0
    for _ in range(40):
        sent_frame_count += components.act().sent_frame_count
        response = components.fetch()
        components.act()  # the replay changes while the response is in transit
        components.train(response)
        batch_episode_ids = response.episode_ids.reshape(2, -1)
        for batch, episode_ids in zip(response.batches, batch_episode_ids, strict=True):
            batch_frames = frame_cache.take(torch.tensor(batch.slots)).cpu().numpy()
            for row, episode_id in enumerate(episode_ids):
                states = [start_states[episode_id]]
                for action in batch.actions[row, : batch.lengths[row]]:
                    states.append(engine.step(maps, states[-1], action)[0])
                expected = reference_camera.render(np.array([state.pose for state in states]))
                actual = batch_frames[batch.frame_indices[row, : len(states)]]
                assert np.array_equal(actual[:, rendered_rows], expected[:, rendered_rows])
    assert sent_frame_count > 10 * frame_capacity
    assert frame_cache.capacity == frame_capacity


def test_rollout_depends_on_its_id_and_not_on_actor():
    new_actor = make_actor("task=seq")
    used_actor = make_actor("task=seq")
    collect_episodes(used_actor, RolloutRequest(0, 4, 0))
    expected = collect_episodes(new_actor, RolloutRequest(7, 4, 0))
    actual = collect_episodes(used_actor, RolloutRequest(7, 4, 0))
    assert np.array_equal(actual.actions, expected.actions)
    assert np.array_equal(
        actual.frame_ids[actual.frame_indices], expected.frame_ids[expected.frame_indices]
    )
    next_episodes = collect_episodes(new_actor, RolloutRequest(8, 4, 0))
    assert not np.array_equal(next_episodes.actions, expected.actions)


def test_curriculum_size_grows_from_initial_count_to_all_maps():
    settings = ActingSettings(initial_map_count=10)
    sizes = [get_curriculum_size(settings, 1000, progress) for progress in (0, 0.2, 0.45, 0.7, 1)]
    assert sizes == [10, 10, 100, 1000, 1000]
    assert get_curriculum_size(settings, 6, 0) == 6
    assert get_curriculum_size(ActingSettings(), 1000, 0) == 1000


def test_actor_samples_starts_from_curriculum():
    actor = make_actor("task=pattern-matching acting.initial_map_count=1 acting.step_limit=1")
    early_episodes = collect_episodes(actor, RolloutRequest(0, 400, 0, progress=0))
    late_episodes = collect_episodes(actor, RolloutRequest(0, 400, 0, progress=1))
    # On one map, three cells are within a step of the start, and each has 8 views.
    assert len(early_episodes.frame_ids) <= 3 * 8 < len(late_episodes.frame_ids)


def test_epsilons_anneal_from_one_to_apex_distribution():
    settings = ActingSettings(epsilon=0.4, epsilon_alpha=4, anneal_steps=100)
    rng = np.random.default_rng(0)
    assert (sample_epsilons(settings, RolloutRequest(0, 10, 0), rng) == 1).all()
    epsilons = sample_epsilons(settings, RolloutRequest(0, 10_000, 500), rng)
    exponents = np.log(epsilons) / np.log(0.4)
    np.testing.assert_allclose(np.quantile(exponents, [0, 0.25, 0.5, 1]), [1, 2, 3, 5], atol=0.06)


@pytest.mark.parametrize(
    ("changes", "step_count", "progress"),
    [({}, 50, 0.01), ({}, 1, 0.1), ({"anneal_fraction": None}, 50, 1)],
    ids=["by steps", "by budget", "by steps only"],
)
def test_epsilon_annealing_follows_faster_schedule(changes, step_count, progress):
    settings = ActingSettings(epsilon=0.1, epsilon_alpha=0, anneal_steps=100, **changes)
    request = RolloutRequest(0, 3, step_count, progress)
    np.testing.assert_allclose(sample_epsilons(settings, request, np.random.default_rng(0)), 0.55)


@pytest.mark.parametrize(
    ("overrides", "random_fractions"),
    [
        ("acting.epsilon=0.3 acting.epsilon_alpha=0", [0.3] * 5),
        ("acting.epsilon=0 acting.max_random_start_steps=4", [4 / 7, 3 / 7, 2 / 7, 1 / 7, 0]),
        (
            "acting.epsilon=0 acting.max_random_start_steps=1 acting.action_repeat_probability=0.6",
            [0.5 * 0.6**step for step in range(5)],
        ),
    ],
)
def test_random_action_frequency_matches_settings(overrides, random_fractions):
    actor = make_actor(f"acting.anneal_steps=0 acting.step_limit=5 {overrides}")
    actor.network.q.bias.data[2] = 100  # the greedy action is to look up
    episodes = collect_episodes(actor, RolloutRequest(0, 4000, 0))
    assert (episodes.lengths == 5).all()
    non_greedy_fractions = (episodes.actions.reshape(-1, 6)[:, :5] != 2).mean(axis=0)
    np.testing.assert_allclose(non_greedy_fractions, np.array(random_fractions) * 5 / 6, atol=0.025)


def test_action_repeat_keeps_same_random_action():
    actor = make_actor("acting.epsilon=1 acting.step_limit=5 acting.action_repeat_probability=0.7")
    actions = collect_episodes(actor, RolloutRequest(0, 2000, 0)).actions.reshape(-1, 6)[:, :5]
    assert (actions[:, 1:] == actions[:, :-1]).mean() == pytest.approx(0.7 + 0.3 / 6, abs=0.02)


def test_memory_stays_constant_with_full_replay_and_unique_frames():
    components = Components(make_config("task=single replay.capacity=1000"))
    camera = UniqueFrameCamera(VoxelCamera(components.maps))
    components.actor.env.camera = ViewCache(camera, components.maps.pose_count, 8)
    step_count = 0
    traced_bytes = []
    tracemalloc.start()
    try:
        for target_step_count in (5000, 25_000):
            while step_count < target_step_count:
                step_count += components.act().step_count
                components.train(components.fetch())
            gc.collect()
            traced_bytes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert camera.count > 15_000
    # Leaking only the id of each frame would take five times this limit.
    assert traced_bytes[1] - traced_bytes[0] < 200_000
