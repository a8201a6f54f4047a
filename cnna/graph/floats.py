"""Running a graph that is not quantized yet, in NumPy, in float32."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from cnna.graph.graph import Graph
from cnna.graph.layer import Layer
from cnna.graph.pieces import blocks, how_many, joined


def predict(graph: Graph, samples: Sequence[np.ndarray]) -> list[np.ndarray]:
    """One array for each output, from one for each input, all in the source model's layout."""
    made = (each for feeds in chunks(graph, samples) for each in tensors(graph, feeds))
    return outputs(graph, made)


def outputs(graph: Graph, made: Iterable[tuple[str, np.ndarray]]) -> list[np.ndarray]:
    """The graph's outputs, from tensors by name that come a few samples at a time."""
    pieces: dict[str, list[np.ndarray]] = {port.tensor: [] for port in graph.outputs}
    for name, values in made:
        if name in pieces:
            pieces[name].append(values)
    whole = {name: joined(done) for name, done in pieces.items()}
    return [port.from_tensor(whole[port.tensor]) for port in graph.outputs]


def chunks(graph: Graph, samples: Sequence[np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
    """The input tensors by name, a few samples at a time."""
    for part in blocks(len(samples[0]), how_many(graph.largest_tensor)):
        yield {
            port.tensor: port.to_tensor(
                np.asarray(array[part], np.float32), graph.tensors[port.tensor]
            )
            for port, array in zip(graph.inputs, samples, strict=True)
        }


def tensors(graph: Graph, feeds: Mapping[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Each tensor by name, in the order in which they are made."""
    yield from feeds.items()
    for layer, values in walk(graph, feeds):
        values[layer.output] = run_layer(layer, values)
        yield layer.output, values[layer.output]


def walk(
    graph: Graph, feeds: Mapping[str, np.ndarray]
) -> Iterator[tuple[Layer, dict[str, np.ndarray]]]:
    """Each layer, with the tensors still needed. The caller adds the layer's output to them."""
    last_reader = {name: layer for layer in graph.layers for name in layer.inputs}
    values = dict(feeds)
    del feeds  # so that an input, too, can go after its last reader
    for layer in graph.layers:
        yield layer, values
        for name in set(layer.inputs):
            if last_reader[name] is layer:
                del values[name]


def run_layer(layer: Layer, values: Mapping[str, np.ndarray]) -> np.ndarray:
    return layer.run_float([values[name] for name in layer.inputs])
