"""The reader and the generators, checked against the authors' 16 map sets."""

import tarfile

import numpy as np
import pytest

from memq.formats import paper_reader
from memq.tasks import pattern_matching
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS, get_task, load_maps
from memq.world import engine
from memq.world.oracle import Oracle
from memq.world.settings import MapSettings
from tests.support import reference_engine

# The map count and the percentage of solvable starts, for train, unseen and large.
SETS = {
    "i-maze": [(6, 100), (26, 100)],
    "pattern-matching": [(500, 100), (500, 100)],
    "single": [(1000, 98.0), (1000, 98.1), (1000, 99.1)],
    "seq": [(1000, 97.8), (1000, 97.1), (1000, 99.3)],
    "single-indicator": [(1000, 93.9), (1000, 95.1), (1000, 98.6)],
    "seq-indicator": [(1000, 91.7), (1000, 93.5), (1000, 97.7)],
}


def load_split(archive, name, split):
    return load_maps(name, split, MapSettings(source=archive))


@pytest.mark.parametrize("name", BUILTIN_TASKS)
def test_paper_sets_load_and_match_generated_rewards(archive, name):
    for split, (count, upper_bound) in zip(("train", "unseen", "large"), SETS[name], strict=False):
        maps = load_split(archive, name, split)
        assert len(maps) == count
        assert 100 * Oracle(maps).winnable_share().mean() == pytest.approx(upper_bound, abs=0.05)

        generated = load_maps(name, split, MapSettings(**{split: 1}))[0]
        assert maps.rules[0].step_limit == generated.rules.step_limit
        for tile in set(maps.tiles) - {0}:
            assert dict(maps.rules[0].colors)[tile] == dict(generated.rules.colors)[tile]
        if get_paper_task(name).has_square_maps:
            assert maps[0].heights.shape == generated.heights.shape

        oracle = Oracle(maps)
        rng = np.random.default_rng(0)
        starts = engine.sample_start_states(maps, rng, 30)
        for state in map(starts.select, range(30)):
            grid = maps[maps.floor_map[state.pose // 8]]._replace(rules=generated.rules)
            *cell, yaw, _ = engine.decode_pose(maps, state.pose)
            reference_state = reference_engine.make_start_state(grid, cell, yaw)
            solution = oracle.shortest_win(state)
            assert (solution and len(solution)) == reference_engine.count_min_steps_to_success(
                grid, reference_state
            )
            for action in (
                solution if solution and rng.random() < 0.5 else rng.choice([0, 1, 4, 4], 50)
            ):
                state, reward, terminated, _ = engine.step(maps, state, action)
                reference_state, *expected = reference_engine.step(grid, reference_state, action)
                assert [reward, terminated] == expected
                if terminated:
                    break


def test_generated_i_mazes_and_rooms_equal_paper_maps(archive):
    def list_grids(maps):
        return [[grid.tolist() for grid in grid_map[:3]] for grid_map in maps]

    for split in ("train", "unseen"):
        assert list_grids(load_split(archive, "i-maze", split)) == list_grids(
            load_maps("i-maze", split)
        )
    rooms = load_split(archive, "pattern-matching", "unseen")
    rebuilt = (
        pattern_matching.build_rooms_map(*pattern_matching.read_patterns(grid_map), grid_map.rules)
        for grid_map in rooms
    )
    assert list_grids(rebuilt) == list_grids(rooms)


def test_count_overlap_between_paper_splits(archive):
    counts = [
        get_task(name).count_overlap(
            load_split(archive, name, "unseen"), load_split(archive, name, "train")
        )
        for name in ("single", "seq", "single-indicator", "seq-indicator")
    ]
    assert counts == [22, 1, 0, 9]


@pytest.mark.parametrize("name", BUILTIN_TASKS)
def test_valid_split_reads_no_test_set_and_repeats_no_training_map(archive, name, monkeypatch):
    directories = []
    read_map_set = paper_reader.read_map_set

    def record_directory(tree, directory):
        directories.append(directory)
        return read_map_set(tree, directory)

    monkeypatch.setattr(paper_reader, "read_map_set", record_directory)
    valid = load_split(archive, name, "valid")
    train = load_split(archive, name, "train")
    assert set(directories) == {f"tasks/{get_paper_task(name).title}"}
    assert {grid_map.compute_tile_key() for grid_map in valid}.isdisjoint(
        train[i].compute_tile_key() for i in train.active_indices
    )


def test_valid_patterns_are_held_out_from_paper_training_patterns(archive):
    valid, train = (load_split(archive, "pattern-matching", split) for split in ("valid", "train"))
    held_out = {
        pattern for grid_map in valid for pattern in pattern_matching.read_patterns(grid_map)
    }
    assert len(held_out) == 25
    assert held_out < set(pattern_matching.list_base_patterns(list(train)))
    starts = engine.sample_start_states(train, np.random.default_rng(0), 5000)
    sampled = train.floor_map[starts.pose // 8]
    assert all(held_out.isdisjoint(pattern_matching.read_patterns(train[i])) for i in set(sampled))


def test_extracted_directory_equals_archive(archive, tmp_path):
    with tarfile.open(archive) as tar_file:
        prefixes = ("maps", "tasks/IMaze", "tasks/SeqTest")
        members = [member for member in tar_file if member.name.startswith(prefixes)]
        tar_file.extractall(tmp_path, members, filter="tar")
    for name in ("i-maze", "seq"):
        expected = load_split(archive, name, "unseen").compute_digest()
        for directory in (tmp_path, tmp_path / "tasks"):
            assert load_split(str(directory), name, "unseen").compute_digest() == expected
