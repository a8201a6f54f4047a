"""The operators of `cnna.ops.host` in TensorFlow, so that gradients pass through them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import tensorflow as tf

from cnna.graph import Pads, Window
from cnna.graph.curve import Curve
from cnna.ops import Host, host
from cnna.train.twins import windows

Operator = Callable[..., tf.Tensor]


def run(layer: Host, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
    """Apply one operator to a batch, in the stored order of axes."""
    operands, constants = list(inputs), layer.constants
    for place in sorted(filter(str.isdigit, constants), key=int):
        shape = [tf.shape(inputs[0])[0], *constants[place].shape]
        operands.insert(int(place), tf.broadcast_to(constants[place], shape))
    named = {key: value for key, value in constants.items() if not key.isdigit()}
    return OPS[layer.op](*operands, **layer.attributes, **named)


def follow(curve: Curve, maps: tf.Tensor) -> tf.Tensor:
    """Beyond its table a curve is a straight line, and there its own steps might overflow."""
    near = tf.clip_by_value(maps, -curve.reach, curve.reach)
    values = {curve.source: near}
    for step in curve.steps:
        assert isinstance(step, Host)
        values[step.output] = run(step, [values[name] for name in step.inputs])
    y = values[curve.steps[-1].output]
    if not curve.gated:
        return y
    left, right = curve.knots()[[0, -1]].tolist()
    return tf.where(maps < -curve.reach, maps * left, tf.where(maps > curve.reach, maps * right, y))


def activate(x: tf.Tensor, slope: Any, low: float | None, high: float | None) -> tf.Tensor:
    if slope is not None:
        x = tf.where(x < 0, x * slope, x)
    if low is not None:
        x = tf.nn.relu(x) if low == 0 else tf.maximum(x, low)
    return x if high is None else tf.minimum(x, high)


def _axes(axes: Sequence[int]) -> list[int]:
    return [axis + 1 for axis in axes]


def _elementwise(x: tf.Tensor, residual: tf.Tensor | None = None, **given: Any) -> tf.Tensor:
    x = x * given.get("gain", 1.0) + given.get("bias", 0.0)
    if residual is not None:
        x += residual * given.get("residual_gain", 1.0)
    return activate(x, given.get("slope"), given.get("low"), given.get("high"))


def _pointwise(x: tf.Tensor, *residual: tf.Tensor, matrix: np.ndarray, **rest: Any) -> tf.Tensor:
    return _elementwise(tf.einsum("oc,scyx->soyx", matrix, x), *residual, **rest)


def _pooled(x: tf.Tensor, counted_pads: Pads | None = None, **settings: Any) -> tf.Tensor:
    x, window = tf.transpose(x, (0, 2, 3, 1)), Window(**settings)
    y = (
        windows.average_pool(x, window, counted_pads)
        if counted_pads
        else windows.max_pool(x, window)
    )
    return tf.transpose(y, (0, 3, 1, 2))


def _elu(x: tf.Tensor, *, alpha: float = 1.0, gain: float = 1.0, width: float = 1.0) -> tf.Tensor:
    return gain * tf.where(x > 0, x, alpha * tf.math.expm1(tf.minimum(x, 0.0) / width))


def _log_softmax(x: tf.Tensor, *, axes: Sequence[int]) -> tf.Tensor:
    return x - tf.reduce_logsumexp(x, _axes(axes), keepdims=True)


def _normalize(x: tf.Tensor, *, axes: Sequence[int], epsilon: float) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, _axes(axes), keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + epsilon)


def _lrn(
    x: tf.Tensor, *, axes: Sequence[int], size: int, alpha: float, beta: float, k: float
) -> tf.Tensor:
    (axis,) = _axes(axes)
    widths = [((size - 1) // 2, size // 2) if a == axis else (0, 0) for a in range(len(x.shape))]
    squares, places = tf.pad(x * x, widths), np.arange(x.shape[axis])
    sums = tf.add_n([tf.gather(squares, places + tap, axis=axis) for tap in range(size)])
    return x / (k + alpha / size * sums) ** beta


def _argmax(x: tf.Tensor, *, axes: Sequence[int], last: bool = False) -> tf.Tensor:
    """TensorFlow's own does not say which of equal scores wins."""
    (axis,) = _axes(axes)
    count = x.shape[axis]
    places = np.arange(count, dtype=np.float32).reshape(-1, *(1,) * (len(x.shape) - 1 - axis))
    best = tf.where(x == tf.reduce_max(x, axis, keepdims=True), places, -1.0 if last else count)
    return (tf.reduce_max if last else tf.reduce_min)(best, axis, keepdims=True)


def _sqrt(x: tf.Tensor) -> tf.Tensor:
    """Rounding makes exact zeros, where the slope would be infinite."""
    return tf.where(x > 0, tf.sqrt(tf.where(x > 0, x, 1.0)), 0.0)


def _moved(op: str, x: tf.Tensor, **settings: Any) -> tf.Tensor:
    """An operator that only moves values shows its pattern when it is given their places."""
    size = math.prod(x.shape[1:])
    places = host.OPS[op].compute(np.arange(size).reshape(1, *x.shape[1:]), **settings)[0]
    return tf.gather(tf.reshape(x, (-1, size)), places, axis=1)


def _pad(x: tf.Tensor, *, value: np.ndarray | None = None, **settings: Any) -> tf.Tensor:
    if value is None:
        return _moved("pad", x, **settings)
    widths = [(0, 0), *zip(settings["before"], settings["after"], strict=True)]
    return tf.pad(x, widths, constant_values=value.item())


def _resize(x: tf.Tensor, *, axes: Sequence[int], **tables: np.ndarray) -> tf.Tensor:
    for number, axis in enumerate(_axes(axes)):
        taps, weights = tables[f"taps{number}"], tables[f"weights{number}"]
        spread = weights.reshape(weights.shape + (1,) * (len(x.shape) - 1 - axis))
        x = tf.reduce_sum(tf.gather(x, taps, axis=axis) * spread, axis + 1)
    return x


def _across(function: Operator) -> Operator:
    return lambda *operands: tf.cast(reduce(function, operands), tf.float32)


def _reduction(function: Operator) -> Operator:
    return lambda x, *, axes: function(x, _axes(axes), keepdims=True)


OPS: dict[str, Operator] = {
    "sigmoid": tf.sigmoid,
    "tanh": tf.tanh,
    "hard_swish": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "swish": lambda x, *, alpha=1.0: x * tf.sigmoid(alpha * x),
    "mish": lambda x: x * tf.tanh(tf.nn.softplus(x)),
    "gelu": tf.nn.gelu,
    "elu": _elu,
    "softplus": tf.nn.softplus,
    "softsign": tf.nn.softsign,
    "erf": tf.math.erf,
    "exp": tf.exp,
    "log": tf.math.log,
    "sqrt": _sqrt,
    "reciprocal": tf.math.reciprocal,
    **dict.fromkeys(("scale", "activation", "add"), _elementwise),
    **dict.fromkeys(("conv", "dense"), _pointwise),
    **dict.fromkeys(("maxpool", "avgpool"), _pooled),
    "split": lambda *operands, channels: tf.gather(tf.concat(operands, 1), channels, axis=1),
    "multiply": _across(tf.multiply),
    "divide": _across(tf.divide),
    "power": _across(tf.pow),
    "maximum": _across(tf.maximum),
    "minimum": _across(tf.minimum),
    "greater": _across(tf.greater),
    "greater_equal": _across(tf.greater_equal),
    "where": lambda condition, chosen, otherwise: tf.where(condition != 0, chosen, otherwise),
    "matmul": _across(tf.matmul),
    "softmax": lambda x, *, axes: tf.exp(_log_softmax(x, axes=axes)),
    "log_softmax": _log_softmax,
    "normalize": _normalize,
    "lrn": _lrn,
    "reduce_mean": _reduction(tf.reduce_mean),
    "reduce_sum": _reduction(tf.reduce_sum),
    "reduce_max": _reduction(tf.reduce_max),
    "reduce_min": _reduction(tf.reduce_min),
    "argmax": _argmax,
    "concat": lambda *operands, axes: tf.concat(operands, axes[0] + 1),
    "pad": _pad,
    "resize": _resize,
    **{
        op: partial(_moved, op)
        for op in ("gather", "reshape", "transpose", "slice", "repeat", "pixel_shuffle")
    },
}
