"""A task file's legends and rewards. A case is one legend and one list of rewards for its maps."""

from dataclasses import replace
from typing import Any, NamedTuple

from memq.errors import InputError
from memq.formats.legend import BUILTIN_SYMBOLS, Legend, Symbol, parse_symbol
from memq.formats.task_schema import CaseSpec, ErrorCollector, RewardSpec, SymbolSpec, TaskSpec
from memq.utils.yaml_loader import Location
from memq.world.rules import MAX_CHAIN_TILES, RewardChain, Rules, compile_rules

MAX_CASES = 256
MAX_SYMBOLS = 250  # so that symbol codes and tile ids fit in a byte


class Case(NamedTuple):
    """`chains` may omit the rewards of leading tiles, which then cost the map's penalty."""

    legend: Legend
    chains: list[RewardChain]
    state_count: int


class Cases:
    """The cases of `task`. If it lists none, `by_name` has one case named ""."""

    def __init__(self, task: TaskSpec, errors: ErrorCollector) -> None:
        self._task = task
        self._errors = errors
        self._tile_ids: dict[tuple[str, str], int] = {}
        self._shared_symbols = BUILTIN_SYMBOLS | self._parse_legend(task.legend, ("legend",))
        entries = errors.check_keys(task.cases, ("cases",)) or {"": {}}
        if len(entries) > MAX_CASES:
            errors.abort(("cases",), f"a task may have at most {MAX_CASES} cases")
        self.by_name = {name: self._parse_case(entries[name], ("cases", name)) for name in entries}
        self._colors = tuple(
            (tile, color) for (_, color), tile in self._tile_ids.items() if color != "stone"
        )

    def build_rules(self, name: str, penalty: float, step_limit: int) -> Rules:
        """Return the rules of the case `name`, with the given episode settings."""
        chains = _pad_rewards(self.by_name[name].chains, penalty)
        return Rules(chains, self._colors, penalty, step_limit)

    def _parse_legend(self, data: Any, location: Location) -> dict[str, Symbol]:
        symbols = {}
        for key, entry in self._errors.check_keys(data, location).items():
            if len(key) == 1:
                symbols[key] = self._parse_symbol(entry, (*location, key))
            else:
                self._errors.add((*location, key), f"a symbol is one character, not {key[:40]!r}")
        return symbols

    def _parse_symbol(self, data: Any, location: Location) -> Symbol:
        """Return a stone tile for an invalid entry, so that maps that use it are still checked."""
        if not isinstance(data, str):
            return Symbol(**dict(self._errors.validate(SymbolSpec, data, location)))
        try:
            return parse_symbol(data)
        except InputError as error:
            self._errors.add(location, error)
            return Symbol(color="stone")

    def _parse_case(self, data: Any, location: Location) -> Case:
        errors = self._errors
        spec = errors.validate(CaseSpec, data, location)
        symbols = self._shared_symbols | self._parse_legend(spec.legend, (*location, "legend"))
        tile_ids = {
            key: self._tile_ids.setdefault((key, symbol.color), len(self._tile_ids) + 1)
            for key, symbol in symbols.items()
            if symbol.color
        }
        if max(len(symbols), len(self._tile_ids)) > MAX_SYMBOLS:
            errors.abort(location, f"the legends may have at most {MAX_SYMBOLS} symbols in total")
        legend = Legend(symbols, tile_ids)

        entries = {(*location, "rewards", i): entry for i, entry in enumerate(spec.rewards)}
        entries = {("rewards", i): entry for i, entry in enumerate(self._task.rewards)} | entries
        if not entries:
            errors.add(location, "there are no rewards; add one such as - {visit: R, reward: 1}")
        chains: list[RewardChain] = []
        for reward_location, entry in entries.items():
            chains += self._parse_reward(entry, reward_location, legend)
            if sum(len(chain.tiles) for chain in chains) > MAX_CHAIN_TILES:
                errors.abort(reward_location, f"the rewards name more than {MAX_CHAIN_TILES} tiles")
        try:
            _, state_offsets = compile_rules([Rules(_pad_rewards(chains, 0), (), 0, 1)])
        except InputError as error:
            errors.abort(next(iter(entries)), error)
        return Case(legend, chains, int(state_offsets[-1]))

    def _parse_reward(self, data: Any, location: Location, legend: Legend) -> list[RewardChain]:
        """Return the chains of one entry of `rewards`, or none if it is invalid."""
        data = data if isinstance(data, dict) else {}
        spec = self._errors.validate(RewardSpec, data, location)
        names = (spec.visit or spec.any)[: MAX_CHAIN_TILES + 1]
        if not names or data.keys() >= {"visit", "any"} or "reward" not in data:
            self._errors.add(location, "a reward needs 'reward', and either 'visit' or 'any'")
            return []
        tiles = []
        for index, name in enumerate(names):
            try:
                tiles.append(legend.find_tile_id(name))
            except InputError as error:
                self._errors.add((*location, "visit" if spec.visit else "any", index), error)
                return []
        sequences = [tuple(tiles)] if spec.visit else [(tile,) for tile in tiles]
        if len(spec.reward) not in (1, len(sequences[0])):
            self._errors.add((*location, "reward"), "give one reward, or one per tile of 'visit'")
            return []
        return [RewardChain(sequence, spec.reward, spec.ends) for sequence in sequences]


def _pad_rewards(chains: list[RewardChain], penalty: float) -> tuple[RewardChain, ...]:
    return tuple(
        replace(chain, rewards=(penalty,) * (len(chain.tiles) - len(chain.rewards)) + chain.rewards)
        for chain in chains
    )
