"""A scale, add or activation in float: what a 1x1 convolution is between host operators."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cnna.graph import Layer
from cnna.graph.activation import by_channel
from cnna.ops.host.layer import Array, Host, each_value, function

ELEMENTWISE_OPS = ("activation", "scale", "add")  # each can stand for those before it


@function(
    *ELEMENTWISE_OPS,
    summary="a gain, a bias, a residual and a ReLU-like activation",
    span=each_value,
    bound=math.inf,
)
def _elementwise(
    x: Array,
    residual: Array | None = None,
    *,
    gain: Array | None = None,
    bias: Array | None = None,
    residual_gain: Array | None = None,
    slope: Array | None = None,
    low: float | None = None,
    high: float | None = None,
) -> Array:
    """What the core does to a sum, on real values and with constants of any shape."""
    if gain is not None:
        x = x * gain
    if bias is not None:
        x = x + bias
    if residual is not None:
        x = x + (residual if residual_gain is None else residual * residual_gain)
    if slope is not None:
        x = np.where(x < 0, x * slope, x)
    return x if low is None and high is None else np.clip(x, low, high)


@function(
    "conv",
    "dense",
    summary="a few weighted sums of the channels, as in a box decoder",
    span=lambda attributes: (0,),
    bound=math.inf,
)
def _pointwise(x: Array, residual: Array | None = None, *, matrix: Array, **rest: Any) -> Array:
    return _elementwise(np.einsum("oc,scyx->soyx", matrix, x), residual, **rest)


def channel_gain(name: str, source: str, output: str, gains: np.ndarray) -> Layer:
    """A layer that multiplies each channel in float."""
    return Host(name, "scale", (source,), output, {}, {"gain": by_channel(gains)})
