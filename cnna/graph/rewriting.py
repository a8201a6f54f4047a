"""Replacing a graph's layers by a rule, one after the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from cnna.graph.graph import Graph
from cnna.graph.layer import Layer


class Pass:
    """What a rule may know: the `layers` so far and their `order`, by the tensor each writes."""

    def __init__(self, graph: Graph) -> None:
        self.shape, self.grids = graph.shape, graph.grids
        self.layers: dict[str, Layer] = {}
        self.order = {layer.output: place for place, layer in enumerate(graph.layers)}
        self._readers = graph.count_readers()

    def sole_source(self, tensor: str, keeps_grid: bool = False) -> Layer | None:
        """The layer that writes a tensor, if it has just one reader.

        One with a grid is only for a rule that `keeps_grid`.
        """
        if tensor in self.grids and not keeps_grid:
            return None
        return self.layers.get(tensor) if self._readers[tensor] == 1 else None


def rewrite(graph: Graph, rule: Callable[[Pass, Layer], Layer | None]) -> Graph:
    """Put each layer's replacement in its place. Layers that lose their readers drop out."""
    state = Pass(graph)
    for layer in graph.layers:
        state.layers[layer.output] = rule(state, layer) or layer
    return with_layers(graph, list(state.layers.values()))


def with_layers(graph: Graph, layers: Sequence[Layer]) -> Graph:
    """The graph with those of these layers that its outputs need."""
    needed = {port.tensor for port in (*graph.inputs, *graph.outputs)}
    kept = []
    for layer in reversed(layers):
        if layer.output in needed:
            needed.update(layer.inputs)
            kept.append(layer)
    tensors = {name: tensor for name, tensor in graph.tensors.items() if name in needed}
    grids = {name: grid for name, grid in graph.grids.items() if name in needed}
    return replace(graph, tensors=tensors, layers=tuple(reversed(kept)), grids=grids)
