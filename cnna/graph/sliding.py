"""The windows of float maps, as strided views, for the operators' float results."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cnna.graph.pieces import Region, assembled
from cnna.graph.window import Pads, Window, tap_counts


def windows(x: np.ndarray, window: Window, fill: float, outputs: Region) -> np.ndarray:
    """For some output rows and columns: (samples, channels, *kernel, rows, columns).

    Only the part of the map that they read is padded.
    """
    reads, widths = [], []
    for axis, span in enumerate(outputs):
        start = span.start * window.stride[axis] - window.pads[axis]
        length = (span.stop - span.start - 1) * window.stride[axis] + window.extent(axis)
        first, end = (min(max(at, 0), x.shape[2 + axis]) for at in (start, start + length))
        before = min(max(-start, 0), length)
        reads.append(slice(first, end))
        widths.append((before, length - before - (end - first)))
    x = x[:, :, reads[0], reads[1]]
    if np.any(widths):
        x = np.pad(x, [(0, 0), (0, 0), *widths], constant_values=fill)
    extent = (window.extent(0), window.extent(1))
    view = np.lib.stride_tricks.sliding_window_view(x, extent, axis=(2, 3))
    (down, across), (apart_rows, apart_columns) = window.stride, window.dilation
    return view[:, :, ::down, ::across, ::apart_rows, ::apart_columns].transpose(0, 1, 4, 5, 2, 3)


def pooled(
    x: np.ndarray,
    window: Window,
    combine: np.ufunc,
    fill: float,
    dtype: type,
    finish: Callable[[np.ndarray, Region], np.ndarray] = lambda part, _: part,
) -> np.ndarray:
    """Each window's values, combined in `dtype`. `finish` gets each region of the result."""
    size = window.output_size(*x.shape[2:])

    def compute(region: Region) -> np.ndarray:
        taps = windows(x[region[:2]], window, fill, region[2:])
        if math.prod(window.kernel) > math.prod(size):
            return finish(combine.reduce(taps, axis=(2, 3), dtype=dtype), region)
        first, *others = np.ndindex(*window.kernel)
        result: np.ndarray = taps[:, :, first[0], first[1]].astype(dtype, order="C")
        for row, column in others:
            combine(result, taps[:, :, row, column], out=result)
        return finish(result, region)

    return assembled((*x.shape[:2], *size), compute, cost=math.prod(window.stride))


def averaged(x: np.ndarray, window: Window, counted_pads: Pads) -> np.ndarray:
    """The float32 mean of each window, in which only `counted_pads` of the padding count."""
    by_row, by_column = tap_counts(window, counted_pads, *x.shape[2:])

    def divided(sums: np.ndarray, region: Region) -> np.ndarray:
        return (sums / np.outer(by_row[region[2]], by_column[region[3]])).astype(np.float32)

    return pooled(x, window, np.add, 0, np.float64, divided)
