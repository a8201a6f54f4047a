"""A float graph and its tensors' scales to integers. No data is involved, and nothing is chosen.

Calibrated export and quantization-aware training both end here, so they round alike.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cnna.graph import Format, Graph, Tensor
from cnna.graph.scaling import Follows

Given = Mapping[str, np.ndarray | float]  # by tensor: one scale, or one for each channel


def fixed_point_tensors(graph: Graph) -> list[str]:
    """The tensors that integer layers read or write. These need a scale; the others stay float."""
    layers = [layer for layer in graph.layers if layer.is_integer]
    return list(dict.fromkeys(name for layer in layers for name in (*layer.inputs, layer.output)))


def typed(graph: Graph, fmt: Format, scales: Given) -> Graph:
    """The graph with its tensors in fixed point, and its layers as they were.

    A copy that has no scales here takes those of its sources.
    """
    found = {name: np.broadcast_to(own, graph.shape(name)[0]) for name, own in scales.items()}
    for layer in graph.layers:
        if layer.output not in found and isinstance(rule := layer.scale_rule, Follows):
            found[layer.output] = rule.largest([found[name] for name in layer.inputs])
    tensors = {
        name: Tensor.fixed(graph.shape(name), fmt, found.get(name)) for name in graph.tensors
    }
    return replace(graph, tensors=tensors)


def lower(graph: Graph, fmt: Format, scales: Given | None = None) -> Graph:
    """The integer graph. With no `scales` it is plain Qi.f: every scale is 1, the weights' too."""
    plain = scales is None
    if scales is None:
        scales = dict.fromkeys(fixed_point_tensors(graph), 1.0)
    graph = typed(graph, fmt, scales)
    layers = tuple(layer.quantized(graph.signature(layer), plain) for layer in graph.layers)
    return replace(graph, quantized_to=fmt, layers=layers)
