"""Quantizing a float graph without training, from sample inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cnna.graph import Format, Graph, Layer, Weighted
from cnna.quantize.lowering import lower, typed
from cnna.quantize.profiles import choose_profiles
from cnna.quantize.scales import Scales, choose_scales, is_narrow
from cnna.quantize.statistics import Statistics, collect


@dataclass(frozen=True, eq=False)
class Calibration:
    graph: Graph
    format: Format
    scales: Scales
    statistics: dict[str, Statistics]

    def corrected(self) -> Graph:
        """The graph to round: in a narrow format, its biases make up for the weights' rounding."""
        if not is_narrow(self.format):
            return self.graph
        signature = typed(self.graph, self.format, self.scales.own).signature

        def correct(layer: Layer) -> Layer:
            if not isinstance(layer, Weighted):
                return layer
            shift = layer.rounding_shift(signature(layer), self.statistics[layer.inputs[0]].means)
            return replace(layer, bias=layer.bias + shift)

        return replace(self.graph, layers=tuple(map(correct, self.graph.layers)))

    def quantized(self, fitted: bool = True) -> Graph:
        return lower(self.corrected() if fitted else self.graph, self.format, self.scales.own)


def calibrate(
    graph: Graph,
    samples: Sequence[np.ndarray],
    fmt: Format,
    by_channel: bool = True,
    first_core: bool = False,
) -> Calibration:
    """`samples` has one array for each input, in the source model's layout."""
    statistics = collect(graph, samples, histograms=is_narrow(fmt) and not by_channel)
    if by_channel:
        profiles = choose_profiles(graph, statistics, fmt)
        if is_narrow(fmt):
            statistics = collect(graph, samples, histograms=True, profiles=profiles)
        else:
            statistics = {n: replace(seen, profile=profiles[n]) for n, seen in statistics.items()}
    return Calibration(graph, fmt, choose_scales(graph, statistics, fmt), statistics)
