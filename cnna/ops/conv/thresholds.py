"""Rescales that give a map of a few bits the very values that the model gives it.

With such coarse steps, a sum that falls on the wrong side of a threshold changes much, and a bias
that is rounded to a whole number moves every threshold. So the rescale is fitted to the thresholds
themselves. It has more to choose from if a row's weights are multiplied by a small whole number, or
if some of the bias moves into the zero point.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from cnna.graph import Layer, Signature
from cnna.graph.fixed import MAX_SHIFT, MULTIPLIER_BITS
from cnna.ops.conv.layer import Conv
from cnna.ops.conv.own_weights import packed_bits

_MOST_LEVELS = 64
_FACTORS_TRIED, _FARTHEST_PIVOT = 12, 32
_LARGEST_BIAS = 1 << 28  # leaves the narrowest accumulator room for the sum


def fitted(real: Layer, layer: Layer, tensors: Signature, most_bits: int, pivots: bool) -> Layer:
    """`layer` is the `real` one in integers, and stays as it is unless its map has few levels.

    Its weights take as few bits as make it exact, up to `most_bits`. The zero point may change if
    the core has them, which `pivots` says.
    """
    if not (isinstance(real, Conv) and isinstance(layer, Conv)) or real.weight_steps is None:
        return layer
    plain = len(layer.inputs) == 1 and real.activation.slope is None and not real.activation.curve
    alike = len(tensors.inputs[0].steps) == 1 and not np.ptp(tensors.output.zero_points)
    if not (plain and alike and 0 < layer.rescale.high - layer.rescale.low < _MOST_LEVELS):
        return layer
    bits = min(packed_bits(layer.weight_bits or most_bits), most_bits)
    while True:
        found, misses = _search(real, layer, tensors, bits, pivots)
        if not misses or bits == most_bits:
            return found
        bits = min(2 * bits, most_bits)


def _search(
    real: Conv, layer: Conv, tensors: Signature, bits: int, pivots: bool
) -> tuple[Conv, float]:
    """The best layer with these bits, and by how much its thresholds miss in all."""
    assert real.weight_steps is not None
    source, rescale, fmt = tensors.inputs[0], layer.rescale, tensors.format
    rows, zero = layer.weights.reshape(len(rescale), -1), int(tensors.output.zero_points[0])
    largest = np.rint(np.abs(real.weights).max(axis=(1, 2, 3)) / real.weight_steps)
    kept = np.abs(rows).max(axis=1) == largest  # or else rounding chose other steps
    divisors = np.maximum(np.gcd.reduce(rows, axis=1), 1)
    rows, units = rows // divisors[:, None], real.weight_steps * divisors * source.steps
    spacings = tensors.output.steps / units  # from one threshold to the next, in sums
    offsets = real.bias / units - rows.sum(axis=1) * source.zero_points
    levels = np.arange(rescale.low, rescale.high) + 0.5 - zero
    wanted = np.ceil(levels * spacings[:, None] - offsets[:, None])  # the least sum of each level

    room = np.maximum(((1 << bits - 1) - 1) // np.maximum(largest / divisors, 1), divisors)
    factor_choices = [divisors, *(np.maximum(room - less, 1) for less in range(_FACTORS_TRIED))]
    shifts = sorted(range(-_FARTHEST_PIVOT, _FARTHEST_PIVOT + 1), key=abs) if pivots else [0]
    shifts = [shift for shift in shifts if fmt.lowest <= zero + shift <= fmt.highest]

    own = (rescale.bias, rescale.zero_point, rescale.multiplier, rescale.shift)
    best, misses = np.stack([divisors, *own]), np.where(kept, np.inf, 0)
    for factors, pivot, to_whole in itertools.product(
        factor_choices[: 1 if (room == 1).all() else None], shifts, (np.floor, np.ceil)
    ):
        if not len(at := np.flatnonzero(misses)):
            break
        bias = to_whole(factors[at] * (offsets[at] - pivot * spacings[at]))
        multiplier, shift, missed = _gain(wanted[at], levels - pivot, factors[at], bias)
        better = (missed < misses[at]) & (np.abs(bias) < _LARGEST_BIAS)
        terms = np.stack([factors[at], bias, 0 * bias + zero + pivot, multiplier, shift])
        best[:, at[better]], misses[at[better]] = terms[:, better], missed[better]

    factors, bias, zero_point, multiplier, shift = best
    rescale = replace(rescale, bias=bias, zero_point=zero_point, shift=shift)
    rescale = replace(rescale, multiplier=multiplier, negative_multiplier=multiplier)
    if (factors != divisors).any():
        weights = (rows * factors.astype(np.int16)[:, None]).reshape(layer.weights.shape)
        layer = replace(layer, weights=weights, weight_bits=bits if bits < fmt.bits else None)
    return replace(layer, rescale=rescale), float(misses[misses < np.inf].sum())


def _gain(
    wanted: np.ndarray, levels: np.ndarray, factors: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each channel's multiplier and shift, and by how many sums its thresholds then miss.

    A level's boundary must lie above the total before its threshold, and not above that at it.
    """
    factors, bias = factors[:, None], bias[:, None]
    ends = np.stack([(wanted - below) * factors + bias for below in (0, 1)]) / levels
    least, most = np.maximum(ends.min(axis=0).max(axis=1), 0), ends.max(axis=0).min(axis=1)
    spacing = np.maximum((least + most) / 2, 2.0 ** (2 - MULTIPLIER_BITS))
    shift = np.clip(np.floor(np.log2(spacing * ((1 << MULTIPLIER_BITS - 1) - 1))), 0, MAX_SHIFT)
    multiplier = np.maximum(np.rint(2**shift / spacing), 1)
    found = np.ceil((levels * (2**shift / multiplier)[:, None] - bias) / factors)
    return multiplier, shift, np.abs(found - wanted).sum(axis=1)
