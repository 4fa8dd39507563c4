"""Reward rules, and their compilation to an automaton that computes a reward by table lookup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memq.errors import InputError

TILE_ID_COUNT = 256  # id 0 is plain stone
MAX_AUTOMATON_STATES = 4096
MAX_CHAIN_TILES = 256
MAX_STEP_LIMIT = 10_000

WOOL_COLORS = (
    "white", "orange", "magenta", "light_blue", "yellow", "lime", "pink", "gray",
    "silver", "cyan", "purple", "blue", "brown", "green", "red", "black",
)  # fmt: skip


@dataclass(frozen=True)
class RewardChain:
    """Tiles to visit in order, with a reward for each."""

    tiles: tuple[int, ...]
    rewards: tuple[float, ...]
    is_terminal: bool
    """Whether completing the chain terminates the episode. If false, the chain restarts."""


@dataclass(frozen=True)
class Rules:
    """A map's reward function, tile colors and step limit.

    After every action, each chain whose next tile is the one under the agent advances. The reward
    is the sum over the chains that advanced, or `penalty` if none did.
    """

    chains: tuple[RewardChain, ...]
    colors: tuple[tuple[int, str], ...]
    """Pairs of tile id and wool color. Other tiles are rendered as stone."""
    penalty: float
    step_limit: int


def serialize_rules(all_rules: Sequence[Rules]) -> str:
    """Return the text that `MapSet.compute_digest` hashes. Runs store the hash: keep it fixed."""

    def format_tuple(items: list[str]) -> str:
        return f"({', '.join(items)}{',' if len(items) == 1 else ''})"

    texts = []
    for rules in all_rules:
        chains = [
            f"Chain(tiles={chain.tiles!r}, rewards={chain.rewards!r}, ends={chain.is_terminal!r})"
            for chain in rules.chains
        ]
        texts.append(
            f"Rules(chains={format_tuple(chains)}, colours={rules.colors!r},"
            f" penalty={rules.penalty!r}, step_limit={rules.step_limit!r})"
        )
    return format_tuple(texts)


class Automaton(NamedTuple):
    """Tables indexed by (state, tile id). A state encodes the position in every chain."""

    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    is_terminal: NDArray[np.bool_]


_Transitions = dict[int, tuple[int, float, bool]]
"""For one state: the (next_state, reward, is_terminal) of each tile id that advances a chain."""


def compile_rules(all_rules: Sequence[Rules]) -> tuple[Automaton, NDArray[np.int32]]:
    """Return one automaton for `all_rules`, and `len(all_rules) + 1` offsets into its states.

    Offset `i` is the initial state of `all_rules[i]`, and the last offset is the state count.
    """
    states: list[tuple[Rules, _Transitions]] = []
    first_states = [0]
    for rules in all_rules:
        states += [(rules, transitions) for transitions in _enumerate_states(rules, len(states))]
        first_states.append(len(states))

    shape = (len(states), TILE_ID_COUNT)
    automaton = Automaton(np.empty(shape, np.int32), np.empty(shape), np.zeros(shape, np.bool_))
    for state, (rules, transitions) in enumerate(states):
        automaton.next_state[state] = state
        automaton.reward[state] = rules.penalty
        for tile, transition in transitions.items():
            key = state, tile
            automaton.next_state[key], automaton.reward[key], automaton.is_terminal[key] = (
                transition
            )
    return automaton, np.array(first_states, np.int32)


def _enumerate_states(rules: Rules, first_state: int) -> Iterator[_Transitions]:
    """Yield the transitions of each reachable state. States are numbered from `first_state`."""
    initial_positions = (0,) * len(rules.chains)
    states = {initial_positions: first_state}
    queue = [initial_positions]
    for positions in queue:
        chains_by_tile: dict[int, list[int]] = {}
        for index, (chain, position) in enumerate(zip(rules.chains, positions, strict=True)):
            chains_by_tile.setdefault(chain.tiles[position], []).append(index)
        transitions = {}
        for tile, chain_indices in chains_by_tile.items():
            advanced_positions = list(positions)
            reward = 0.0
            is_terminal = False
            for index in chain_indices:
                chain = rules.chains[index]
                reward += chain.rewards[positions[index]]
                advanced_positions[index] = (positions[index] + 1) % len(chain.tiles)
                is_terminal |= chain.is_terminal and advanced_positions[index] == 0
            next_positions = initial_positions if is_terminal else tuple(advanced_positions)
            if next_positions not in states:
                states[next_positions] = first_state + len(queue)
                queue.append(next_positions)
            transitions[tile] = (states[next_positions], reward, is_terminal)
        if len(queue) > MAX_AUTOMATON_STATES:
            raise InputError(f"the reward chains have more than {MAX_AUTOMATON_STATES} states")
        yield transitions
