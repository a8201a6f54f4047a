"""How far each tensor's channels should reach past their calibrated ends, or stop short of them.

Every sample is judged against the ends that the other samples gave, as a new sample would be. The
margins with the least error from clipping and rounding together are taken.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cnna.graph import Format, Graph, floats
from cnna.graph.pieces import regions
from cnna.progress import Progress
from cnna.quantize.statistics import Statistics

_BINS_IN_SPAN = 32
_LEAST_BIN = -_BINS_IN_SPAN // 2
_MARGINS = np.arange(_LEAST_BIN, _BINS_IN_SPAN + 1) / _BINS_IN_SPAN  # each is a bin's upper edge
_EXCESSES = _MARGINS - 0.5 / _BINS_IN_SPAN


def choose_margins(
    graph: Graph,
    samples: Sequence[np.ndarray],
    statistics: Mapping[str, Statistics],
    importances: Mapping[str, np.ndarray],
    fmt: Format,
) -> dict[str, np.ndarray]:
    """For each tensor in `importances`: below and above, as shares of a channel's span."""
    counts = {name: np.zeros((2, len(_MARGINS))) for name in importances}
    done = 0
    with Progress("choosing ranges", len(samples[0]), "samples") as progress:
        for feeds in floats.chunks(graph, samples) if len(samples[0]) > 1 else ():
            for name, y in floats.tensors(graph, feeds):
                if name in counts:
                    counts[name] += _excesses(y, statistics[name], importances[name])
            done += len(y)
            progress.update(done)
    return {
        name: _least_error(found, statistics[name].count * importances[name].sum(), fmt)
        for name, found in counts.items()
    }


def _excesses(y: np.ndarray, seen: Statistics, importance: np.ndarray) -> np.ndarray:
    """Histograms of how far values lie below and above all those of the other samples."""
    counts = np.zeros((2, len(_MARGINS)))
    bins_in_unit = _BINS_IN_SPAN / np.where(seen.spans > 0, seen.spans, np.inf)
    for side, sign in ((0, -1), (1, 1)) if seen.ends.min() < 0 else ((1, 1),):
        own = (y.min, y.max)[side](axis=(2, 3))
        ends = np.where(own == seen.ends[side], seen.runners_up[side], seen.ends[side])
        for at in regions(y.shape):
            part = ends[at[:2]].astype(np.float32)
            bins = y[at].reshape(*part.shape, -1) - part[..., None]
            bins *= (sign * bins_in_unit[at[1], None]).astype(np.float32)
            near = np.flatnonzero(bins > _LEAST_BIN)
            numbers = np.ceil(bins.ravel()[near]).clip(max=_BINS_IN_SPAN).astype(np.intp)
            weights = importance[at[1]][near // bins.shape[2] % bins.shape[1]]
            counts[side] += np.bincount(numbers - _LEAST_BIN, weights, len(_MARGINS))
    return counts


def _least_error(counts: np.ndarray, values: float, fmt: Format) -> np.ndarray:
    if not counts.any():
        return np.zeros(2)
    below, above = counts @ np.maximum(_EXCESSES[:, None] - _MARGINS, 0) ** 2
    spans = 1 + _MARGINS[:, None] * counts[0].any() + _MARGINS
    rounding = values * (spans / (fmt.highest - fmt.lowest)) ** 2 / 12
    errors = below[:, None] + above + rounding
    return _MARGINS[list(np.unravel_index(np.argmin(errors), errors.shape))]
