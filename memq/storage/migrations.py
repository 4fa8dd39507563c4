"""Reads what earlier releases stored. No other module knows their formats.

Run format 1, of memq 0.1.0 and 0.2.0, differs from format 2 in the names of settings and metrics.
It is migrated on every read and never rewritten, so a resumed run may hold files of both formats.
"""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from memq.config.parsing import read_config_file
from memq.config.renamed_keys import RENAMED_KEYS
from memq.config.resolution import resolve_preset
from memq.utils.settings import SettingValues

_RENAMED_METRICS = {
    "learner/rate": "learner/learning_rate",
    "learner/least_weight": "learner/min_importance_weight",
}
# Every release has written all of these into a run's config.yaml.
_STORED_CONFIG_KEYS = frozenset(
    ("task", "net", "preset", "seed", "device", "precision", "threads", "camera.cache_megabytes")
)


def read_stored_config(path: Path) -> SettingValues:
    """Read the `config.yaml` in a run's directory."""
    values = read_config_file(path, lambda keys: RENAMED_KEYS)
    values.setdefault("maps.generator", 1)  # 0.1.0 had no other, and did not store it
    return values


def read_user_config(path: Path) -> SettingValues:
    """Read a `--config` file. Only a run's `config.yaml`, or a copy of one, may have old keys."""

    def get_key_aliases(keys: Set[str]) -> Mapping[str, str]:
        return RENAMED_KEYS if keys >= _STORED_CONFIG_KEYS else {}

    return read_config_file(path, get_key_aliases)


def infer_preset_values(layers: Sequence[SettingValues], saved: SettingValues) -> SettingValues:
    """Return the preset's values for a run of 0.1.0, which did not record them.

    `layers` are the user's settings. A setting that is newer than `saved` keeps its default.
    """
    values = resolve_preset(*layers, device=str(saved.get("device", "auto")))
    return {key: value for key, value in values.items() if key in saved}


def migrate_settings[Value](values: Mapping[str, Value]) -> dict[str, Value]:
    """Return `values` under their current dotted keys."""
    return {RENAMED_KEYS.get(key, key): value for key, value in values.items()}


def migrate_metrics(record: Mapping[str, float]) -> dict[str, float]:
    """Return a record of `metrics.jsonl` under its current keys."""
    return {_RENAMED_METRICS.get(key, key): value for key, value in record.items()}


def migrate_trial_name(name: str) -> str:
    """Return the directory name of a sweep's run, with the current keys in its `-KEY=VALUE`."""
    for old_key, key in RENAMED_KEYS.items():
        name = name.replace(f"-{old_key}=", f"-{key}=")
    return name
