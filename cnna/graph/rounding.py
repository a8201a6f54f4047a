"""From real gains to the integers of a `Rescale`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cnna.graph import lookup
from cnna.graph.activation import Activation
from cnna.graph.curve import Curve
from cnna.graph.fixed import MAX_SHIFT, MULTIPLIER_BITS, RESCALE_ROWS, Format, Rescale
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
    zero = output.zero_points
    if activation.curve:
        gain, table = _tabulated(activation.curve, units, np.broadcast_to(steps, units.shape))
        return replace(_with_gains(gain, gain, fmt, zero, bias, residual), lookup=table)
    gain = units / steps
    if activation.is_identity:  # a copy then needs neither a bias nor a zero point
        bias, zero = bias + np.where(gain == 1, zero, 0), np.where(gain == 1, 0, zero)
    negative_gain = gain if activation.slope is None else gain * activation.slope
    ends = np.floor(np.array([[activation.low], [activation.high]]) / steps + 0.5)
    lows, highs = np.clip(ends + output.zero_points, fmt.lowest, fmt.highest)
    if activation.low == 0 and np.ptp(lows):  # one clamp cannot meet several zero points
        negative_gain, lows = np.minimum(negative_gain, 0), np.array(fmt.lowest)
    rescale = _with_gains(gain, negative_gain, fmt, zero, bias, residual)
    # The other channels saturate before they meet their ends.
    return replace(rescale, low=int(lows.max()), high=int(highs.min()))


def product_rescale(first: Tensor, second: Tensor, output: Tensor) -> Rescale:
    """For sums that are the `second` map's values, and a residual that is the `first` map."""
    gain = first.steps * second.steps / output.channel_steps * _PRODUCT_UNIT
    rescale = _with_gains(gain, gain, output.format, output.zero_points, -second.zero_points)
    return replace(rescale, multiplies=True, residual_zero_point=first.channel_zero_points.copy())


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
    zero_point: np.ndarray,
    bias: np.ndarray | float = 0.0,
    residual: np.ndarray | float = 0.0,
) -> Rescale:
    _, exponent = np.frexp(np.maximum(gain, np.abs(negative_gain)) * (1 + 2.0**-MULTIPLIER_BITS))
    shift = np.clip(MULTIPLIER_BITS - 1 - exponent, 0, MAX_SHIFT)
    multipliers = [rounded(np.ldexp(g, shift), _LARGEST_MULTIPLIER) for g in (gain, negative_gain)]
    terms = (bias, residual, *multipliers, shift, zero_point)
    rows: dict[str, Any] = {
        row: np.broadcast_to(term, gain.shape).astype(np.int64).ravel()
        for row, term in zip((*RESCALE_ROWS, "zero_point"), terms, strict=True)
    }
    return Rescale(**rows, low=fmt.lowest, high=fmt.highest)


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
