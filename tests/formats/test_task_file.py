"""The task-file reader, tested on the examples in docs/task-files.md."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import yaml

from memq.errors import InputError
from memq.formats.filenames import is_task_file
from memq.formats.task_file import RECIPES, inspect_task_file
from memq.tasks.registry import BUILTIN_TASKS, get_task, get_task_slug, load_maps
from memq.world.rules import WOOL_COLORS, RewardChain
from memq.world.settings import MapSettings

MANUAL = Path(__file__).parents[2] / "docs" / "task-files.md"
FORK, LEGEND, REWARDS, UNSEEN = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)


@pytest.fixture
def write_file(tmp_path):
    def write_file(text, name="task.yaml"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return str(tmp_path / name)

    return write_file


def test_case_selects_cue_and_correct_goal(write_file):
    cues_and_goals = []
    for grid_map in load_maps(write_file(FORK), "train"):
        colors = dict(grid_map.rules.colors)
        [goal_tile] = [chain.tiles[0] for chain in grid_map.rules.chains if chain.rewards == (1,)]
        cues_and_goals.append(
            (colors[grid_map.tiles[1, 1]], np.argwhere(grid_map.tiles == goal_tile).tolist())
        )
        assert np.argwhere(grid_map.spawns).tolist() == [[1, 3]]
        assert grid_map.heights[2].tolist() == [5, 5, 5, 1, 5, 5, 5]
    assert cues_and_goals == [("yellow", [[4, 1]]), ("lime", [[4, 5]])]


def test_documented_legend_and_rewards_parse_as_described(write_file):
    [grid_map] = load_maps(
        write_file(f"{LEGEND}{REWARDS}train: |\n ######\n #RosT#\n ######"), "train"
    )
    red, key, white, stone = grid_map.tiles[1, 1:5]
    assert dict(grid_map.rules.colors) == {red: "red", key: "orange", white: "white"}
    assert np.argwhere(grid_map.spawns).tolist() == [[1, 3]]
    assert grid_map.rules.chains == (
        RewardChain((red,), (1,), True),
        RewardChain((key, red), (0.5, 1), True),
        RewardChain((key, red), (-0.04, 1), True),
        RewardChain((stone,), (-1,), True),
        RewardChain((white,), (-1,), True),
        RewardChain((key,), (0.1,), False),
    )


def test_episode_settings_apply_per_task_split_or_map(write_file):
    path = write_file(f"steps: 30\nrecipe: Seq\n{FORK}{UNSEEN}")
    assert load_maps(path, "train").step_limits.tolist() == [30, 30]
    assert load_maps(path, "unseen").step_limits.tolist() == [100, 100, 20]
    assert get_task(path).base_preset == "seq"
    assert get_task(write_file(FORK)).base_preset == "i-maze"
    assert get_task("single").base_preset is None


def test_recipes_equal_builtin_tasks():
    assert tuple(BUILTIN_TASKS) == RECIPES


def test_legend_accepts_all_wool_colors(write_file):
    symbols = "abcdefghijklmnop"
    task = {
        "legend": dict(zip(symbols, WOOL_COLORS, strict=True)),
        "rewards": {"visit": "black", "reward": 1},
        "train": f"{'#' * 19}\n#S{symbols}#\n{'#' * 19}",
    }
    [grid_map] = load_maps(write_file(yaml.dump(task)), "train")
    assert tuple(map(dict(grid_map.rules.colors).get, grid_map.tiles[1, 2:-1])) == WOOL_COLORS


def test_valid_split_defaults_to_training_maps(write_file):
    path = write_file(FORK)
    counts = MapSettings(train=40, valid=1)
    assert get_task(path).list_splits(counts) == ["train", "valid"]
    assert (
        load_maps(path, "valid", counts).compute_digest()
        == load_maps(path, "train").compute_digest()
    )
    with pytest.raises(InputError, match="has no unseen split; it has train, valid"):
        load_maps(path, "unseen")


@pytest.mark.parametrize(
    "setting", [{"source": "x"}, {"exclude": "x"}, {"seed": 1}, {"sizes": "9"}]
)
def test_file_task_rejects_generator_settings(write_file, setting):
    with pytest.raises(InputError, match=f"maps.{next(iter(setting))}.* does not apply"):
        load_maps(write_file(FORK), "train", MapSettings(**setting))


def test_count_overlap_compares_colors_not_symbols(write_file):
    reordered = FORK.replace("  R: red\n  C: cyan", "  C: cyan\n  R: red")
    train = load_maps(write_file(FORK), "train")
    test = load_maps(write_file(reordered.replace("I: lime", "I: pink")), "train")
    assert get_task("seq").count_overlap(test, train) == 1


def test_task_slug_comes_from_file_name():
    assert list(map(is_task_file, ["seq", "a/b.YML", "seq.yaml"])) == [False, True, True]
    names = map(get_task_slug, ["seq", "a/my <maze>.yaml", "...yaml"])
    assert list(names) == ["seq", "my-maze", "task"]


VARIANTS = {
    "line ends": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "empty lines": lambda text: text.replace("\n", "\n\n"),
    "deeper row": lambda text: text.replace("  #R", "     #R"),
    "document marks": lambda text: f"---\n{text}...\n---\n",
    "letter case": lambda text: text.replace("red", "RED").replace("visit", "Visit"),
    "color": lambda text: text.replace("R: red", "R: {color: red}"),
    "colour": lambda text: text.replace("R: red", "R: {Colour: red, start: no}"),
    "lists of one": lambda text: text.replace("R, reward: 1", "[R], reward: [1]"),
    "dumped": lambda text: yaml.dump(yaml.safe_load(text), sort_keys=False),
    "alias": lambda text: text.replace(": 1}", ": &win 1}", 1).replace(": 1}", ": *win}"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_task_file_variant_has_same_digest(write_file, variant):
    expected = load_maps(write_file(FORK), "train").compute_digest()
    assert load_maps(write_file(VARIANTS[variant](FORK)), "train").compute_digest() == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#I.S..#", "#I.S.x#", "line 19: row 1, column 5: 'x' is not in the legend$"),
        ("#I.S..#", "#I.S .#", "line 19: row 1, column 4: .*write . for floor"),
        ("#I.S..#", "#I.S.#", "line 19: row 1, column 6: the row has 6 cells, but others have 7"),
        ("#I.S..#", "#I.S...", "line 19: row 1, column 6: the border must be #"),
        ("#I.S..#", "#I....#", "line 18: the map has no start"),
        ("C#\n  #######", "C#\n #######", "line 22: row 4, column 1: .*indented too little"),
        ("train: |", "train:", "line 17: expected a map: a [|] here"),
        ("train: |", "train: >", "line 17: expected a map: a [|] here"),
        ("  R: red", "\tR: red", "line 4: .*spaces, not tabs"),
        ("version: 1", "version:\xa01", "line 3: .*no-break spaces"),
        ("R: red", "R: rde", "line 4: unknown color 'rde'. Did you mean 'red'\\?$"),
        ("R: red", "R: red\n  R: pink", "line 5: duplicate key 'R'"),
        ("{I: lime}", "{J: lime}", r"line 19: row 1, column 1: .*legend \(in case lime\)"),
        ("visit: R", "visit: X", "line 10: 'X' is not a tile of the legend, which has R, C, I"),
        ("reward: 1}", "reward: [1, 2]}", "line 10: give one reward, or one per tile"),
        ("reward: 1}", "reward: .nan}", "line 10: expected a number"),
        ("reward: 1}", "reward: 0,5}", "line 10: .*decimals with a point"),
        ("R: red", "R: red\n  S: white", "no start; the legend redefines S"),
        ("version: 1", "test: 1", "Did you mean 'unseen'"),
        ("version: 1", "version: 2", "line 2: this memq reads only version 1"),
        ("version: 1", "step: 9", "line 2: unknown key 'step'. Did you mean 'steps'"),
        ("version: 1", "steps: 9\nSteps: 8", "line 3: duplicate key 'steps'"),
        ("version: 1", "steps: 1.5", "line 2: steps: .*integer"),
        ("version: 1", "steps: 10001", "line 2: steps: .*10000"),
        ("version: 1", "steps: *limit", "line 2: .*undefined alias"),
        ("R: red", "R: [red]", "line 4: color: expected a single value"),
        ("reward: 1}", "reward: nan}", "line 10: reward: .*1000000"),
        ("version: 1", "penalty: 0.1", "line 2: .*write -0.1"),
        ("  #R...C#\n", "  #R...C#\n" * 600, "at most 512 rows"),
    ],
)
def test_task_file_error_names_line(write_file, old, new, message):
    with pytest.raises(InputError, match=f"task.yaml, .*{message}"):
        load_maps(write_file(FORK.replace(old, new, 1)), "train")


def test_inspect_task_file_collects_all_errors(write_file):
    text = FORK.replace("C: cyan", "C: sian").replace("visit: R", "visit: X", 1)
    errors = inspect_task_file(write_file(text.replace("###.###", "###?###"))).errors
    assert [int(re.search(r"line (\d+)", error)[1]) for error in errors] == [5, 10, 20, 21]


def test_error_in_aliased_map_names_line_of_anchor(write_file):
    text = FORK.replace("train: |", "unseen: &fork |").replace("#I.S..#", "#I.S.x#")
    [error] = inspect_task_file(write_file(text + "train: [*fork]")).errors
    assert "line 19: row 1, column 5" in error


def test_inspect_task_file_stops_at_error_limit(write_file):
    errors = inspect_task_file(
        write_file(FORK + "".join(f"key{i}: 1\n" for i in range(300)))
    ).errors
    assert len(errors) == 201
    assert errors[-1].endswith("task.yaml: stopped after 200 errors")


NESTED_ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)
)
ROOM = f"{'#' * 500}\\n" + f"#{'S' * 498}#\\n" * 400 + "#" * 500
OVERSIZED_FILES = {
    "aliases": (NESTED_ALIASES, "aliases expanded"),
    "recursive alias": ("train: &a [*a]", "aliases expanded"),
    "long aliases": (f'train: [&a "{ROOM}", {"*a, " * 1000}]', "aliases expanded"),
    "nesting": ("train: " + "[" * 20 + "]" * 20, "nested too deeply"),
    "endless nesting": ("train: " + "[" * 100_000, "nest"),
    "cases": (FORK.split("train")[0] + f'train: [&a "{ROOM}", {"*a, " * 300}]', "64,000,000 cells"),
}


@pytest.mark.parametrize("name", OVERSIZED_FILES)
def test_oversized_task_file_is_rejected_in_bounded_memory(write_file, name):
    text, message = OVERSIZED_FILES[name]
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            load_maps(write_file(text), "train")
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()
