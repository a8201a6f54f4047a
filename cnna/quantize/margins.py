"""How far each tensor's channels should reach past their calibrated ends, or stop short of them.

Both are chosen for the least error from clipping and rounding together. For the margin, every
sample is judged against the ends that the other samples gave, as a new sample would be.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from cnna.graph import Format, Graph, floats
from cnna.graph.activation import by_channel
from cnna.graph.fixed import Term
from cnna.graph.pieces import regions
from cnna.progress import Progress
from cnna.quantize.statistics import Statistics, extents

_BINS_IN_SPAN = 32
_LEAST_BIN = 2 - _BINS_IN_SPAN
_EDGES = np.arange(_LEAST_BIN, _BINS_IN_SPAN + 1) / _BINS_IN_SPAN  # the upper one of each bin
_CLIPPING = np.maximum(_EDGES[:, None] - 0.5 / _BINS_IN_SPAN - _EDGES, 0) ** 2  # by bin and edge
_WITHIN = _EDGES <= 0
_BEYOND = (0, 1 / 32, 1 / 16, 1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1)
_LEVELLING = (0, 0.25, 0.5, 0.75, 1)
_LEAST_SPAN = 1e-30  # whose bins float32 can still count
_DECISIVE = 0.5  # outliers are cut off only where that leaves this share of a channel's error


@dataclass(frozen=True, eq=False)
class Margins:
    """Below and above, in units of each channel's span.

    The tensor's channels share the first two, as `widened` takes them. `short` has a column for
    each channel, which is 0 unless a few outliers are to be cut off.
    """

    beyond: np.ndarray
    levelling: np.ndarray
    short: np.ndarray

    def cut(self, interval: np.ndarray, seen: Statistics) -> np.ndarray:
        """The interval without the outliers."""
        without = extents(seen.ends) + self.short * seen.spans
        return np.where(self.short < 0, without, interval)


def choose_margins(
    graph: Graph,
    samples: Sequence[np.ndarray],
    statistics: Mapping[str, Statistics],
    importances: Mapping[str, np.ndarray],
    fmt: Format,
) -> dict[str, Margins]:
    """For each tensor in `importances`."""
    tallies = {name: _Tally(statistics[name]) for name in importances}
    done = 0
    with Progress("choosing ranges", len(samples[0]), "samples") as progress:
        for feeds in floats.chunks(graph, samples):
            for name, y in floats.tensors(graph, feeds):
                if name in tallies:
                    tallies[name].add(y)
            done += len(y)
            progress.update(done)
    return {name: tally.margins(importances[name], fmt) for name, tally in tallies.items()}


def widened(interval: np.ndarray, beyond: Term, levelling: Term) -> np.ndarray:
    """Each end goes `beyond` by a share of the span, and then towards the tensor's furthest end.

    `levelling` is the share of that way in decibels. It serves channels that fire rarely.
    """
    wider = interval + beyond * interval.sum(axis=0)
    furthest = np.maximum(interval.max(axis=1, keepdims=True), wider)
    return wider ** (1 - levelling) * furthest**levelling


class _Tally:
    """Histograms by side and channel, of how far values lie past an end."""

    def __init__(self, seen: Statistics) -> None:
        self._seen, self._is_signed = seen, bool(seen.ends.min() < 0)
        self._spans = np.where(seen.spans > _LEAST_SPAN, seen.spans, np.inf)
        self._past_all, self._past_others = np.zeros((2, *seen.ends.shape, len(_EDGES)))

    def add(self, y: np.ndarray) -> None:
        seen = self._seen
        for side in (0, 1) if self._is_signed else (1,):
            gains = (-1, 1)[side] * _BINS_IN_SPAN / self._spans
            for at in regions(y.shape, cost=4):
                bins = y[at] - by_channel(seen.ends[side, at[1]])
                bins *= by_channel(gains[at[1]])
                self._past_all[side, at[1]] += _histograms(bins)
            if np.isinf(seen.runners_up[side]).any():  # a single sample has no others
                continue
            leads = (y.min, y.max)[side](axis=(2, 3)) == seen.ends[side]
            for at in regions(y.shape, cost=4):
                samples, channels = np.nonzero(leads[at[:2]])
                maps, channels = y[at][samples, channels][None], channels + (at[1].start or 0)
                bins = maps - by_channel(seen.runners_up[side, channels])
                bins *= by_channel(gains[channels])
                np.add.at(self._past_others[side], channels, _histograms(bins))

    def margins(self, importance: np.ndarray, fmt: Format) -> Margins:
        rounding = self._seen.count / 12 / (fmt.highest - fmt.lowest) ** 2
        clipping = self._past_others @ _CLIPPING[:, _EDGES >= 0]
        choices = np.array(list(product(_BEYOND, _LEVELLING)))
        errors = [self._errors(clipping, rounding, *choice) @ importance for choice in choices]
        beyond, levelling = choices[np.argmin(errors, axis=0)].T[..., None]

        cuts = self._past_all @ _CLIPPING[:, _WITHIN] + rounding * (1 + _EDGES[_WITHIN]) ** 2
        cuts[0, ..., :-1] += 0 if self._is_signed else np.inf
        decisive = (cuts.min(axis=2) < _DECISIVE * rounding) & np.isfinite(self._spans)
        return Margins(beyond, levelling, np.where(decisive, _EDGES[cuts.argmin(axis=2)], 0))

    def _errors(
        self, clipping: np.ndarray, rounding: float, beyond: float, levelling: float
    ) -> np.ndarray:
        """By side and channel. `clipping` has the error for each bin that the end moves out."""
        own, others = extents(self._seen.ends), extents(self._seen.runners_up)
        moved = (widened(others, beyond, levelling) - others) / self._spans * _BINS_IN_SPAN
        bins = np.round(moved).clip(0, _BINS_IN_SPAN).astype(np.intp)
        widths = (widened(own, beyond, levelling) + own[::-1]) / self._spans
        return np.take_along_axis(clipping, bins[..., None], 2)[..., 0] + rounding * widths**2


def _histograms(bins: np.ndarray) -> np.ndarray:
    """One for each channel of these maps, whose values are in units of a bin."""
    np.ceil(np.clip(bins, _LEAST_BIN, _BINS_IN_SPAN, out=bins), out=bins)
    numbers = bins.astype(np.intp)
    numbers += np.arange(bins.shape[1])[:, None, None] * len(_EDGES) - _LEAST_BIN
    counts = np.bincount(numbers.ravel("K"), minlength=bins.shape[1] * len(_EDGES))
    return counts.reshape(-1, len(_EDGES))
