"""A slice of a network that is small enough for cocotb, at its 2,000 cycles a second."""

from __future__ import annotations

from dataclasses import replace

from cnna.graph import Graph, Layer, Port, Tensor
from cnna.graph.layer import Miniature
from cnna.hardware.config import Config

_LAYERS = 4


def excerpt(graph: Graph, config: Config) -> Graph | None:
    """The heaviest layer of each kind, side by side, each cut to a few channels and pixels.

    They keep their own weights, rescales and zero points. Layers with wide results are one kind,
    which comes first. None if no layer has a miniature.
    """
    # More than the array holds at once, so that sums go on over planes and groups.
    channels = 2 * config.in_lanes, config.out_lanes + config.in_lanes
    kinds: dict[object, Miniature] = {}

    def is_wide(layer: Layer) -> bool:
        return layer.is_integer and graph.tensors[layer.output].format != graph.format

    for layer in sorted(graph.layers, key=lambda it: (is_wide(it), graph.macs(it)), reverse=True):
        if small := layer.miniature(graph.shape(layer.inputs[0]), *channels):
            kind = "wide" if is_wide(layer) else (layer.op, len(layer.inputs), small.stride)
            kinds.setdefault(kind, small)
    tensors: dict[str, Tensor] = {}
    layers: list[Layer] = []
    for number, small in enumerate(list(kinds.values())[:_LAYERS]):
        layer = small.layer
        shapes = [small.shape, *[layer.output_shape([small.shape])] * len(layer.inputs)]
        names = [f"{number}.{n}" for n in range(len(shapes))]
        for name, old, shape in zip(names, (*layer.inputs, layer.output), shapes, strict=True):
            whole = graph.tensors[old]
            zero_points = whole.channel_zero_points[: shape[0]]
            tensors[name] = Tensor.fixed(shape, whole.format, whole.scale, zero_points)
        layers.append(replace(layer, inputs=tuple(names[:-1]), output=names[-1]))
    if not layers:
        return None

    def ports(names: list[str]) -> tuple[Port, ...]:
        return tuple(Port(name, name, tensors[name].shape, (0, 1, 2)) for name in names)

    inputs = ports([name for layer in layers for name in layer.inputs])
    return Graph(graph.format, tensors, tuple(layers), inputs, ports([n.output for n in layers]))
