"""The float forms of the integer layers whose work is too light to start the core for."""

from __future__ import annotations

import math
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from cnna.graph import Graph, Layer, Window
from cnna.ops.average_pool import AveragePool
from cnna.ops.conv import Conv
from cnna.ops.conv.fusion import in_float
from cnna.ops.gather import Gather
from cnna.ops.host import Host
from cnna.ops.max_pool import MaxPool
from cnna.ops.upsample import Upsample

_MOST_DECODED_CHANNELS = 4  # a box has four sides


def host_form(layer: Layer, graph: Graph, follows_softmax: bool) -> Host | None:
    host = partial(Host, layer.name, inputs=layer.inputs, output=layer.output)
    match layer:
        case Conv() if layer.is_elementwise:
            return in_float(layer)
        case Conv() if follows_softmax and _decodes(layer, graph):
            rest = in_float(replace(layer, weights=np.ones(len(layer.weights))))
            return replace(rest, constants=rest.constants | {"matrix": layer.weights[:, :, 0, 0]})
        case Gather():
            count = sum(graph.shape(name)[0] for name in layer.inputs)
            if np.array_equal(layer.channels, np.arange(count)):
                return host("concat", attributes={"axes": [0]})
            return host("split", constants={"channels": layer.channels.astype(np.int32)})
        case Upsample():
            count, rows, columns = graph.shape(layer.inputs[0])
            nest = {
                "start": 0,
                "counts": [count * rows, layer.factor[0], columns, layer.factor[1]],
                "strides": [columns, 0, 1, 0],
                "shape": list(graph.shape(layer.output)),
            }
            return host("repeat", attributes=nest)
        case MaxPool():
            return host("maxpool", attributes=asdict(layer.window))
        case AveragePool():
            counted = {"counted_pads": layer.counted_pads}
            return host("avgpool", attributes=asdict(layer.window) | counted)
    return None


def _decodes(layer: Conv, graph: Graph) -> bool:
    """As where a detector weighs the bins of a distance. A classifier's head has one pixel."""
    channels, *size = graph.shape(layer.output)
    pointwise = layer.window == Window() and layer.groups == 1
    return pointwise and channels <= _MOST_DECODED_CHANNELS and math.prod(size) > 1
