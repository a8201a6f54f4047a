"""Rounding a convolution's weights against data, so that their errors cancel in its sums.

The weights of a channel are rounded one after another, and those still to come make up for the
error so far, as far as their inputs go together. They also make up for the noise that the inputs
bring from earlier layers. What is left on average goes into the bias.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cnna.graph import Pair, Signature, blocks
from cnna.graph.patches import Patches
from cnna.graph.pieces import how_many
from cnna.ops.conv import rounding

if TYPE_CHECKING:
    from cnna.ops.conv.layer import Conv

_MOST_WINDOWS = 1 << 14
_MOST_TOGETHER = 2304  # weights of a channel, since the work grows with the cube of their number
_PANEL = 64  # weights whose errors are passed on in one product of matrices
_MANY_LEVELS = 64
_LEAST_DOUBT, _SHARED_DOUBT = 0.02, 0.3
_SHRINKS = 0.9 ** np.arange(12)


def fitted(
    layer: Conv, tensors: Signature, inputs: Sequence[np.ndarray], totals: np.ndarray
) -> Conv:
    """Arrays here have the groups first, and weights and sums are in counts of their integers."""
    shape = (layer.groups, len(layer.weights) // layer.groups, -1)
    ends = layer.weight_range(tensors.format)
    places = _places(totals, layer.weights[0].size * layer.groups)
    windows = _windows(layer, tensors, inputs[0], places)
    means = windows.mean(axis=2, keepdims=True)
    windows -= means
    by_value = tensors.inputs[0].channel_steps.repeat(math.prod(layer.window.kernel))
    steps = by_value.reshape(layer.groups, 1, -1).astype(np.float32)

    original = layer.weights.reshape(shape)
    result = _clipped(original * steps, np.square(windows).mean(axis=2)[:, None], ends)
    held, bounds = _extremes(result, ends)
    result /= steps
    layer = replace(layer, weights=result.reshape(layer.weights.shape))
    units = rounding.sum_units(layer, tensors).reshape(shape)
    per_unit = (1 / units).astype(np.float32)
    bounds = np.clip(np.sign(bounds) * np.ceil(np.abs(bounds) / units - 1e-3), *ends)

    misses = (_wanted_sums(layer, tensors, inputs, totals, places).reshape(shape)) * per_unit
    offsets = misses.mean(axis=2, keepdims=True)
    misses -= offsets + original @ (windows * steps.transpose(0, 2, 1)) * per_unit
    count = original.shape[2]
    for part in blocks(count, math.ceil(count / math.ceil(count / _MOST_TOGETHER))):
        exact = original[..., part] * steps[..., part] * per_unit
        fixed = np.where(held == np.arange(count)[part], bounds.astype(np.float32), np.nan)
        whole = _rounded(exact, windows[:, part], misses, fixed, ends)
        misses -= (whole - exact) @ windows[:, part]
        offsets -= whole @ means[:, part]
        result[..., part] = whole / per_unit / steps[..., part]
    # An offset that the noise of so few windows could explain is mostly left alone.
    doubt = np.square(misses).mean(axis=2, keepdims=True) / misses.shape[2]
    offsets *= offsets**2 / np.maximum(offsets**2 + doubt, 1e-30)
    return replace(layer, bias=layer.bias + (offsets * units).ravel())


def _places(totals: np.ndarray, window_values: int) -> np.ndarray:
    """The flat output positions to look at, in every sample."""
    most = min(_MOST_WINDOWS, 4 * how_many(max(window_values, totals.shape[1])))
    positions = totals[0, 0].size
    count = min(positions, max(most // len(totals), 1))
    starts = np.arange(count + 1) * positions // count  # of stretches that each give one
    return np.random.default_rng(0).integers(starts[:-1], starts[1:])


def _windows(layer: Conv, tensors: Signature, x: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(groups, a window's values, windows), less their zero points."""
    zeros, taps = tensors.inputs[0].channel_zero_points, math.prod(layer.window.kernel)
    windows = np.empty((len(zeros), taps, len(places), len(x)), np.float32)
    for part in blocks(len(zeros), how_many(x[:, 0].size)):
        patches = Patches(x[:, part], layer.window, zeros[part])
        for few in blocks(len(places), how_many(8 * windows[part, :, 0].size)):
            for some, values in patches.at(places[few]):
                windows[part, some, few] = values
    windows -= zeros.reshape(-1, 1, 1, 1)
    return windows.reshape(layer.groups, -1, len(places) * len(x))


def _wanted_sums(
    layer: Conv,
    tensors: Signature,
    inputs: Sequence[np.ndarray],
    totals: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """(outputs, windows): what would give the `totals`, with the bias and the rounded residual."""

    def at_places(maps: np.ndarray) -> np.ndarray:
        picked = maps[(..., *np.divmod(places, maps.shape[3]))]
        return picked.transpose(1, 2, 0).reshape(maps.shape[1], -1)

    sums = at_places(totals) - layer.bias[:, None]
    if layer.residual_gain is not None:
        counts = at_places(inputs[1]) - tensors.inputs[1].zero_points[:, None]
        sums -= counts * (layer.residual_gain * tensors.inputs[1].steps)[:, None]
    return sums.astype(np.float32)


def _clipped(weights: np.ndarray, variances: np.ndarray, ends: Pair) -> np.ndarray:
    """Where levels are few, a channel's largest weights give way to a finer step for the rest."""
    if ends[1] >= _MANY_LEVELS:
        return weights
    steps = np.maximum(weights.min(axis=2) / ends[0], weights.max(axis=2) / ends[1])[..., None]
    some = slice(None, None, math.ceil(weights.shape[2] / _MOST_TOGETHER))
    counts = weights[..., some] / np.where(steps > 0, steps, 1)
    importance = variances[..., some] + variances.mean(axis=2, keepdims=True)
    errors = [
        np.sum((np.clip(np.round(counts / f), *ends) * f - counts) ** 2 * importance, axis=2)
        for f in _SHRINKS
    ]
    steps *= _SHRINKS[np.argmin(errors, axis=0)][..., None]
    return np.clip(weights, steps * ends[0], steps * ends[1], out=weights)


def _extremes(weights: np.ndarray, ends: Pair) -> tuple[np.ndarray, np.ndarray]:
    """The place and value of the weight that sets each channel's step. It must go on doing so."""
    places = np.stack([weights.argmin(axis=2), weights.argmax(axis=2)], axis=2)
    values = np.take_along_axis(weights, places, axis=2)
    side = (values / ends).argmax(axis=2)[..., None]
    return np.take_along_axis(places, side, axis=2), np.take_along_axis(values, side, axis=2)


def _rounded(
    exact: np.ndarray, windows: np.ndarray, misses: np.ndarray, fixed: np.ndarray, ends: Pair
) -> np.ndarray:
    """Whole numbers near `exact` that change the sums by about `misses`. Some are `fixed`."""
    count, seen = windows.shape[1:]
    order = np.argsort(np.square(windows).sum(axis=(0, 2)), kind="stable")
    windows, exact, fixed = windows[:, order], exact[..., order], fixed[..., order]
    moments = windows @ windows.transpose(0, 2, 1)
    diagonal = np.einsum("gii->gi", moments)
    # The fewer the windows, the more of what they have in common is chance.
    typical = diagonal.mean(axis=1, keepdims=True) + 1e-2
    diagonal += (diagonal + typical * _SHARED_DOUBT) * (_LEAST_DOUBT + 1.5 * count / seen)
    aims = np.linalg.solve(moments, windows @ misses.transpose(0, 2, 1))
    aims += exact.transpose(0, 2, 1)
    fixed = np.ascontiguousarray(fixed.transpose(0, 2, 1))
    factor = np.linalg.cholesky(moments)
    shares = factor.transpose(0, 2, 1) / np.einsum("gii->gi", factor)[..., None]
    shares = np.ascontiguousarray(shares)  # of each weight's error, for each one still to come
    whole, errors = np.empty_like(aims), np.zeros_like(aims)
    for panel in reversed(list(blocks(count, _PANEL))):  # the inputs that vary most come first
        owed = aims[:, panel] + shares[:, panel, panel.stop :] @ errors[:, panel.stop :]
        for k in reversed(range(panel.start, panel.stop)):
            done = slice(k + 1, panel.stop)
            value = owed[:, k - panel.start] + (shares[:, k, None, done] @ errors[:, done])[:, 0]
            whole[:, k] = np.where(
                np.isnan(fixed[:, k]), np.clip(np.round(value), *ends), fixed[:, k]
            )
            errors[:, k] = aims[:, k] - whole[:, k]
    return whole.transpose(0, 2, 1)[..., np.argsort(order)]
