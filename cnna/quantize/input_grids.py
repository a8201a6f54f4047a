"""Inputs whose values lie evenly apart, as pixels do however they were normalised, stay exact."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cnna.graph import Format, Graph, floats
from cnna.graph.pieces import regions
from cnna.quantize.statistics import Statistics, extents

_TELLING_VALUES = 1 << 10  # fewer, in a channel, could lie evenly by chance
_TOLERANCE = 0.01  # of a step


def grid_interval(
    graph: Graph, name: str, samples: Sequence[np.ndarray], seen: Statistics, fmt: Format
) -> np.ndarray | None:
    """The interval whose steps meet all the input's values, if the format has enough for that."""
    levels, channels = fmt.highest - fmt.lowest, len(seen.spans)
    apart = channels if seen.count >= _TELLING_VALUES else 1
    if seen.count * channels < _TELLING_VALUES:
        return None
    found = [np.zeros(0, np.float32)] * apart
    for feeds in floats.chunks(graph, samples):
        for at in regions(feeds[name].shape):
            parts = np.moveaxis(feeds[name][at], 1, 0)
            for channel, part in zip(range(channels)[at[1]], parts, strict=True):
                found[channel % apart] = values = np.union1d(found[channel % apart], part)
                if len(values) > levels + 1:
                    return None
    intervals = [_interval(values.astype(float), levels) for values in found]
    if None in intervals:
        return None
    return np.broadcast_to(np.transpose(np.array(intervals)), (2, channels)).copy()


def _interval(values: np.ndarray, levels: int) -> tuple[float, float] | None:
    if len(values) < 2:
        return None
    step = np.ptp(values) / np.round(np.ptp(values) / np.diff(values).min())
    counts = (values - values[0]) / step
    if np.abs(counts - np.round(counts)).max() > _TOLERANCE:
        return None
    ends = extents(values[[0, -1], None]).ravel()
    # Spare levels make finer steps, as far as that leaves room for values that were not seen.
    step /= max(levels // max(2 * round(ends.sum() / step), 1), 1)
    if abs(ends[0] / step % 1 - 0.5) < _TOLERANCE:
        step *= 1 + 1 / levels  # or else every value would be a tie, and miss by half a step
    below, above = np.round(ends / step)
    if below + above > levels:
        return None
    if values[0] < 0:  # signed pixels most often lie about their middle
        below = min(max((levels + 1) // 2, below), levels - above)
    return below * step, (levels - below) * step
