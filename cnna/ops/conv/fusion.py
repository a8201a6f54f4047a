"""Merging layers into convolutions, so that values are read and rounded as seldom as can be."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cnna.graph import Activation, Graph, Layer, Window
from cnna.graph.activation import by_channel
from cnna.graph.rewriting import Pass
from cnna.ops.conv.elementwise import ELEMENTWISE_OPS
from cnna.ops.conv.layer import Conv
from cnna.ops.host import Host

_EXACT_IN_FLOAT32 = 1 << 24


def into_producer(state: Pass, layer: Layer) -> Layer | None:
    """A scale, activation or add becomes part of the convolution before it."""
    if not isinstance(layer, Conv) or not layer.is_elementwise:
        return None
    choices = [layer]
    if layer.residual_gain is not None:
        swapped = replace(
            layer,
            inputs=layer.inputs[::-1],
            weights=by_channel(layer.residual_gain)[..., None],
            residual_gain=_gain(layer),
        )
        choices = sorted([layer, swapped], key=lambda it: -state.order.get(it.inputs[0], -1))
    for choice in choices:
        source = state.sole_source(choice.inputs[0])
        if isinstance(source, Conv) and (merged := _merge(source, choice)):
            return merged
    pool = state.sole_source(layer.inputs[0])
    if pool is not None and pool.is_maximum and _never_falls(layer):
        source = state.sole_source(pool.inputs[0])
        if isinstance(source, Conv) and (merged := _merge(source, layer)):
            state.layers[source.output] = replace(merged, output=source.output)
            return replace(pool, output=layer.output)
    return None


def _gain(elementwise: Conv) -> np.ndarray:
    return elementwise.weights.ravel().astype(np.float64)


def _never_falls(layer: Conv) -> bool:
    """Whether the layer keeps the order of values, and so commutes with a maximum."""
    slope = layer.activation.slope
    rises = (layer.weights >= 0).all() and (slope is None or (slope >= 0).all())
    return layer.residual_gain is None and not layer.activation.curve and bool(rises)


def _merge(first: Conv, second: Conv) -> Conv | None:
    """One layer that does both, if there is one. `second` is elementwise."""
    gain = _gain(second)
    activation = _merge_activations(first.activation, second)
    if activation is None or len(first.inputs) == len(second.inputs) == 2:
        return None
    scaled = first.weights if (gain == 1).all() else first.weights * second.weights
    return replace(
        first,
        op=max(first.op, second.op, key=ELEMENTWISE_OPS.index)
        if first.is_elementwise
        else first.op,
        inputs=(*first.inputs, *second.inputs[1:]),
        output=second.output,
        weights=scaled,
        weight_steps=_scaled_steps(first, gain),
        bias=first.bias * gain + second.bias,
        residual_gain=(
            second.residual_gain if first.residual_gain is None else first.residual_gain * gain
        ),
        activation=activation,
        untrained_norm=first.untrained_norm or second.untrained_norm,
    )


def _scaled_steps(layer: Conv, gain: np.ndarray) -> np.ndarray | None:
    """The steps of its own weights, once those are multiplied by one gain or one for each row."""
    steps = layer.weight_steps
    return None if steps is None else steps * np.where(gain == 0, 1, np.abs(gain))


def _merge_activations(first: Activation, second: Conv) -> Activation | None:
    """The activation that remains when the second layer's gain and bias move before `first`."""
    if first.is_identity:
        return second.activation
    gain, last = _gain(second), second.activation
    if first.curve or last.curve:
        return None
    if second.residual_gain is not None or last.slope is not None or gain.min() <= 0:
        return None
    uniform = np.ptp(gain) == np.ptp(second.bias) == 0
    if second.bias.any() and first.slope is not None:
        return None
    if not uniform and (second.bias.any() or not first.commutes_with_gain):
        return None
    ends = np.array([first.low, first.high]) * gain[0] + second.bias[0]
    low, high = np.clip(ends, last.low, last.high).tolist()
    return Activation(low, high, first.slope)


def scale_into_reader(state: Pass, layer: Layer) -> Layer | None:
    """A scale goes into the next convolution's weights, unless its shift would reach padding."""
    scale = state.sole_source(layer.inputs[0])
    if not (isinstance(layer, Conv) and isinstance(scale, Conv) and scale.op == "scale"):
        return None
    if not scale.activation.is_identity or (scale.bias.any() and any(layer.window.pads)):
        return None
    if layer.weight_steps is not None and np.ptp(scale.weights):  # they would leave their steps
        return None
    summed = layer.weights.sum(axis=(2, 3), dtype=np.float64, keepdims=True)
    return replace(
        layer,
        inputs=(scale.inputs[0], *layer.inputs[1:]),
        weights=layer.weights * layer.spread(scale.weights),
        weight_steps=_scaled_steps(layer, _gain(scale)[:1]),
        bias=layer.bias + (summed * layer.spread(scale.bias)).sum(axis=(1, 2, 3)),
        untrained_norm=layer.untrained_norm or scale.untrained_norm,
    )


def reorder_into_dense(state: Pass, layer: Layer) -> Layer | None:
    """A dense layer reads its input in any order, so the host need not reorder it."""
    move = state.sole_source(layer.inputs[0])
    if not (isinstance(layer, Conv) and layer.op == "dense" and move and move.is_permutation):
        return None
    shape, count = state.shape(move.inputs[0]), layer.weights[0].size
    if len(shape) != 3 or count != np.prod(shape) or count > _EXACT_IN_FLOAT32:
        return None
    places = np.arange(count, dtype=np.float32).reshape(1, *shape)
    order = np.argsort(move.run_float([places]), axis=None)
    return replace(
        layer,
        inputs=(move.inputs[0], *layer.inputs[1:]),
        weights=layer.weights.reshape(-1, count).take(order, axis=1).reshape(-1, *shape),
        window=Window((shape[1], shape[2])),
    )


def keep_in_float(graph: Graph) -> Graph:
    """Elementwise layers between float layers stay float, and so are never rounded."""
    fed_by_floats: set[str] = set()
    for layer in graph.layers:
        elementwise = isinstance(layer, Conv) and layer.is_elementwise
        if not layer.is_integer or (elementwise and fed_by_floats.issuperset(layer.inputs)):
            fed_by_floats.add(layer.output)
    read_as_integers: set[str] = set()
    layers = []
    for layer in reversed(graph.layers):
        stays_float = layer.output in fed_by_floats and layer.output not in read_as_integers
        if isinstance(layer, Conv) and stays_float:
            layer = in_float(layer)
        if layer.is_integer:
            read_as_integers.update(layer.inputs)
        layers.append(layer)
    return replace(graph, layers=tuple(reversed(layers)))


def in_float(layer: Conv) -> Host:
    """An elementwise layer with no curve, as a host layer."""
    arrays = {
        "gain": layer.weights,
        "bias": layer.bias,
        "residual_gain": layer.residual_gain,
        "slope": layer.activation.slope,
    }
    constants = {name: by_channel(array) for name, array in arrays.items() if array is not None}
    return Host(
        layer.name, layer.op, layer.inputs, layer.output, layer.activation.limits, constants
    )
