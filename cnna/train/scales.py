"""The tensors' scales, which follow their values during training as calibration would set them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cnna.graph import Format
from cnna.graph.scaling import Follows
from cnna.quantize.scales import HEADROOM, is_narrow
from cnna.train.plan import Plan

_WATCHED_VALUES = 1 << 15  # of each tensor in a step, or one sample if that is more
_NARROW_PACE, _WIDE_PACE = 0.05, 0.01
_TRIM_GAIN = 16.0  # lets one epoch at a fine-tuning rate halve or double a scale


class Scales(keras.layers.Layer):
    """`places` says which entry of the variables each tensor has. Not `trainable`, they stay put.

    `values` follow the data. In a narrow format the loss has its say too, through `trims`: least
    squared error would spend the few levels of a classifier's output on its losing scores.
    """

    def __init__(self, plan: Plan, name: str) -> None:
        super().__init__(dtype="float32", name=name)
        self._plan, self._format, self.places = plan, plan.format, plan.scale_places
        self._bounds = {layer.output: layer.scale_rule.bound for layer in plan.graph.layers}
        count = max(self.places.values(), default=0) + 1
        self.values = self.add_weight(
            name="values", shape=(count,), initializer="ones", trainable=False
        )
        learns = plan.auto_scale and is_narrow(plan.format)
        self.trims = self.add_weight(
            name="trims", shape=(count,), initializer="zeros", trainable=learns
        )
        self.built = True

    def adopt(self, scales: Mapping[str, np.ndarray]) -> None:
        values = np.ones(self.values.shape, np.float32)
        for name, place in self.places.items():
            values[place] = scales[name].max()
        self.values.assign(values)

    def trimmed(self) -> tf.Tensor:
        return self.values * tf.exp(self.trims * _TRIM_GAIN)

    def by_tensor(self) -> dict[str, np.ndarray]:
        """Those of the tensors that have a place."""
        values = self.trimmed().numpy().astype(np.float64)
        return {name: self._spread(name, values[place], np) for name, place in self.places.items()}

    def steps(self) -> dict[str, tf.Tensor]:
        """Of every fixed-point tensor: one number, or one for each channel."""
        values, graph = tf.unstack(self.trimmed()), self._plan.graph
        unit = self._format.step(1.0)
        steps = {
            name: self._spread(name, values[at], tf) * unit for name, at in self.places.items()
        }
        for layer in graph.layers:
            if layer.output in steps or not isinstance(rule := layer.scale_rule, Follows):
                continue
            sources = [steps[name] for name in layer.inputs]
            if len(sources) == 1 and not sources[0].shape.rank:
                steps[layer.output] = sources[0]
            else:
                counts = (graph.shape(name)[:1] for name in layer.inputs)
                joined = tf.concat(list(map(tf.broadcast_to, sources, counts)), 0)
                picked = tf.gather(joined, rule.sources(joined.shape[0]))
                steps[layer.output] = tf.reduce_max(picked, 0)
        return steps

    def _spread(self, name: str, scale: Any, library: Any) -> Any:
        """A place's scale over a tensor's channels, in NumPy or in TensorFlow."""
        if name in self._plan.profiles:
            # The ends of a clamp are one pair of integers, so no channel's range may pass them.
            reach = self._format.step(1.0) * self._format.highest
            most = (self._bounds.get(name) or math.inf) / reach
            scale = library.minimum(scale * self._plan.profiles[name], most)
        if name in self._plan.floors:
            scale = library.maximum(scale, self._plan.floors[name])
        return scale

    def follow(self, unrounded: Mapping[str, tf.Tensor]) -> None:
        """Move each scale towards what suits this batch. An input's stays as calibrated."""
        reach = self._format.step(1.0) * self._format.highest  # of a scale of 1
        scales = tf.unstack(self.values)
        wishes = defaultdict(list)
        for name, x in unrounded.items():
            place = self.places[name]
            wish = scales[place]
            if name in self._bounds:
                best = self._best_range(x, self._plan.profiles.get(name, 1.0), wish * reach)
                wish = tf.minimum(best, self._bounds[name]) / reach
            wishes[place].append(wish)
        for place, wished in wishes.items():
            now, wish = scales[place], tf.reduce_max(wished)
            if is_narrow(self._format):
                scales[place] = now + _NARROW_PACE * (wish - now)
            else:
                scales[place] = tf.maximum(wish, now + _WIDE_PACE * (wish - now))
        self.values.assign(tf.stack(scales))

    def _best_range(self, x: tf.Tensor, profile: np.ndarray | float, now: tf.Tensor) -> tf.Tensor:
        samples = -(-_WATCHED_VALUES // math.prod(x.shape[1:]))
        magnitudes = tf.abs(tf.stop_gradient(x)[:samples]) / profile
        best = peak = tf.reduce_max(magnitudes)
        if is_narrow(self._format):
            # One Newton step towards the least squared error of rounding and clipping together.
            beyond = tf.cast(magnitudes > now, tf.float32)
            clipped = tf.reduce_sum(beyond)
            rounded = tf.reduce_sum(tf.sign(magnitudes)) - clipped
            weight = clipped + rounded / (12 * self._format.highest**2)
            best = tf.where(clipped > 0, tf.reduce_sum(magnitudes * beyond) / weight, peak)
        else:
            best *= HEADROOM
        return tf.where(peak == 0, now, best)


def rounded(x: tf.Tensor, step: tf.Tensor, fmt: Format) -> tf.Tensor:
    """To nearest with ties upwards, then saturated. Only saturation stops the gradient of `x`.

    `step` is one number, or one for each channel.
    """

    @tf.custom_gradient
    def apply(x: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        by_channel = bool(step.shape.rank)
        counts, unit = (x / step, tf.constant(1.0)) if by_channel else (x, step)
        low, high = unit * fmt.lowest, unit * fmt.highest
        y = tf.quantization.fake_quant_with_min_max_vars(counts, low, high, fmt.bits)
        y = y * step if by_channel else y

        def gradients(of_y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            of_y = tf.convert_to_tensor(of_y)
            of_x, _, _ = tf.quantization.fake_quant_with_min_max_vars_gradient(
                of_y, counts, low, high, fmt.bits
            )
            # Adam ignores the trims' gain here; plain descent would feel its square.
            of_step = tf.reduce_sum(of_y * y - of_x * x, (0, 1, 2) if by_channel else None)
            return of_x, of_step / (step * _TRIM_GAIN**2)

        return y, gradients

    return apply(x, step)
