"""The integer forms of host layers that work value by value: curves, products, scales and adds.

An exporter may spell one function as many layers. So it is known by its values, not by its name.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cnna.graph import Activation, Layer
from cnna.graph.curve import FAR, Curve
from cnna.ops.conv import Conv
from cnna.ops.conv.elementwise import ELEMENTWISE_OPS
from cnna.ops.conv.fusion import in_float
from cnna.ops.host import OPS, Host
from cnna.ops.host.layer import each_value
from cnna.ops.placement.draft import Draft
from cnna.ops.product import Product

_MOST_STEPS = 24  # in one spelling of a function
_LEAST_SLOPE = 1e-4  # below this, an asymptote is level
_NEAR = 2.0**-7  # to 0, for measuring the slopes there
_RAMP_GAIN, _RAMP_BIAS = 2.5, -15.0  # of a sigmoid that is as good as 0 from -1 to 1


def core_form(layer: Layer, draft: Draft) -> list[Layer] | None:
    assert isinstance(layer, Host)
    if not draft.are_maps(*layer.inputs, layer.output):
        return None
    spellings = list(_spellings(layer, draft))
    for curve in spellings:
        if fitted := curve.fitted(gated=True) or curve.fitted(gated=False):
            return [_activation(layer.name, layer.output, fitted, draft)]
    if layer.op in ELEMENTWISE_OPS:
        return _elementwise(layer, draft)
    parts = (_beside_its_asymptotes(layer, curve, draft) for curve in spellings)
    return next(filter(None, parts), None) or _product(layer, draft)


def is_activation(layers: Sequence[Layer]) -> bool:
    """Whether they are one curve that is no score: a sigmoid at the end belongs to the decoding."""
    if len(layers) != 1 or not isinstance(layers[0], Conv) or not layers[0].activation.curve:
        return False
    curve = layers[0].activation.curve
    return curve.gated or not any(step.logits for step in curve.steps)


def _spellings(last: Layer, draft: Draft) -> Iterator[Curve]:
    """The functions of one tensor that end in this layer, the shortest first."""
    steps: list[Layer] = []
    read: Counter[str] = Counter()
    layer: Layer | None = last
    while layer and len(steps) < _MOST_STEPS and (step := _for_any_value(layer, draft)):
        steps.insert(0, step)
        read.update(layer.inputs)
        if len(read) == 1 and any(each.op not in ELEMENTWISE_OPS for each in steps):
            yield Curve(next(iter(read)), tuple(steps))
        latest = max(read, key=lambda name: draft.order.get(name, -1))
        # A value that others read too must be stored, so it is no inner step.
        layer = draft.producers.get(latest) if read.pop(latest) == draft.readers[latest] else None


def _for_any_value(layer: Layer, draft: Draft) -> Host | None:
    """The layer in float, if it treats all values alike and has nothing to learn."""
    if isinstance(layer, Conv) and layer.is_elementwise and not layer.untrained_norm:
        layer = in_float(layer)
    if not isinstance(layer, Host) or OPS[layer.op].span is not each_value:
        return None
    alike = all(draft.shapes[name] == draft.shapes[layer.output] for name in layer.inputs)
    if not alike or any((array != array.flat[0]).any() for array in layer.constants.values()):
        return None
    constants = {key: np.full((1, 1, 1), array.flat[0]) for key, array in layer.constants.items()}
    return replace(layer, constants=constants)


def _activation(name: str, output: str, curve: Curve, draft: Draft) -> Conv:
    activation = Activation(curve=curve)
    return _lanewise(name, "activation", (curve.source,), output, draft, activation=activation)


def _lanewise(
    name: str,
    op: str,
    inputs: tuple[str, ...],
    output: str,
    draft: Draft,
    gain: np.ndarray | float = 1.0,
    **fields: Any,
) -> Conv:
    channels = draft.shapes[output][0]
    weights = np.broadcast_to(gain, channels).astype(np.float32).reshape(-1, 1, 1, 1)
    fields = {"bias": np.zeros(channels), "groups": channels, **fields}
    return Conv(name, op, inputs, output, weights, **fields)


def _elementwise(layer: Host, draft: Draft) -> list[Layer] | None:
    shape = draft.shapes[layer.output]
    by_channel = all(array.shape[-2:] == (1, 1) for array in layer.constants.values())
    if not by_channel or any(draft.shapes[name] != shape for name in layer.inputs):
        return None
    terms: dict[str, Any] = {
        key: np.broadcast_to(array.ravel(), shape[0]).astype(np.float64)
        for key, array in layer.constants.items()
    }
    activation = Activation(**layer.attributes, slope=terms.pop("slope", None))
    head = (layer.name, layer.op, layer.inputs, layer.output)
    return [_lanewise(*head, draft, activation=activation, **terms)]


def _beside_its_asymptotes(layer: Host, curve: Curve, draft: Draft) -> list[Layer] | None:
    """A function such as ELU or softplus is a gated one plus a bounded rest."""
    values = curve.at(np.array([-2, -1, 1, 2]) * FAR)
    if not np.isfinite(values).all():
        return None
    slopes = np.diff(values)[[0, 2]] / FAR
    left, right = np.where(np.abs(slopes) < _LEAST_SLOPE, 0, slopes).tolist()
    if left == right == 0:
        return None
    source, shape = curve.source, draft.shapes[layer.output]
    if _is_leaky(curve, left, right):
        leaky = Activation(slope=np.full(shape[0], left / right))
        head = (layer.name, "activation", (source,), layer.output)
        return [_lanewise(*head, draft, right, activation=leaky)]
    gate, rest = (draft.new_tensor(f"{layer.output}.{part}", shape) for part in ("gate", "rest"))

    steps = _bounded_rest(curve, rest, 2 * values[[1, 2]] - values[[0, 3]])
    difference = _step("add", gate, layer.output, rest, residual_gain=-1)
    gated = Curve(source, (*curve.steps, *steps, difference)).fitted(gated=True)
    bounded = Curve(source, tuple(steps)).fitted(gated=False)
    if gated is None or bounded is None:
        return None
    ones = np.ones(shape[0])
    total = _lanewise(layer.name, "add", (rest, gate), layer.output, draft, residual_gain=ones)
    return [_activation(gate, gate, gated, draft), _activation(rest, rest, bounded, draft), total]


def _bounded_rest(curve: Curve, output: str, offsets: np.ndarray) -> list[Layer]:
    """What no gate can make: the value and any kink at 0, and the `offsets` of the asymptotes.

    But for the kink it is level around 0, so that small channels pass through the gate alone.
    """
    far_left, left, middle, right, far_right = curve.at(np.arange(-2, 3) * _NEAR)
    kink = (4 * (left + right) - far_left - far_right - 6 * middle) / (2 * _NEAR)
    kink = kink if abs(kink) > _LEAST_SLOPE else 0.0
    x, (low, high) = curve.source, offsets - middle
    a, b, falls, rises, ends, positive, bend = (f"{output}.{number}" for number in range(7))
    return [
        _step("scale", a, x, gain=-_RAMP_GAIN, bias=_RAMP_BIAS),
        _step("scale", b, x, gain=_RAMP_GAIN, bias=_RAMP_BIAS),
        _step("sigmoid", falls, a),
        _step("sigmoid", rises, b),
        _step("add", ends, falls, rises, gain=low, residual_gain=high - kink, bias=middle),
        _step("activation", positive, x, slope=0),
        _step("tanh", bend, positive),
        _step("add", output, ends, bend, residual_gain=kink),
    ]


def _step(op: str, output: str, *inputs: str, **terms: float) -> Host:
    constants = {key: np.full((1, 1, 1), term, np.float32) for key, term in terms.items()}
    return Host(output, op, inputs, output, {}, constants)


def _is_leaky(curve: Curve, left: float, right: float) -> bool:
    points = np.geomspace(1 / FAR, FAR, 257) * [[-1], [1]]
    line = points * [[left], [right]]
    return right > 0 and np.allclose(curve.at(points), line.ravel(), rtol=1e-6, atol=0)


def _product(layer: Host, draft: Draft) -> list[Layer] | None:
    if layer.op == "power" and "1" in layer.constants and (layer.constants["1"] == 2).all():
        layer = replace(layer, op="multiply", inputs=layer.inputs * 2, constants={})
    if layer.op != "multiply" or layer.constants or len(layer.inputs) != 2:
        return None
    first, second = sorted(layer.inputs, key=lambda name: -math.prod(draft.shapes[name]))
    if draft.shapes[first] != draft.shapes[layer.output]:
        return None
    return [Product(layer.name, layer.op, (first, second), layer.output)]
