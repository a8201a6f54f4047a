"""The float layers at a network's end, computed only for the few values that are wanted.

A *place* is an index into one sample's flattened tensor. The *heads* are what the tail reads.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cnna.graph import Graph, Port, Shape
from cnna.ops.host.layer import OPS, Host, each_value, run

Array = np.ndarray


@dataclass(frozen=True)
class _Work:
    """`compute` takes each input's values at the places that it `reads`, and gives the output's
    at the places that it `writes`."""

    reads: Sequence[Array]
    writes: Array
    compute: Callable[[list[Array]], Array]


@dataclass(frozen=True)
class Origin:
    """The wanted values numbered `which` are a head's at `places`, or else the sigmoid of those."""

    head: str
    which: Array
    places: Array
    sigmoid: bool


def float_tail(graph: Graph) -> list[Host]:
    """The float layers that only others of their kind read."""
    layers: list[Host] = []
    read_by_others: set[str] = set()
    for layer in reversed(graph.layers):
        is_float = graph.tensors[layer.output].quantization is None
        if isinstance(layer, Host) and is_float and layer.output not in read_by_others:
            layers.append(layer)
        else:
            read_by_others.update(layer.inputs)
    return layers[::-1]


class Tail:
    def __init__(self, graph: Graph, layers: Sequence[Host]) -> None:
        self._graph, self._layers = graph, layers
        self._sources = {it.output: self._copied_from(it) for it in layers if _copies(it)}
        self.made = frozenset(layer.output for layer in layers)
        read = [name for layer in layers for name in layer.inputs]
        self.heads = frozenset([*read, *(port.tensor for port in graph.outputs)]) - self.made

    def front(self) -> Graph:
        """All before the tail, with the heads as its outputs."""
        graph = self._graph
        layers = tuple(layer for layer in graph.layers if layer.output not in self.made)
        shapes = {name: graph.shape(name) for name in sorted(self.heads)}
        ports = (
            Port(name, name, shape, tuple(range(len(shape)))) for name, shape in shapes.items()
        )
        return replace(graph, layers=layers, outputs=tuple(ports))

    def pick(self, heads: Mapping[str, Array], tensor: str, places: Array) -> Array:
        """A tensor's real values at `places`, from one sample's `heads`."""
        wanted = defaultdict(list, {tensor: [places.ravel()]})
        plan = []
        for layer in reversed(self._layers):
            parts = wanted.pop(layer.output, [])
            if sum(map(len, parts)):
                work = self._work(
                    layer, np.unique(np.concatenate(parts)) if parts[1:] else parts[0]
                )
                plan.append((layer, work))
                for name, reads in zip(layer.inputs, work.reads, strict=True):
                    wanted[name].append(reads.ravel())
        made: dict[str, Array] = {}

        def real(name: str, at: Array) -> Array:
            if not at.size:
                return np.empty(at.shape, np.float32)
            return made[name][at] if name in made else self._head(name, heads[name], at)

        for layer, work in reversed(plan):
            # Only the places that are written are ever read, so the rest costs nothing.
            made[layer.output] = np.empty(math.prod(self._graph.shape(layer.output)), np.float32)
            made[layer.output][work.writes] = work.compute(
                list(map(real, layer.inputs, work.reads))
            )
        return real(tensor, places)

    def origins(self, tensor: str, places: Array) -> list[Origin] | None:
        """None unless each of these values is a copy of an integer, or the sigmoid of one."""
        open_ends = defaultdict(list, {tensor: [(np.arange(len(places)), places, False)]})
        for layer in reversed(self._layers):
            for which, at, sigmoid in open_ends.pop(layer.output, []):
                if layer.op == "sigmoid" and not sigmoid and not layer.constants:
                    open_ends[layer.inputs[0]].append((which, at, True))
                elif layer.output in self._sources:
                    for name, (own, reads) in zip(
                        layer.inputs, self._split(layer, at), strict=True
                    ):
                        if len(reads):
                            open_ends[name].append((which[own], reads, sigmoid))
                else:
                    return None
        found = [Origin(name, *end) for name, ends in open_ends.items() for end in ends]
        return found if all(self._graph.tensors[it.head].quantization for it in found) else None

    def _head(self, name: str, values: Array, places: Array) -> Array:
        tensor = self._graph.tensors[name]
        at = _coordinates(places, tensor.shape)
        if tensor.quantization is None:
            return values[at]
        counts = values[at] - tensor.channel_zero_points[at[0]]
        return (counts * tensor.channel_steps[at[0]]).astype(np.float32)

    def _copied_from(self, layer: Host) -> Array:
        """For each value of the output, its place among the inputs laid end to end."""
        operands, start = [], 0
        for shape in map(self._graph.shape, layer.inputs):
            places = np.arange(start, start := start + math.prod(shape), dtype=np.uint32)
            operands.append(places.reshape(1, *shape))
        return OPS[layer.op].compute(*operands, **layer.attributes, **layer.constants).ravel()

    def _split(self, layer: Host, places: Array) -> Iterator[tuple[Array, Array]]:
        """For each input of a copy, which of the places it fills, and from which of its own."""
        sources = self._sources[layer.output][places].astype(np.intp)
        for shape in map(self._graph.shape, layer.inputs):
            own = np.flatnonzero((sources >= 0) & (sources < math.prod(shape)))
            yield own, sources[own]
            sources -= math.prod(shape)

    def _work(self, layer: Host, places: Array) -> _Work:
        shapes, shape = list(map(self._graph.shape, layer.inputs)), self._graph.shape(layer.output)
        if layer.output in self._sources:
            owns, reads = zip(*self._split(layer, places), strict=True)
            return _Work(reads, places[np.concatenate(owns)], np.concatenate)
        span = OPS[layer.op].span
        if span is each_value:
            return _by_value(layer, shapes, shape, places)
        across = [axis for axis in range(len(shape)) if axis not in span(layer.attributes)]
        by_place = [c.shape for c in layer.constants.values() if c.ndim == len(shape)]
        if all(own[axis] == 1 for own in by_place for axis in across) and all(
            own[axis] == shape[axis] for own in shapes for axis in across
        ):
            return _by_fibre(layer, shapes, shape, places, across)
        return _by_fibre(layer, shapes, shape, places, [])


def _copies(layer: Host) -> bool:
    joins = layer.op in ("concat", "split") and not any(map(str.isdigit, layer.constants))
    return joins or OPS[layer.op].moves


def _coordinates(places: Array, shape: Shape) -> tuple[Array, ...]:
    return tuple(axis.reshape(places.shape) for axis in np.unravel_index(places.ravel(), shape))


def _by_value(layer: Host, shapes: Sequence[Shape], shape: Shape, places: Array) -> _Work:
    at = _coordinates(places, shape)
    # Clipping a coordinate is what broadcasting does to an axis of one value.
    reads = [np.ravel_multi_index(at[-len(own) :], own, mode="clip") for own in shapes]
    constants = {key: np.broadcast_to(array, shape)[at] for key, array in layer.constants.items()}

    def compute(inputs: list[Array]) -> Array:
        return run(layer.op, [x[None] for x in inputs], layer.attributes, constants)[0]

    return _Work(reads, places, compute)


def _by_fibre(
    layer: Host, shapes: Sequence[Shape], shape: Shape, places: Array, across: Sequence[int]
) -> _Work:
    """The operator works alike all along the axes `across`, so each position on those that is
    wanted can pass for a sample. With no such axis, the whole layer is computed."""
    at, sizes = _coordinates(places, shape), [shape[axis] for axis in across]
    positions: Sequence[Array] = ()
    if across:
        wanted = np.zeros(sizes, bool)
        wanted[tuple(at[axis] for axis in across)] = True
        positions = np.nonzero(wanted)

    def fibres(own: Shape) -> Array:
        index = list(np.indices((1, *own), sparse=True)[1:])
        for axis, position in zip(across, positions, strict=True):
            index[axis] = position.reshape(-1, *(1,) * len(own))
        return np.ravel_multi_index(index, own)

    def compute(inputs: list[Array]) -> Array:
        return run(layer.op, inputs, layer.attributes, layer.constants)

    return _Work(list(map(fibres, shapes)), fibres(shape), compute)
