"""Building a graph from a model that is described in its framework's own layout.

A map is stored as (channels, rows, columns). A `Value` is a view of a stored tensor, with the shape
that the framework sees for a batch of one. Changes of shape cost nothing until a layer needs the
values in an order in which they do not lie, so transposes that cancel never become layers.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cnna.graph import Graph, Layer, Port, Shape, Tensor, limits, unused_name
from cnna.graph.graph import class_count
from cnna.graph.grid import Grid
from cnna.importers import places
from cnna.importers.imported import Unsupported
from cnna.ops import Gather, Host, Upsample, fuse

InputLayout = tuple[tuple[int, ...], Shape]  # a port's axes, and its tensor's shape
_MAX_IMAGE_CHANNELS = 4


@dataclass(frozen=True, eq=False)
class Value:
    """`index` holds, for each of its values, the place in the flattened `tensor`."""

    builder: Builder
    tensor: str
    index: np.ndarray
    origin: str  # the source layer that made this view

    @property
    def shape(self) -> Shape:
        return self.index.shape

    @property
    def ndim(self) -> int:
        return self.index.ndim

    @property
    def size(self) -> int:
        return self.index.size

    @property
    def stored_shape(self) -> Shape:
        return self.builder.shapes[self.tensor]

    def view(self, rearrange: Callable[[np.ndarray], np.ndarray]) -> Value:
        """Apply any NumPy function that only moves, drops or repeats values."""
        index = np.asarray(rearrange(self.index))
        return replace(self, index=index, origin=self.builder.layer_name)

    def reshape(self, shape: Sequence[int]) -> Value:
        return self.view(lambda index: index.reshape(shape))

    def transpose(self, axes: Sequence[int]) -> Value:
        return self.view(lambda index: index.transpose(axes))

    def moveaxis(self, source: int, destination: int) -> Value:
        return replace(self, index=np.moveaxis(self.index, source, destination))

    def layout(self, alone: Sequence[int] = ()) -> places.Layout:
        return places.natural_layout(self.index, self.stored_shape, alone)

    def layout_with_channels(self, axis: int) -> places.Layout:
        """The layout nearest to the stored one in which this axis alone makes the channels."""
        others = [tuple(other for other in group if other != axis) for group in self.layout()]
        return (axis,), others[0] + others[1], others[2]

    def store(self, layout: places.Layout) -> str:
        """A tensor that holds these values in this layout."""
        return self.builder.store(self, places.arrange(self.index, layout))

    def laid_out(self, layout: places.Layout) -> Value:
        """The same values, as a view of a tensor that holds just them, in this layout."""
        return self.builder.value(self.store(layout), self.shape, layout)


class Builder:
    """Collects layers. Set `layer_name` to the source layer's name before describing each."""

    def __init__(self, input_layouts: Mapping[str, InputLayout]) -> None:
        self.layer_name = "input"
        self.shapes: dict[str, Shape] = {}
        self.producers: dict[str, Layer] = {}
        self.classes: dict[str, int] = {}  # as in a graph
        self.grids: dict[str, Grid] = {}  # likewise
        self.roundings: defaultdict[str, list[str]] = defaultdict(list)  # the grids made of each
        self.host_moves: list[tuple[Shape, np.ndarray]] = []
        self._input_layouts = input_layouts
        self._inputs: list[Port] = []
        self._outputs: list[Port] = []
        self._stored: dict[str, list[tuple[np.ndarray, str]]] = {}

    def input(self, name: str, shape: Sequence[int]) -> Value:
        """`shape` leaves out the batch axis; the result has one, of length 1."""
        shape = tuple(map(int, shape))
        limits.check_tensor(name, shape)
        last = len(shape) == 3 and shape[2] <= _MAX_IMAGE_CHANNELS < shape[0]
        axes, stored = self._input_layouts.get(name) or _input_layout(shape, channels_last=last)
        tensor = self._new_tensor(name, stored)
        self._inputs.append(Port(name, tensor, shape, axes))
        return Value(self, tensor, places.index_of(shape, (axes,))[None], name)

    def output(self, name: str, value: Value) -> None:
        """A first axis of length 1 is the batch, even if it is the only one."""
        shape = value.shape[1:] if value.shape[:1] == (1,) else value.shape
        value = replace(value, index=value.index.reshape(shape or (1,)))
        if places.port_axes(value.index, value.stored_shape) is None:
            value = value.laid_out(value.layout())
        axes = places.port_axes(value.index, value.stored_shape)
        assert axes is not None, "every layout is a transposition"
        self._outputs.append(Port(name, value.tensor, shape, axes[: len(shape)]))

    def value(self, tensor: str, shape: Sequence[int], layout: places.Layout) -> Value:
        """The view with the framework's `shape` of a tensor that is stored in `layout`."""
        return Value(self, tensor, places.index_of(tuple(shape), layout), self.layer_name)

    def add(self, kind: type[Layer], op: str, inputs: Sequence[str], **fields: Any) -> str:
        """Append a layer, and name the tensor that it writes."""
        if not fields.pop("moves", False) and self.classes.keys() & inputs:
            raise Unsupported(
                "it computes with the class numbers of an argmax. End the model there"
            )
        name = unused_name(fields.pop("name", self.layer_name), self.shapes)
        layer = kind(name, op, tuple(inputs), name, **fields)
        self._new_tensor(name, layer.output_shape([self.shapes[source] for source in inputs]))
        self.producers[name] = layer
        if count := class_count(layer, self.shapes.__getitem__, self.classes):
            self.classes[name] = count
        return name

    def add_host(
        self,
        op: str,
        inputs: Sequence[str],
        attributes: Mapping[str, Any] | None = None,
        constants: Mapping[str, np.ndarray] | None = None,
        **fields: Any,
    ) -> str:
        attributes = dict(attributes or {})
        constants = {
            key: np.array(array, np.int32 if array.dtype.kind in "iu" else np.float32, order="C")
            for key, array in (constants or {}).items()
        }
        return self.add(Host, op, inputs, attributes=attributes, constants=constants, **fields)

    def store(self, value: Value, index: np.ndarray) -> str:
        """A tensor of `index`'s shape that holds those places of the value's tensor."""
        if places.is_whole(index, value.stored_shape):
            return value.tensor
        earlier = self._stored.setdefault(value.tensor, [])
        for known, tensor in earlier:
            if places.equal(known, index):
                return tensor
        tensor = self._move_in_integers(value, index) or self._move_in_float(value, index)
        earlier.append((index, tensor))
        return tensor

    def finish(self) -> Graph:
        layers = tuple(self.producers.values())
        limits.check_weight_count(sum(layer.weight_count for layer in layers))
        tensors = {name: Tensor(shape) for name, shape in self.shapes.items()}
        ports = tuple(self._inputs), tuple(self._outputs)
        return fuse(Graph(None, tensors, layers, *ports, self.grids))

    def _move_in_integers(self, value: Value, index: np.ndarray) -> str | None:
        picks = places.channel_picks(index, value.stored_shape)
        if picks is None or value.tensor in self.classes:
            return None
        (channels, factor), tensor, name = picks, value.tensor, value.origin
        count = value.stored_shape[0]
        if not np.array_equal(channels, np.arange(count)):
            op = "split" if len(channels) < count else "shuffle"
            tensor = self.add(Gather, op, [tensor], channels=channels, name=name)
        if factor != (1, 1):
            tensor = self.add(Upsample, "upsample", [tensor], factor=factor, name=name)
        return tensor

    def _move_in_float(self, value: Value, index: np.ndarray) -> str:
        self.host_moves.append((value.stored_shape, index))
        nest = places.loop_nest(index)
        add = partial(self.add_host, inputs=[value.tensor], name=value.origin, moves=True)
        if nest is None:
            return add("gather", constants={"indices": index})
        counts, strides = nest
        start, shape = int(index.flat[0]), list(index.shape)
        attributes = {"start": start, "counts": counts, "strides": strides, "shape": shape}
        op = _name_of_move(value.stored_shape, index.shape, strides)
        return add(op, attributes=attributes)

    def _new_tensor(self, wanted: str, shape: Shape) -> str:
        name = unused_name(wanted, self.shapes)
        if min(shape) < 1:
            raise Unsupported(f"its result of shape {shape} is empty. Use a larger input size")
        limits.check_tensor(name, shape)
        self.shapes[name] = tuple(map(int, shape))
        return name


def build(describe: Callable[[Builder], None]) -> Graph:
    """The fused graph of the model that `describe` gives to a builder.

    Ports lay out inputs for nothing, but only later layers show which layout is wanted. So where
    the host has work, `describe` is called again with other layouts, and the best graph is kept.
    """

    def attempt(layouts: dict[str, InputLayout]) -> tuple[Builder, Graph]:
        builder = Builder(layouts)
        describe(builder)
        return builder, builder.finish()

    layouts: dict[str, InputLayout] = {}
    builder, best = attempt(layouts)
    for port in best.inputs:
        tried = {(port.axes, best.shape(port.tensor))}
        for layout in _input_layouts(port, best.shape(port.tensor), builder.host_moves):
            if layout not in tried and _host_work(best):
                tried.add(layout)
                _, graph = attempt({**layouts, port.name: layout})
                if _host_work(graph) < _host_work(best):
                    layouts[port.name], best = layout, graph
    return best


def _host_work(graph: Graph) -> int:
    """How many host layers another layout might save."""
    on_host = (layer for layer in graph.layers if not layer.is_integer)
    return sum(layer.logits != "competing" and not layer.gives_classes for layer in on_host)


def _input_layout(shape: Shape, channels_last: bool) -> InputLayout:
    axes = tuple(range(len(shape)))
    if channels_last:
        axes = (*axes[-1:], *axes[:-1])
    sizes = [shape[axis] for axis in axes]
    return axes, (math.prod(sizes[:1]), math.prod(sizes[1:-1]), math.prod(sizes[1:][-1:]))


def _input_layouts(
    port: Port, stored: Shape, host_moves: Sequence[tuple[Shape, np.ndarray]]
) -> Iterator[InputLayout]:
    """Layouts worth a try: the one that the host's first move makes, and the two usual ones."""
    for source, index in host_moves:
        if source == stored and index.size == math.prod(stored) and index.ndim == 3:
            destinations = places.unarranged(places.inverse(index), port.shape, (port.axes,))
            axes = places.port_axes(destinations, stored)
            if axes is not None:
                yield axes, index.shape
            break
    yield _input_layout(port.shape, channels_last=True)
    yield _input_layout(port.shape, channels_last=False)


def _name_of_move(before: Shape, after: Shape, strides: Sequence[int]) -> str:
    if 0 in strides:
        return "repeat"
    if math.prod(after) < math.prod(before) or min(strides, default=1) < 0:
        return "slice"
    if len(strides) < 2:
        return "reshape"
    ratios = [max(pair) / min(pair) for pair in zip(before, after, strict=False)]
    shuffles = len(before) == len(after) == 3 and ratios[1] == ratios[2] > 1
    return "pixel_shuffle" if shuffles and before[0] != after[0] else "transpose"
