"""Quantizing a float graph without training, from sample inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cnna.graph import Format, Graph
from cnna.quantize.fitting import fit
from cnna.quantize.intervals import choose_intervals
from cnna.quantize.lowering import lower, may_be_wide, typed
from cnna.quantize.profiles import choose_profiles
from cnna.quantize.scales import Scales, choose_scales, has_zero_points, is_narrow
from cnna.quantize.statistics import Statistics, collect

_FEW_WEIGHT_BITS = 12


@dataclass(frozen=True, eq=False)
class Calibration:
    graph: Graph
    format: Format
    scales: Scales
    statistics: dict[str, Statistics]
    samples: Sequence[np.ndarray]

    def corrected(self) -> Graph:
        """The graph to round. Where weights have few bits, it is fitted to the samples."""
        bits = (layer.weight_bits or self.format.bits for layer in self.graph.weighted_layers)
        if all(own > _FEW_WEIGHT_BITS for own in bits):
            return self.graph
        scales = self.scales
        graph = typed(self.graph, self.format, scales.own, scales.zero_points, scales.wide)
        return replace(self.graph, layers=fit(graph, self.samples))

    def quantized(self, fitted: bool = True) -> Graph:
        graph, scales = self.corrected() if fitted else self.graph, self.scales
        return lower(graph, self.format, scales.own, scales.zero_points, scales.wide)


def calibrate(
    graph: Graph,
    samples: Sequence[np.ndarray],
    fmt: Format,
    by_channel: bool = True,
    first_core: bool = False,
) -> Calibration:
    """`samples` has one array for each input, in the source model's layout.

    For the `first_core` there are no zero points and no wide tensors.
    """
    statistics = collect(graph, samples, histograms=is_narrow(fmt) and not by_channel)
    intervals, wide = None, list[str]()
    if by_channel and has_zero_points(fmt, first_core):
        wide = may_be_wide(graph)
        intervals = choose_intervals(graph, samples, statistics, fmt, wide)
    if by_channel:
        symmetric = fmt if intervals is None else fmt.wide
        profiles = choose_profiles(graph, statistics, symmetric)
        if is_narrow(symmetric):
            statistics = collect(graph, samples, histograms=True, profiles=profiles)
        else:
            statistics = {n: replace(seen, profile=profiles[n]) for n, seen in statistics.items()}
    scales = choose_scales(graph, statistics, fmt, intervals, wide)
    return Calibration(graph, fmt, scales, statistics, samples)
