"""Reflections of training mazes, and keys that are invariant under rotation."""

import numpy as np
import pytest

from memq.analysis.paper_results import is_authors_set
from memq.errors import InputError
from memq.tasks.registry import get_task, load_maps
from memq.tasks.symmetry import compute_canonical_keys, reflect_map
from memq.world.maps import Map, MapSet
from memq.world.oracle import Oracle
from memq.world.settings import MapSettings
from memq.world.splits import SPLITS


def reflect_maps(mazes):
    return MapSet([reflect_map(maze) for maze in mazes])


@pytest.mark.parametrize("task", ["single", "seq-indicator"])
def test_reflect_map_reverses_rows_and_keeps_padding(task):
    mazes = load_maps(task, "train", MapSettings(train=60))
    reflections = reflect_maps(mazes)
    for maze, reflection, size in zip(mazes, reflections, mazes.sizes, strict=True):
        for grid, reflected_grid in zip(maze[:3], reflection[:3], strict=True):
            assert np.array_equal(reflected_grid[: size + 1], [grid[0], *grid[size:0:-1]])
            assert np.array_equal(reflected_grid[size + 1 :], grid[size + 1 :])
    assert (Oracle(reflections).winnable_share() == 1).all()


def test_reflections_exclude_maps_of_other_splits():
    task = get_task("single")
    # Half of these mazes have a side of 4 or 5, so many reflections also occur in other splits.
    settings = MapSettings(train=4000, valid=2000, unseen=4000, large=10)
    mazes, *other_splits = (load_maps("single", split, settings) for split in SPLITS)
    reflections = reflect_maps(mazes)
    train = load_maps("single", "train", settings.model_copy(update={"reflect": True}))
    assert all(task.count_overlap(maps, reflections) for maps in other_splits[:2])
    assert not any(task.count_overlap(maps, train) for maps in other_splits)
    assert train.compute_layout_keys()[:4000] == mazes.compute_layout_keys()
    assert 7000 < len(train) == len(set(train.compute_layout_keys())) < 8000


def test_canonical_key_is_invariant_under_rotation_but_not_reflection():
    mazes = load_maps("seq-indicator", "train", MapSettings(train=40))
    keys = compute_canonical_keys(mazes)
    for turns in 1, 2, 3:
        rotated = [Map(*(np.rot90(grid, turns) for grid in maze[:3]), maze.rules) for maze in mazes]
        assert compute_canonical_keys(MapSet(rotated)) == keys
    assert set(keys).isdisjoint(compute_canonical_keys(reflect_maps(mazes)))


@pytest.mark.parametrize("key", ["source", "exclude"])
def test_reflections_add_no_archive_test_maps(archive, key):
    task = get_task("single")
    unseen = load_maps("single", "unseen", MapSettings(source=archive))
    mazes, train = (
        load_maps("single", "train", MapSettings(train=3000, reflect=reflect, **{key: archive}))
        for reflect in (False, True)
    )
    assert task.count_overlap(unseen, reflect_maps(mazes))
    assert task.count_overlap(unseen, train) == task.count_overlap(unseen, mazes)
    unseen_keys = set(compute_canonical_keys(unseen))
    original_overlap = unseen_keys & set(compute_canonical_keys(mazes))
    assert unseen_keys & set(compute_canonical_keys(train)) == original_overlap
    assert is_authors_set("single", "train", train) == (key == "source")


@pytest.mark.parametrize("task", ["i-maze", "pattern-matching", "maps/seq.yaml"])
def test_reflect_is_rejected_for_other_tasks(task):
    with pytest.raises(InputError, match=r"maps\.reflect"):
        load_maps(task, "train", MapSettings(reflect=True))
