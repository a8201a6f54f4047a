"""What a layer's integer form may know of the graph, and the new tensors that it needs."""

from __future__ import annotations

from cnna.graph import Graph, Shape, unused_name


class Draft:
    """`readers` counts the uses of each tensor, as an output or for its grid too."""

    def __init__(self, graph: Graph) -> None:
        self.shapes = {name: tensor.shape for name, tensor in graph.tensors.items()}
        self.producers = {layer.output: layer for layer in graph.layers}
        self.order = {name: place for place, name in enumerate(self.producers)}
        self.readers = graph.count_readers()
        self.readers.update(graph.grids.keys())
        self.classes = graph.classes

    def new_tensor(self, wanted: str, shape: Shape) -> str:
        name = unused_name(wanted, self.shapes)
        self.shapes[name] = shape
        return name

    def are_maps(self, *names: str) -> bool:
        return all(len(self.shapes[name]) == 3 and name not in self.classes for name in names)
