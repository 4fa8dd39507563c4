"""Write generated maps as a task file."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from memq.formats.paper_format import OTHER_RED, TILE_COLORS, ExportableTask, MapsBySplit
from memq.formats.task_schema import VERSION
from memq.world.maps import INNER_WALL, OUTER_WALL, Map
from memq.world.rules import TILE_ID_COUNT, RewardChain, Rules

_SYMBOLS = {tile: color[0].upper() for tile, color in TILE_COLORS}
_COLORS = {_SYMBOLS[tile]: color for tile, color in TILE_COLORS}


def format_task_file(task: ExportableTask, maps_by_split: MapsBySplit) -> str:
    """Return a task file whose maps have the frames and rewards of `maps_by_split`."""
    first_chains = [chain for chain in task.chains if chain.tiles[0] < OTHER_RED]
    second_chains = [chain for chain in task.chains if chain.tiles[0] >= OTHER_RED]
    case_names = task.case_names if second_chains else ()
    lines = [f"version: {VERSION}", f"recipe: {task.name}", "", "legend:"]
    lines += [f"  {symbol}: {_COLORS[symbol]}" for symbol in ("RCYL" if case_names else "RC")]
    if case_names:
        lines += ["", "cases:"]
        for name, chains in zip(case_names, (first_chains, second_chains), strict=True):
            lines += [f"  {name}:", "    rewards:"]
            lines += [f"      - {_format_chain(chain)}" for chain in chains]
    else:
        lines += ["", "rewards:", *(f"  - {_format_chain(chain)}" for chain in task.chains)]
    for split, maps in maps_by_split.items():
        lines += ["", f"{split}:", *(f"  {line}" for line in _format_settings(maps[0].rules))]
        lines += ["  maps:", *_format_maps(maps, case_names)]
    return "\n".join(lines) + "\n"


def _format_chain(chain: RewardChain) -> str:
    visit = ", ".join(_SYMBOLS[tile] for tile in chain.tiles)
    reward = ", ".join(f"{reward:g}" for reward in chain.rewards)
    if len(chain.tiles) > 1:
        return f"{{visit: [{visit}], reward: [{reward}]}}"
    return f"{{visit: {visit}, reward: {reward}}}"


def _format_settings(rules: Rules) -> list[str]:
    return [f"steps: {rules.step_limit}", f"penalty: {rules.penalty!r}"]


def _format_maps(maps: Sequence[Map], case_names: Sequence[str]) -> Iterator[str]:
    symbol_by_tile = np.zeros(TILE_ID_COUNT, np.uint8)
    symbol_by_tile[list(_SYMBOLS)] = list(map(ord, _SYMBOLS.values()))
    symbol_by_height = np.full(OUTER_WALL + 1, ord("."), np.uint8)
    symbol_by_height[[INNER_WALL, OUTER_WALL]] = ord("+"), ord("#")
    for grid_map in maps:
        cells = symbol_by_height.take(grid_map.heights)
        cells[grid_map.spawns] = ord("S")
        np.copyto(cells, symbol_by_tile.take(grid_map.tiles), where=grid_map.tiles > 0)
        keys = [f"case: {case_names[OTHER_RED in grid_map.tiles.tobytes()]}"] if case_names else []
        if grid_map.rules.step_limit != maps[0].rules.step_limit:
            keys += _format_settings(grid_map.rules)
        heading = "\n      ".join([*keys, "map: |"]) if keys else "|"
        rows = re.findall(f".{{{cells.shape[1]}}}", cells.tobytes().decode())
        yield "\n        ".join([f"    - {heading}", *rows])
