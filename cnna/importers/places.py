"""Reading index arrays.

An index array says, for each value of a tensor as its framework sees it, where that value lies in
a stored tensor (flattened). Reshapes, transposes and slices only change the index array. These
functions recognise what the result amounts to, however the framework spelt it.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence

import numpy as np

from cnna.graph import Pair, Shape, limits
from cnna.graph.pieces import blocks, how_many, regions
from cnna.importers.imported import Unsupported

# For each axis of a stored tensor, the framework's axes that are merged into it.
Layout = tuple[tuple[int, ...], ...]
_MAX_UPDATES = 32  # of one place in a scatter; each takes a layer


class _Ramp:
    """The numbers 0, 1, 2 and so on, kept only while some index array is a view of them."""

    def __init__(self) -> None:
        self._numbers: Callable[[], np.ndarray | None] = lambda: None

    def first(self, count: int) -> np.ndarray:
        numbers = self._numbers()
        if numbers is None or len(numbers) < count:
            grown = 0 if numbers is None else min(len(numbers) * 5 // 4, limits.MAX_TENSOR_VALUES)
            numbers = np.arange(max(count, grown), dtype=np.int32)
            numbers.flags.writeable = False
            self._numbers = weakref.ref(numbers)
        return numbers[:count]


_RAMP = _Ramp()


def in_order(shape: Sequence[int]) -> np.ndarray:
    """Read-only. All share their memory, or a model would take that of all its maps at once."""
    return _RAMP.first(math.prod(shape)).reshape(shape)


def equal(a: np.ndarray, b: np.ndarray) -> bool:
    if a.__array_interface__ == b.__array_interface__:
        return True
    return a.shape == b.shape and all(np.array_equal(a[at], b[at]) for at in regions(a.shape))


def is_whole(index: np.ndarray, stored: Shape) -> bool:
    """Whether this is the stored tensor itself."""
    return index.shape == stored and equal(index, in_order(stored))


def port_axes(index: np.ndarray, stored: Shape) -> tuple[int, ...] | None:
    """The transposition that puts `index` in the stored order, if there is one."""
    if index.size != math.prod(stored):
        return None
    long = [axis for axis, size in enumerate(index.shape) if size > 1]
    by_stride = iter(sorted(long, key=lambda axis: -int(_line(index, axis)[1])))
    axes = tuple(next(by_stride) if axis in long else axis for axis in range(index.ndim))
    moved = index.transpose(axes)
    return axes if is_whole(moved, moved.shape) else None


def channel_picks(index: np.ndarray, stored: Shape) -> tuple[np.ndarray, Pair] | None:
    """The channels picked and the repeats along rows and columns, if `index` is no more."""
    if len(stored) != 3 or index.ndim != 3:
        return None
    _, rows, columns = stored
    if index.shape[1] % rows or index.shape[2] % columns:
        return None
    factor = (index.shape[1] // rows, index.shape[2] // columns)
    channels = index[:, 0, 0] // (rows * columns)
    for at in regions(index.shape):
        row, column = (np.arange(cut.start, cut.stop, dtype=np.int32) for cut in at[1:])
        plane = row[:, None] // factor[0] * columns + column // factor[1]
        if not np.array_equal(index[at], channels[at[0], None, None] * (rows * columns) + plane):
            return None
    return channels.astype(np.int64), factor


def loop_nest(index: np.ndarray) -> tuple[list[int], list[int]] | None:
    """The counts and strides, outermost first, of nested loops that give `index`, if any do."""
    counts: list[int] = []
    strides: list[int] = []
    starts = index.ravel()
    while len(starts) > 1:
        count, stride = len(starts), int(starts[1] - starts[0])
        for part in blocks(len(starts) - 1, how_many(1)):
            breaks = np.flatnonzero(np.diff(starts[part.start : part.stop + 1]) != stride)
            count = int(np.gcd.reduce(breaks + part.start + 1, initial=count))
            if count == 1:
                return None
        counts.insert(0, count)
        strides.insert(0, stride)
        starts = starts[::count]
    return counts, strides


def inverse(index: np.ndarray) -> np.ndarray:
    """For each stored place, where it lies in the flattened `index`, which holds each once."""
    found, numbers = np.zeros(index.size, np.int32), in_order(index.shape)
    for at in regions(index.shape):
        found[index[at]] = numbers[at]
    return found


def scatter_rounds(indices: np.ndarray, shape: Sequence[int]) -> list[np.ndarray]:
    """A scatter into a tensor of `shape`, as rounds that each update a place at most once.

    A round has, for each place, the number of its update among the flattened ones, or else -1.
    """
    targets = in_order(shape)[tuple(np.moveaxis(indices, -1, 0))].ravel()
    if np.bincount(targets, minlength=1).max() > _MAX_UPDATES:
        raise Unsupported(f"it updates one value over {_MAX_UPDATES} times. Use a sum instead")
    rounds, waiting = [], np.arange(len(targets))
    while len(waiting):
        hit, first = np.unique(targets[waiting], return_index=True)
        rounds.append(np.full(shape, -1))
        rounds[-1].flat[hit], waiting = waiting[first], np.delete(waiting, first)
    return rounds


def natural_layout(index: np.ndarray, stored: Shape, alone: Sequence[int] = ()) -> Layout:
    """The layout nearest to the stored one in which each axis in `alone` is merged with no other.

    It has three axes, unless `alone` rules that out.
    """
    groups: list[list[int]] = [[], [], []]
    long = [axis for axis, size in enumerate(index.shape) if size > 1]
    undecided = [axis for axis in alone if axis not in long]
    plane, columns = math.prod(stored[1:]), stored[-1]
    for axis in long:
        line = _line(index, axis)
        moves = [
            np.ptp(part) > 0 for part in (line // plane, line % plane // columns, line % columns)
        ]
        if not any(moves):
            undecided.append(axis)
        elif (moves[1] and moves[2]) or (moves[0] and len(long) == 1):  # a flattened map
            groups[0].append(axis)
        else:
            groups[2 if moves[2] else int(moves[1])].append(axis)
    for axis in sorted(undecided):
        choices = [*groups[1:], groups[0]] if axis in long else groups  # repeats are for upsampling
        next((group for group in choices if not group), groups[2]).append(axis)
    if any(len(group) > 1 and axis in group for group in groups for axis in alone):
        groups = [[axis] for group in groups for axis in group]
        if len(groups) == 2:
            groups.insert(1, [])
    return tuple(map(tuple, groups))


def arrange(array: np.ndarray, layout: Layout) -> np.ndarray:
    """An array with the framework's axes, as it is stored."""
    return array.transpose(_order(layout, array.ndim)).reshape(stored_shape(array.shape, layout))


def index_of(shape: Shape, layout: Layout) -> np.ndarray:
    """The index array of a tensor that is stored in this layout."""
    return unarranged(in_order([math.prod(shape)]), shape, layout)


def unarranged(stored: np.ndarray, shape: Shape, layout: Layout) -> np.ndarray:
    """The inverse of `arrange`."""
    order = _order(layout, len(shape))
    return stored.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def stored_shape(shape: Shape, layout: Layout) -> Shape:
    return tuple(math.prod(shape[axis] for axis in group) for group in layout)


def broadcastable(array: np.ndarray, shape: Shape, layout: Layout) -> np.ndarray:
    """An array that broadcasts to `shape`, arranged to broadcast to the stored shape."""
    array = array.reshape((1,) * (len(shape) - array.ndim) + array.shape)
    sizes = list(array.shape)
    for group in layout:
        if any(sizes[axis] > 1 for axis in group):
            for axis in group:
                sizes[axis] = shape[axis]
    return arrange(np.broadcast_to(array, sizes), layout)


def _order(layout: Layout, rank: int) -> list[int]:
    placed = [axis for group in layout for axis in group]
    return [axis for axis in range(rank) if axis not in placed] + placed


def _line(index: np.ndarray, axis: int) -> np.ndarray:
    return index[tuple(slice(None) if other == axis else 0 for other in range(index.ndim))]
