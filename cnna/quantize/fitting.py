"""Fitting each layer's rounding to the float network, on what the layers before it really give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cnna.graph import Graph, Layer, Weighted, floats, reference
from cnna.graph.pieces import how_many, joined, taken
from cnna.progress import Progress

# All samples go through a layer together, so these bound the memory and the time.
_MOST_PIECES = 4
_MOST_MACS = 2 * 10**11
_Values = dict[str, np.ndarray]


def fit(typed: Graph, samples: Sequence[np.ndarray]) -> tuple[Layer, ...]:
    """The float layers of a graph whose tensors are in fixed point, with weights on their steps."""
    most = how_many(typed.largest_tensor // _MOST_PIECES + 1)
    count = min(len(samples[0]), most, _MOST_MACS // (typed.total_macs + 1) + 1)
    chosen = np.arange(count) * len(samples[0]) // count
    real_walk, stored_walk = _walks(typed, [taken(array, chosen) for array in samples])
    (_, real), layers = next(real_walk), list[Layer]()
    with Progress("rounding", len(typed.layers), "layers") as progress:
        for layer, stored in stored_walk:
            layers.append(_fitted(typed, layer, real, stored))
            next(real_walk, None)  # which drops the real inputs, to make room
            whole = layers[-1].quantized(typed.signature(layer), plain=False)
            stored[layer.output] = reference.run_layer(typed, whole, stored)
            progress.update(len(layers))
    return tuple(layers)


def _fitted(graph: Graph, layer: Layer, real: _Values, stored: _Values) -> Layer:
    """The layer's float output joins the `real` values."""
    if not isinstance(layer, Weighted):
        real[layer.output] = floats.run_layer(layer, real)
        return layer
    totals = layer.totals([real[name] for name in layer.inputs])
    fitted = layer.fitted(graph.signature(layer), [stored[name] for name in layer.inputs], totals)
    real[layer.output] = layer.activation.apply(totals)
    return fitted


def _walks(graph: Graph, samples: Sequence[np.ndarray]) -> list[Iterator[tuple[Layer, _Values]]]:
    """Through the graph with real values, and with stored ones."""
    chunks = list(floats.chunks(graph, samples))
    real = {name: joined([chunk[name] for chunk in chunks]) for name in chunks[0]}
    stored = {name: graph.tensors[name].stored(x) for name, x in real.items()}
    return [floats.walk(graph, feeds) for feeds in (real, stored)]
