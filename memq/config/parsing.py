"""Parse and validate individual settings, from YAML files and from KEY=VALUE arguments."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from memq.config.renamed_keys import RENAMED_KEYS
from memq.config.schema import Config
from memq.errors import InputError, make_unknown_name_error
from memq.networks.settings import NETWORKS
from memq.tasks.registry import normalize_task_name
from memq.utils.plugins import is_import_name
from memq.utils.settings import Settings, SettingValues
from memq.utils.yaml_loader import Location, load_documents, read_bytes

MAX_FILE_BYTES = 64 << 10
KeyAliases = Callable[[Set[str]], Mapping[str, str]]
"""Takes the keys that a file sets, and returns the current key for each accepted old one."""

_NULLS = ("", "~", "null")


def _list_fields(model: type[Settings], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, Settings):
            yield from _list_fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


FIELDS = dict(_list_fields(Config))
_SECTIONS = sorted({key.partition(".")[0] for key in FIELDS if "." in key})


def parse_overrides(pairs: Iterable[str]) -> SettingValues:
    """Return the validated settings of `pairs`, each of the form KEY=VALUE."""
    return {key: parse_value(key, text) for key, text in map(split_override, pairs)}


def split_override(pair: str) -> tuple[str, str]:
    """Return the normalized key and the unparsed value of a KEY=VALUE `pair`."""
    key, separator, text = pair.partition("=")
    if not separator:
        raise InputError(f"{pair!r} is not of the form KEY=VALUE")
    return _normalize_key(key), text


def parse_value(key: str, text: str) -> object:
    """Return `text` as a validated value of the setting `key`."""
    text = text.strip()
    if key not in FIELDS:  # a setting that a network declares, which `resolve_config` validates
        return None if text.lower() in _NULLS else text
    if key == "task":
        return normalize_task_name(text)
    if key == "net" and is_import_name(text):
        return text
    annotation = FIELDS[key].annotation
    value: object = text
    if key == "net" or get_origin(annotation) is Literal:
        choices = get_args(annotation) or tuple(NETWORKS)
        if (value := text.lower().replace("_", "-")) not in choices:
            hint = " A custom network is MODULE:CLASS" if key == "net" else ""
            raise InputError(f"{make_unknown_name_error(key, text, choices)}{hint}")
    elif text.lower() in (*_NULLS, "none"):
        value = None
    elif re.fullmatch(r"[-+]?\d+\.?\d*[eE][-+]?\d+", text) and str not in get_args(annotation):
        value = float(text)  # so that steps=2e6 is accepted as an integer
    try:
        return _get_adapter(key).validate_python(value)
    except ValidationError as error:
        failure = error.errors()[0]
        message = f"{key}={text[:100]!r}: {failure['msg'].replace('Input', 'it')}"
        bounds = failure.get("ctx", {})
        if (nearest := bounds.get("ge", bounds.get("le"))) is not None:
            message += f"; the nearest valid value is {nearest:.15g}"
        raise InputError(message) from None


@functools.cache
def _get_adapter(key: str) -> TypeAdapter:
    annotation: Any = Annotated[FIELDS[key].annotation, FIELDS[key]]
    return TypeAdapter(annotation, config={"allow_inf_nan": False})


def read_config_file(path: Path, get_key_aliases: KeyAliases = lambda keys: {}) -> SettingValues:
    """Read one YAML document of settings. Sections may be nested, or written as dotted keys."""
    documents = read_documents(path, _parse_scalar, get_key_aliases)
    if len(documents) > 1:
        raise InputError(f"{path} has several documents, which only a sweep file may have")
    return documents[0] if documents else {}


def _parse_scalar(key: str, data: Any) -> object:
    if not isinstance(data, str):
        raise InputError(f"{key} takes a single value")
    return parse_value(key, data)


def read_documents[Value](
    path: Path, parse: Callable[[str, Any], Value], get_key_aliases: KeyAliases = lambda keys: {}
) -> list[dict[str, Value]]:
    """Return the settings of each nonempty YAML document in `path`, by dotted key.

    `parse` takes a key and its plain data, and returns the value.
    """

    def make_error(location: Location, message: object) -> InputError:
        return InputError(f"{path}, line {document.get_position(location).line}: {message}")

    def flatten(data: Any, location: tuple[str, ...]) -> Iterator[tuple[str, Location, Any]]:
        if not isinstance(data, dict):
            raise make_error(location, "expected 'key: value' lines")
        for name, value in data.items():
            key = f"{location[0]}.{name}" if location else str(name)
            if key.lower() in _SECTIONS:
                yield from flatten({} if value == "" else value, (name,))
            elif not location and isinstance(value, dict) and key.lower() not in FIELDS:
                raise make_error((name,), make_unknown_name_error("section", key, _SECTIONS))
            else:
                yield key, (*location, name), value

    documents = []
    for document in load_documents(read_bytes(path, MAX_FILE_BYTES), path, MAX_FILE_BYTES):
        entries = list(flatten(document.data, ()))
        aliases = get_key_aliases({key for key, _, _ in entries})
        values = {}
        for key, location, data in entries:
            try:
                if (key := _normalize_key(aliases.get(key, key))) in values:
                    raise InputError(f"{key} is set twice")
                values[key] = parse(key, data)
            except InputError as error:
                raise make_error(location, error) from None
        documents.append(values)
    return [values for values in documents if values]


def _normalize_key(key: str) -> str:
    """Return the standard spelling of `key`, which must be a setting or `network.NAME`."""
    name = key.strip().lower().replace("-", "_")
    if name in RENAMED_KEYS:
        raise InputError(f"{name} was renamed to {RENAMED_KEYS[name]} in memq 0.3.0")
    if name not in FIELDS and not re.fullmatch(r"network\.[a-z]\w{0,63}", name):
        raise make_unknown_name_error("setting", key, FIELDS, RENAMED_KEYS)
    return name
