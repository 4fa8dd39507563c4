"""Read the task directories that Oh et al. released. docs/tasks.md describes the format."""

import csv
import math
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from memq.errors import InputError
from memq.formats.csv_grid import parse_grid
from memq.formats.file_tree import FileTree, open_file_tree
from memq.world.maps import MAX_ERRORS, MAX_MAPS, Map, MapError, MapSet
from memq.world.rules import (
    MAX_CHAIN_TILES,
    MAX_STEP_LIMIT,
    TILE_ID_COUNT,
    WOOL_COLORS,
    RewardChain,
    Rules,
    compile_rules,
)

MAX_XML_BYTES = 256 << 10

_NO_RULES = Rules((), (), 0, 1)  # a placeholder, to check the grids if the rules are invalid

# By action id: the attributes act, diff (in degrees) and lim (the angle's limit).
_ACTIONS = {
    0: ("yaw", -90, None), 1: ("yaw", 90, None), 2: ("pitch", -45, 0), 3: ("pitch", 45, 45),
    4: ("forward", None, None), 5: ("backward", None, None),
}  # fmt: skip


def find_map_set(tree: FileTree, name: str) -> str | None:
    """Return the directory in `tree` of the map set `name`, in any letter case, or None."""
    for parent in ("tasks", ""):
        for child in tree.list_names(parent):
            if child.lower() == name.lower():
                return posixpath.join(parent, child)
    return None


def read_task_directory(location: str | Path) -> MapSet:
    """Read the maps of the directory or archive at `location`, which holds one map set."""
    return read_map_set(open_file_tree(location), "")


def read_map_set(tree: FileTree, directory: str) -> MapSet:
    """Read the maps in `directory` of `tree`, sorted by subdirectory and then by goal file."""
    maps, _, errors = inspect_map_set(tree, directory, max_errors=1)
    if maps is None:
        raise InputError(errors[0])
    return maps


def inspect_map_set(
    tree: FileTree, directory: str, max_errors: int = MAX_ERRORS
) -> tuple[MapSet | None, list[str], list[str]]:
    """Return the maps in `directory` of `tree`, the goal file of each, and the errors.

    The maps are None if there is any error. Reading stops after about `max_errors`.
    """
    errors: list[str] = []
    reader = _DirectoryReader(tree, directory, errors)
    rules = _read_rules(reader)
    is_known_tile = np.full(TILE_ID_COUNT, rules is None)
    if rules:
        goal_tiles = [tile for chain in rules.chains for tile in chain.tiles]
        is_known_tile[[0, *dict(rules.colors), *goal_tiles]] = True

    maps = []
    grid_paths = []
    for child in tree.list_names(reader.get_path("maps")):
        if len(errors) >= max_errors:
            break
        map_reader = _DirectoryReader(tree, reader.get_path("maps", child), errors)
        for grid_map, paths in _read_maps(map_reader, rules or _NO_RULES):
            if not is_known_tile[grid_map.tiles].all():
                row, column = np.argwhere(~is_known_tile[grid_map.tiles])[0]
                message = f"tile {grid_map.tiles[row, column]} has no block and no goal"
                errors.append(f"{paths['tiles']}: row {row}, column {column}: {message}")
            maps.append(grid_map)
            grid_paths.append(paths)
        if len(maps) > MAX_MAPS:
            raise InputError(f"{reader.get_full_path('maps')} has more than {MAX_MAPS:,} maps")
    if not maps:
        message = f"{reader.get_full_path('maps')} has no directory with a goal_NNNN.csv file"
        return None, [], errors or [message]
    try:
        map_set = MapSet(maps)
    except MapError as error:
        errors += [f"{grid_paths[index][grid]}: {text}" for index, grid, text in error.violations]
    if errors:
        return None, [], list(dict.fromkeys(errors))
    return map_set, [paths["tiles"] for paths in grid_paths], []


class _DirectoryReader:
    """Parses the files of one directory, whatever their letter case, and appends to `errors`."""

    def __init__(self, tree: FileTree, directory: str, errors: list[str]) -> None:
        self._tree = tree
        self._directory = directory
        self.errors = errors
        self.names = {name.lower(): name for name in tree.list_names(directory)}

    def get_path(self, name: str, *children: str) -> str:
        return posixpath.join(self._directory, self.names.get(name.lower(), name), *children)

    def get_full_path(self, name: str) -> str:
        return f"{self._tree.location}/{self.get_path(name)}"

    def read(self, name: str) -> bytes | None:
        return self._tree.read(self.get_path(name))

    def parse_file[T](self, name: str, parser: Callable[[bytes], T]) -> T | None:
        """Return the result of `parser` for the file `name`, or record an error and return None."""
        if (content := self.read(name)) is None:
            message = " is missing"
        else:
            try:
                return parser(content)
            except UnicodeDecodeError:
                message = " is not UTF-8 text; save it as UTF-8"
            except DefusedXmlException:
                message = ": XML entities are not supported"
            except (ValueError, LookupError, ParseError, csv.Error) as error:
                message = f": {error}"
        self.errors.append(self.get_full_path(name) + message)
        return None

    def parse_xml[T](self, name: str, parser: Callable[[Element], T]) -> T | None:
        def parse_content(content: bytes) -> T:
            if len(content) > MAX_XML_BYTES:
                raise InputError(f"the file is larger than the limit of {MAX_XML_BYTES >> 10} KiB")
            return parser(ElementTree.fromstring(content.lstrip()))

        return self.parse_file(name, parse_content)

    def parse_csv(self, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray | None:
        return self.parse_file(name, lambda content: parse_grid(content.decode("utf-8-sig"), shape))


def _read_maps(reader: _DirectoryReader, rules: Rules) -> Iterator[tuple[Map, dict[str, str]]]:
    """Yield each map of a directory, with the path of each of its grids."""
    # The authors' archive has dangling links, which are not maps.
    names = [name for name in sorted(reader.names) if re.fullmatch(r"goal_\d+\.csv", name)]
    goal_names = [name for name in names if reader.read(name) is not None]
    if not goal_names and "topology.csv" in reader.names:
        path = reader.get_full_path("topology.csv")
        reader.errors.append(f"{path} has no goal_NNNN.csv file beside it")
    if not goal_names or (heights := reader.parse_csv("topology.csv")) is None:
        return
    for goal_name in goal_names:
        spawn_name = goal_name.replace("goal", "spawn")
        tiles = reader.parse_csv(goal_name, heights.shape)
        spawns = reader.parse_csv(spawn_name, heights.shape)
        if tiles is not None and spawns is not None:
            grid_names = {"heights": "topology.csv", "tiles": goal_name, "spawns": spawn_name}
            paths = {grid: reader.get_full_path(name) for grid, name in grid_names.items()}
            yield Map(heights, tiles, spawns > 0, rules), paths


def _read_rules(reader: _DirectoryReader) -> Rules | None:
    step_limit = reader.parse_xml("task.xml", _parse_step_limit)
    reader.parse_xml("actions.xml", _check_actions)
    colors = reader.parse_xml("blockTypeInfo.xml", _parse_colors)

    def parse_rules(root: Element) -> Rules:
        chains, penalty = _parse_goals(root)
        rules = Rules(chains, colors or (), penalty, step_limit or 1)
        compile_rules([rules])  # here, so that its errors name the file
        return rules

    rules = reader.parse_xml("goalInfo.xml", parse_rules)
    return None if reader.errors else rules


def _parse_children(root: Element, tag: str, supported: Collection[str]) -> list[dict[str, str]]:
    """Return each child's attributes in lower case. Refuse whatever memq would ignore."""
    entries = []
    for element in root:
        if element.tag.lower() != tag or len(element):
            name = (element[0] if element.tag.lower() == tag else element).tag
            raise InputError(f"<{name}> is not supported")
        for name in element.attrib:
            if name.lower() not in supported:
                raise InputError(f"the attribute {name!r} of <{tag}> is not supported")
        entries.append({name.lower(): text.strip().lower() for name, text in element.items()})
    return entries


def _parse_floats(entry: dict[str, str], name: str) -> list[float]:
    try:
        numbers = [float(word) for word in entry.get(name, "").split()]
    except ValueError:
        numbers = []
    if not numbers or not all(map(math.isfinite, numbers)):
        raise InputError(f"{name}={entry.get(name, '')[:40]!r} must be space-separated numbers")
    return numbers


def _parse_ints(entry: dict[str, str], name: str, maximum: int) -> list[int]:
    numbers = _parse_floats(entry, name)
    if not all(number.is_integer() and 1 <= number <= maximum for number in numbers):
        raise InputError(f"{name}={entry[name][:40]!r} must be integers from 1 to {maximum}")
    return [int(number) for number in numbers]


def _parse_bool(entry: dict[str, str], name: str) -> bool:
    if (text := entry.get(name, "0")) not in ("0", "1", "false", "true"):
        raise InputError(f"{name}={text[:40]!r} must be 0, 1, true or false")
    return text in ("1", "true")


def _parse_step_limit(root: Element) -> int:
    entries = _parse_children(root, "terminate", ["after"])
    if len(entries) != 1:
        raise InputError('the file must have one <terminate after="STEPS"/>')
    return _parse_ints(entries[0], "after", MAX_STEP_LIMIT)[0]


def _check_actions(root: Element) -> None:
    entries = _parse_children(root, "action", ["id", "desc", "act", "diff", "lim"])
    for entry in entries:
        angles = (_parse_floats(entry, key)[0] if key in entry else None for key in ("diff", "lim"))
        if _ACTIONS.get(int(_parse_floats(entry, "id")[0])) != (entry.get("act"), *angles):
            raise InputError(
                f"action {entry['id']} ({entry.get('act')}) is not supported;"
                " memq has only the paper's six actions, in their order"
            )
    if len({entry["id"] for entry in entries}) != len(_ACTIONS):
        raise InputError("the file must list all of the paper's six actions")


def _parse_colors(root: Element) -> tuple[tuple[int, str], ...]:
    colors: dict[int, str] = {}
    attributes = ["id", "goalid", "type", "color", "default", "brightness"]
    for block in _parse_children(root, "block", attributes):
        block_type = block.get("type")
        color = block.get("color", "white")
        if "brightness" in block and _parse_floats(block, "brightness") != [1]:
            raise InputError(f"brightness {block['brightness']} is not supported, only 1.0")
        if _parse_bool(block, "default"):
            if block_type != "stone":
                raise InputError(f"the default block {block_type!r} is not supported, only stone")
        elif block_type != "wool":
            raise InputError(f"the block type {block_type!r} is not supported for tiles, only wool")
        elif color not in WOOL_COLORS:
            raise InputError(f"{color!r} is not one of the wool colors: {', '.join(WOOL_COLORS)}")
        elif "goalid" in block:
            colors |= dict.fromkeys(_parse_ints(block, "goalid", TILE_ID_COUNT - 1), color)
    return tuple(sorted(colors.items()))


def _parse_goals(root: Element) -> tuple[tuple[RewardChain, ...], float]:
    goals = _parse_children(root, "goal", ["objectid", "reward", "terminate"])
    defaults = [goal for goal in goals if "objectid" not in goal]
    if len(defaults) != 1 or _parse_bool(defaults[0], "terminate"):
        raise InputError("the file needs one nonterminal goal with no objectID: the time penalty")
    penalty = _parse_floats(defaults[0], "reward")[0]

    chains = []
    for goal in goals:
        if "objectid" in goal:
            tiles = _parse_ints(goal, "objectid", TILE_ID_COUNT - 1)
            rewards = _parse_floats(goal, "reward")
            if len(rewards) == 1:
                rewards = [penalty] * (len(tiles) - 1) + rewards
            if len(rewards) != len(tiles):
                raise InputError(f"objectID={goal['objectid']!r} needs one reward, or one per tile")
            is_terminal = _parse_bool(goal, "terminate")
            chains.append(RewardChain(tuple(tiles), tuple(rewards), is_terminal))
    if sum(len(chain.tiles) for chain in chains) > MAX_CHAIN_TILES:
        raise InputError(f"the goals name more than {MAX_CHAIN_TILES} tiles in total")
    return tuple(chains), penalty
