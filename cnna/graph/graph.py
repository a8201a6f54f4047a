"""The one graph that carries a model from import to compilation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cnna.graph.fixed import Format
from cnna.graph.grid import Grid
from cnna.graph.layer import Layer, Weighted
from cnna.graph.tensor import Shape, Signature, Tensor


@dataclass(frozen=True)
class Port:
    """An input or output as the source model lays it out.

    An array of `shape`, transposed by `axes` and reshaped, is the tensor.
    """

    name: str
    tensor: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    def to_tensor(self, samples: np.ndarray, tensor: Tensor) -> np.ndarray:
        moved = samples.transpose(0, *(axis + 1 for axis in self.axes))
        return moved.reshape(len(samples), *tensor.shape)

    def from_tensor(self, values: np.ndarray) -> np.ndarray:
        shape, axes = self._way_back
        return values.reshape(len(values), *shape).transpose(axes)

    @cached_property
    def _way_back(self) -> tuple[list[int], list[int]]:
        shape = [self.shape[axis] for axis in self.axes]
        return shape, [0, *(np.argsort(self.axes) + 1).tolist()]


@dataclass(frozen=True, eq=False)
class Picture:
    """Says that an input `tensor` is made of uint8 pixels, each value of one byte alone.

    `levels` has each channel's integer for each of the 256 bytes. If it is `reversed`, the channels
    are in the opposite order to a pixel's bytes.
    """

    tensor: str
    levels: np.ndarray = field(repr=False)
    reversed: bool

    def integers(self, pixels: np.ndarray) -> np.ndarray:
        """From (sample, row, column, byte) to the tensor's (sample, channel, row, column)."""
        planes = np.moveaxis(pixels[..., :: -1 if self.reversed else 1], 3, 1)
        integers = np.empty(planes.shape, np.int16)
        for index in np.ndindex(planes.shape[:2]):
            # The mode "raise" would buffer.
            self.levels[index[1]].take(planes[index], out=integers[index], mode="wrap")
        return integers


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Tensors, and layers in running order: all that decides a network's answers.

    As imported, it is `quantized_to` no format, and all its tensors are float32. If the model
    was quantized elsewhere, `grids` then has the tensors that it rounds. A `Network` derives
    the `picture` from its preprocessing.
    """

    quantized_to: Format | None
    tensors: dict[str, Tensor]
    layers: tuple[Layer, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    grids: Mapping[str, Grid] = field(default_factory=dict)
    picture: Picture | None = None

    @property
    def format(self) -> Format:
        assert self.quantized_to is not None, "the graph is not quantized yet"
        return self.quantized_to

    def shape(self, tensor: str) -> Shape:
        return self.tensors[tensor].shape

    def signature(self, layer: Layer) -> Signature:
        inputs = tuple(self.tensors[name] for name in layer.inputs)
        return Signature(inputs, self.tensors[layer.output])

    def count_readers(self) -> Counter[str]:
        """How often each tensor is a layer's input or an output of the graph."""
        names = [name for layer in self.layers for name in layer.inputs]
        return Counter([*names, *(port.tensor for port in self.outputs)])

    def macs(self, layer: Layer) -> int:
        """The layer's multiply-accumulates for one sample."""
        return layer.macs(self.shape(layer.output)) if isinstance(layer, Weighted) else 0

    @property
    def total_macs(self) -> int:
        return sum(map(self.macs, self.layers))

    @property
    def weighted_layers(self) -> list[Weighted]:
        return [layer for layer in self.layers if isinstance(layer, Weighted)]

    @property
    def learned_layers(self) -> list[Weighted]:
        """Convolutions and dense layers. The gains of adds and scales are no learned weights."""
        return [layer for layer in self.weighted_layers if self.macs(layer)]

    @property
    def classes(self) -> dict[str, int]:
        """The tensors that hold class numbers, each with how many classes there are."""
        found: dict[str, int] = {}
        for layer in self.layers:
            if count := class_count(layer, self.shape, found):
                found[layer.output] = count
        return found

    @property
    def largest_tensor(self) -> int:
        """The most values that one sample has in any tensor."""
        return max(math.prod(tensor.shape) for tensor in self.tensors.values())


def class_count(
    layer: Layer, shape: Callable[[str], Shape], earlier: Mapping[str, int]
) -> int | None:
    """How many classes a layer's output numbers. One that reads class numbers only moves them."""
    if layer.gives_classes:
        return math.prod(shape(layer.inputs[0])) // math.prod(shape(layer.output))
    return earlier.get(layer.inputs[0])


def unused_name(wanted: str, taken: Container[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}.{number}"
    return name
