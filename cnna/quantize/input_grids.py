"""Inputs whose values lie evenly apart, as pixels do however they were normalised, stay exact."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cnna.graph import Format, Graph, floats
from cnna.graph.pieces import regions
from cnna.quantize.statistics import Statistics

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
    below, above = max(round(-values[0] / step), 0), max(round(values[-1] / step), 0)
    if abs(abs(values[0] / step) % 1 - 0.5) < _TOLERANCE and len(values) > levels / 2:
        # Every value would be a tie, and miss by half a step. Other steps miss by less.
        above, step = max(round(np.ptp(counts)) - below, 0), step * (1 + 1 / levels)
    if np.abs(counts - np.round(counts)).max() > _TOLERANCE or not 0 < below + above <= levels:
        return None
    # Spare levels make finer steps, as far as that leaves room for values that were not seen.
    finer = max(levels // (2 * (below + above)), 1)
    if below:  # signed pixels most often lie about their middle
        below = min(max((levels + 1) // 2, below * finer), levels - above * finer)
    return below * step / finer, (levels - below) * step / finer
