"""The tensors' scales, which follow their values during training as calibration would set them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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
_ROUNDS_UP = 0.499  # a clamp this far inside the last count still rounds to it


@dataclass(frozen=True)
class Levels:
    """What a tensor can hold. Without `zero_points`, one `step` may serve all its channels."""

    format: Format
    step: tf.Tensor
    zero_points: tf.Tensor | None


class Scales(keras.layers.Layer):
    """`places` says which entry of the variables each tensor has. Not `trainable`, they stay put.

    `values` follow the data. In a narrow format the loss has its say too, through `trims`: least
    squared error would spend the few levels of a classifier's output on its losing scores.
    Zero points stay as they were calibrated, so a range grows and shrinks at both of its ends.
    """

    def __init__(self, plan: Plan, name: str) -> None:
        super().__init__(dtype="float32", name=name)
        self._plan, self.places = plan, plan.scale_places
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

    def levels(self) -> dict[str, Levels]:
        """Of every fixed-point tensor."""
        plan, scales = self._plan, tf.unstack(self.trimmed())
        found = {}
        for name, place in self.places.items():
            fmt, zeros = plan.format_of(name), plan.zero_points.get(name)
            scale = tf.stop_gradient(scales[place]) if name in plan.wide else scales[place]
            step = self._spread(name, scale, tf) * fmt.step(1.0)
            found[name] = Levels(fmt, step, None if zeros is None else tf.cast(zeros, tf.float32))
        for layer in plan.graph.layers:
            if layer.output not in found and isinstance(rule := layer.scale_rule, Follows):
                counts = [plan.graph.shape(name)[0] for name in layer.inputs]
                found[layer.output] = _copied(rule, [found[name] for name in layer.inputs], counts)
        return found

    def _spread(self, name: str, scale: Any, library: Any) -> Any:
        """A place's scale over a tensor's channels, in NumPy or in TensorFlow."""
        plan = self._plan
        if name in plan.profiles or name in plan.zero_points:
            scale = library.minimum(scale * plan.profiles.get(name, 1.0), self._most(name))
        if name in plan.floors:
            scale = library.maximum(scale, plan.floors[name])
        return scale

    def _most(self, name: str) -> np.ndarray | float:
        """The ends of a clamp are one pair of integers, so no channel's range may pass them."""
        fmt = self._plan.format_of(name)
        counts: np.ndarray | float = fmt.highest
        if (zeros := self._plan.zero_points.get(name)) is not None:
            counts = np.maximum(fmt.highest - zeros, zeros - fmt.lowest - 1) - _ROUNDS_UP
        return (self._bounds.get(name) or math.inf) / (fmt.step(1.0) * counts)

    def follow(self, unrounded: Mapping[str, tf.Tensor]) -> None:
        """Move each scale towards what suits this batch. An input's stays as calibrated."""
        scales = tf.unstack(self.values)
        wishes = defaultdict(list)
        for name, x in unrounded.items():
            wish = scales[self.places[name]]
            if name in self._bounds:
                wish = tf.minimum(self._best_scale(name, x, wish), float(np.max(self._most(name))))
            wishes[self.places[name], is_narrow(self._plan.format_of(name))].append(wish)
        for (place, narrow), wished in wishes.items():
            now, wish = scales[place], tf.reduce_max(wished)
            if narrow:
                scales[place] = now + _NARROW_PACE * (wish - now)
            else:
                scales[place] = tf.maximum(wish, now + _WIDE_PACE * (wish - now))
        self.values.assign(tf.stack(scales))

    def _best_scale(self, name: str, x: tf.Tensor, now: tf.Tensor) -> tf.Tensor:
        fmt, zeros = self._plan.format_of(name), self._plan.zero_points.get(name)
        x = tf.stop_gradient(x)[: -(-_WATCHED_VALUES // math.prod(x.shape[1:]))]
        magnitudes = tf.abs(x) / (self._plan.profiles.get(name, 1.0) * fmt.step(1.0))
        room = float(fmt.highest)  # the counts from zero to the end on each value's side
        if zeros is not None:
            below, above = np.array([zeros - fmt.lowest, fmt.highest - zeros], np.float32)
            room = tf.where(x < 0, below, above)
        needs = tf.math.divide_no_nan(magnitudes, room)
        best = peak = tf.reduce_max(needs)
        if is_narrow(fmt):
            # One Newton step towards the least squared error of rounding and clipping together.
            beyond = tf.cast(needs > now, tf.float32)
            clipped = tf.reduce_sum(beyond * room**2)
            weight = clipped + tf.reduce_sum(tf.sign(needs) - beyond) / 12
            best = tf.where(clipped > 0, tf.reduce_sum(magnitudes * room * beyond) / weight, peak)
        else:
            best *= HEADROOM
        return tf.where(peak == 0, now, best)


def _copied(rule: Follows, sources: Sequence[Levels], counts: Sequence[int]) -> Levels:
    """Each channel takes the levels of its coarsest source. The inputs have `counts` channels."""
    if len(sources) == 1 and not sources[0].step.shape.rank:
        return sources[0]

    def by_source(terms: Sequence[tf.Tensor | None]) -> tf.Tensor:
        parts = zip(terms, counts, strict=True)
        joined = tf.concat([tf.broadcast_to(0.0 if t is None else t, [n]) for t, n in parts], 0)
        return tf.gather(joined, rule.sources(sum(counts)).T)

    steps, zeros = by_source([source.step for source in sources]), None
    if any(source.zero_points is not None for source in sources):
        zeros = by_source([source.zero_points for source in sources])
        zeros = tf.gather(zeros, tf.argmax(steps, 1), batch_dims=1)
    return Levels(sources[0].format, tf.reduce_max(steps, 1), zeros)


def rounded(x: tf.Tensor, levels: Levels) -> tf.Tensor:
    """To nearest with ties upwards, then saturated. Only saturation stops the gradient of `x`.

    The result is real, so padding it with 0 is padding the integers with their zero points.
    """
    fmt, zeros = levels.format, levels.zero_points

    @tf.custom_gradient
    def apply(x: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        by_channel = bool(step.shape.rank)
        counts, unit = (x / step, tf.constant(1.0)) if by_channel else (x, step)
        counts = counts if zeros is None else counts + zeros
        low, high = unit * fmt.lowest, unit * fmt.highest
        y = tf.quantization.fake_quant_with_min_max_vars(counts, low, high, fmt.bits)
        y = y if zeros is None else y - zeros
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

    return apply(x, levels.step)
