"""Write generated maps in the authors' format, as directories of XML and CSV files."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from memq.formats.paper_format import SPLIT_SUFFIXES, ExportableTask, MapsBySplit
from memq.world.rules import Rules

_ACTIONS = """<actions>
  <action id="0" desc="LL" act="yaw" diff="-90"/>
  <action id="1" desc="LR" act="yaw" diff="90"/>
  <action id="2" desc="LU" act="pitch" diff="-45" lim="0"/>
  <action id="3" desc="LD" act="pitch" diff="45" lim="45"/>
  <action id="4" desc="FD" act="forward"/>
  <action id="5" desc="BD" act="backward"/>
</actions>
"""


def generate_paper_files(task: ExportableTask, splits: MapsBySplit) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each file. All maps of a split must have the same rules."""
    for split, maps in splits.items():
        directory = task.title + SPLIT_SUFFIXES[split]
        for name, text in _format_rule_files(maps[0].rules).items():
            yield f"{directory}/{name}", text
        digit_count = max(4, len(str(len(maps) - 1)))  # directories are read in sorted order
        for index, grid_map in enumerate(maps):
            map_directory = f"{directory}/maps/{index:0{digit_count}}"
            yield f"{map_directory}/topology.csv", _format_csv(grid_map.heights)
            yield f"{map_directory}/goal_0000.csv", _format_csv(grid_map.tiles)
            yield f"{map_directory}/spawn_0000.csv", _format_csv(grid_map.spawns.view(np.uint8))


def _format_rule_files(rules: Rules) -> dict[str, str]:
    blocks = ['<block id="0" type="stone" default="true" brightness="1.0"/>'] + [
        f'<block id="{tile}" goalID="{tile}" type="wool" color="{wool.upper()}" brightness="1.0"/>'
        for tile, wool in rules.colors
    ]
    goals = [f'<goal reward="{rules.penalty!r}" terminate="0"/>'] + [
        f'<goal objectID="{" ".join(map(str, chain.tiles))}"'
        f' reward="{" ".join(map(repr, chain.rewards))}" terminate="{chain.is_terminal:d}"/>'
        for chain in rules.chains
    ]
    return {
        "task.xml": _format_xml("task", [f'<terminate after="{rules.step_limit}"/>']),
        "actions.xml": _ACTIONS,
        "blockTypeInfo.xml": _format_xml("blocks", blocks),
        "goalInfo.xml": _format_xml("goals", goals),
    }


def _format_xml(tag: str, children: list[str]) -> str:
    return "\n  ".join([f"<{tag}>", *children]) + f"\n</{tag}>\n"


def _format_csv(grid: NDArray[np.uint8]) -> str:
    """Format a `grid` of single digits, which all generated heights and tile ids are."""
    characters = np.full((len(grid), 2 * grid.shape[1]), ord(","), np.uint8)
    characters[:, ::2] = grid + ord("0")
    characters[:, -1] = ord("\n")
    return characters.tobytes().decode()
