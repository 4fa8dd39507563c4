"""The pydantic models of a task file, and the collector of its errors.

Each model covers one mapping, and leaves nested mappings as plain data for the parser to validate
in turn. So an invalid entry does not hide the errors in the others.
"""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, ClassVar, NoReturn

from pydantic import AfterValidator, BaseModel, BeforeValidator, FailFast, Field, ValidationError

from memq.errors import InputError, make_unknown_name_error
from memq.utils.yaml_loader import Document, DuplicateKey, Location
from memq.world.maps import MAX_ERRORS
from memq.world.rules import MAX_STEP_LIMIT, WOOL_COLORS

VERSION = 1
RECIPES = ("i-maze", "pattern-matching", "single", "seq", "single-indicator", "seq-indicator")
"""The values of `recipe`: the built-in tasks whose presets a file can use."""
COLOR_ALIASES = {"grey": "gray", "light_gray": "silver", "light_grey": "silver"}


def normalize_word(text: str) -> str:
    """Return `text` in lower case, with an underscore for each run of hyphens and spaces."""
    return "_".join(text.lower().replace("-", " ").split())


def normalize_key(location: Location, key: str) -> str:
    """Return the standard spelling of a key at `location`. Symbols and case names are exact."""
    match location:
        case ("legend",) | ("cases",) | ("cases", _, "legend"):
            return key
    return normalize_word(key).replace("colour", "color")


def parse_color(text: str, *other_choices: str) -> str:
    """Return the color that `text` names. An error may suggest one of `other_choices`."""
    colors = (*WOOL_COLORS, "stone")
    name = normalize_word(text)
    if (color := COLOR_ALIASES.get(name, name)) not in colors:
        raise make_unknown_name_error("color", text[:40], (*colors, *other_choices))
    return color


def _parse_recipe(text: str) -> str:
    if (recipe := normalize_word(text).replace("_", "-")) not in RECIPES:
        raise make_unknown_name_error("recipe", recipe[:40], RECIPES)
    return recipe


def _parse_number(value: Any) -> float:
    try:
        return float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise InputError(f"expected a number such as -0.5, not {str(value)[:40]!r}") from None


def _check_penalty(penalty: float) -> float:
    if penalty > 0:
        raise InputError(f"penalty is the reward of each step; write {-penalty:g}")
    return penalty


def _wrap_in_list(value: Any) -> list:
    return value if isinstance(value, list) else [value]


type OneOrMore[Item] = Annotated[tuple[Item, ...], FailFast(), BeforeValidator(_wrap_in_list)]
Number = Annotated[float, Field(ge=-1e6, le=1e6), BeforeValidator(_parse_number)]


class Spec(BaseModel):
    """A mapping in a task file. Every field has a default, which replaces an invalid value."""

    shorthand_key: ClassVar[str | None] = None
    """The key whose value may be written instead of the whole mapping."""


class SymbolSpec(Spec):
    shorthand_key = "color"
    color: Annotated[str, AfterValidator(parse_color)] = "stone"
    name: Annotated[str, AfterValidator(normalize_word)] | None = None
    start: bool = False


class RewardSpec(Spec):
    visit: OneOrMore[str] = ()
    any: OneOrMore[str] = ()
    reward: OneOrMore[Number] = (0.0,)
    ends: bool = True


class CaseSpec(Spec):
    legend: Any = ""
    rewards: OneOrMore[Any] = ()


class EpisodeSpec(Spec):
    """The settings that a split inherits from its task, and a map from its split."""

    steps: Annotated[int, Field(ge=1, le=MAX_STEP_LIMIT), BeforeValidator(_parse_number)] = 50
    penalty: Annotated[Number, AfterValidator(_check_penalty)] = -0.04


class MapSpec(EpisodeSpec):
    map: Any = None
    case: OneOrMore[str] = ()


class SplitSpec(EpisodeSpec):
    shorthand_key = "maps"
    maps: OneOrMore[Any] = ()


class TaskSpec(CaseSpec, EpisodeSpec):
    version: Number = VERSION
    recipe: Annotated[str, AfterValidator(_parse_recipe)] = "i-maze"
    cases: Any = ""
    train: Any = None
    valid: Any = None
    unseen: Any = None
    large: Any = None


class ParsingAbortedError(Exception):
    """The rest of the file cannot be checked. The `ErrorCollector` holds the reason."""


class ErrorCollector:
    """Validates the mappings of one `document`, and collects up to `MAX_ERRORS` errors."""

    def __init__(self, path: Path, document: Document) -> None:
        self.document = document
        self._path = path
        self._line_by_message: dict[str, float] = {}

    def get_messages(self) -> list[str]:
        """Return the errors in the order of their lines."""
        return sorted(self._line_by_message, key=self._line_by_message.__getitem__)

    def add(self, location: Location | int, message: object) -> None:
        """Record an error at `location`, which may also be a line number."""
        line = location if isinstance(location, int) else self.document.get_position(location).line
        self._line_by_message[f"{self._path}, line {line}: {message}"] = line
        if len(self._line_by_message) >= MAX_ERRORS:
            self._line_by_message[f"{self._path}: stopped after {MAX_ERRORS} errors"] = math.inf
            raise ParsingAbortedError

    def abort(self, location: Location, message: object) -> NoReturn:
        """Record an error at `location`, and stop parsing."""
        self.add(location, message)
        raise ParsingAbortedError

    def check_keys(self, data: Any, location: Location, keys: Collection[str] = ()) -> dict:
        """Return the mapping `data` without its duplicates, and without keys outside any `keys`."""
        if not isinstance(data, dict) and data != "":
            self.abort(location, "expected 'key: value' lines")
        entries = {}
        for key in data:
            if keys and str(key) not in keys:
                aliases = {"test": "unseen"} if "unseen" in keys else {}
                error = make_unknown_name_error("key", key[:40], keys, aliases)
                hint = "a comma separates keys; write decimals with a point"
                self.add((*location, key), hint if key.isdigit() else error)
            elif isinstance(key, DuplicateKey):
                self.add((*location, key), f"duplicate key {key[:40]!r}")
            else:
                entries[key] = data[key]
        return entries

    def validate[Model: Spec](
        self, model: type[Model], data: Any, location: Location, parent: EpisodeSpec | None = None
    ) -> Model:
        """Return `data` as a `model`, with any episode settings that it omits from `parent`."""
        if model.shorthand_key and not isinstance(data, dict):
            data = {model.shorthand_key: data}
        inherited = {"steps": parent.steps, "penalty": parent.penalty} if parent else {}
        entries = inherited | self.check_keys(data, location, model.__pydantic_fields__)
        try:
            return model.model_validate(entries)
        except ValidationError as error:
            for failure in error.errors():
                key = failure["loc"][0]
                message = failure.get("ctx", {}).get("error") or f"{key}: {failure['msg']}"
                if failure["type"] == "string_type":
                    message = f"{key}: expected a single value; quote a symbol such as [ or -"
                self.add((*location, *failure["loc"]), message)
                del entries[key]
        return model.model_validate(entries)
