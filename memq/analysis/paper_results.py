"""The paper's published results (Tables 1-3), and the digests of the authors' map sets."""

from itertools import islice

from memq.analysis.statistics import Estimate
from memq.world.maps import MapSet

CITATION = (
    "Rows marked “paper” are from Oh, Chockalingam, Singh and Lee, Control of Memory, Active"
    " Perception, and Action in Minecraft, ICML 2016. They use Minecraft frames, 10 runs (random"
    " mazes: 4), and each run's 10 best checkpoints on the unseen maps; memq selects one on valid."
)
PAPER_NETWORKS = ("dqn", "drqn", "mqn", "rmqn", "frmqn")  # the order of the values below

TABLES = {
    "i-maze": ("sizes", 1),
    "pattern-matching": ("splits", 2),
    **dict.fromkeys(("single", "seq", "single-indicator", "seq-indicator"), ("splits", 3)),
}
"""For each task: the name of the report table that matches one in the paper, and its number."""

_MAX_TRAINING_MAP_COUNT = 1000
_DIGESTS = {
    ("i-maze", "train"): "680887df13cf61d241d128f81730c118",
    ("i-maze", "unseen"): "d3e3f0ae5f5000ef3f09456e1b9d8352",
    ("pattern-matching", "train"): "70c3081141a345c26707388c0df8b539",
    ("pattern-matching", "unseen"): "04156d1e006385981c31c58cf12dc6df",
    ("single", "train"): "61b02974f885d941cd709b30f5feb130",
    ("single", "unseen"): "da2ff96a07c4a77eeb9f88b4e18e503c",
    ("single", "large"): "85266bf646b24f69004646500dd667d7",
    ("seq", "train"): "273bb837dd4a28d29801c16b16962931",
    ("seq", "unseen"): "edd5fbc910dd937aecbd7971c3f761ff",
    ("seq", "large"): "5c2a8061607d252fb6ff20c2ea470113",
    ("single-indicator", "train"): "a52b803cd30eb534ba55b7ef4efaed6c",
    ("single-indicator", "unseen"): "501e6e10fcc0bba3fec5332a0e25ae0e",
    ("single-indicator", "large"): "dc42d880ca82cf47f29c1febef9561a1",
    ("seq-indicator", "train"): "9c9d000ec96faf5a4229529c90783706",
    ("seq-indicator", "unseen"): "2d3c911facbda8c0d7178a8d3aa03b9b",
    ("seq-indicator", "large"): "26111257a710df895928a5f93d9ba49c",
}

# Success rates and their standard errors in percent, by corridor length.
_I_MAZE = {
    4: ((92.1, 1.5), (94.8, 1.5), (87.2, 2.3), (89.2, 2.4), (96.9, 1.0)),
    5: ((99.3, 0.5), (98.2, 1.1), (96.2, 1.0), (98.6, 0.5), (99.3, 0.7)),
    6: ((99.4, 0.4), (98.2, 1.0), (96.0, 1.0), (99.0, 0.4), (99.7, 0.3)),
    7: ((99.6, 0.3), (98.8, 0.8), (98.0, 0.6), (98.8, 0.5), (100.0, 0.0)),
    8: ((99.3, 0.4), (98.3, 0.8), (98.3, 0.5), (98.0, 0.8), (100.0, 0.0)),
    9: ((99.0, 0.5), (98.4, 0.6), (98.0, 0.7), (94.6, 1.8), (100.0, 0.0)),
    10: ((96.5, 0.7), (97.4, 1.1), (98.2, 0.7), (87.5, 2.6), (99.6, 0.3)),
    15: ((50.7, 0.9), (83.3, 3.2), (96.7, 1.3), (89.8, 2.4), (97.4, 1.1)),
    20: ((48.3, 1.0), (63.6, 3.7), (97.2, 0.9), (96.3, 1.2), (98.8, 0.5)),
    25: ((48.1, 1.0), (57.6, 3.7), (98.2, 0.7), (90.3, 2.5), (98.4, 0.6)),
    30: ((48.6, 1.0), (60.5, 3.6), (97.9, 0.9), (87.1, 2.4), (98.1, 0.6)),
    35: ((49.5, 1.2), (59.0, 3.4), (95.0, 1.1), (84.0, 3.2), (94.8, 1.2)),
    40: ((46.6, 1.2), (59.2, 3.6), (77.2, 4.2), (71.3, 5.0), (89.0, 2.6)),
}
# The same, by split.
_PATTERN_MATCHING = {
    "train": ((62.9, 3.4), (49.7, 0.2), (99.0, 0.2), (82.5, 2.5), (100.0, 0.0)),
    "unseen": ((60.1, 2.8), (49.2, 0.2), (69.3, 1.5), (62.3, 1.5), (91.8, 1.0)),
}
# Rates are in percent. The paper gives only bounds on their standard errors.
_RANDOM_MAZES = {
    ("single", "train", "reward"): (0.31, 0.45, 0.01, 0.49, 0.46),
    ("single", "train", "success"): (90.4, 94.5, 78.8, 95.7, 94.6),
    ("single", "train", "fail"): (0.6, 0.1, 0.4, 0.1, 0.3),
    ("single", "unseen", "reward"): (0.22, 0.23, 0.02, 0.30, 0.26),
    ("single", "unseen", "success"): (87.3, 86.6, 79.4, 89.4, 88.0),
    ("single", "unseen", "fail"): (0.7, 0.2, 0.3, 0.3, 0.5),
    ("single", "large", "reward"): (-0.28, -0.40, -0.63, -0.28, -0.28),
    ("single", "large", "success"): (70.0, 63.0, 54.3, 69.3, 69.0),
    ("single", "large", "fail"): (0.3, 0.1, 0.4, 0.1, 0.1),
    ("seq", "train", "reward"): (-0.60, -0.08, -0.48, 0.21, 0.22),
    ("seq", "train", "success"): (47.6, 66.0, 52.1, 77.0, 77.6),
    ("seq", "train", "fail"): (0.8, 0.6, 0.1, 0.2, 0.2),
    ("seq", "unseen", "reward"): (-0.66, -0.54, -0.59, -0.13, -0.18),
    ("seq", "unseen", "success"): (45.0, 48.5, 48.4, 64.3, 63.1),
    ("seq", "unseen", "fail"): (1.0, 0.9, 0.1, 0.1, 0.3),
    ("seq", "large", "reward"): (-0.82, -0.89, -0.77, -0.43, -0.42),
    ("seq", "large", "success"): (36.6, 32.6, 38.9, 49.6, 50.8),
    ("seq", "large", "fail"): (1.4, 1.0, 0.6, 1.1, 1.0),
    ("single-indicator", "train", "reward"): (-0.04, 0.23, 0.11, 0.34, 0.24),
    ("single-indicator", "train", "success"): (79.3, 87.9, 83.9, 91.7, 88.0),
    ("single-indicator", "train", "fail"): (6.3, 1.2, 0.7, 0.8, 1.4),
    ("single-indicator", "unseen", "reward"): (-0.41, -0.46, -0.46, -0.27, -0.23),
    ("single-indicator", "unseen", "success"): (64.8, 61.0, 64.2, 70.0, 71.8),
    ("single-indicator", "unseen", "fail"): (16.1, 13.4, 7.8, 10.2, 8.2),
    ("single-indicator", "large", "reward"): (-0.74, -0.98, -0.66, -0.39, -0.43),
    ("single-indicator", "large", "success"): (49.4, 38.5, 55.5, 63.4, 63.4),
    ("single-indicator", "large", "fail"): (31.6, 28.3, 17.1, 20.4, 17.2),
    ("seq-indicator", "train", "reward"): (-0.13, 0.25, -0.07, 0.37, 0.48),
    ("seq-indicator", "train", "success"): (68.0, 78.5, 67.7, 83.7, 87.4),
    ("seq-indicator", "train", "fail"): (7.0, 1.1, 2.3, 1.0, 0.9),
    ("seq-indicator", "unseen", "reward"): (-0.58, -0.65, -0.71, -0.32, -0.28),
    ("seq-indicator", "unseen", "success"): (54.5, 48.8, 47.3, 62.4, 63.8),
    ("seq-indicator", "unseen", "fail"): (14.5, 9.7, 7.2, 7.2, 7.5),
    ("seq-indicator", "large", "reward"): (-0.95, -1.14, -1.04, -0.60, -0.54),
    ("seq-indicator", "large", "success"): (39.1, 30.2, 34.4, 49.5, 51.5),
    ("seq-indicator", "large", "fail"): (17.8, 13.1, 9.9, 12.5, 12.9),
}


def is_authors_set(task: str, split: str, maps: MapSet) -> bool:
    """Return whether `maps` are the authors' maps for `split` of `task`."""
    if (task, split) not in _DIGESTS:
        return False
    if split == "train":  # it may have maps held out for `valid`, or reflections appended
        maps = MapSet(list(islice(maps, _MAX_TRAINING_MAP_COUNT)))
    return maps.compute_digest() == _DIGESTS[task, split]


def get_published_result(
    task: str, net: str, split: str, size: int | None, metric: str
) -> Estimate | None:
    """Return the paper's `metric` for `net`, or None if it reports none. Rates are fractions."""
    column = PAPER_NETWORKS.index(net)
    if size is None and (task, split, metric) in _RANDOM_MAZES:
        value = _RANDOM_MAZES[task, split, metric][column]
        return Estimate(value if metric == "reward" else value / 100)
    if metric == "success" and (task, split) == ("i-maze", "unseen") and size in _I_MAZE:
        mean, error = _I_MAZE[size][column]
    elif (metric, task, size) == ("success", "pattern-matching", None) and split != "valid":
        mean, error = _PATTERN_MATCHING[split][column]
    else:
        return None
    return Estimate(mean / 100, error / 100)
