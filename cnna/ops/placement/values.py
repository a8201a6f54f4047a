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
    """A function such as ELU or softplus is a leaky ReLU plus a bounded rest, which has a table."""
    far = curve.at(np.array([-2, -1, 1, 2]) * FAR)
    with np.errstate(all="ignore"):
        slopes = np.diff(far)[[0, 2]] / FAR
    left, right = np.where(np.abs(slopes) < _LEAST_SLOPE, 0, slopes).tolist()
    if not math.isfinite(left + right) or left == right == 0:
        return None
    sign, gain, slope = (1.0, right, left / right) if right else (-1.0, -left, 0.0)
    shape, source = draft.shapes[layer.output], (curve.source,)
    straight, rest = (
        draft.new_tensor(f"{layer.output}.{part}", shape) for part in ("line", "bend")
    )
    leaky = Activation(slope=np.full(shape[0], slope))
    line = _lanewise(straight, "activation", source, straight, draft, sign, activation=leaky)
    less = {"residual_gain": np.full((1, 1, 1), -gain, np.float32)}
    difference = Host(rest, "add", (layer.output, straight), rest, {}, less)
    step = _for_any_value(line, draft)
    assert step is not None
    bend = replace(curve, steps=(*curve.steps, step, difference)).fitted(gated=False)
    if bend is None:
        return None
    gains = np.full(shape[0], gain)
    total = _lanewise(layer.name, "add", (rest, straight), layer.output, draft, residual_gain=gains)
    return [line, _activation(rest, rest, bend, draft), total]


def _product(layer: Host, draft: Draft) -> list[Layer] | None:
    if layer.op != "multiply" or layer.constants or len(layer.inputs) != 2:
        return None
    first, second = sorted(layer.inputs, key=lambda name: -math.prod(draft.shapes[name]))
    if draft.shapes[first] != draft.shapes[layer.output]:
        return None
    return [Product(layer.name, layer.op, (first, second), layer.output)]
