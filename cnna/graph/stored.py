"""The forms that a layer's fields take in a `.cnna` file: JSON, with names for its arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cnna.graph.fixed import RESCALE_ROWS, ZERO_POINT_ROWS, Rescale
from cnna.graph.lookup import Lookup
from cnna.graph.window import Window

Store = Callable[[np.ndarray], str]  # keeps an array, and gives its name
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Form:
    write: Callable[[Any, Store], Any]
    read: Callable[[Any, Arrays], Any]
    optional: bool = False  # a file may leave it out, and the field then has its default


def with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_tuples(item) for key, item in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def _write_rescale(rescale: Rescale, store: Store) -> dict[str, Any]:
    table = np.stack([getattr(rescale, row) for row in RESCALE_ROWS])
    entry: dict[str, Any] = {"table": store(table), "low": rescale.low, "high": rescale.high}
    if lookup := rescale.lookup:
        terms = store(np.stack([lookup.multiplier, lookup.exponent]))
        entry["lookup"] = {"knots": store(lookup.table), "gated": lookup.gated, "terms": terms}
    if (zero_points := np.stack([getattr(rescale, row) for row in ZERO_POINT_ROWS])).any():
        entry["zero_points"] = store(zero_points)
    return entry | ({"multiplies": True} if rescale.multiplies else {})


def _read_rescale(entry: dict[str, Any], arrays: Arrays) -> Rescale:
    rows: dict[str, Any] = dict(zip(RESCALE_ROWS, arrays[entry["table"]], strict=True))
    if lookup := entry.get("lookup"):
        rows["lookup"] = Lookup(arrays[lookup["knots"]], lookup["gated"], *arrays[lookup["terms"]])
    if member := entry.get("zero_points"):
        rows.update(zip(ZERO_POINT_ROWS, arrays[member], strict=True))
    multiplies = entry.get("multiplies", False)
    return Rescale(**rows, low=entry["low"], high=entry["high"], multiplies=multiplies)


PLAIN = Form(lambda value, _: value, lambda entry, _: with_tuples(entry))
OPTIONAL = Form(PLAIN.write, PLAIN.read, optional=True)
ARRAY = Form(lambda array, store: store(array), lambda member, arrays: arrays[member])
NAMED_ARRAYS = Form(
    lambda named, store: {key: store(np.asarray(named[key])) for key in sorted(named)},
    lambda members, arrays: {key: arrays[member] for key, member in members.items()},
)
WINDOW = Form(lambda window, _: asdict(window), lambda entry, _: Window(**with_tuples(entry)))
RESCALE = Form(_write_rescale, _read_rescale)
