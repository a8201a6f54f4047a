"""Host operators that move, pad or resample values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from cnna.graph.pieces import assembled
from cnna.ops.host.layer import Array, along, everything, function, sample_axes

_MAX_VALUES = 1 << 31  # keeps a damaged attribute from asking for all of memory
_unbounded = partial(function, bound=math.inf)
_move = partial(_unbounded, span=everything, moves=True)


@_unbounded("concat", summary="operands joined along any axis", span=along)
def _concatenate(*operands: Array, axes: Sequence[int]) -> Array:
    (axis,) = sample_axes(operands[0], axes)
    return np.concatenate(operands, axis)


@_unbounded("split", summary="chosen channels of its operands", span=lambda attributes: (0,))
def _split(*operands: Array, channels: Array) -> Array:
    if not 0 <= channels.min() <= channels.max() < sum(x.shape[1] for x in operands):
        raise ValueError("it reads outside its input")
    return np.concatenate(operands, 1)[:, channels]


def _padded_axes(attributes: Mapping[str, Any]) -> Iterable[int]:
    return np.flatnonzero(np.add(attributes["before"], attributes["after"])).tolist()


@_unbounded("pad", summary="a constant, reflected, edge or wrapped border", span=_padded_axes)
def _pad(
    x: Array, *, before: Sequence[int], after: Sequence[int], mode: str, value: Array | None = None
) -> Array:
    widths = [(0, 0), *zip(before, after, strict=True)]
    if value is not None:
        return np.pad(x, widths, constant_values=value.item())
    return np.pad(x, widths, mode)  # type: ignore[call-overload]


@_move("gather", summary="values at constant places")
def _gather(x: Array, *, indices: Array) -> Array:
    """Each output value is the one at that place in the flattened sample."""
    size = math.prod(x.shape[1:])
    if indices.dtype.kind != "i" or indices.min() < 0 or indices.max() >= size:
        raise ValueError("it reads outside its input")
    flat = x.reshape(len(x), size)
    return assembled(
        (len(x), *indices.shape),
        lambda at: np.take(flat[at[0]], indices[at[1:]].astype(np.intp, copy=False), axis=1),
    )


@_move("slice", "repeat", "pixel_shuffle", summary="values at the places of a loop nest")
@_move("reshape", "transpose", summary="the same values in another shape or order", permutes=True)
def _strided(
    x: Array, *, start: int, counts: Sequence[int], strides: Sequence[int], shape: Sequence[int]
) -> Array:
    """A gather whose places are a loop nest, which is all that most changes of shape need."""
    if not all(isinstance(number, int | np.integer) for number in (start, *counts, *strides)):
        raise ValueError("its places are not whole numbers")
    if min(counts, default=1) < 1 or math.prod(counts) >= _MAX_VALUES:
        raise ValueError(f"{list(counts)} are not possible counts")
    size = math.prod(x.shape[1:])
    reaches = [(int(n) - 1) * int(stride) for n, stride in zip(counts, strides, strict=True)]
    first, last = (start + sum(end(reach, 0) for reach in reaches) for end in (min, max))
    if first < 0 or last >= size:  # nothing else keeps the view below within its array
        raise ValueError("it reads outside its input")
    flat = x.reshape(len(x), size)[:, start:]
    steps = (flat.strides[0], *(stride * flat.strides[1] for stride in strides))
    nest = np.lib.stride_tricks.as_strided(flat, (len(x), *counts), steps, writeable=False)
    return nest.copy().reshape(len(x), *np.broadcast_to(0, counts).reshape(shape).shape)


@_unbounded("resize", summary="nearest or linear resampling by any factor", span=along)
def _resize(x: Array, *, axes: Sequence[int], **tables: Array) -> Array:
    """Along each axis, an output is a weighted sum of a few inputs: `taps0`, `weights0`, ..."""
    for number, axis in enumerate(sample_axes(x, axes)):
        taps, weights = tables[f"taps{number}"], tables[f"weights{number}"]
        if taps.ndim != 2 or taps.min() < 0 or taps.max() >= x.shape[axis]:
            raise ValueError("it reads outside its input")
        trailing = (1,) * (x.ndim - 1 - axis)
        terms = (
            np.take(x, tap.astype(np.intp), axis) * weight.reshape(-1, *trailing)
            for tap, weight in zip(taps.T, weights.T, strict=True)
        )
        x = reduce(np.add, terms)
    return x
