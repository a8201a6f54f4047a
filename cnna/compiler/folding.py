"""Chooses how many kernel taps to fold into the channels of an input that is too thin."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from cnna.compiler import tiling
from cnna.compiler.layout import Fold
from cnna.costs.formula import Work
from cnna.costs.units import UnitCosts
from cnna.graph import Graph, Layer, Pair, Window
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.integers import ceil_div

# A folded input is larger, and the host writes it: each byte costs about this many DRAM reads.
_HOST_BYTE_COST = 2
# Unless the core reads the pixels, the host looks each byte up. This is about a Cortex-A53's time.
_HOST_LOOKUP_CYCLES = 2
_MOST_FOLDED_PLANES = 16
_MOST_PIXELS_ACROSS = 1 << 14  # well within what a LOAD counts to


def best_fold(
    layer: Layer, window: Window, pool: Pair, weight_bits: int, graph: Graph, config: Config
) -> Fold | None:
    """Or None, where the layer is fastest with its first input as it is."""
    channels, *size = graph.tensors[layer.inputs[0]].shape
    outputs, rows, columns = graph.tensors[layer.output].shape
    if channels >= config.in_lanes:
        return None

    def cycles(window: Window, source_size: Pair, planes: int) -> float:
        work = Work(
            source_size=source_size,
            source_planes=(planes,),
            size=(rows // pool[0], columns // pool[1]),
            target_planes=ceil_div(outputs, config.in_lanes),
            contiguous_rows=(True, True),
            window=window,
            pool=pool,
            lanewise=False,
            has_weights=True,
            has_residual=len(layer.inputs) > 1,
            repeats=1,
            weight_bits=weight_bits,
        )
        return tiling.choose(work, config)[1]

    def with_host(window: Window, source_size: Pair, planes: int) -> float:
        written = planes * source_size[0] * source_size[1] * config.word_bytes
        host: float = UnitCosts(config).dram_cycles(_HOST_BYTE_COST * written)
        return cycles(window, source_size, planes) + host

    zero_points = tuple(graph.tensors[layer.inputs[0]].zero_points.tolist())
    unfolded = Fold(window, (1, 1), (rows, columns), zero_points)
    most = _MOST_FOLDED_PLANES * config.in_lanes // channels
    best, least = None, with_host(window, (size[0], size[1]), 1)
    for factors in product(*(_factors(window, axis, most) for axis in (0, 1))):
        if 1 < factors[0] * factors[1] <= most:
            fold = replace(unfolded, factors=(factors[0], factors[1]))
            planes = ceil_div(channels * factors[0] * factors[1], config.in_lanes)
            if (cost := with_host(fold.folded_window, fold.folded_size, planes)) < least:
                best, least = fold, cost
    least += _HOST_LOOKUP_CYCLES * channels * size[0] * size[1]
    for fold in _of_pixels(layer, unfolded, graph, config):
        if (cost := cycles(fold.folded_window, fold.folded_size, 1)) < least:
            best, least = fold, cost
    return best


def _of_pixels(layer: Layer, unfolded: Fold, graph: Graph, config: Config) -> Iterator[Fold]:
    """Those that the core can make of a frame: of neighbours in a row, for its only reader."""
    picture, name, window = graph.picture, layer.inputs[0], unfolded.window
    if not (picture and picture.tensor == name and len(picture.levels) == isa.PIXEL_BYTES):
        return
    if graph.count_readers()[name] != 1:
        return
    most = config.window_pixels if window.dilation[1] == 1 else min(config.window_pixels, 1)
    for across in _factors(window, 1, most):
        fold = replace(unfolded, factors=(1, across), of_pixels=True, reversed=picture.reversed)
        if fold.steps[1] <= isa.LONGEST_PIXEL_STEP and fold.reach[1] <= _MOST_PIXELS_ACROSS:
            yield fold


def _factors(window: Window, axis: int, most: int) -> list[int]:
    """Of the factors that leave as many taps, only the smallest is worth trying."""
    factors = reversed([f for f in Fold.possible_factors(window, axis) if f <= most])
    return sorted({ceil_div(window.kernel[axis], f): f for f in factors}.values())
