"""Tables with a column for each item, of which only a few are looked up at a time."""

from __future__ import annotations

import numpy as np

Array = np.ndarray


def narrowed(table: Array) -> Array:
    """One column, if all items have the same."""
    return table[:, :1].copy() if (table == table[:, :1]).all() else table


def as_slice(lines: Array) -> Array | slice:
    """The numbers of these lines, as a slice if they are consecutive, since that needs no copy."""
    return slice(int(lines[0]), int(lines[-1]) + 1) if (np.diff(lines) == 1).all() else lines


def distinct_lines(table: Array) -> tuple[Array, Array]:
    """Each line once, in the order in which they come, and each line's number among those."""
    numbers: dict[bytes, int] = {}
    own = np.array([numbers.setdefault(line.tobytes(), len(numbers)) for line in table])
    return table[np.unique(own, return_index=True)[1]], own


def columns(table: Array, chosen: Array) -> Array:
    """The `chosen` columns of a table that may be `narrowed`."""
    return table if table.shape[1] == 1 else table.take(chosen, 1)
