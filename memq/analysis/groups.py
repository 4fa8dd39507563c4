"""Groups runs: which are averaged over seeds, and which are compared in one section."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from memq.analysis.summary import RunSummary
from memq.networks.settings import NETWORKS
from memq.tasks.registry import get_task_label
from memq.training.run_spec import PLACEMENT_KEYS

# Map files can move, so runs are compared by their maps' digests instead of by these paths.
_IGNORED_KEYS = {"seed", "task", "maps.source", "maps.exclude", *PLACEMENT_KEYS}
# A label names these if they differ anywhere in a section. The other settings follow from the
# preset and the network, so they are compared only between runs that share both.
_PRIMARY_KEYS = ("preset", "steps", "minutes", "camera.kind", "camera.textures")
_MAX_LABEL_KEY_COUNT = 3


class RunGroup(NamedTuple):
    """Runs that differ only in their seed."""

    label: str
    runs: list[RunSummary]


class Section(NamedTuple):
    """The groups of one task. `authors_splits` are the splits that have the authors' maps."""

    task: str
    authors_splits: tuple[str, ...]
    groups: list[RunGroup]

    @property
    def title(self) -> str:
        return f"{self.task}, on the authors' maps" if self.authors_splits else self.task

    @property
    def runs(self) -> list[RunSummary]:
        return [run for group in self.groups for run in group.runs]


def group_runs(runs: Iterable[RunSummary]) -> list[Section]:
    """Sort `runs` into a section per task, with runs on the authors' maps in separate ones."""
    by_section = _partition(sorted(runs, key=_get_sort_key), _get_section_key)
    return [Section(*_get_section_key(peers[0]), _build_groups(peers)) for peers in by_section]


def find_differing_settings(runs: Sequence[RunSummary]) -> list[str]:
    """Return the keys whose values differ between `runs`, or that only some of them have."""
    settings = [get_comparable_settings(run) for run in runs]
    keys = dict.fromkeys(key for values in settings for key in values)
    return [key for key in keys if len({repr(values.get(key, ...)) for values in settings}) > 1]


def get_comparable_settings(run: RunSummary) -> dict[str, Any]:
    """Return the settings that affect the results of `run`.

    `maps`, `code` and `camera.textures` are digests. A custom network's run may have `network.*`
    keys that other runs lack.
    """
    values = run.saved_run.training_config.flatten()
    values |= {key: value for key, value in run.config.flatten().items() if key.startswith("eval.")}
    values["maps"] = "".join(run.map_digests.get(split, "")[:6] for split in ("train", "valid"))
    values["code"] = (run.code_digest or "")[:6]
    values["camera.textures"] = run.texture_digest and run.texture_digest[:6]
    return {key: value for key, value in values.items() if key not in _IGNORED_KEYS}


def _get_section_key(run: RunSummary) -> tuple[str, tuple[str, ...]]:
    authors_splits = (name for name, split in run.splits.items() if split.is_authors_set)
    return get_task_label(run.config.task), tuple(authors_splits)


def _get_sort_key(run: RunSummary) -> tuple[object, ...]:
    net = run.config.net
    rank = [*NETWORKS, net].index(net)  # custom networks come last
    return _get_section_key(run), rank, net, run.progress < 1, run.config.seed


def _get_group_key(run: RunSummary) -> Hashable:
    """Return equal keys for runs that may be averaged. Unfinished ones differ in training time."""
    settings = repr(sorted(get_comparable_settings(run).items()))
    digests = tuple(split.digest for split in run.splits.values())
    return id(run) if run.progress < 1 else (settings, digests)


def _build_groups(runs: list[RunSummary]) -> list[RunGroup]:
    primary_keys = [key for key in _PRIMARY_KEYS if key in find_differing_settings(runs)]
    groups = []
    label_counts = Counter[str]()
    for peers in _partition(runs, lambda run: (run.config.net, run.config.preset)):
        keys = [key for key in find_differing_settings(peers) if key not in primary_keys]
        if any(key.startswith("maps.") for key in keys):  # more informative than the digest
            keys = [key for key in keys if key != "maps"]
        for members in _partition(peers, _get_group_key):
            label = _format_label(members[0], primary_keys + keys)
            label_counts[label] += 1
            suffix = f" ({label_counts[label]})" if label_counts[label] > 1 else ""
            groups.append(RunGroup(label + suffix, members))
    return groups


def _format_label(run: RunSummary, keys: list[str]) -> str:
    """Return the network's name, and those of `keys` that `run` has, except an unset budget."""
    values = get_comparable_settings(run)
    keys = [key for key in keys if key in values]
    keys = [key for key in keys if key not in _PRIMARY_KEYS or values[key] is not None]
    parts = [run.config.net.upper() if run.config.net in NETWORKS else run.config.net]
    parts += [f"{key}={values[key]}" for key in keys[:_MAX_LABEL_KEY_COUNT]]
    if run.progress < 1:
        parts.append(f"seed {run.config.seed}, unfinished at {int(100 * run.progress)}%")
    return ", ".join(parts)


def _partition[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())
