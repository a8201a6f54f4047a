"""A float graph and its tensors' scales to integers. No data is involved, and nothing is chosen.

Calibrated export and quantization-aware training both end here, so they round alike.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from cnna.graph import Format, Graph, Tensor
from cnna.graph.layer import may_widen
from cnna.graph.scaling import Follows

Given = Mapping[str, np.ndarray | float]  # by tensor: one scale, or one for each channel


def fixed_point_tensors(graph: Graph) -> list[str]:
    """The tensors that integer layers read or write. These need a scale; the others stay float."""
    layers = [layer for layer in graph.layers if layer.is_integer]
    return list(dict.fromkeys(name for layer in layers for name in (*layer.inputs, layer.output)))


def typed(
    graph: Graph,
    fmt: Format,
    scales: Given,
    zero_points: Mapping[str, np.ndarray | int] | None = None,
    wide: Collection[str] = (),
) -> Graph:
    """The graph with its tensors in fixed point, and its layers as they were.

    A copy that has no scales here takes those of its sources, and their zero points.
    The `wide` tensors have 16 bits.
    """
    found = {name: np.empty((2, graph.shape(name)[0])) for name in scales}
    for name, terms in found.items():
        terms[0], terms[1] = scales[name], (zero_points or {}).get(name, 0)
    for layer in graph.layers:
        if layer.output not in found and isinstance(rule := layer.scale_rule, Follows):
            joined = np.concatenate([found[name] for name in layer.inputs], axis=1)
            found[layer.output] = joined[:, rule.leaders(joined[0])]
    tensors = {name: Tensor(graph.shape(name)) for name in graph.tensors}
    for name, terms in found.items():
        tensors[name] = Tensor.fixed(graph.shape(name), fmt.wide if name in wide else fmt, *terms)
    return replace(graph, tensors=tensors)


def lower(
    graph: Graph,
    fmt: Format,
    scales: Given | None = None,
    zero_points: Mapping[str, np.ndarray | int] | None = None,
    wide: Collection[str] = (),
) -> Graph:
    """The integer graph. With no `scales` it is plain Qi.f: every scale is 1, the weights' too."""
    plain = scales is None
    if scales is None:
        scales = dict.fromkeys(fixed_point_tensors(graph), 1.0)
    graph = typed(graph, fmt, scales, zero_points, wide)
    layers = tuple(layer.quantized(graph.signature(layer), plain) for layer in graph.layers)
    return replace(graph, quantized_to=fmt, layers=layers)


def may_be_wide(graph: Graph) -> list[str]:
    """The results that only the host reads, where 16 bits would hold more than 8."""
    read = {name for layer in graph.layers if layer.is_integer for name in layer.inputs}
    return [one.output for one in graph.layers if may_widen(one) and one.output not in read]
