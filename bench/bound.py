"""The fewest cycles in which an array and a DRAM could run a network, one layer after another.

Each layer takes the longest of its times in the array, in the drain, in DRAM and on the weights'
ports. No lane is idle, and nothing waits for a latency or is loaded twice.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from cnna.compiler import Compilation
from cnna.compiler.schedule import Job, Start
from cnna.graph import Graph, Layer
from cnna.hardware.config import Config
from cnna.ops import AveragePool, Conv, MaxPool


class Bounds(NamedTuple):
    """In cycles for one sample: if each map goes to DRAM and back once, and if none does."""

    with_maps: float
    weights_only: float


def bounds(graph: Graph, config: Config, batch: int = 1, taps: int | None = None) -> Bounds:
    """Lane-wise work does `taps` in a cycle, for each lane and pixel: by default, the core's."""
    rate, with_maps, weights_only = 8 * config.dram_bytes_per_cycle, 0.0, 0.0
    for job in _jobs(graph, config):
        layer, weights = job.layer, 0.0
        if isinstance(layer, Conv):
            weights = layer.weights.size / batch * (layer.weight_bits or graph.format.word_bits)
        maps = sum(_touched(graph, layer, name) for name in (*layer.inputs, job.output))
        drain = math.prod(graph.shape(layer.output)) * config.word_bits / config.map_port_bits
        array = _array(graph, layer, config, taps or config.block_taps)
        on_chip = max(array, drain, weights / config.strip_bits)
        with_maps += max(on_chip, (weights + maps * config.word_bits) / rate)
        weights_only += max(on_chip, weights / rate)
    return Bounds(with_maps, weights_only)


def _jobs(graph: Graph, config: Config) -> Iterator[Job]:
    """A pool that a drain does, and a concatenation that the layout does, cost nothing."""
    for start in Compilation(graph, config).schedule.order:
        if isinstance(start, Start):
            yield from (job for job in start.jobs if not job.free)


def _touched(graph: Graph, layer: Layer, tensor: str) -> float:
    """A stride longer than the kernel skips part of the input."""
    values = math.prod(graph.shape(tensor))
    if isinstance(layer, Conv) and tensor == layer.inputs[0]:
        axes = zip(layer.window.kernel, layer.window.stride, strict=True)
        return values * math.prod(min(taps / stride, 1) for taps, stride in axes)
    return values


def _array(graph: Graph, layer: Layer, config: Config, taps: int) -> float:
    if layer.op in ("conv", "dense"):
        return graph.macs(layer) / config.multipliers
    windowed = isinstance(layer, Conv | MaxPool | AveragePool)
    products = math.prod(graph.shape(layer.output))
    products *= math.prod(layer.window.kernel) if windowed else 1
    return products / (config.in_lanes * config.pixels_per_cycle * taps)
