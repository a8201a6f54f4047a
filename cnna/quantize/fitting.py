"""Fitting each layer's rounding to the float network, on what the layers before it really give."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cnna.graph import Graph, Layer, Weighted, floats, reference
from cnna.graph.pieces import joined
from cnna.progress import Progress

# All samples go through a layer together, so these bound the memory and the time.
_MOST_VALUES = 1 << 25
_MOST_MACS = 2 * 10**11


def fit(typed: Graph, samples: Sequence[np.ndarray]) -> tuple[Layer, ...]:
    """The float layers of a graph whose tensors are in fixed point, with weights on their steps."""
    most = max(min(_MOST_VALUES // typed.largest_tensor, _MOST_MACS // max(typed.total_macs, 1)), 1)
    count = min(most, len(samples[0]))
    chosen = np.arange(count) * len(samples[0]) // count
    chunks = list(floats.chunks(typed, [array[chosen] for array in samples]))
    feeds = {name: joined([chunk[name] for chunk in chunks]) for name in chunks[0]}
    stored = {name: typed.tensors[name].stored(x) for name, x in feeds.items()}
    layers: list[Layer] = []
    with Progress("rounding", len(typed.layers), "layers") as progress:
        for layer, real in floats.walk(typed, feeds):
            stored = {name: stored[name] for name in real}
            tensors = typed.signature(layer)
            if isinstance(layer, Weighted):
                totals = layer.totals([real[name] for name in layer.inputs])
                layers.append(
                    layer.fitted(tensors, [stored[name] for name in layer.inputs], totals)
                )
                real[layer.output] = layer.activation.apply(totals)
            else:
                layers.append(layer)
                real[layer.output] = floats.run_layer(layer, real)
            stored[layer.output] = reference.run_layer(
                typed, layers[-1].quantized(tensors, False), stored
            )
            progress.update(len(layers))
    return tuple(layers)
