"""What users write after a key, as the number, text or list that the key takes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin, get_type_hints

from cnna.errors import CnnaError
from cnna.hardware import toml_files
from cnna.hardware.config import PROTECTIONS, SWITCHES, Config

PLAIN = "plain"  # no field of a Config: it chooses which of a board's cores the others change
_SWITCH_WORDS = {"0": 0, "false": 0, "off": 0, "no": 0, "1": 1, "true": 1, "on": 1, "yes": 1}


def settings_from(given: Mapping[str, Any], *, with_plain: bool = False) -> dict[str, Any]:
    """Fields of a Config, from a user's keys and values. A number may be given as text."""
    kinds = get_type_hints(Config) | ({PLAIN: int} if with_plain else {})
    keys = list(kinds)
    settings: dict[str, Any] = {}
    for typed, value in given.items():
        key = str(typed).strip().lower().replace("-", "_")
        if key not in keys:
            raise CnnaError(f"{typed!r} is not a setting. {toml_files.suggestion(key, keys)}")
        if key in settings:
            raise CnnaError(f"{key} is set twice. Keep one.")
        if key == "protection":
            settings[key] = _protection(value)
        elif key in (*SWITCHES, PLAIN):
            settings[key] = _switch(key, value)
        else:
            settings[key] = _number(key, value, kinds[key])
    return settings


def as_type(key: str, value: Any, kind: Any) -> Any:
    """`kind` is a field's annotation: a number, text, a choice of texts, or a tuple of them."""
    if kind in (int, float):
        number = _number(key, value, kind)
        if number < 0:
            raise CnnaError(f"{key} is {value!r}. It cannot be negative.")
        return number
    if get_origin(kind) is tuple:
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise CnnaError(f'{key} is {value!r}. Give a list of names, such as ["5V"].')
        return tuple(value)
    if not isinstance(value, str):
        raise CnnaError(f"{key} is {value!r}. Give text, in quotes.")
    if get_origin(kind) is Literal and value not in get_args(kind):
        raise CnnaError(f"{key} is {value!r}. {toml_files.suggestion(value, get_args(kind))}")
    return value


def _protection(value: Any) -> str:
    word = str(value).strip().lower()
    if word not in PROTECTIONS:
        raise CnnaError(f"protection is {value!r}. Give one of {', '.join(PROTECTIONS)}.")
    return word


def _switch(key: str, value: Any) -> int:
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _SWITCH_WORDS:
        raise CnnaError(f"{key} is {value!r}. Give 1 to turn it on, or 0 to turn it off.")
    return _SWITCH_WORDS[word]


def _number(key: str, value: Any, kind: type) -> int | float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if kind is int and not number.is_integer():
        raise CnnaError(f"{key} is {value!r}. Give a whole number, such as 16.")
    if not math.isfinite(number):
        raise CnnaError(f"{key} is {value!r}. Give a number with no unit, such as 2.5.")
    return int(number) if kind is int else number
