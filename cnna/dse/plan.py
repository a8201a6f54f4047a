"""What a user asks of a sweep: ranges, limits and the objective, from flags and a TOML file."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import accumulate, repeat, takewhile
from typing import Any

from cnna.atomic import Place
from cnna.errors import CnnaError
from cnna.hardware import boards, toml_files
from cnna.hardware.config import SWITCHES, Config
from cnna.hardware.resources import RESOURCES
from cnna.hardware.settings import read_file
from cnna.hardware.values import PLAIN, settings_from

LEVELS = ("estimate", "csim", "rtl")
OBJECTIVES = ("latency", "share", *(key for key in RESOURCES if key != "uram"))
LIMITS = (*RESOURCES, "latency_ms")
# The board's memory is what it is: a sweep over these would only ever choose the fastest.
CONDITIONS = ("dram_gbps", "dram_latency_ns")
MAX_POINTS = 100_000

_SETTINGS = tuple(setting.name for setting in fields(Config))
# Any other range without a step doubles.
_STEPS = {"out_lanes": 2, "clock_mhz": 25, **dict.fromkeys(SWITCHES, 1)}


@dataclass(frozen=True)
class Plan:
    """`values` holds only the settings that the user gave.

    A `plain` sweep starts from the board's plain core, and pairs or pumps it only if `values` do.
    It is None if nothing says which.
    """

    values: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    limits: Mapping[str, float] = field(default_factory=dict)
    objective: str = "latency"
    finalists: int = 2
    until: str = "rtl"
    board: Place = boards.DEFAULT_BOARD
    plain: bool | None = None
    from_file: bool = False

    @property
    def size_key(self) -> str:
        """What the front trades against latency."""
        return "share" if self.objective == "latency" else self.objective


def read_plan(
    path: Place | None = None,
    settings: Iterable[tuple[str, Any]] = (),
    limits: Iterable[tuple[str, Any]] = (),
    *,
    board: Place | None = None,
    **options: Any,
) -> Plan:
    """The file's plan, changed by the rest. An option that is None is left as it is."""
    board, document = read_file(path, board)
    plan: dict[str, Any] = {
        "values": {},
        "limits": {},
        "board": board,
        "from_file": path is not None,
    }
    try:
        _update(plan, document.items())
    except CnnaError as error:
        raise CnnaError(f"in {path}: {error}") from None
    given = [(key, value) for key, value in options.items() if value is not None]
    _update(plan, [*settings, *given])
    plan["limits"] |= _limits(limits)
    return Plan(**plan)


def _update(plan: dict[str, Any], items: Iterable[tuple[str, Any]]) -> None:
    known = [*_SETTINGS, PLAIN, "objective", "finalists", "until", "limits"]
    for key, value in _named(items, known, "a setting").items():
        if key in _SETTINGS:
            plan["values"][key] = _values(key, value)
        elif key == PLAIN:
            plan[key] = bool(settings_from({key: value}, with_plain=True)[key])
        elif key == "finalists":
            plan[key] = _finalists(value)
        elif key != "limits":
            plan[key] = _choice(key, value, OBJECTIVES if key == "objective" else LEVELS)
        elif isinstance(value, dict):
            plan[key] |= _limits(value.items())
        else:
            raise CnnaError(f"limits is {value!r}. Write it as a table, under [limits].")


def _named(items: Iterable[tuple[str, Any]], known: Sequence[str], kind: str) -> dict[str, Any]:
    found = {}
    for typed, value in items:
        key = typed.strip().lower().replace("-", "_")
        if key not in known:
            raise CnnaError(f"{typed!r} is not {kind}. {toml_files.suggestion(key, known)}")
        if key in found:
            raise CnnaError(f"{key} is given twice. Give it once; a list is written as 4,8,16.")
        found[key] = value
    return found


def _choice(key: str, value: Any, choices: Sequence[str]) -> str:
    word = str(value).strip().lower()
    if word not in choices:
        raise CnnaError(f"{key} is {value!r}. {toml_files.suggestion(word, choices)}")
    return word


def _finalists(value: Any) -> int:
    number = _positive("finalists", value)
    if not number.is_integer():
        raise CnnaError(f"finalists is {value!r}. Give a whole number, such as 3.")
    return int(number)


def _limits(items: Iterable[tuple[str, Any]]) -> dict[str, float]:
    kind = "a limit (in a file, settings go above [limits])"
    return {
        key: 0 if key == "uram" and str(value).strip() == "0" else _positive(key, value)
        for key, value in _named(items, LIMITS, kind).items()
    }


def _positive(name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 < number < math.inf:
        raise CnnaError(f"{name} is {value!r}. Give one number above 0, with no unit or comma.")
    return number


def _values(key: str, given: Any) -> tuple[float, ...]:
    parts = given if isinstance(given, list) else [given]
    items = [
        item for part in parts for item in (part.split(",") if isinstance(part, str) else [part])
    ]
    if isinstance(given, str) and re.search(r",0\d\d\b", given):
        raise CnnaError(f"{key} is {given!r}, and a comma makes a list. Write 1024, not 1,024.")
    values: set[float] = set()
    for item in items:
        is_range = isinstance(item, str) and ".." in item and key != "protection"
        values.update(_range(key, item) if is_range else [_number(key, item)])
        if len(values) > MAX_POINTS:
            raise _too_long(key)
    if not values:
        raise CnnaError(f"{key} has no values. Give some, such as [4, 8], or leave it out.")
    if key == "protection" and len(values) > 1:
        raise CnnaError(
            "protection only adds to a core's size, so a sweep would choose the least. Give one "
            "level, and sweep once for each."
        )
    if key in CONDITIONS and len(values) > 1:
        raise CnnaError(
            f"{key} describes the board, not the design, so it takes one value. "
            "Sweep once for each, in the same folder."
        )
    return tuple(sorted(values))


def _number(key: str, value: Any) -> float:
    number: float = settings_from({key: value})[key]
    return number


def _range(key: str, text: str) -> list[float]:
    """FIRST..LAST or FIRST..LAST:STEP, with both ends."""
    match = re.fullmatch(r"([^:]*[^.:])\.\.([^.:][^:]*)(?::(.+))?", text.strip())
    if not match:
        raise CnnaError(f"{key}={text} is not a range. Write FIRST..LAST or FIRST..LAST:STEP.")
    first, last = _number(key, match[1]), _number(key, match[2])
    step = _number(key, match[3]) if match[3] else _STEPS.get(key)
    if (first <= 0 and key not in SWITCHES) or first > last or (step is not None and step <= 0):
        raise CnnaError(
            f"the range {key}={text} is empty. Put the smaller end first, and keep it and the "
            "step above 0."
        )
    if step is None:
        doubled = accumulate(repeat(2), operator.mul, initial=first)
        return [*takewhile(lambda value: value < last, doubled), last]
    if (last - first) / step > MAX_POINTS:
        raise _too_long(key)
    return [*(round(first + n * step, 6) for n in range(int((last - first) / step) + 1)), last]


def _too_long(key: str) -> CnnaError:
    return CnnaError(f"{key} has more than {MAX_POINTS:,} values. Take a larger step.")
