"""Cutting work into pieces, so that no step needs a second copy of a large tensor."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Container, Iterator, Sequence

import numpy as np

Region = tuple[slice, ...]
MOST_VALUES = 1 << 23  # in one piece; a bound on memory, which never changes an exact answer


def blocks(total: int, size: int) -> Iterator[slice]:
    """Cut range(total) into pieces of `size`, or of one where `size` is zero."""
    size = max(size, 1)
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def how_many(values_each: int) -> int:
    """The number of things of this size that fit in one piece, and at least one."""
    return max(MOST_VALUES // values_each, 1)


def regions(shape: Sequence[int], cost: int = 1, whole: Container[int] = ()) -> list[Region]:
    """Boxes that cover an array, cut along its first axes but never along those in `whole`.

    `cost` is how many values the work needs for each value of the array.
    """
    size, cuts = math.prod(shape) * cost, []
    for axis, length in enumerate(shape):
        if axis in whole:
            cuts.append([slice(None)])
        elif size <= MOST_VALUES:
            cuts.append([slice(0, length)])
        else:
            step = how_many(size // length)
            cuts.append(list(blocks(length, step)))
            size = size // length * step
    return list(itertools.product(*cuts))


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The arrays end to end. A single one is not copied."""
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def taken(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`array[indices]`, which is not copied where the indices count up by one."""
    adjoin = (np.diff(indices) == 1).all()
    return array[indices[0] : indices[-1] + 1] if adjoin else array[indices]


def spread(count: int, most: int) -> np.ndarray:
    """The places of at most `most` among `count` things, evenly apart."""
    number = min(count, most)
    return np.arange(number, dtype=np.int64) * count // number


def assembled(
    shape: Sequence[int],
    compute: Callable[[Region], np.ndarray],
    cost: int = 1,
    whole: Container[int] = (),
) -> np.ndarray:
    """The array of which `compute` gives each of the `regions`."""
    first, *others = regions(shape, cost, whole)
    part = compute(first)
    if not others:
        return part
    result = np.empty(shape, part.dtype)
    result[first] = part
    for region in others:
        result[region] = compute(region)
    return result


def part_of(array: np.ndarray, region: Region) -> np.ndarray:
    """What a region needs of an operand that is broadcast to the whole."""
    cuts = zip(array.shape, region[len(region) - array.ndim :], strict=True)
    kept: Region = tuple(cut if length > 1 else slice(None) for length, cut in cuts)
    return array[kept] if kept else array
