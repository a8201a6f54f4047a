"""Keeping a model's own integers as the weights."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Format, Graph, Layer, Signature, Weighted, blocks
from cnna.graph.scaling import Follows
from cnna.ops.conv.layer import Conv

_BLOCK_VALUES = 1 << 18  # weights handled at a time, to stay in the cache
_STEPS_TRIED = 17
_FEWEST_PACKED_BITS = 4
_PRECISE = 256  # as a residual's multiplier


def check_finite(graph: Graph) -> None:
    for layer in graph.weighted_layers:
        if not np.isfinite([layer.weights.min(), layer.weights.max(), *layer.bias]).all():
            raise CnnaError(
                f"layer {layer.name!r} has weights that are NaN or infinite. Check the model."
            )


def all_quantized(graph: Graph) -> bool:
    return all(layer.weight_steps is not None for layer in graph.learned_layers)


def misfit(graph: Graph, fmt: Format) -> str | None:
    """The first layer with more bits than the format, unless the user has asked for fewer.

    A zero point may take rows past the format's ends, and that does not count.
    """
    for layer in graph.learned_layers:
        if layer.weight_steps is not None and layer.weight_bits is None:
            lows, highs = _counts(layer, layer.weight_steps)
            if (bits := int((highs - lows).max()).bit_length()) > fmt.bits and fmt.bits < 16:
                return f"the weights of {layer.name!r} have {bits} bits"
    return None


def rounded_again(graph: Graph, fmt: Format) -> Graph | None:
    """The graph with weights that fit their bits, or None if all do as they are."""
    layers = tuple(_within_bits(it, fmt) if isinstance(it, Conv) else it for it in graph.layers)
    return None if layers == graph.layers else replace(graph, layers=layers)


def fitted(graph: Graph, fmt: Format, packed: bool) -> Graph:
    """With steps that rounding will keep. The graph's tensors have their types already."""

    def fit(layer: Layer) -> Layer:
        if not isinstance(layer, Conv):
            return layer
        tensors = graph.signature(layer)
        if layer.is_elementwise:
            return _precise_gains(layer, tensors, fmt)
        if np.ptp(tensors.inputs[0].steps):  # the weights must take those in
            return replace(layer, weight_steps=None)
        layer = _precise_residual(_within_bits(layer, fmt), tensors, fmt)
        layer = layer if layer.output in graph.grids else _precise_bias(layer, fmt)
        return _with_own_bits(layer, fmt) if packed else layer

    return replace(graph, layers=tuple(map(fit, graph.layers)))


def with_packed_weights(graph: Graph, fmt: Format, first_core: bool) -> Graph | None:
    """For a model whose maps are floats. None unless it has weights narrower than the format.

    A layer that reads joined maps takes their scales into its weights, and so keeps all bits. So
    does one with a residual, which is a whole number of the sum's units.
    """
    if all(layer.weight_steps is None for layer in graph.weighted_layers):
        return None
    check_finite(graph)
    joined: set[str] = set()
    layers, narrower = [], False
    for layer in graph.layers:
        mixed = layer.inputs[0] in joined
        if isinstance(layer.scale_rule, Follows) and (mixed or len(layer.inputs) > 1):
            joined.add(layer.output)
        if isinstance(layer, Conv) and layer.residual_gain is not None:
            layer = replace(layer, weight_steps=None)
        own = _with_own_bits(layer, fmt) if isinstance(layer, Conv) and not mixed else layer
        narrower |= own is not layer
        layers.append(layer if first_core else own)
    return replace(graph, layers=tuple(layers)) if narrower else None


def packed_bits(bits: int) -> int:
    """What a weight of this width takes in memory."""
    return max(1 << (bits - 1).bit_length(), _FEWEST_PACKED_BITS)


def _with_own_bits(layer: Conv, fmt: Format) -> Conv:
    """It says how few bits its integers need, so that the core can pack them."""
    if layer.weight_steps is None:
        return layer
    lows, highs = _counts(layer, layer.weight_steps)
    bits = max(max(int(highs.max()), -1 - int(lows.min())).bit_length() + 1, 2)
    return replace(layer, weight_bits=bits) if bits < (layer.weight_bits or fmt.bits) else layer


def _counts(layer: Weighted, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest integer of each row."""
    rows = layer.weights.reshape(len(steps), -1)
    return np.rint(rows.min(axis=1) / steps), np.rint(rows.max(axis=1) / steps)


def _within_bits(layer: Conv, fmt: Format) -> Conv:
    """A row that does not fit is rounded again."""
    if layer.weight_steps is None:
        return layer
    steps, (low, high) = layer.weight_steps.copy(), layer.weight_range(fmt)
    lows, highs = _counts(layer, steps)
    # Rounding clips a weight that lies one count past the end, such as -128.
    unfit = np.flatnonzero((lows < low - 1) | (highs > high + 1))
    if not len(unfit):
        return layer
    rows, excess = (
        layer.weights.reshape(len(steps), -1).copy(),
        np.maximum(lows / low, highs / high),
    )
    taps = layer.weights[0, 0].size
    for part in blocks(len(unfit), _BLOCK_VALUES // rows.shape[1]):
        at = unfit[part]
        steps[at] = _least_error_steps(rows[at], steps[at], excess[at], low, high)
        alike = (rows[at] / steps[at, None]).reshape(-1, taps if taps > 1 else rows.shape[1])
        rows[at] = _balanced(alike, low, high).reshape(len(at), -1) * steps[at, None]
    return replace(layer, weights=rows.reshape(layer.weights.shape), weight_steps=steps)


def _least_error_steps(
    rows: np.ndarray, steps: np.ndarray, excess: np.ndarray, low: int, high: int
) -> np.ndarray:
    """From steps that clip nothing down to finer ones, such as the old."""
    choices = steps * np.geomspace(np.maximum(excess / 4, 1), excess, _STEPS_TRIED)
    errors = [
        np.square(np.clip(np.rint(rows / tried), low, high) * tried - rows).sum(axis=1)
        for tried in choices[:, :, None].astype(np.float32)
    ]
    return choices[np.argmin(errors, axis=0), np.arange(len(rows))]


def _balanced(exact: np.ndarray, low: int, high: int) -> np.ndarray:
    """Whole numbers with nearly the sum of each row, since weights side by side meet like values.

    Those that lie nearest to a tie go the other way.
    """
    exact = np.clip(exact, low, high)
    whole = np.rint(exact)
    lacking = np.rint((exact - whole).sum(axis=1, keepdims=True))
    direction = np.sign(lacking)
    rank = np.argsort(np.argsort((whole - exact) * direction, axis=1), axis=1)
    return whole + direction * (rank < np.abs(lacking))


def _precise_residual(layer: Conv, tensors: Signature, fmt: Format) -> Conv:
    """A residual is a whole number of the sum's units, so those may have to be finer.

    The weights keep their values, and take more bits.
    """
    if layer.residual_gain is None or (steps := layer.weight_steps) is None:
        return layer
    units = steps * tensors.inputs[0].steps[0]
    if (np.abs(layer.residual_gain) * tensors.inputs[1].steps >= _PRECISE * units).all():
        return layer
    return _finer(replace(layer, weight_bits=None), fmt.highest)


def _precise_bias(layer: Conv, fmt: Format) -> Conv:
    """A bias is a whole number of the sum's units, as a residual is.

    So where the model does not round the result, the weights take the bits that packing leaves.
    """
    bits = _with_own_bits(layer, fmt).weight_bits or fmt.bits
    if layer.weight_steps is None or bits >= _FEWEST_PACKED_BITS:
        return layer
    return _finer(layer, min((1 << _FEWEST_PACKED_BITS - 1) - 1, layer.weight_range(fmt)[1]))


def _finer(layer: Conv, highest: int) -> Conv:
    """The same weights, as the largest multiples of their integers that stay within `highest`."""
    assert layer.weight_steps is not None
    largest = np.abs(_counts(layer, layer.weight_steps)).max(axis=0, initial=1)
    return replace(layer, weight_steps=layer.weight_steps / np.maximum(highest // largest, 1))


def _precise_gains(layer: Conv, tensors: Signature, fmt: Format) -> Conv:
    """An add at 8 bits takes the large weight that leaves the residual's nearest to whole."""
    gains = np.abs(layer.weights.ravel()).astype(np.float64)
    if not gains.all() or (layer.residual_gain is not None and fmt.word_bits > 8):
        return layer
    if layer.residual_gain is None:
        return replace(layer, weight_steps=gains / fmt.highest)
    ratios = layer.residual_gain * tensors.inputs[1].steps / (gains * tensors.inputs[0].steps)
    choices = np.arange(fmt.highest, fmt.highest // 2, -1)[:, None]
    errors = np.abs(np.rint(choices * ratios) / choices - ratios)
    return replace(layer, weight_steps=gains / choices[errors.argmin(axis=0), 0])
