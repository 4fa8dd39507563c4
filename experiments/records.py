"""Result files: one small JSON file per run, with everything that the results page shows.

The named tuples are stored as JSON arrays, so the order of their fields is part of the format.
"""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from memq.errors import InputError
from memq.storage.migrations import migrate_settings
from memq.utils.files import write_atomic

EvalCondition = Literal["authors", "paper-memory", "fresh"]
"""The authors' maps; the same maps with the paper's memory size; or newly generated maps."""

_JSON_KEY_BY_FIELD = {
    "learning_rate": "rate",
    "train_map_count": "training_maps",
    "valid_map_count": "valid_maps",
    "eval_sets": "sets",
}


class Score(NamedTuple):
    """The mean results on the maps of one `size`, or on the whole split if it is None."""

    condition: EvalCondition
    split: str
    size: int | None
    episode_count: int
    reward: float
    success: float
    fail: float


class EvalSet(NamedTuple):
    """A set of maps that a run was evaluated on."""

    condition: EvalCondition
    split: str
    map_count: int
    overlap_count: int
    """How many of the maps the run also trained on, mirror images included."""
    oracle_success: float
    rotated_overlap_count: int | None = None
    """For mazes: `overlap_count`, also counting rotations by multiples of 90°."""


class CurvePoint(NamedTuple):
    """One validation during training."""

    steps: int
    seconds: float
    valid_success: float
    acting_success: float
    """The success rate on the training maps, with exploration, since the previous point."""


class RunRecord(BaseModel):
    """The contents of a result file."""

    model_config = ConfigDict(
        alias_generator=lambda field: _JSON_KEY_BY_FIELD.get(field, field),
        validate_by_name=True,
        serialize_by_alias=True,
    )

    format: Literal[1] = 1
    sweep: str
    task: str
    net: str
    seed: int
    device: str
    learning_rate: float
    steps: int
    seconds: float
    hardware: str
    commit: str | None
    settings: dict[str, bool | int | float | str | None]
    """The settings that differ from the schema's defaults."""
    train_map_count: int
    valid_map_count: int
    eval_sets: list[EvalSet]
    scores: list[Score]
    curve: list[CurvePoint]

    _migrate_settings = field_validator("settings")(migrate_settings)

    def get_score(
        self, condition: EvalCondition, split: str, size: int | None = None
    ) -> Score | None:
        """Return the score for `condition`, `split` and `size`, or None if there is none."""
        for score in self.scores:
            if (score.condition, score.split, score.size) == (condition, split, size):
                return score
        return None


def write_record(directory: Path, record: RunRecord) -> None:
    """Write `record` to its sweep's subdirectory of `directory`."""
    stem = f"{record.task}-{record.net}-{record.device}-rate{record.learning_rate:g}"
    path = directory / record.sweep / f"{stem}-seed{record.seed}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, record.model_dump_json().encode() + b"\n")


def read_records(directory: Path) -> list[RunRecord]:
    """Read the result files in every subdirectory of `directory`."""
    records = []
    for path in sorted(directory.glob("*/*.json")):
        try:
            records.append(RunRecord.model_validate_json(path.read_bytes()))
        except ValidationError as error:
            reason = error.errors()[0]["msg"]
            raise InputError(f"{path} is not a valid result file: {reason}") from None
    return records
