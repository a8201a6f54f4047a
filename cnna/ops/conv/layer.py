"""The convolution's fields and rules."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from cnna.graph import Format, Rescale, Shape, Signature, Weighted, Window, blocks, checks
from cnna.graph.activation import by_channel
from cnna.graph.fixed import NO_RESCALE
from cnna.graph.layer import Miniature, operator
from cnna.graph.patches import Patches
from cnna.graph.pieces import part_of, regions
from cnna.graph.rounding import least_curve_steps
from cnna.graph.scaling import Absorbs
from cnna.graph.stored import ARRAY, OPTIONAL, PLAIN, RESCALE, WINDOW
from cnna.ops.conv import exact, fitting, floats, rounding
from cnna.ops.conv.elementwise import ELEMENTWISE_OPS

# Other ops borrow the multipliers without being multiply-accumulates of the model.
_OPS_WITH_MACS = ("conv", "depthwise", "dense")
_SCAN_VALUES = 1 << 19  # weights scanned at a time, to stay in the cache


@operator
@dataclass(frozen=True, eq=False)
class Conv(Weighted):
    """activation(conv(inputs[0]) + bias + residual_gain * inputs[1]), padded with zeros.

    `weights` is (out channels, in channels / groups, kernel rows, kernel columns).
    A dense layer's kernel covers its whole input. An add, a per-channel scale and a lone
    activation are 1x1 convolutions with one group per channel.
    `residual_gain` is float64, one for each channel, until quantizing moves it into `rescale`.
    """

    window: Window = field(default_factory=Window)
    groups: int = 1
    rescale: Rescale = NO_RESCALE
    residual_gain: np.ndarray | None = field(default=None, kw_only=True)

    kind = "conv"
    summary = "a convolution or dense layer, with its bias, a residual and an activation"
    stored: ClassVar = {
        "weights": ARRAY,
        "window": WINDOW,
        "groups": PLAIN,
        "rescale": RESCALE,
        "weight_bits": OPTIONAL,
    }
    is_integer = True

    @property
    def is_elementwise(self) -> bool:
        return self.op in ELEMENTWISE_OPS

    @property
    def is_dense(self) -> bool:
        return self.op == "dense"

    def spread(self, per_input_channel: np.ndarray) -> np.ndarray:
        """One value for each input channel, shaped to broadcast against the weights."""
        by_group = per_input_channel.reshape(self.groups, -1, 1, 1)
        return by_group.repeat(len(self.weights) // self.groups, axis=0)

    def output_shape(self, shapes: Sequence[Shape]) -> Shape:
        return (len(self.weights), *self.window.output_size(*shapes[0][1:]))

    def macs(self, output_shape: Shape) -> int:
        return self.weights.size * math.prod(output_shape[1:]) if self.op in _OPS_WITH_MACS else 0

    @property
    def scale_rule(self) -> Absorbs:
        activation, bound = self.activation, self.activation.bound
        # The clamp's ends are the same integers in all channels.
        shares_ends = {activation.low, activation.high} <= {-bound, 0, bound}
        own_scales = bool(activation.curve) or shares_ends
        least_steps = self._least_steps if activation.curve else None
        return Absorbs(bound, own_scales, self._sensitivities, least_steps)

    @property
    def clamp_ends(self) -> tuple[float, float] | None:
        activation = self.activation
        if not self.is_elementwise or len(self.inputs) > 1 or activation.curve:
            return None
        plain = (self.weights == 1).all() and not self.bias.any() and activation.slope is None
        return (activation.low, activation.high) if plain else None

    def ends_for(self, lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
        rows = self.weights.reshape(len(self.weights), -1)
        gains = [np.array([[row[row > 0].sum(), row[row < 0].sum()] for row in rows], np.float64)]
        if (residual := self.residual_gain) is not None:
            gains.append(np.stack([np.maximum(residual, 0), np.minimum(residual, 0)], axis=1))
        ends = self.bias[:, None] + sum(
            gain @ [[low, high], [high, low]]
            for gain, low, high in zip(gains, lows, highs, strict=True)
        )
        # An activation may turn between the ends.
        totals = np.linspace(ends[:, 0], ends[:, 1], 257, axis=1)[None, :, None]
        values = self.activation.apply(totals.astype(np.float32))
        return float(values.min()), float(values.max())

    def sums(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return floats.convolve(x, self.weights, self.window, self.groups)

    def totals(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        y = self.sums(inputs[0])
        with np.errstate(all="ignore"):
            y += by_channel(self.bias)
            if self.residual_gain is not None:
                for region in regions(y.shape):
                    y[region] += inputs[1][region] * part_of(by_channel(self.residual_gain), region)
        return y

    def quantized(self, tensors: Signature, plain: bool) -> Conv:
        weights, rescale = rounding.integers(self, tensors, plain)
        head = (self.name, self.op, self.inputs, self.output)
        return Conv(*head, weights, self.window, self.groups, rescale, weight_bits=self.weight_bits)

    def fitted(self, tensors: Signature, inputs: Sequence[np.ndarray], totals: np.ndarray) -> Conv:
        return fitting.fitted(self, tensors, inputs, totals)

    def check(self, tensors: Signature) -> None:
        shapes, fmt, require = tensors.input_shapes, tensors.format, checks.require
        checks.check_window(self.name, self.window, shapes[0])
        weights, groups, channels = self.weights, self.groups, shapes[0][0]
        require(
            weights.dtype == np.int16 and weights.ndim == 4, "needs int16 weights with four axes"
        )
        require(
            checks.integers([groups, len(weights)], 1)
            and channels % groups == len(weights) % groups == 0,
            f"cannot split {channels} input and {len(weights)} output channels "
            f"into {groups} groups",
        )
        expected = (len(weights), channels // groups, *self.window.kernel)
        require(weights.shape == expected, f"has weights of shape {weights.shape}, not {expected}")
        made = self.output_shape(shapes)
        require(shapes[1:] in ([], [made]), f"needs at most one residual, of shape {made}")
        residual = len(shapes) == 2
        checks.check_rescale(
            self.rescale, len(weights), tensors.output.format, residual=residual, may_look_up=True
        )
        bits = self.weight_bits
        require(
            bits is None or (checks.integers([bits], 2) and bits <= fmt.bits),
            f"needs weights of 2 to {fmt.bits} bits",
        )
        gains, (low, high) = np.empty(len(weights), np.int64), self.weight_range(fmt)
        for part in blocks(len(weights), _SCAN_VALUES // weights[0].size):
            require(checks.within(weights[part], low, high), f"has weights beyond {low} to {high}")
            gains[part] = np.abs(weights[part]).sum(axis=(1, 2, 3), dtype=np.int64)
        checks.check_accumulator(gains, self.rescale, tensors)

    def run_exact(self, inputs: Sequence[np.ndarray], tensors: Signature) -> np.ndarray:
        patches = Patches(inputs[0], self.window, fill=tensors.inputs[0].zero_points)
        y, out = patches.new_map(len(self.weights))
        residuals = [x.reshape(*x.shape[:2], -1).transpose(0, 2, 1) for x in inputs[1:]]
        for positions, sums in exact.sums(patches, self.weights, self.groups):
            out[:, positions] = self.rescale.apply(sums, *(x[:, positions] for x in residuals))
        return y

    def miniature(self, shape: Shape, most_inputs: int, most_outputs: int) -> Miniature:
        window, size = self.window.miniature(shape[1:])
        group_outputs = min(len(self.weights) // self.groups, most_outputs)
        group_inputs = min(self.weights.shape[1], most_inputs)
        groups = min(self.groups, most_outputs // group_outputs, most_inputs // group_inputs)
        kept = slice(groups * group_outputs)
        weights = self.weights[kept, :group_inputs, : window.kernel[0], : window.kernel[1]]
        rescale = self.rescale.take(kept)
        cut = replace(self, weights=weights, window=window, groups=groups, rescale=rescale)
        return Miniature(cut, (groups * group_inputs, *size), window.stride)

    def _sensitivities(self, relative: np.ndarray) -> list[np.ndarray]:
        taps = self.weights.reshape(*self.weights.shape[:2], -1)
        strength = np.sqrt(np.einsum("oit,oit->oi", taps, taps)) * relative[:, None]
        main = strength.reshape(self.groups, -1, taps.shape[1]).max(axis=1).ravel()
        return (
            [main] if self.residual_gain is None else [main, np.abs(self.residual_gain) * relative]
        )

    def _least_steps(self, _: object, largest: np.ndarray, fmt: Format) -> np.ndarray:
        assert self.activation.curve is not None
        return least_curve_steps(self.activation.curve, largest)

    def rescaled(self, inputs: Sequence[np.ndarray], own: np.ndarray) -> Conv:
        weights, residual_gain = self.weights, self.residual_gain
        if max(own.max(), inputs[0].max()) > 1:
            weights = weights / self.spread(inputs[0].astype(np.float32))
            weights *= own.astype(np.float32).reshape(-1, 1, 1, 1)
        if residual_gain is not None:
            residual_gain = residual_gain * own / inputs[1]
        return replace(self, weights=weights, bias=self.bias * own, residual_gain=residual_gain)
