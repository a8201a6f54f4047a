"""Convolution and pooling in TensorFlow, on maps with their channels last.

Its CPU kernels have no gradient for groups, or for strides that are uneven or meet a dilation,
so those are put together from the ones that it has.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from cnna.graph import Pads, Window, tap_counts


def convolve(x: tf.Tensor, kernel: tf.Tensor, window: Window, groups: int) -> tf.Tensor:
    """`kernel` is (rows, columns, in channels / groups, out channels)."""
    channels = kernel.shape[3]
    if groups == 1 and x.shape[1:] == kernel.shape[:3] and not any(window.pads):
        rows = tf.reshape(x, (-1, math.prod(x.shape[1:])))
        return tf.reshape(rows @ tf.reshape(kernel, (-1, channels)), (-1, 1, 1, channels))
    if groups == channels == x.shape[3] and window == Window():
        return x * kernel

    def slide(x: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
        if groups == x.shape[3] > 1:
            by_channel = tf.reshape(kernel, (*window.kernel, groups, -1))
            strides = (1, stride, stride, 1)
            return tf.nn.depthwise_conv2d(x, by_channel, strides, padding, None, window.dilation)
        one = partial(tf.nn.convolution, strides=stride, padding=padding, dilations=window.dilation)
        if groups == 1:
            return one(x, kernel)
        return tf.concat(list(map(one, tf.split(x, groups, 3), tf.split(kernel, groups, 3))), 3)

    if window.stride == (1, 1) and window.pads == _same_pads(window):
        return slide(x, 1, "SAME")  # saves a copy
    return _slid(x, window, 0.0, partial(slide, padding="VALID"))


def max_pool(x: tf.Tensor, window: Window) -> tf.Tensor:
    return _pool(x, window, "MAX", tf.float32.min)


def average_pool(x: tf.Tensor, window: Window, counted_pads: Pads) -> tf.Tensor:
    divisors = np.outer(*tap_counts(window, counted_pads, *x.shape[1:3]))
    correction = math.prod(window.kernel) / divisors[..., None]
    return _pool(x, window, "AVG", 0.0) * correction.astype(np.float32)


def _pool(x: tf.Tensor, window: Window, kind: str, fill: float) -> tf.Tensor:
    def slide(x: tf.Tensor, stride: int) -> tf.Tensor:
        if window.dilation == (1, 1):
            pool = tf.nn.max_pool2d if kind == "MAX" else tf.nn.avg_pool2d
            return pool(x, window.kernel, stride, "VALID")
        return tf.nn.pool(x, window.kernel, kind, padding="VALID", dilations=window.dilation)

    return _slid(x, window, fill, slide)


def _slid(
    x: tf.Tensor, window: Window, fill: float, slide: Callable[[tf.Tensor, int], tf.Tensor]
) -> tf.Tensor:
    """Pad, then `slide(x, stride)` without padding."""
    top, left, bottom, right = window.pads
    if any(window.pads):
        x = tf.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=fill)
    down, across = window.stride
    if down == across and (down == 1 or window.dilation == (1, 1)):
        return slide(x, down)
    return slide(x, 1)[:, ::down, ::across]


def _same_pads(window: Window) -> tuple[int, ...]:
    rows, columns = window.extent(0) - 1, window.extent(1) - 1
    return rows // 2, columns // 2, rows - rows // 2, columns - columns // 2
