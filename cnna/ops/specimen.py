"""Small quantized graphs with random weights, for trying a core where there is no model."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cnna.graph import Format, Graph, Picture, Port, Rescale, Tensor, Window
from cnna.ops.conv import Conv
from cnna.ops.max_pool import MaxPool

_SAME_3X3 = Window((3, 3), pads=(1, 1, 1, 1))


def random_values(rng: np.random.Generator, fmt: Format, shape: tuple[int, ...]) -> np.ndarray:
    return rng.integers(-fmt.highest, fmt.highest + 1, shape, np.int16)


def _convolution(
    rng: np.random.Generator,
    fmt: Format,
    name: str,
    inputs: tuple[str, ...],
    shape: tuple[int, int],
    groups: int = 1,
    window: Window = _SAME_3X3,
) -> Conv:
    """`shape` is its output channels, and the input channels of a group."""
    channels, weights = shape[0], random_values(rng, fmt, (*shape, *window.kernel))
    # This gain keeps the values about as large as they were.
    shift = fmt.bits - 1 + round(math.log2(weights[0].size) / 2)
    rescale = replace(
        Rescale.identity(channels, fmt),
        bias=rng.integers(-fmt.highest, fmt.highest, channels, np.int64) * fmt.highest,
        residual_multiplier=np.full(channels, fmt.highest * (len(inputs) - 1), np.int64),
        multiplier=rng.integers(1 << 14, 1 << 15, channels, np.int64),
        negative_multiplier=rng.integers(1 << 13, 1 << 14, channels, np.int64),
        shift=np.full(channels, shift + 14, np.int64),
    )
    return Conv(name, "conv", inputs, name, weights, window, groups, rescale)


def random_graph(word_bits: int, rng: np.random.Generator, channels: int, side: int) -> Graph:
    """A depthwise convolution, a full one with a residual, and a pool, on square maps."""
    fmt = Format(2, word_bits - 2)
    layers = (
        _convolution(rng, fmt, "depthwise", ("x",), (channels, 1), groups=channels),
        _convolution(rng, fmt, "residual", ("depthwise", "x"), (channels, channels)),
        MaxPool("pool", "maxpool", ("residual",), "pool", _SAME_3X3),
    )
    tensor = Tensor.fixed((channels, side, side), fmt, 1.0)
    first, last = (Port(name, name, tensor.shape, (0, 1, 2)) for name in ("x", "pool"))
    names = ["x", *(layer.output for layer in layers)]
    return Graph(fmt, dict.fromkeys(names, tensor), layers, (first,), (last,))


def random_stem(word_bits: int, rng: np.random.Generator, side: int) -> Graph:
    """A strided convolution of a colour picture with random levels. `side` is even."""
    fmt = Format(2, word_bits - 2)
    layer = _convolution(rng, fmt, "stem", ("x",), (4, 3), window=replace(_SAME_3X3, stride=(2, 2)))
    shapes = {"x": (3, side, side), "stem": (4, side // 2, side // 2)}
    tensors = {name: Tensor.fixed(shape, fmt, 1.0) for name, shape in shapes.items()}
    first, last = (Port(name, name, shape, (0, 1, 2)) for name, shape in shapes.items())
    picture = Picture("x", random_values(rng, fmt, (3, 256)), reversed=False)
    return Graph(fmt, tensors, (layer,), (first,), (last,), picture=picture)
