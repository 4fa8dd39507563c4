"""The text form of rules. Stored runs hold a hash of it, so it must never change."""

import pytest

from memq.world.rules import RewardChain, Rules, serialize_rules

# Each text is the output of `repr` in memq 0.2.0.
NO_CHAINS = Rules((), (), -0.04, 50)
NO_CHAINS_TEXT = "Rules(chains=(), colours=(), penalty=-0.04, step_limit=50)"

ONE_CHAIN = Rules((RewardChain((1,), (1.0,), True),), ((1, "red"),), -0.02, 100)
ONE_CHAIN_TEXT = (
    "Rules(chains=(Chain(tiles=(1,), rewards=(1.0,), ends=True),),"
    " colours=((1, 'red'),), penalty=-0.02, step_limit=100)"
)

TWO_CHAINS = Rules(
    (RewardChain((1, 2), (0.5, 1.5), True), RewardChain((2,), (-1,), False)),
    ((1, "red"), (2, "cyan")),
    0,
    7,
)
TWO_CHAINS_TEXT = (
    "Rules(chains=(Chain(tiles=(1, 2), rewards=(0.5, 1.5), ends=True),"
    " Chain(tiles=(2,), rewards=(-1,), ends=False)),"
    " colours=((1, 'red'), (2, 'cyan')), penalty=0, step_limit=7)"
)


@pytest.mark.parametrize(
    ("all_rules", "expected"),
    [
        pytest.param([NO_CHAINS], f"({NO_CHAINS_TEXT},)", id="no-chains"),
        pytest.param([ONE_CHAIN], f"({ONE_CHAIN_TEXT},)", id="one-chain"),
        pytest.param([TWO_CHAINS], f"({TWO_CHAINS_TEXT},)", id="two-chains"),
        pytest.param(
            [NO_CHAINS, ONE_CHAIN], f"({NO_CHAINS_TEXT}, {ONE_CHAIN_TEXT})", id="two-rules"
        ),
    ],
)
def test_serialize_rules_matches_released_format(all_rules, expected):
    assert serialize_rules(all_rules) == expected
