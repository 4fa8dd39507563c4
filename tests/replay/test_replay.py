"""The replay buffer, on episodes whose frames, actions and rewards identify their steps."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memq.agent.actor import send_rollout
from memq.agent.rollout import Rollout
from memq.camera.frames import hash_frames
from memq.errors import InputError
from memq.replay.buffer import BLACK_FRAME_SLOT, InsertRequest, PriorityUpdate, ReplayBuffer
from memq.replay.episode_store import EpisodeStore
from memq.replay.episodes import Episodes
from memq.replay.samplers import EpisodeSampler, StepSampler
from memq.replay.settings import ReplaySettings

FRAME_SHAPE = (1, 1, 3)


def make_replay(step_capacity=1000, frame_capacity=1000, sampler=None, **settings):
    sampler = sampler or EpisodeSampler(ReplaySettings(**settings))
    return ReplayBuffer(EpisodeStore(step_capacity, frame_capacity, FRAME_SHAPE), sampler, seed=0)


def make_rollout(*episode_colors, first_id=0):
    """Return one episode per list of frame colors.

    At step t the action is t % 6 and the reward is 100 × episode id + t. Episodes with even ids
    are terminal, and the others time out.
    """
    colors, frame_indices = np.unique(np.concatenate(episode_colors), return_inverse=True)
    pixels = np.ones(FRAME_SHAPE, np.uint8) * colors.astype(np.uint8)[:, None, None, None]
    episode_ids = first_id + np.arange(len(episode_colors))
    frame_counts = np.array(list(map(len, episode_colors)))
    steps = np.concatenate([np.arange(count) for count in frame_counts])
    rewards = 100 * episode_ids.repeat(frame_counts) + steps
    terminal = episode_ids % 2 == 0
    episodes = Episodes(
        hash_frames(pixels), frame_counts - 1, terminal, frame_indices, steps % 6, rewards
    )
    return Rollout(episodes, pixels, None)


def make_filled_replay(lengths, **options):
    replay = make_replay(**options)
    rollout = make_rollout(*(np.arange(1, length + 2) for length in lengths))
    send_rollout(0, rollout, replay.insert)
    return replay


def measure_sample_frequencies(replay, episode_count):
    episode_ids = replay.fetch(2000, 7, 0).episode_ids
    return np.bincount(episode_ids, minlength=episode_count) / len(episode_ids)


class FakeLearner:
    """Fetches batches, and caches the color of the frame in each slot."""

    def __init__(self, replay):
        self.replay = replay
        self.last_response_id = 0
        self.colors = np.zeros(replay.store.table.capacity + 1, int)

    def fetch_sequences(self, batch_count=2, batch_size=4):
        """Yield the episode id, batch, row and frame colors of each sampled sequence."""
        response = self.replay.fetch(batch_count, batch_size, self.last_response_id)
        self.last_response_id = response.response_id
        self.colors[response.slots] = response.pixels[:, 0, 0, 0]
        batch_episode_ids = response.episode_ids.reshape(-1, batch_size)
        for batch, episode_ids in zip(response.batches, batch_episode_ids, strict=True):
            assert len(set(batch.slots)) == len(batch.slots)
            for row, episode_id in enumerate(episode_ids):
                yield episode_id, batch, row, self.colors[batch.slots[batch.frame_indices[row]]]


EPISODE_COLORS = st.lists(st.integers(1, 30), min_size=2, max_size=6)
ROLLOUT_COLORS = st.lists(EPISODE_COLORS, min_size=1, max_size=2)
FAULTS = st.sampled_from([None, "lost_response", "learner_restart"])


@given(
    rollouts=st.lists(st.tuples(ROLLOUT_COLORS, FAULTS), min_size=25),
    step_capacity=st.integers(12, 61),
    frame_capacity=st.integers(12, 20),
)
def test_batches_stay_correct_through_eviction_retries_and_lost_responses(
    rollouts, step_capacity, frame_capacity
):
    replay = make_replay(step_capacity, frame_capacity)
    store = replay.store
    learner = FakeLearner(replay)
    sent_episodes = []
    for key, (episodes, fault) in enumerate(rollouts):
        for _ in range(2):  # the second call is a retry
            send_rollout(key, make_rollout(*episodes, first_id=len(sent_episodes)), replay.insert)
        sent_episodes += episodes
        assert store.next_id == len(sent_episodes)
        stored_episodes = sent_episodes[store.oldest_id :]
        assert len(stored_episodes) >= len(episodes)
        assert store.reference_counts.sum() == sum(map(len, stored_episodes)) <= step_capacity
        assert np.count_nonzero(store.reference_counts) == len(set().union(*stored_episodes))

        if fault == "lost_response":
            replay.fetch(2, 4, learner.last_response_id)
        elif fault == "learner_restart":
            learner = FakeLearner(replay)
        for episode_id, batch, row, colors in learner.fetch_sequences():
            length = batch.lengths[row]
            steps = np.arange(length)
            assert episode_id >= store.oldest_id
            assert colors[: length + 1].tolist() == sent_episodes[episode_id]
            assert batch.rewards[row, :length].tolist() == (100 * episode_id + steps).tolist()
            assert batch.actions[row, :length].tolist() == steps.tolist()
            assert batch.terminal[row] == (episode_id % 2 == 0)
            assert batch.timed_out[row] == (episode_id % 2 == 1)


def test_replay_transfers_duplicate_frames_once():
    replay = make_replay()
    assert send_rollout(0, make_rollout([1, 2, 1, 3], [3, 2]), replay.insert) == 3
    assert send_rollout(1, make_rollout([3, 4, 1]), replay.insert) == 1
    response = replay.fetch(4, 8, 0)
    assert sorted(response.pixels[:, 0, 0, 0]) == [1, 2, 3, 4]
    assert not len(replay.fetch(4, 8, response.response_id).pixels)


def test_insert_stores_nothing_while_frames_are_missing():
    replay = make_replay()
    episodes, pixels, _ = make_rollout([1, 2, 3])
    attached_indices = np.array([1])
    request = InsertRequest(0, episodes.to_bytes(), attached_indices, pixels[attached_indices])
    assert replay.insert(request).tolist() == [0, 2]
    assert len(replay.store) == 0


def test_insert_requests_frames_evicted_between_attempts():
    replay = make_replay(frame_capacity=3)
    send_rollout(0, make_rollout([1, 2]), replay.insert)

    def insert_with_concurrent_actor(request):
        missing_indices = replay.insert(request)
        send_rollout(1, make_rollout([7, 8, 9]), replay.insert)
        return missing_indices

    send_rollout(2, make_rollout([1, 2, 3]), insert_with_concurrent_actor)
    assert {tuple(colors) for *_, colors in FakeLearner(replay).fetch_sequences()} == {(1, 2, 3)}


@pytest.mark.parametrize("capacity", [{"step_capacity": 4}, {"frame_capacity": 4}])
def test_oversized_rollout_error_names_settings(capacity):
    with pytest.raises(InputError, match=r"replay\.capacity or replay\.megabytes"):
        make_filled_replay([4], **capacity)


@pytest.mark.parametrize("episode_count", [2, 3, 4, 5])
def test_small_replay_samples_in_proportion_to_priority(episode_count):
    replay = make_filled_replay([3] * episode_count)
    errors = np.arange(1.0, episode_count + 1)
    replay.fetch(1, 1, 0, PriorityUpdate(np.arange(episode_count), errors))
    frequencies = measure_sample_frequencies(replay, episode_count)
    np.testing.assert_allclose(frequencies, errors**0.6 / (errors**0.6).sum(), atol=0.01)


def test_partly_filled_replay_normalizes_importance_weights_to_one():
    replay = make_filled_replay([3] * 3)
    errors = np.array([0.0, 0.5, 2.0])
    response = replay.fetch(1, 64, 0, PriorityUpdate(np.arange(3), errors))
    assert set(response.episode_ids) == {1, 2}
    expected = (0.5 / errors[response.episode_ids]) ** (0.6 * 0.4)
    np.testing.assert_allclose(response.batches[0].importance_weights, expected, rtol=1e-6)


def test_new_episode_priority_is_half_of_max_error():
    replay = make_filled_replay([3], priority_exponent=1)
    replay.fetch(1, 1, 0, PriorityUpdate(np.array([0]), np.array([3.0])))
    send_rollout(1, make_rollout([1, 2]), replay.insert)
    assert replay.tree.get(np.arange(2)).tolist() == [3, 1.5]


def test_zero_priority_exponent_samples_uniformly_with_unit_weights():
    replay = make_filled_replay([2, 9, 4], priority_exponent=0)
    response = replay.fetch(1, 8, 0, PriorityUpdate(np.arange(2), np.array([0.0, 5.0])))
    assert (response.batches[0].importance_weights == 1).all()
    np.testing.assert_allclose(measure_sample_frequencies(replay, 3), 1 / 3, atol=0.01)


def test_priority_update_ignores_evicted_episode():
    replay = make_replay(step_capacity=4)
    for key in range(3):  # episode 2 reuses the row of episode 0
        send_rollout(key, make_rollout([1, 2]), replay.insert)
    total_before = replay.tree.total
    replay.fetch(1, 1, 0, PriorityUpdate(np.array([0]), np.array([50.0])))
    assert replay.tree.total == total_before


def test_priority_update_rejects_nan_without_changes():
    replay = make_filled_replay([2, 2])
    total_before = replay.tree.total
    with pytest.raises(ValueError, match="not finite"):
        replay.fetch(1, 1, 0, PriorityUpdate(np.arange(2), np.array([9, np.nan])))
    assert replay.tree.total == total_before


def test_step_sampler_is_uniform_and_pads_history_with_black_frames():
    lengths = [1, 6, 3]
    replay = make_filled_replay(lengths, sampler=StepSampler(window=4))
    sample_counts = Counter()
    for episode_id, batch, row, colors in FakeLearner(replay).fetch_sequences(500, 10):
        step = int(batch.rewards[row, 0]) % 100
        sample_counts[episode_id, step] += 1
        assert colors.tolist() == [max(color, 0) for color in range(step - 2, step + 3)]
        slots = batch.slots[batch.frame_indices[row]]
        assert (slots == BLACK_FRAME_SLOT).sum() == max(3 - step, 0)
        assert (batch.terminal | batch.timed_out)[row] == (step == lengths[episode_id] - 1)
        assert batch.importance_weights[row] == batch.lengths[row] == 1
    assert len(sample_counts) == sum(lengths)
    np.testing.assert_allclose(list(sample_counts.values()), 500, rtol=0.15)


def test_state_has_released_keys():
    assert set(make_replay().get_state()) == {
        "references", "slots", "actions", "rewards", "starts", "lengths", "terminal",
        "oldest", "next_serial", "_oldest_step", "_next_step", "ids", "frames",
        "priorities", "largest_error", "rng",
    }  # fmt: skip


def test_set_state_rejects_different_capacity_without_changes():
    replay = make_replay(step_capacity=500)
    with pytest.raises(ValueError, match=r"'slots'.* shape \(1000,\), expected \(500,\)"):
        replay.set_state(make_filled_replay([3]).get_state())
    assert len(replay.store) == len(replay.store.table) == 0
