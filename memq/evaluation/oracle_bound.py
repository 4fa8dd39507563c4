"""The oracle upper bound: the highest success rate possible from the evaluation starts."""

import numpy as np

from memq.envs.starts import make_eval_starts
from memq.evaluation.settings import EvalSettings
from memq.world.maps import MapSet
from memq.world.oracle import Oracle


def compute_oracle_bound(maps: MapSet, settings: EvalSettings) -> dict[int | None, float]:
    """Return the oracle's success rate by map size. The size None is all of `maps`."""
    starts = make_eval_starts(maps, settings.episodes, settings.seed)
    oracle = Oracle(maps)
    map_indices = maps.get_map_index(starts.pose)
    solvable_fractions = oracle.winnable_share()[map_indices]
    success = solvable_fractions == 1
    # A start needs its own search only if its map has both solvable and unsolvable starts.
    for episode in np.flatnonzero((solvable_fractions > 0) & ~success):
        success[episode] = oracle.shortest_win(starts.select(episode)) is not None
    sizes = maps.sizes[map_indices]
    by_size = {size: float(success[sizes == size].mean()) for size in np.unique(sizes).tolist()}
    return {None: float(success.mean()), **by_size}
