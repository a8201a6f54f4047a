"""Choosing each tensor's scales."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from cnna.graph import Format, Graph
from cnna.graph.scaling import Absorbs, Follows, Real
from cnna.quantize.statistics import BIN_CENTRES, Statistics

HEADROOM = 3  # other photos drive ResNet-18's maps to 2.3 times the peak of eight
_STRAY = 64  # how far past its peak a sum may go before a smooth activation misjudges it
_FEW_VALUES = 1 << 14  # a maximum of fewer values says little about the next sample's


def is_narrow(fmt: Format) -> bool:
    """Whether bits are too few to spend on headroom, so that outliers are clipped instead."""
    return fmt.bits <= 10


def has_zero_points(fmt: Format, first_core: bool) -> bool:
    return any(fmt.zero_point_range) and not first_core


@dataclass(frozen=True)
class Scales:
    """By tensor, with an entry for each channel. Those that a layer only copies are left out.

    A few tensors have `floors`, below which their layer's integers would not hold its terms.
    A tensor without `zero_points` has 0, and the `wide` ones have 16 bits.
    """

    own: dict[str, np.ndarray]
    floors: dict[str, np.ndarray]
    zero_points: dict[str, np.ndarray] = field(default_factory=dict)
    wide: frozenset[str] = frozenset()


def choose_scales(
    graph: Graph,
    statistics: Mapping[str, Statistics],
    fmt: Format,
    intervals: Mapping[str, np.ndarray] | None = None,
    wide: Collection[str] = (),
) -> Scales:
    """A tensor's integers cover its interval, or without one a range either side of zero."""
    producers = {layer.output: layer for layer in graph.layers}
    chosen, steps = Scales({}, {}, {}, frozenset(wide)), dict[str, np.ndarray]()
    intervals, levels = dict(intervals or {}), fmt.highest - fmt.lowest
    for name, seen in statistics.items():
        layer, own_format = producers.get(name), fmt.wide if name in wide else fmt
        rule, unit = layer.scale_rule if layer else Real(math.inf), own_format.step(1.0)
        if not isinstance(rule, Absorbs | Follows | Real):
            raise TypeError(f"the layer that makes {name!r} has {rule} as its rule for scales")
        sources = layer.inputs if layer and layer.is_integer else ()
        if isinstance(rule, Follows) and rule.copies:
            steps[name] = rule.largest([steps[source] for source in sources])
            if not intervals:
                continue
            joined = np.concatenate([intervals[source] for source in sources], axis=1)
            drawn = joined[:, rule.sources(joined.shape[1])]
            intervals[name] = drawn.max(axis=1)
            if not np.ptp(drawn, axis=1).any():  # or else no one source covers the others
                continue
        if name in intervals:
            scales = intervals[name].sum(axis=0) / levels / unit
        else:
            ranges = widest_range(seen, layer is None, own_format) * seen.profile
            whole = (1 << own_format.fraction_bits) / own_format.highest
            scales = np.minimum(ranges, rule.bound or ranges) * whole
        if isinstance(rule, Absorbs) and rule.least_steps:
            least = rule.least_steps([steps[one] for one in sources], seen.totals * _STRAY, fmt)
            chosen.floors[name] = least / unit
            scales = np.maximum(scales, chosen.floors[name])
        chosen.own[name], steps[name] = scales, scales * unit
        if name in intervals:
            below = np.round(intervals[name][0] / steps[name])
            chosen.zero_points[name] = below.astype(np.int64) + fmt.lowest
            intervals[name] = np.array([below, levels - below]) * steps[name]
    return chosen


def widest_range(seen: Statistics, is_input: bool, fmt: Format) -> float:
    """The value that the format's largest integer stands for, where the profile is 1."""
    peak = float((seen.peaks / seen.profile).max())
    if peak == 0:
        wanted = float(seen.swings.max()) or 1.0
    elif is_narrow(fmt):
        wanted = _least_error_range(seen.histogram, peak, fmt)
    else:
        few = seen.count * len(seen.peaks) < _FEW_VALUES
        wanted = peak * (HEADROOM + few)
        if is_input:
            # Inputs stray less, and a power of two as the step keeps whole numbers exact.
            wanted = 2.0 ** math.ceil(math.log2(wanted / 2 / fmt.highest)) * fmt.highest
    return wanted


def _least_error_range(histogram: np.ndarray, peak: float, fmt: Format) -> float:
    """The range with the least squared error from rounding and clipping together."""
    used = np.flatnonzero(histogram)
    values, counts = np.minimum(BIN_CENTRES[used], peak), histogram[used]
    ranges = peak * 2.0 ** (-np.arange(160)[:, None] / 16)
    rounding = np.minimum(values**2, (ranges / fmt.highest) ** 2 / 12)
    errors = np.where(values > ranges, (values - ranges) ** 2, 0) + rounding
    return float(ranges[np.argmin(errors @ counts), 0])
