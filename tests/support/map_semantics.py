"""Compare maps regardless of their tile ids."""


def describe_map(grid_map):
    """Return a map's grids, colors and rewards in a form that has no tile ids."""
    rules = grid_map.rules
    colors = dict(rules.colors)
    chains = [
        ([colors[tile] for tile in chain.tiles], chain.rewards, chain.is_terminal)
        for chain in rules.chains
        if chain.tiles[0] in grid_map.tiles
    ]
    return (
        grid_map.heights.tolist(),
        grid_map.spawns.tolist(),
        [colors.get(tile) for tile in grid_map.tiles.flat],
        sorted(chains),
        (rules.step_limit, rules.penalty),
    )
