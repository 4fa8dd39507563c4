"""The base class and field types of settings sections. `memq.config.schema` composes them."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

Fraction = Annotated[float, Field(ge=0, le=1)]
PositiveCount = Annotated[int, Field(ge=1, le=10**15)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
SettingValues = dict[str, object]
"""Settings by their dotted keys."""


class Settings(BaseModel):
    """A validated, immutable section. Each field's docstring is its description in the manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def describe_validation_error(error: ValidationError, *section: str) -> str:
    """Return the first failure in `error` as `dotted.key: reason`."""
    failure = error.errors()[0]
    key = ".".join(map(str, (*section, *failure["loc"])))
    reason = failure["msg"].removeprefix("Value error, ")
    return f"{key}: {reason}" if key else reason
