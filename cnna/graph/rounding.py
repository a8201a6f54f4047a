"""From real gains to the integers of a `Rescale`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cnna.graph import lookup
from cnna.graph.activation import Activation
from cnna.graph.curve import Curve
from cnna.graph.fixed import MAX_SHIFT, MULTIPLIER_BITS, Format, Rescale
from cnna.graph.lookup import Lookup
from cnna.graph.tensor import Tensor

_LARGEST_MULTIPLIER = (1 << MULTIPLIER_BITS - 1) - 1
_LARGEST_KNOT = (1 << 15) - 1
_LARGEST_WIDE = (1 << lookup.WIDE_BITS - 1) - 1
_PRODUCT_UNIT = 1 << lookup.PRODUCT_SHIFT
_EXPONENT_BASE = 1 << lookup.EXPONENT_STEP


def rescale_for(
    units: np.ndarray,
    output: Tensor,
    activation: Activation | None = None,
    bias: np.ndarray | float = 0.0,
    residual: np.ndarray | float = 0.0,
) -> Rescale:
    """`units` is what 1 in each sum is worth. `bias` and `residual` are whole numbers already.

    The entries are those of `units` and the output's steps, broadcast together, row after row.
    """
    activation, steps, fmt = activation or Activation(), output.steps, output.format
    if activation.curve:
        gain, table = _tabulated(activation.curve, units, np.broadcast_to(steps, units.shape))
        return replace(_with_gains(gain, gain, fmt, bias, residual), lookup=table)
    gain = units / steps
    negative_gain = gain if activation.slope is None else gain * activation.slope
    # A channel with a finer step saturates before it meets these ends.
    ends = np.floor(np.array([activation.low, activation.high]) / steps.max() + 0.5)
    low, high = map(int, np.clip(ends, fmt.lowest, fmt.highest))
    return replace(_with_gains(gain, negative_gain, fmt, bias, residual), low=low, high=high)


def product_rescale(first: Tensor, second: Tensor, output: Tensor) -> Rescale:
    """For sums that are the `second` map's values, and a residual that is the `first` map."""
    gain = first.steps * second.steps / output.steps * _PRODUCT_UNIT
    gain = np.broadcast_to(gain, output.shape[:1])
    return replace(_with_gains(gain, gain, output.format), multiplies=True)


def least_product_steps(first: np.ndarray, second: np.ndarray, fmt: Format) -> np.ndarray:
    """The finest steps of a product of maps with these steps, if no wide value is to saturate."""
    return (
        first * second * _PRODUCT_UNIT * max(-fmt.lowest / _LARGEST_WIDE, 1 / _LARGEST_MULTIPLIER)
    )


def least_curve_steps(curve: Curve, largest_input: np.ndarray) -> np.ndarray:
    """The finest steps of a curve's output at which the integers still hold its terms."""
    word = _word_worth(curve.knots())
    if curve.gated:  # beyond the table, a saturated wide value gives what the true one would
        return np.minimum(largest_input, curve.reach * 1.01) * word / _LARGEST_WIDE
    most = _LARGEST_MULTIPLIER * _EXPONENT_BASE**lookup.MAX_DIRECT_EXPONENT
    return np.full(largest_input.shape, word / most)


def rounded(values: np.ndarray, limit: np.ndarray | int) -> np.ndarray:
    return np.clip(np.floor(values + 0.5), -limit, limit)


def _with_gains(
    gain: np.ndarray,
    negative_gain: np.ndarray,
    fmt: Format,
    bias: np.ndarray | float = 0.0,
    residual: np.ndarray | float = 0.0,
) -> Rescale:
    _, exponent = np.frexp(np.maximum(gain, np.abs(negative_gain)) * (1 + 2.0**-MULTIPLIER_BITS))
    shift = np.clip(MULTIPLIER_BITS - 1 - exponent, 0, MAX_SHIFT)
    multipliers = [rounded(np.ldexp(g, shift), _LARGEST_MULTIPLIER) for g in (gain, negative_gain)]
    arrays = [
        np.broadcast_to(array, gain.shape).astype(np.int64).ravel()
        for array in (bias, residual, *multipliers, shift)
    ]
    return Rescale(arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], fmt.lowest, fmt.highest)


def _word_worth(knots: np.ndarray) -> float:
    """What a count of the table is worth, before the product's shift."""
    return float(np.abs(knots).max()) / _LARGEST_KNOT * _PRODUCT_UNIT


def _tabulated(curve: Curve, units: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, Lookup]:
    """The gain from a sum to the wide value, and the lookup from that to the output."""
    knots = curve.knots()
    table = rounded(knots / np.abs(knots).max() * _LARGEST_KNOT, _LARGEST_KNOT).astype(np.int16)
    factor, positions = _word_worth(knots) / steps, lookup.CENTRE / curve.reach
    if curve.gated:
        gain, wanted = units * factor, positions / factor
        room = np.floor(np.log2(_LARGEST_MULTIPLIER / wanted) / lookup.EXPONENT_STEP)
        exponent = np.clip(room, 0, lookup.MAX_GATED_EXPONENT)
        multiplier = wanted * _EXPONENT_BASE**exponent
    else:
        gain = units * positions
        excess = np.ceil(np.log2(factor / _LARGEST_MULTIPLIER) / lookup.EXPONENT_STEP)
        exponent = np.clip(excess, 0, lookup.MAX_DIRECT_EXPONENT)
        multiplier = factor / _EXPONENT_BASE**exponent
    whole = rounded(multiplier, _LARGEST_MULTIPLIER).astype(np.int64)
    return gain, Lookup(table, curve.gated, whole, exponent.astype(np.int64))
