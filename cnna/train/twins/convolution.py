"""A `Conv` as a Keras layer: float master weights, rounded on their way into every step."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cnna.graph import Weighted
from cnna.ops import Conv
from cnna.train.plan import Plan
from cnna.train.twins import host, windows

_SMALLEST_KERNEL_RMS = 1 / 16  # so that wide layers bear the learning rate of narrow ones
_USUAL_PEAKS = (1.0, 16.0)  # outside these, a bias needs steps of another size
_NORM_MOMENTUM, _NORM_EPSILON = 0.9, 1e-5
_TINY = 1e-20  # keeps a dead channel from dividing by zero
# A step that divides the residual's exactly must not come out a hair too large in float32.
_RESIDUAL_SLACK = 1 - 4e-6


class Convolution(keras.layers.Layer):
    """The graph's weights are `kernel * kernel_unit`, and its bias is `bias * bias_unit`.

    Folding leaves weights of any size. The units, which are powers of two, bring the variables
    back to the size that optimizers expect. A batch norm that has yet to see data stays unfolded
    in `norm`, and then takes the place of the units and the bias.

    With few levels, one weight that strays would coarsen the step of its whole channel. A clipped
    layer therefore keeps its kernel within the range that it began with, and learns a `growth`
    for each channel instead.
    """

    def __init__(self, layer: Conv, plan: Plan, **options: Any) -> None:
        super().__init__(dtype="float32", **options)
        self.form, self._format = layer, plan.format
        self._ends = layer.weight_range(plan.format)
        self._per_channel = plan.auto_scale or layer.is_elementwise
        channels, depth, *size = layer.weights.shape
        learns = layer.op not in ("add", "activation")
        self.kernel = self._variable("kernel", (*size, depth, channels), learns)
        self.norm = None
        if layer.untrained_norm:
            self.norm = keras.layers.BatchNormalization(
                momentum=_NORM_MOMENTUM, epsilon=_NORM_EPSILON, dtype="float32", name="norm"
            )
            self.norm.build((None, None, None, channels))
        else:
            self.kernel_unit = self._variable("kernel_unit", (channels,), False)
            self.bias = self._variable("bias", (channels,), learns)
            self.bias_unit = self._variable("bias_unit", (), False)
        self.is_clipped = layer.output in plan.clipped
        if self.is_clipped:
            self.first_steps = self._variable("first_steps", (channels,), False)
            inputs = depth * layer.groups
            self.first_input_steps = self._variable("first_input_steps", (inputs,), False)
            self.growth = self._variable("growth", (channels,), self.norm is None)
            self.kernel.constraint = self._within_range
        self.built = True

    def adopt(self, layer: Weighted, peak: float) -> None:
        """Take a layer's weights. Its output reaches `peak`; before a norm, its variance is 1."""
        rows = layer.weights.reshape(len(layer.weights), -1)
        rms = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64) / rows.shape[1])
        wanted = max(1 / math.sqrt(rows.shape[1]), _SMALLEST_KERNEL_RMS)
        # A channel that is almost dead must be able to grow.
        unit = _power_of_two(np.maximum(rms, rms.mean() / 8) / wanted)
        slack = 1.0 if self.form.residual_gain is None else _RESIDUAL_SLACK
        self.kernel.assign(layer.weights.transpose(2, 3, 1, 0) * (slack / unit))
        if self.norm is None:
            bias_unit = _power_of_two(peak / np.clip(peak, *_USUAL_PEAKS))
            self.kernel_unit.assign(unit)
            self.bias_unit.assign(bias_unit)
            self.bias.assign(layer.bias / bias_unit)
        else:
            self.norm.moving_mean.assign(-layer.bias / unit)
            self.norm.moving_variance.assign(unit**-2)
            self.norm.gamma.assign(np.sqrt(1 + _NORM_EPSILON * unit**2))

    def hold_range(self, input_steps: tf.Tensor) -> None:
        """From now on, a clipped layer's kernel stays within the range that it has."""
        self.first_input_steps.assign(tf.broadcast_to(input_steps, self.first_input_steps.shape))
        steps = self._least_step(self.kernel * self._shares(self.first_input_steps), 1.0).numpy()
        self.first_steps.assign(np.where(steps > 0, steps, steps.max() or 1.0))

    def folded(self) -> Conv:
        """The layer as the exporter takes it."""
        gain, bias = (part.numpy() for part in self._gain_and_bias())
        weights = np.ascontiguousarray((self.kernel.numpy() * gain).transpose(3, 2, 0, 1))
        return replace(self.form, weights=weights, bias=bias.astype(np.float64))

    def call(self, inputs: list[tf.Tensor], steps: list[tf.Tensor], learning: bool) -> tf.Tensor:
        """The output before its own rounding. `steps` are those of the inputs."""
        form, kernel = self.form, tf.convert_to_tensor(self.kernel)
        gain, bias = self._gain_and_bias()
        shares, steps = self._shares(steps[0]), [tf.reduce_max(steps[0]), *steps[1:]]
        absorbed = tf.stop_gradient(kernel) * shares
        fixed_gain = tf.stop_gradient(tf.where(gain == 0, _TINY, gain))
        step = self._weight_step(absorbed, fixed_gain, steps)
        integers = tf.floor(absorbed * (fixed_gain / step) + 0.5)
        if not self._per_channel:
            integers = tf.clip_by_value(integers, *self._ends)
        integers /= shares
        unit = tf.maximum(step * steps[0], _TINY)
        if self.norm is not None and learning and self.trainable:
            rounded = _straight_through(kernel, integers * (step / fixed_gain))
            sums = windows.convolve(inputs[0], rounded, form.window, form.groups)
            y = self.norm(sums, training=True)
        else:
            rounded = _straight_through(kernel * gain, integers * step)
            sums = windows.convolve(inputs[0], rounded, form.window, form.groups)
            y = tf.nn.bias_add(sums, _straight_through(bias, tf.floor(bias / unit + 0.5) * unit))
        if form.residual_gain is not None:
            count = unit / steps[1]  # of the residual's multiplier
            y += inputs[1] * (tf.floor(form.residual_gain.astype(np.float32) / count + 0.5) * count)
        if curve := form.activation.curve:
            return host.follow(curve, y)
        slope, limits = form.activation.slope, form.activation.limits
        slope = None if slope is None else slope.astype(np.float32)
        return host.activate(y, slope, limits.get("low"), limits.get("high"))

    def _shares(self, steps: tf.Tensor) -> tf.Tensor | float:
        """The steps of the input's channels over the largest, laid out as the kernel is."""
        if not len(steps.shape):
            return 1.0
        by_group = tf.transpose(tf.reshape(steps / tf.reduce_max(steps), (self.form.groups, -1)))
        return tf.repeat(by_group, len(self.form.weights) // self.form.groups, axis=1)

    def _within_range(self, kernel: tf.Tensor) -> tf.Tensor:
        step = self.first_steps / self._shares(self.first_input_steps)
        return tf.clip_by_value(kernel, step * self._ends[0], step * self._ends[1])

    def _gain_and_bias(self) -> tuple[tf.Tensor, tf.Tensor]:
        if self.norm is None:
            gain = tf.convert_to_tensor(self.kernel_unit)
            gain = gain * tf.exp(self.growth) if self.is_clipped else gain
            return gain, self.bias * self.bias_unit
        gain = self.norm.gamma * tf.math.rsqrt(self.norm.moving_variance + _NORM_EPSILON)
        return gain, self.norm.beta - self.norm.moving_mean * gain

    def _weight_step(self, kernel: tf.Tensor, gain: tf.Tensor, steps: list[tf.Tensor]) -> tf.Tensor:
        """As the exporter chooses it, but leaving out the accumulator's limits."""
        if not self._per_channel:
            return tf.fill(gain.shape, self._format.step(1.0))
        step = tf.maximum(self._least_step(kernel, gain), _TINY)
        if self.form.residual_gain is None:
            return step
        residual = np.abs(self.form.residual_gain).astype(np.float32) * steps[1] / steps[0]
        multiplier = tf.floor(residual / step * (1 + 1e-6))
        return tf.where(multiplier >= 1, residual / tf.maximum(multiplier, 1.0), step)

    def _least_step(self, kernel: tf.Tensor, gain: tf.Tensor | float) -> tf.Tensor:
        """The finest at which each channel's weights fit their integers."""
        rows, (low, high) = tf.reshape(kernel, (-1, kernel.shape[3])), self._ends
        extremes = tf.stack([tf.reduce_min(rows, 0), tf.reduce_max(rows, 0)]) * gain
        return tf.reduce_max(tf.maximum(extremes / low, extremes / high), 0)

    def _variable(self, name: str, shape: tuple[int, ...], learns: bool) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer="zeros", trainable=learns)


def _straight_through(exact: tf.Tensor, rounded: tf.Tensor) -> tf.Tensor:
    """`rounded`, with the gradient of `exact`."""
    return tf.grad_pass_through(lambda _: tf.stop_gradient(rounded))(exact)


def _power_of_two(values: np.ndarray) -> np.ndarray:
    """The nearest one, and 1 for zero."""
    return np.exp2(np.round(np.log2(np.where(values > _TINY, values, 1)))).astype(np.float32)
