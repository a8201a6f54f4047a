"""The float layers at a network's end, computed only for the few items that are wanted.

An *item*, such as a box, is a few values of the outputs. A *place* is an index into one sample's
flattened tensor, and a table of places has a column for each item. The *heads* are what the tail
reads. All work on places is done once, so that only arithmetic is left for each sample.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from cnna.graph import Graph, Port, Shape, Tensor
from cnna.graph.graph import unused_name
from cnna.graph.tables import as_slice, columns, distinct_lines, narrowed
from cnna.ops.host.layer import OPS, Host, each_value, run

Array = np.ndarray
_MOST_READS = 8  # of each value, on average; beyond that, a whole layer is cheaper


@dataclass(frozen=True)
class _Step:
    """`compute` takes the items' numbers and the lines that it `reads` of each input, and gives
    `width` new lines. A line holds one value of every item. `least` is as the recipe's."""

    reads: Sequence[Array]
    width: int
    compute: Callable[[Array, list[Array]], Array]
    least: Callable[[float], float] | None = None


@dataclass(frozen=True)
class _Rounding:
    """Stands after a layer whose result is stored as integers, as in a quantized model's tail."""

    inputs: tuple[str]
    output: str


@dataclass(frozen=True)
class Recipe:
    """How some `items` are made from the heads' values at the `places` that `Tail.locate` takes."""

    items: Array
    places: Array
    steps: Sequence[_Step]
    result: Array

    def least(self, result: float) -> float | None:
        """No smaller value that is read can give this result. None unless the steps are a chain
        of functions that only rise."""
        lines, end = self.result, len(self.places) + sum(step.width for step in self.steps)
        for step in reversed(self.steps):
            end -= step.width
            if step.least is None or lines.min() < end:
                return None
            (lines,), result = step.reads, step.least(result)
        return result

    def compute(self, chosen: Array, values: Array) -> Array:
        """For the items at `chosen` among its own, from the real `values` of their places."""
        end = len(values)
        lines = np.empty((end + sum(step.width for step in self.steps), len(chosen)), np.float32)
        lines[:end] = values
        with np.errstate(all="ignore"):
            for step, reads in zip(self.steps, self._reads, strict=True):
                inputs = [lines[at] for at in reads]
                lines[end : (end := end + step.width)] = step.compute(chosen, inputs)
        return lines.take(self.result, 0)

    @cached_property
    def _reads(self) -> list[list[Array | slice]]:
        return [list(map(as_slice, step.reads)) for step in self.steps]


class _Entangled(Exception):
    """A layer mixes the items."""


class _Parted(Exception):
    """Items come from different layers, which `makers` numbers."""

    def __init__(self, makers: Array) -> None:
        self.makers = makers


def float_tail(graph: Graph) -> list[Host]:
    """The layers that work in float32, and that only others of their kind read."""
    layers: list[Host] = []
    read_by_others: set[str] = set()
    for layer in reversed(graph.layers):
        if isinstance(layer, Host) and layer.output not in read_by_others:
            layers.append(layer)
        else:
            read_by_others.update(layer.inputs)
    return layers[::-1]


class Tail:
    """The places of the heads, and then of each layer that computes, are numbered end to end."""

    def __init__(self, graph: Graph, layers: Sequence[Host]) -> None:
        self._graph, self._shapes = graph, {name: it.shape for name, it in graph.tensors.items()}
        self._layers: list[Host | _Rounding] = []
        for layer in layers:
            if _rounds(graph, layer):
                real = unused_name(layer.output, self._shapes)
                self._shapes[real] = graph.shape(layer.output)
                self._layers += [replace(layer, output=real), _Rounding((real,), layer.output)]
            else:
                self._layers.append(layer)
        self._computing = [it for it in self._layers if not (isinstance(it, Host) and _copies(it))]
        self.made = frozenset(layer.output for layer in layers)
        read = [name for layer in layers for name in layer.inputs]
        self.heads = sorted({*read, *(port.tensor for port in graph.outputs)} - self.made)
        self._own = [*self.heads, *(layer.output for layer in self._computing)]
        self._starts = np.cumsum([0, *(math.prod(self._shapes[name]) for name in self._own)])

    def front(self) -> Graph:
        """All before the tail, with the heads as its outputs."""
        graph = self._graph
        layers = tuple(layer for layer in graph.layers if layer.output not in self.made)
        shapes = {name: graph.shape(name) for name in self.heads}
        ports = (
            Port(name, name, shape, tuple(range(len(shape)))) for name, shape in shapes.items()
        )
        return replace(graph, layers=layers, outputs=tuple(ports))

    def locate(self, places: Array) -> tuple[Array, Array]:
        """For a recipe's places, each one's number among the `heads`, and its place in that."""
        heads = np.searchsorted(self._starts, places, "right") - 1
        return heads, places - self._starts[heads]

    def recipes(self, wanted: Sequence[tuple[str, Array]]) -> list[Recipe] | None:
        """For items that have these places in these tensors. None if a layer mixes the items."""
        sources = self._sources()
        table = np.concatenate([sources[tensor][places] for tensor, places in wanted])
        recipes, groups = [], [np.arange(table.shape[1])]
        while groups:
            items = groups.pop()
            try:
                recipes.append(self._recipe(items, table[:, items], sources))
            except _Parted as parted:
                groups += [items[parted.makers == maker] for maker in np.unique(parted.makers)]
            except _Entangled:
                return None
        return recipes

    def _sources(self) -> dict[str, Array]:
        """For each place of each tensor, the number of the value that it is, or is a copy of."""
        sources = {
            name: np.arange(*self._starts[at : at + 2], dtype=np.uint32)
            for at, name in enumerate(self._own)
        }
        for layer in self._layers:
            if not (isinstance(layer, Host) and _copies(layer)):
                continue
            operands = [sources[name].reshape(1, *self._shapes[name]) for name in layer.inputs]
            moved = OPS[layer.op].compute(*operands, **layer.attributes, **layer.constants)
            sources[layer.output] = moved.ravel()
        return sources

    def _recipe(self, items: Array, table: Array, sources: Mapping[str, Array]) -> Recipe:
        starts = self._starts[len(self.heads) : -1]
        # By who makes them, 0 being the heads. A line that is wanted twice is made once.
        wanted: dict[int, dict[bytes, Array]] = defaultdict(dict)

        def want(lines: Array) -> list[bytes]:
            keys = []
            for line in lines:
                first, last = np.searchsorted(starts, [line.min(), line.max()], "right")
                if first != last:
                    raise _Parted(np.digitize(line, starts))
                keys.append(line.tobytes())
                wanted[first][keys[-1]] = line
            return keys

        result = want(table)
        planned: list[tuple[_Step, list[list[bytes]], dict[bytes, int]]] = []
        for number, layer in reversed(list(enumerate(self._computing, 1))):
            if lines := wanted.get(number):
                step, made = self._step(layer, np.stack(list(lines.values())) - starts[number - 1])
                pairs = zip(layer.inputs, step.reads, strict=True)
                reads = [want(sources[name][places]) for name, places in pairs]
                planned.insert(0, (step, reads, dict(zip(lines, made.tolist(), strict=True))))
        at, steps = {key: line for line, key in enumerate(wanted[0])}, []
        firsts = accumulate((step.width for step, _, _ in planned), initial=len(at))
        for (step, reads, own), first in zip(planned, firsts, strict=False):
            steps.append(replace(step, reads=[np.array([at[key] for key in it]) for it in reads]))
            at.update((key, first + line) for key, line in own.items())
        places = np.stack(list(wanted[0].values()))
        return Recipe(items, places, steps, np.array([at[key] for key in result]))

    def _step(self, layer: Host | _Rounding, places: Array) -> tuple[_Step, Array]:
        """It still reads tables of places. The array says which of its lines are the `places`."""
        if isinstance(layer, _Rounding):
            return _rounded(self._graph.tensors[layer.output], places), np.arange(len(places))
        shapes, shape = [self._shapes[name] for name in layer.inputs], self._shapes[layer.output]
        span = OPS[layer.op].span
        if span is each_value:
            return _by_value(layer, shapes, shape, places), np.arange(len(places))
        across = [axis for axis in range(len(shape)) if axis not in span(layer.attributes)]
        by_place = [c.shape for c in layer.constants.values() if c.ndim == len(shape)]
        if not (
            across
            and all(own[axis] == 1 for own in by_place for axis in across)
            and all(own[axis] == shape[axis] for own in shapes for axis in across)
        ):
            raise _Entangled
        return _by_fibre(layer, shapes, shape, places, across)


def _copies(layer: Host) -> bool:
    joins = layer.op in ("concat", "split") and not any(map(str.isdigit, layer.constants))
    return joins or OPS[layer.op].moves


def _rounds(graph: Graph, layer: Host) -> bool:
    """A copy of integers with one scale gives those very integers."""
    tensor = graph.tensors[layer.output]
    alike = all(graph.tensors[name].quantization == tensor.quantization for name in layer.inputs)
    return bool(tensor.quantization) and not (_copies(layer) and alike and len(tensor.steps) == 1)


def _coordinates(places: Array, shape: Shape) -> tuple[Array, ...]:
    return tuple(axis.reshape(places.shape) for axis in np.unravel_index(places.ravel(), shape))


def _bound(layer: Host) -> Callable[..., Array]:
    """Its function of inputs and constants. `run` costs more than most do on so few values."""
    if any(map(str.isdigit, layer.constants)):
        return lambda *inputs, **constants: run(layer.op, inputs, layer.attributes, constants)
    return partial(OPS[layer.op].compute, **layer.attributes)


def _by_value(layer: Host, shapes: Sequence[Shape], shape: Shape, places: Array) -> _Step:
    at = _coordinates(places, shape)
    # Clipping a coordinate is what broadcasting does to an axis of one value.
    reads = [np.ravel_multi_index(at[-len(own) :], own, mode="clip") for own in shapes]
    tables = {key: narrowed(np.broadcast_to(it, shape)[at]) for key, it in layer.constants.items()}
    alike = {key: table for key, table in tables.items() if table.shape[1] == 1}
    own, apply = tables.keys() - alike.keys(), partial(_bound(layer), **alike)

    def compute(chosen: Array, inputs: list[Array]) -> Array:
        constants = {key: tables[key].take(chosen, 1) for key in own}
        return apply(*[x[None] for x in inputs], **constants)[0]

    return _Step(reads, len(places), compute, _least(layer))


def _least(layer: Host) -> Callable[[float], float] | None:
    if layer.op == "sigmoid" and not layer.constants:
        return lambda y: math.log(y / (1 - y)) if 0 < y < 1 else math.copysign(math.inf, y - 0.5)
    if ends := layer.clamp_ends:
        return lambda y: y if ends[0] is None or y > ends[0] else -math.inf
    return None


def _rounded(tensor: Tensor, places: Array) -> _Step:
    channels = places // math.prod(tensor.shape[1:])
    fmt, steps, zero_points = tensor.format, tensor.channel_steps, tensor.channel_zero_points
    tables = [narrowed(it[channels]) for it in (steps / fmt.step(1.0), zero_points)]
    lowest, half = ((fmt.lowest - zero_points) * steps)[channels].max(), steps[channels].max() / 2

    def compute(chosen: Array, inputs: list[Array]) -> Array:
        terms = [columns(table, chosen) for table in tables]
        return fmt.dequantize(fmt.quantize(np.nan_to_num(inputs[0]), *terms), *terms)

    return _Step([places], len(places), compute, lambda y: y - half if y > lowest else -math.inf)


def _by_fibre(
    layer: Host, shapes: Sequence[Shape], shape: Shape, places: Array, across: Sequence[int]
) -> tuple[_Step, Array]:
    """The operator works alike all along the axes `across`, so the fibres that are wanted can be
    laid side by side on the last of those."""

    def fibre(own: Shape) -> Shape:
        return tuple(1 if axis in across else size for axis, size in enumerate(own))

    at, sizes = _coordinates(places, shape), [shape[axis] for axis in across]
    within = narrowed(np.ravel_multi_index(at, fibre(shape), mode="clip"))
    distinct, numbers = distinct_lines(np.ravel_multi_index([at[axis] for axis in across], sizes))
    positions = _coordinates(distinct, tuple(sizes))
    if within.shape[1] > 1 or positions[0].size > _MOST_READS * math.prod(sizes):
        raise _Entangled

    def reads(own: Shape) -> Array:
        index = [axis.reshape(-1, 1, 1) for axis in np.indices(fibre(own))]
        for axis, position in zip(across, positions, strict=True):
            index[axis] = position
        return np.ravel_multi_index(index, own).reshape(-1, places.shape[1])

    last, width = across[-1] + 1, math.prod(fibre(shape)) * len(distinct)
    forms, apply = [(1, *fibre(own), -1) for own in shapes], _bound(layer)

    def compute(chosen: Array, inputs: list[Array]) -> Array:
        laid = [
            x.reshape(it).swapaxes(last, -1)[..., 0] for x, it in zip(inputs, forms, strict=True)
        ]
        y = apply(*laid, **layer.constants)
        return y[..., None].swapaxes(last, -1).reshape(width, -1)

    made = within[:, 0] * len(distinct) + numbers
    return _Step(list(map(reads, shapes)), width, compute), made
