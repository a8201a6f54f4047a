"""A convolution's real weights and terms as integers, for given scales."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cnna.graph import Format, Rescale, Signature, Tensor, blocks
from cnna.graph.fixed import MAX_SHIFT, MULTIPLIER_BITS, RESIDUAL_MULTIPLIER_BITS, accumulator_bits
from cnna.graph.rounding import rescale_for, rounded

if TYPE_CHECKING:
    from cnna.ops.conv.layer import Conv

_LARGEST_RESIDUAL_MULTIPLIER = (1 << RESIDUAL_MULTIPLIER_BITS - 1) - 1
_FLOAT32_SLACK = 2e-7  # so that weights which lie on their steps already keep those steps
_BLOCK_VALUES = 1 << 18  # weights handled at a time, to stay in the cache


def integers(layer: Conv, tensors: Signature, plain: bool) -> tuple[np.ndarray, Rescale]:
    fmt, (layer, step) = tensors.format, _for_one_step(layer, tensors.inputs[0])
    units = _sum_units(layer, step, tensors, plain)
    weights = _integer_weights(layer, units / step, fmt)
    residual, zero_sum = np.zeros((2, len(units)))
    if layer.residual_gain is not None:
        wanted = layer.residual_gain * tensors.inputs[1].steps / units
        residual = rounded(wanted, _LARGEST_RESIDUAL_MULTIPLIER)
        zero_sum += residual * tensors.inputs[1].zero_points
    if (zeros := tensors.inputs[0].channel_zero_points).any():
        grouped = weights.reshape(layer.groups, -1, *weights.shape[1:])
        zero_sum += np.einsum("goiyx,gi->go", grouped, zeros.reshape(layer.groups, -1)).ravel()
    # Only a plain format can meet this limit: auto-scaling chose units that leave room.
    gains = np.array([np.abs(row).sum(dtype=np.int64) for row in weights]) + np.abs(residual)
    room = (1 << accumulator_bits(fmt.word_bits) - 1) - 1 + gains * fmt.lowest
    bias = rounded(layer.bias / units - zero_sum, np.maximum(room, 0))
    return weights, rescale_for(units, tensors.output, layer.activation, bias, residual)


def sum_units(layer: Conv, tensors: Signature) -> np.ndarray:
    """What 1 in each channel's accumulator is worth."""
    return _sum_units(*_for_one_step(layer, tensors.inputs[0]), tensors)


def _for_one_step(layer: Conv, source: Tensor) -> tuple[Conv, float]:
    """The weights absorb how the steps of the input's channels differ from the largest."""
    steps = source.steps
    if np.ptp(steps):
        shares = layer.spread((steps / steps.max()).astype(np.float32))
        layer = replace(layer, weights=layer.weights * shares, weight_steps=None)
    return layer, float(steps.max())


def _sum_units(layer: Conv, step: float, tensors: Signature, plain: bool = False) -> np.ndarray:
    """What 1 in each channel's accumulator is worth: the input's step times the weights' step."""
    fmt, rows = tensors.format, layer.weights.reshape(len(layer.weights), -1)
    # The weights of an add or an activation are no part of the model, and 1 may not fit Qi.f.
    if plain and not layer.is_elementwise:
        return np.full(len(rows), step * fmt.step(1.0))
    least, greatest, total = np.empty((3, len(rows)))
    for part in blocks(len(rows), _BLOCK_VALUES // rows.shape[1]):
        least[part], greatest[part] = rows[part].min(axis=1), rows[part].max(axis=1)
        total[part] = np.abs(rows[part]).sum(axis=1, dtype=float)
    residual = np.zeros(len(rows))
    if layer.residual_gain is not None:
        residual = np.abs(layer.residual_gain) * tensors.inputs[1].steps
    # The bias takes in the zero points.
    reach = max(np.abs(source.zero_points).max() for source in tensors.inputs) - fmt.lowest
    worst_sum = (total * step + residual) * reach + np.abs(layer.bias)
    finest = np.maximum.reduce(
        [
            # Rounding at most doubles a term, so half of the accumulator's range is safe.
            worst_sum / ((1 << accumulator_bits(fmt.word_bits) - 2) - 1),
            residual / _LARGEST_RESIDUAL_MULTIPLIER,
            tensors.output.channel_steps / 2 ** (MAX_SHIFT - MULTIPLIER_BITS),
        ]
    )
    low, high = layer.weight_range(fmt)
    units = np.maximum.reduce([least * step / low, greatest * step / high, finest])
    # A slightly coarser unit makes the residual's multiplier a whole number.
    multiplier = np.floor(residual / units * (1 + _FLOAT32_SLACK))
    units = np.where(multiplier >= 1, residual / np.maximum(multiplier, 1), units)
    if (own := layer.weight_steps) is None:
        return units
    # One that lies a count past the end is clipped: that costs less than rounding all again.
    fits = (least > (low - 1.5) * own) & (greatest < (high + 1.5) * own)
    return np.where(fits & (own * step >= finest), own * step, units)


def _integer_weights(layer: Conv, weight_steps: np.ndarray, fmt: Format) -> np.ndarray:
    """Round to nearest with ties upwards, and saturate; one step for each channel."""
    weights, integers = layer.weights, np.empty(layer.weights.shape, np.int16)
    for part in blocks(len(weights), _BLOCK_VALUES // weights[0].size):
        exact = weights[part] / weight_steps[part, None, None, None]
        integers[part] = np.clip(np.floor(exact + 0.5), *layer.weight_range(fmt))
    return integers
