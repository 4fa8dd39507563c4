"""The map generators of the six built-in tasks."""

from itertools import combinations

import numpy as np
import pytest

from memq.errors import InputError
from memq.formats.paper_format import LIME, YELLOW
from memq.tasks import i_maze, maze_generator, pattern_matching
from memq.tasks.paper import get_paper_task
from memq.tasks.registry import BUILTIN_TASKS, get_task, load_maps
from memq.world.maps import FLOOR, INNER_WALL
from memq.world.oracle import Oracle
from memq.world.settings import MapSettings
from tests.support import reference_engine

TASKS = {name: get_paper_task(name) for name in BUILTIN_TASKS}
MAZES = [name for name, task in TASKS.items() if task.has_square_maps]
TASK_SPLITS = [(name, split) for name, task in TASKS.items() for split in task.splits]


def generate_maps(name, split, count=None, **settings):
    return load_maps(name, split, MapSettings(**{split: count}, **settings))


def collect_tile_keys(maps):
    return {maps[index].compute_tile_key() for index in maps.active_indices}


def collect_rotations(maps, with_goals=False):
    """Return the four rotations of each maze as text, cropped to its floor."""
    rotations = set()
    for maze in maps:
        rows, columns = np.nonzero(maze.heights == FLOOR)
        box = np.ix_(range(rows.min(), rows.max() + 1), range(columns.min(), columns.max() + 1))
        floor = np.where(maze.heights == FLOOR, 1 + maze.tiles * with_goals, 0)[box]
        rotations.update(repr(np.rot90(floor, turns).tolist()) for turns in range(4))
    return rotations


def collect_patterns(maps):
    active_maps = maps.select(maps.active_indices)
    return {pattern for rooms in active_maps for pattern in pattern_matching.read_patterns(rooms)}


@pytest.mark.parametrize(("name", "split"), TASK_SPLITS)
def test_generator_gives_solvable_maps_with_common_prefix_for_any_count(name, split):
    small_set = generate_maps(name, split, 3)
    large_set = generate_maps(name, split, 1301)
    assert (len(small_set), len(large_set)) == (3, 1301)
    assert (Oracle(large_set).winnable_share() == 1).all()
    for index, grid_map in enumerate(small_set):
        assert grid_map.compute_tile_key() == large_set[index].compute_tile_key()
        for cell in np.argwhere(grid_map.spawns)[:3].tolist():
            state = reference_engine.make_start_state(grid_map, cell, 90)
            assert reference_engine.count_min_steps_to_success(grid_map, state)


@pytest.mark.parametrize("name", [*MAZES, "pattern-matching"])
def test_seed_determines_maps(name):
    digests = [generate_maps(name, "train", 50, seed=seed).compute_digest() for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("name", MAZES)
def test_maze_splits_share_no_wall_layout_across_seeds(name):
    map_sets = [
        generate_maps(name, split, 3000, seed=seed) for seed, split in enumerate(TASKS[name].splits)
    ]
    assert all(len(collect_tile_keys(maps)) == 3000 for maps in map_sets)
    walls = [collect_rotations(maps) for maps in map_sets]
    assert all(first.isdisjoint(second) for first, second in combinations(walls, 2))


@pytest.mark.parametrize("name", MAZES)
def test_mazes_have_task_sizes_wall_fraction_and_step_limits(name):
    task = TASKS[name]
    for split, shape, step_limit in (("train", task.small, 50), ("large", task.large, 100)):
        maps = generate_maps(name, split, 600)
        assert set(maps.sizes) == set(shape.sizes)
        assert set(maps.step_limits) == {step_limit}
        squares = [
            maze.heights[1 : size + 1, 1 : size + 1]
            for maze, size in zip(maps, maps.sizes, strict=True)
        ]
        wall_fraction = np.mean([(square == INNER_WALL).mean() for square in squares])
        assert wall_fraction == pytest.approx(shape.wall_fraction, abs=0.02)
    valid = generate_maps(name, "valid")
    assert set(valid.sizes) == {*task.small.sizes, *task.large.sizes}
    assert np.array_equal(valid.step_limits == 100, np.isin(valid.sizes, task.large.sizes))


@pytest.mark.parametrize("name", ["single-indicator", "seq-indicator"])
def test_indicator_colors_are_equally_likely(name):
    tiles = generate_maps(name, "train", 2000).tiles
    assert (tiles == YELLOW).sum() + (tiles == LIME).sum() == 2000
    assert 900 < (tiles == YELLOW).sum() < 1100


def test_i_maze_valid_lengths_are_outside_paper_table_1():
    train, valid, unseen = (set(generate_maps("i-maze", split).sizes) for split in i_maze.LENGTHS)
    assert train == {5, 7, 9}
    assert unseen == {4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 35, 40}
    assert valid.isdisjoint(unseen)
    assert max(valid) > 40


def test_pattern_splits_are_disjoint_and_half_matching():
    map_sets = [generate_maps("pattern-matching", split) for split in ("train", "valid", "unseen")]
    assert [len(collect_patterns(maps)) for maps in map_sets] == [225, 25, 250]
    for first, second in combinations(map_sets, 2):
        assert collect_patterns(first).isdisjoint(collect_patterns(second))
    for maps in map_sets:
        pattern_counts = [len(set(pattern_matching.read_patterns(rooms))) for rooms in maps]
        assert pattern_counts == [1, 2] * (len(maps) // 2)


def test_load_maps_rejects_missing_large_split():
    assert get_task("i-maze").list_splits(MapSettings()) == ["train", "valid", "unseen"]
    with pytest.raises(InputError, match="i-maze has no large split"):
        load_maps("i-maze", "large")


def test_exclude_removes_archive_test_mazes(archive):
    unseen = load_maps("single", "unseen", MapSettings(source=archive))
    assert get_task("single").count_overlap(unseen, generate_maps("single", "train", 20_000)) > 0
    train = generate_maps("single", "train", 20_000, exclude=archive)
    unseen_rotations = collect_rotations(unseen, with_goals=True)
    assert unseen_rotations.isdisjoint(collect_rotations(train, with_goals=True))


def test_exclude_removes_archive_test_patterns(archive):
    unseen = load_maps("pattern-matching", "unseen", MapSettings(source=archive))
    excluded = set(pattern_matching.list_base_patterns(list(unseen)))
    assert len(excluded) == 250
    assert excluded & collect_patterns(generate_maps("pattern-matching", "train"))
    for split in ("train", "valid", "unseen"):
        assert excluded.isdisjoint(
            collect_patterns(generate_maps("pattern-matching", split, exclude=archive))
        )


@pytest.mark.parametrize(
    ("generator", "single", "seq"),
    [
        (1, "4ad810 2208ed 7bc675 3fe7f4", "994087 f232ef 0c2836 22ba7f"),
        (2, "3a0e9c 316cf5 09174d 65f631", "72eeee aec1d8 a93042 4fae01"),
    ],
)
def test_generated_maps_match_released_digests(generator, single, seq):
    """A saved run stores only its maps' seed, so the generators' output must never change."""
    digests = {
        name: " ".join(
            generate_maps(name, split, 30, generator=generator).compute_digest()[:6]
            for split in task.splits
        )
        for name, task in TASKS.items()
    }
    assert digests == {
        "i-maze": "ab48ae bd2430 473c79",
        "pattern-matching": "f99c66 50ace7 30e622",
        "single": single,
        "seq": seq,
        "single-indicator": "ff7084 d26402 dc1fe6 27b5f5",
        "seq-indicator": "dd3f83 4ffde9 1859ae 13afe4",
    }


@pytest.mark.parametrize(
    ("name", "text", "sizes", "step_limit"),
    [
        ("i-maze", "12, 500", {12, 500}, 1020),
        ("single", "5", {5}, 50),
        ("seq-indicator", "15-17,40", {15, 16, 17, 40}, 400),
    ],
)
def test_sizes_setting_gives_solvable_unseen_maps_only(name, text, sizes, step_limit):
    maps = generate_maps(name, "unseen", 30, sizes=text)
    assert (set(maps.sizes), set(maps.step_limits)) == (sizes, {step_limit})
    assert (Oracle(maps).winnable_share() == 1).all()
    assert (
        generate_maps(name, "train", 5, sizes=text).compute_digest()
        == generate_maps(name, "train", 5).compute_digest()
    )


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("pattern-matching", {"sizes": "9"}, "does not apply"),
        ("seq", {"sizes": "9", "source": "paper"}, "only to generated maps"),
        ("seq", {"sizes": "9-5"}, "written as"),
        ("seq", {"sizes": "3-9"}, "from 4 to 508"),
        ("seq", {"sizes": "500"}, "request at most 253"),
    ],
)
def test_invalid_sizes_are_rejected(name, settings, message):
    with pytest.raises(InputError, match=message):
        load_maps(name, "unseen", MapSettings(**settings))


def test_generator_fails_when_distinct_mazes_are_exhausted(monkeypatch):
    monkeypatch.setattr(maze_generator, "_MAX_DUPLICATES", 1)
    with pytest.raises(InputError, match=r"only .* distinct unseen mazes"):
        generate_maps("single", "unseen", 100_000, sizes="4")
