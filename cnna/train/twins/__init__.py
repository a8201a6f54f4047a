"""The operators in TensorFlow, so that gradients pass through them. Maps have their channels last.

They share no arithmetic with the operators' own float and exact results, which check them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from cnna.graph import Layer, Weighted
from cnna.ops import AveragePool, Conv, Gather, Host, Interpolate, MaxPool, Product, Remap, Upsample
from cnna.train.plan import Plan
from cnna.train.twins import host, windows
from cnna.train.twins.convolution import Convolution


def channels_last(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, (0, 2, 3, 1)) if x.shape.rank == 4 else x


def channels_first(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, (0, 3, 1, 2)) if x.shape.rank == 4 else x


def _gather(layer: Gather, *inputs: tf.Tensor) -> tf.Tensor:
    x = tf.concat(inputs, 3)
    whole = np.array_equal(layer.channels, np.arange(x.shape[3]))
    return x if whole else tf.gather(x, layer.channels, axis=3)


def _remap(layer: Remap, x: tf.Tensor) -> tf.Tensor:
    (rows, down), (columns, across) = layer.rows, layer.columns
    bordered = tf.pad(x, [(0, 0), (1, 0), (1, 0), (0, 0)])  # a source of -1 is a zero
    _, _, width, count = bordered.shape
    pixels = (rows[:, None] + 1) * width + columns + 1
    places = pixels[..., None] * count + layer.channels[down[:, None], across]
    return tf.gather(tf.reshape(bordered, (-1, math.prod(bordered.shape[1:]))), places, axis=1)


def _interpolate(layer: Interpolate, x: tf.Tensor) -> tf.Tensor:
    axis, taps = layer.axis + 1, layer.taps
    picked = tf.gather(x, layer.starts[:, None] + np.arange(taps.shape[1]), axis=axis)
    return tf.reduce_sum(picked * taps.reshape(taps.shape + (1,) * (3 - axis)), axis + 1)


# An operator with weights has a Keras layer that holds them, and any other has a function.
WITH_WEIGHTS: dict[type[Layer], Callable[..., Convolution]] = {Conv: Convolution}
WEIGHTLESS: dict[type[Layer], Callable[..., tf.Tensor]] = {
    MaxPool: lambda layer, x: windows.max_pool(x, layer.window),
    AveragePool: lambda layer, x: windows.average_pool(x, layer.window, layer.counted_pads),
    Gather: _gather,
    Upsample: lambda layer, x: tf.repeat(tf.repeat(x, layer.factor[0], 1), layer.factor[1], 2),
    Product: lambda layer, x, gate: x * gate,
    Remap: _remap,
    Interpolate: _interpolate,
    Host: lambda layer, *inputs: channels_last(host.run(layer, list(map(channels_first, inputs)))),
}


def trainable(layer: Weighted, plan: Plan, name: str) -> Convolution:
    return WITH_WEIGHTS[type(layer)](layer, plan, name=name)


def run(layer: Layer, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
    return WEIGHTLESS[type(layer)](layer, *inputs)
