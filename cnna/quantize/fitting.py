"""Fitting each layer's rounding to the float network, on what the layers before it really give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cnna.graph import Graph, Layer, Weighted, floats, reference
from cnna.graph.pieces import how_many, joined, spread, taken
from cnna.progress import Progress

# All samples go through a layer together, so these bound the memory and the time.
_MOST_PIECES = 4
_MOST_MACS = 2 * 10**11


def fit(typed: Graph, samples: Sequence[np.ndarray]) -> tuple[Layer, ...]:
    """The float layers of a graph whose tensors are in fixed point, with weights on their steps."""
    most = how_many(typed.largest_tensor // _MOST_PIECES + 1)
    chosen = spread(len(samples[0]), min(most, _MOST_MACS // (typed.total_macs + 1) + 1))
    real_walk, stored_walk = _walks(typed, [taken(array, chosen) for array in samples])
    (_, real), layers = next(real_walk), list[Layer]()
    with Progress("rounding", len(typed.layers), "layers") as progress:
        for layer, stored in stored_walk:
            tensors, output = typed.signature(layer), layer.output
            run = layer.totals if isinstance(layer, Weighted) else layer.run_float
            real[output] = run([real[name] for name in layer.inputs])
            next(real_walk, None)  # which drops the real inputs, to make room
            if isinstance(layer, Weighted):
                layers.append(
                    layer.fitted(tensors, [stored[n] for n in layer.inputs], real[output])
                )
                layer.activation.apply(real[output])
            else:
                layers.append(layer)
            stored[output] = reference.run_layer(
                typed, layers[-1].quantized(tensors, False), stored
            )
            progress.update(len(layers))
    return tuple(layers)


def _walks(
    graph: Graph, samples: Sequence[np.ndarray]
) -> list[Iterator[tuple[Layer, dict[str, np.ndarray]]]]:
    """Through the graph with real values, and with stored ones."""
    chunks = list(floats.chunks(graph, samples))
    real = {name: joined([chunk[name] for chunk in chunks]) for name in chunks[0]}
    stored = {name: graph.tensors[name].stored(x) for name, x in real.items()}
    return [floats.walk(graph, feeds) for feeds in (real, stored)]
