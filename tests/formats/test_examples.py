"""The task files in maps/."""

from pathlib import Path

import numpy as np
import pytest

from memq.camera.voxel import VoxelCamera
from memq.tasks.registry import BUILTIN_TASKS, get_task, load_maps
from memq.tasks.validation import validate_task
from memq.world import engine
from memq.world.maps import VIEW_COUNT
from memq.world.oracle import Oracle
from memq.world.settings import MapSettings
from tests.support.map_semantics import describe_map

EXAMPLES = Path(__file__).parents[2] / "maps"


def get_example_path(name):
    return str(EXAMPLES / f"{name}.yaml")


def load_all_splits(name):
    path = get_example_path(name)
    return [load_maps(path, split) for split in get_task(path).list_splits(MapSettings())]


@pytest.mark.parametrize("name", [*BUILTIN_TASKS, "three-cues", "winding-corridor"])
def test_example_is_solvable_and_fits_minecraft(name):
    report = validate_task(get_example_path(name), MapSettings())
    assert report.errors + report.warnings + report.notes == []
    assert max(maps.shapes.max() for maps in load_all_splits(name)) <= 64


@pytest.mark.parametrize("name", BUILTIN_TASKS)
def test_paper_example_matches_builtin_task(name):
    examples = [describe_map(grid_map) for grid_map in load_maps(get_example_path(name), "train")]
    generated = load_maps(name, "train", MapSettings(train=4))
    assert all(describe_map(grid_map) in examples for grid_map in generated)
    assert get_task(get_example_path(name)).base_preset == name


@pytest.mark.parametrize(("name", "case_count"), [("three-cues", 8), ("winding-corridor", 2)])
def test_cues_are_visible_at_start_but_not_at_junctions(name, case_count):
    for maps in load_all_splits(name):
        camera = VoxelCamera(maps, 32, 32)
        routes = set()
        start_frames = set()
        junction_frames = set()
        for index in range(case_count):
            rules = maps[index].rules
            poses = maps.get_poses(index)
            goals = [tile for chain in rules.chains for tile in chain.tiles]
            rows = maps.get_position(poses // VIEW_COUNT)[0]
            first_goal_row = rows[np.isin(maps.floor_tile[poses // VIEW_COUNT], goals)].min()
            start_frames.add(camera.render(poses[rows <= 2]).tobytes())
            junction_frames.add(camera.render(poses[rows >= first_goal_row - 1]).tobytes())
            [correct_tiles] = [chain.tiles for chain in rules.chains if chain.rewards[-1] > 0]
            routes.add(np.isin(maps[index].tiles, correct_tiles).tobytes())
        assert (len(start_frames), len(routes), len(junction_frames)) == (case_count, case_count, 1)


def test_winding_corridor_takes_200_steps():
    for maps in load_all_splits("winding-corridor"):
        for floor_index in maps.spawn_floors:
            actions = Oracle(maps).shortest_win(engine.make_start_state(maps, floor_index, 0))
            assert sum(action >= engine.Action.FORWARD for action in actions) >= 200
