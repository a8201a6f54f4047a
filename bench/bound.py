"""The fewest cycles in which an array and a DRAM could run a network, one layer after another."""

from __future__ import annotations

import math
from collections.abc import Mapping

from cnna.graph import Graph, Layer
from cnna.hardware.config import Config
from cnna.ops import AveragePool, Conv, Host, MaxPool


def bound(graph: Graph, config: Config, fused: Mapping[str, str], batch: int = 1) -> float:
    """For one sample. Each layer takes the longer of its arithmetic and of moving its data once.

    `fused` maps each pooling layer that a drain does to the layer whose drain that is.
    """
    stored = {fused[layer.name]: layer.output for layer in graph.layers if layer.name in fused}
    total = 0.0
    for layer in graph.layers:
        if isinstance(layer, Host) or layer.name in fused:
            continue
        maps = [*layer.inputs, stored.get(layer.name, layer.output)]
        values = sum(_touched(graph, layer, name) for name in maps)
        bits = values * config.word_bits
        if isinstance(layer, Conv):
            bits += layer.weights.size / batch * (layer.weight_bits or graph.format.word_bits)
        moving = bits / 8 / config.dram_bytes_per_cycle
        total += max(_arithmetic(graph, layer, config), moving)
    return total


def _touched(graph: Graph, layer: Layer, tensor: str) -> float:
    """A stride longer than the kernel skips part of the input."""
    values = math.prod(graph.tensors[tensor].shape)
    if isinstance(layer, Conv) and tensor == layer.inputs[0]:
        axes = zip(layer.window.kernel, layer.window.stride, strict=True)
        return values * math.prod(min(taps / stride, 1) for taps, stride in axes)
    return values


def _arithmetic(graph: Graph, layer: Layer, config: Config) -> float:
    if layer.op in ("conv", "dense"):
        return graph.macs(layer) / config.multipliers
    # Work within each channel can use only the array's diagonal.
    windowed = isinstance(layer, Conv | MaxPool | AveragePool)
    taps = math.prod(layer.window.kernel) if windowed else 1
    diagonal = config.in_lanes * config.pixels_per_cycle
    return math.prod(graph.tensors[layer.output].shape) * taps / diagonal
