"""What the float graph's tensors hold on the calibration samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Graph, Layer, Weighted, floats
from cnna.graph.activation import by_channel
from cnna.graph.pieces import part_of, regions
from cnna.progress import Progress
from cnna.quantize.lowering import fixed_point_tensors

_ALL_BUT_CHANNELS = (0, 2, 3)
# The top bits of a float32 number its bin: 16 bins an octave, with no range to find first.
_BIN_SHIFT = 19
_BINS = 0x7F800000 >> _BIN_SHIFT
BIN_CENTRES = (
    ((np.arange(_BINS, dtype=np.uint32) << _BIN_SHIFT) + (1 << _BIN_SHIFT - 1))
    .view(np.float32)
    .astype(np.float64)
)


@dataclass
class Statistics:
    """One tensor's. The arrays have one entry for each channel, except for the histogram."""

    ends: np.ndarray  # two rows: the least value and the greatest
    runners_up: np.ndarray  # the same without the sample that gave each
    swings: np.ndarray  # the peak without bias and activation: what a dead channel could do
    totals: np.ndarray  # the same with the bias
    count: int  # values in each channel
    histogram: np.ndarray  # of magnitudes over `profile`, by BIN_CENTRES; only if asked for
    profile: np.ndarray

    @property
    def peaks(self) -> np.ndarray:
        return np.abs(self.ends).max(axis=0)

    @property
    def spans(self) -> np.ndarray:
        """From end to end, with zero between them."""
        return extents(self.ends).sum(axis=0)

    @property
    def reaches(self) -> np.ndarray:
        return np.maximum(self.peaks, self.swings)


def extents(ends: np.ndarray) -> np.ndarray:
    """How far each channel reaches below zero, and how far above."""
    return np.maximum(ends * [[-1], [1]], 0)


def collect(
    graph: Graph,
    samples: Sequence[np.ndarray],
    histograms: bool = False,
    profiles: Mapping[str, np.ndarray] | None = None,
) -> dict[str, Statistics]:
    """The statistics of every tensor that needs a scale, in the order in which they are made."""
    found = {}
    for name in fixed_point_tensors(graph):
        swings, totals = np.zeros((2, graph.shape(name)[0]))
        histogram = np.zeros(_BINS if histograms else 0)
        profile = profiles[name] if profiles else np.ones(len(swings))
        ends = np.full((2, len(swings)), [[np.inf], [-np.inf]])
        found[name] = Statistics(ends, ends, swings, totals, 0, histogram, profile)
    done = 0
    with Progress("calibrating", len(samples[0]), "samples") as progress:
        for feeds in floats.chunks(graph, samples):
            for name in feeds.keys() & found.keys():
                _record_swings(name, found[name], feeds[name])
                _record(found[name], feeds[name])
            for layer, values in floats.walk(graph, feeds):
                values[layer.output] = _observed(layer, values, found.get(layer.output))
            done += len(next(iter(feeds.values())))
            progress.update(done)
    return found


def _observed(
    layer: Layer, values: Mapping[str, np.ndarray], seen: Statistics | None
) -> np.ndarray:
    """The layer's output, which is added to what was `seen`."""
    if seen is None:
        return floats.run_layer(layer, values)
    if isinstance(layer, Weighted):
        y = layer.totals([values[name] for name in layer.inputs])
        _record_swings(layer.name, seen, y, layer.bias)
        layer.activation.apply(y)
    else:
        y = floats.run_layer(layer, values)
        _record_swings(layer.name, seen, y)
    _record(seen, y)
    return y


def _record_swings(
    layer: str, seen: Statistics, y: np.ndarray, bias: np.ndarray | float = 0.0
) -> None:
    ends = _ends(y)
    if not np.isfinite(ends).all():
        raise CnnaError(
            f"layer {layer!r} gives NaN or infinity on the calibration samples. Check its weights, "
            "and that the samples are scaled as in training."
        )
    seen.swings = np.maximum(seen.swings, np.abs(ends - bias).max(axis=0))
    seen.totals = np.maximum(seen.totals, np.abs(ends).max(axis=0))


def _record(seen: Statistics, y: np.ndarray) -> None:
    lows = np.sort([seen.ends[0], seen.runners_up[0], *y.min(axis=(2, 3))], axis=0)
    highs = np.sort([seen.ends[1], seen.runners_up[1], *y.max(axis=(2, 3))], axis=0)
    seen.ends, seen.runners_up = np.array([lows[0], highs[-1]]), np.array([lows[1], highs[-2]])
    seen.count += y[:, 0].size
    for region in regions(y.shape) if len(seen.histogram) else ():
        magnitudes = np.abs(y[region], order="C")
        magnitudes /= part_of(by_channel(seen.profile), region)
        bins = magnitudes.view(np.int32).ravel() >> _BIN_SHIFT
        seen.histogram += np.bincount(bins.astype(np.intp), minlength=_BINS)


def _ends(y: np.ndarray) -> np.ndarray:
    return np.array([y.min(axis=_ALL_BUT_CHANNELS), y.max(axis=_ALL_BUT_CHANNELS)], np.float64)
