"""The layers that slide no window, for any importer. Axes and broadcasting are NumPy's.

Each function uses an integer operator where it can, and a host operator where it cannot.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cnna.graph import Activation, Shape, Weighted, Window, limits
from cnna.graph.pieces import part_of, regions
from cnna.importers import places, windows
from cnna.importers.builder import Value
from cnna.ops import AveragePool, Conv, Gather, MaxPool

Operand = Value | np.ndarray
Constant = np.ndarray | float


def scale(x: Value, gain: Constant = 1.0, bias: Constant = 0.0) -> Value:
    """x * gain + bias."""
    return _elementwise(x, "scale", Activation(), gain=gain, bias=bias)


def batch_norm(
    x: Value,
    axis: int,
    mean: np.ndarray,
    variance: np.ndarray,
    epsilon: float,
    gamma: Constant = 1.0,
    beta: Constant = 0.0,
) -> Value:
    """The statistics cover `axis`, and as many axes after it as they have."""
    with np.errstate(all="ignore"):
        gain = gamma / np.sqrt(variance.astype(np.float64) + epsilon)
    shape = gain.shape + (1,) * (x.ndim - axis % x.ndim - gain.ndim)
    y = scale(x, gain.reshape(shape), (beta - mean * gain).reshape(shape))
    layer = y.builder.producers[y.tensor]
    if isinstance(layer, Weighted) and not np.any(mean) and np.all(variance == 1):
        y.builder.producers[y.tensor] = replace(layer, untrained_norm=True)
    return y


def clamp(x: Value, low: float = -math.inf, high: float = math.inf) -> Value:
    if low == math.inf or high == -math.inf:
        raise ValueError(f"it clamps from {low} to {high}")
    return _elementwise(x, "activation", Activation(min(low, high), high))


def leaky_relu(x: Value, slope: Constant) -> Value:
    """With an array of slopes this is PReLU."""
    if slope is not None and not np.isfinite(slope).all():
        raise ValueError("a slope is NaN or infinite")
    return _elementwise(x, "activation", Activation(), slope=slope)


def add(a: Operand, b: Operand, sign: float = 1.0) -> Value:
    """a + sign * b."""
    if not isinstance(a, Value):
        assert isinstance(b, Value)
        return scale(b, sign, a)
    if not isinstance(b, Value):
        return scale(a, 1.0, sign * np.asarray(b, np.float64))
    shape = np.broadcast_shapes(a.shape, b.shape)
    model = a if a.size >= b.size else b
    a, b, model = (broadcast(value, shape) for value in (a, b, model))
    if not (_works_in_place(a) and _lie_alike(a, b)):
        layout = model.layout()
        a, b = a.laid_out(layout), b.laid_out(layout)
    channels = a.stored_shape[0]
    return _as_conv(a, "add", [b.tensor], residual_gain=np.full(channels, sign))


def multiply(a: Operand, b: Operand) -> Value:
    if not isinstance(a, Value):
        a, b = b, a
    assert isinstance(a, Value)
    return across("multiply", [a, b]) if isinstance(b, Value) else scale(a, b)


def divide(a: Operand, b: Operand) -> Value:
    if isinstance(b, np.ndarray) and b.all():
        return multiply(a, 1 / b.astype(np.float64))
    return across("divide", [a, b])


def extreme(op: str, operands: Sequence[Operand]) -> Value:
    """The "maximum" or "minimum", value by value. Against one number it is a clamp."""
    x, *others = sorted(operands, key=lambda part: isinstance(part, np.ndarray))
    assert isinstance(x, Value)
    limit = others[0] if len(others) == 1 else None
    if isinstance(limit, np.ndarray) and limit.size == 1 and limit.ndim <= x.ndim:
        return clamp(x, **{"low" if op == "maximum" else "high": float(limit.item())})
    return across(op, operands)


def each(op: str, x: Value, **attributes: Any) -> Value:
    """A host operator that treats every value alike, such as "sigmoid"."""
    x = x if _works_in_place(x, spare=0) else x.laid_out(x.layout())
    return replace(x, tensor=x.builder.add_host(op, [x.tensor], attributes))


def across(op: str, operands: Sequence[Operand]) -> Value:
    """A host operator that combines its operands value by value, such as "divide"."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    model = max(values, key=lambda value: value.size)
    if len(values) == len(operands) and _works_in_place(model, spare=0):
        tensors = [value.tensor for value in values if _lie_alike(model, value)]
        if len(tensors) == len(values):
            return replace(model, tensor=model.builder.add_host(op, tensors))
    shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    layout = broadcast(model, shape).layout()
    tensors = [
        value.builder.store(value, places.broadcastable(value.index, shape, layout))
        for value in values
    ]
    constants = {
        place: places.broadcastable(array, shape, layout)
        for place, array in _constants(operands).items()
    }
    return model.builder.value(model.builder.add_host(op, tensors, {}, constants), shape, layout)


def along(op: str, x: Value, axes: Sequence[int], **attributes: Any) -> Value:
    """A host operator that works along some axes and keeps the shape, such as "softmax"."""
    layout, stored_axes = _layout_around(x, axes)
    tensor = x.builder.add_host(op, [x.store(layout)], {"axes": stored_axes, **attributes})
    return x.builder.value(tensor, x.shape, layout)


def group_norm(x: Value, axis: int, groups: int, epsilon: float) -> Value:
    """A mean of 0 and a variance of 1 in each group of the channels, which lie along `axis`."""
    moved = x.moveaxis(axis, 1)
    y = along("normalize", moved.reshape((len(moved.index), groups, -1)), [2], epsilon=epsilon)
    return y.reshape(moved.shape).moveaxis(1, axis)


def reduce(kind: str, x: Value, axes: Sequence[int], keepdims: bool = False) -> Value:
    """The "mean", "sum", "max" or "min" over some axes."""
    axes = _positive(axes, x.ndim)
    builder, count = x.builder, math.prod(x.shape[axis] for axis in axes)
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    if count > 1:
        layout, stored_axes = _layout_around(x, [axis for axis in axes if x.shape[axis] > 1])
        tensor, stored = x.store(layout), places.stored_shape(shape, layout)
        if len(layout) != 3 or 0 in stored_axes or kind == "min":
            tensor = builder.add_host(f"reduce_{kind}", [tensor], {"axes": stored_axes})
            x = builder.value(tensor, shape, layout)
        else:
            _, rows, columns = builder.shapes[tensor]
            window = Window((rows // stored[1], columns // stored[2]))
            if kind == "max":
                tensor = builder.add(MaxPool, "maxpool", [tensor], window=window)
            else:
                fields: dict[str, Any] = {"window": window, "counted_pads": window.pads}
                tensor = builder.add(AveragePool, "avgpool", [tensor], **fields)
            x = builder.value(tensor, shape, layout)
            x = scale(x, count) if kind == "sum" else x
    return x if keepdims else x.view(lambda index: index.squeeze(tuple(axes)))


def argmax(x: Value, axis: int, keepdims: bool = False, last: bool = False) -> Value:
    """Class numbers. Later layers may move or cast them, but not compute with them."""
    (axis,) = _positive([axis], x.ndim)
    layout = x.layout([axis])
    attributes = {"axes": [layout.index((axis,))], "last": last}
    tensor = x.builder.add_host("argmax", [x.store(layout)], attributes)
    y = x.builder.value(tensor, (*x.shape[:axis], 1, *x.shape[axis + 1 :]), layout)
    return y if keepdims else y.view(lambda index: index.squeeze(axis))


def fits_type(x: Value, dtype: Any) -> bool:
    """Whether these are class numbers that a cast to this type of integer leaves as they are."""
    classes, dtype = x.builder.classes.get(x.tensor), np.dtype(dtype)
    return classes is not None and dtype.kind in "iu" and classes - 1 <= np.iinfo(dtype).max


def matmul(a: Operand, b: Operand) -> Value:
    """A dense layer if one operand is a constant matrix or vector, and else on the host."""
    builder = next(operand.builder for operand in (a, b) if isinstance(operand, Value))
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *rows, *columns)
    b = b if b.ndim > 1 else b.reshape((-1, 1))
    if isinstance(a, Value) and isinstance(b, np.ndarray) and math.prod(b.shape[:-2]) == 1:
        return windows.dense(a, b.reshape(b.shape[-2:]).T).reshape(shape)
    if isinstance(b, Value) and isinstance(a, np.ndarray) and math.prod(a.shape[:-2]) == 1:
        y = windows.dense(b.moveaxis(-2, -1), a.reshape(-1, a.shape[-1]))
        return y.moveaxis(-1, -2).reshape(shape)
    rank = max(a.ndim, b.ndim, 3)
    operands = [part.reshape((1,) * (rank - part.ndim) + part.shape) for part in (a, b)]
    tensors = [builder.store(part, part.index) for part in operands if isinstance(part, Value)]
    tensor = builder.add_host("matmul", tensors, {}, _constants(operands))
    return builder.value(tensor, shape, (tuple(range(len(shape))),))


def concat(parts: Sequence[Operand], axis: int) -> Value:
    parts = [part for part in parts if part.size]
    values = [part for part in parts if isinstance(part, Value)]
    (axis,) = _positive([axis], values[0].ndim)
    builder, model = values[0].builder, max(values, key=lambda value: value.size)
    others = {part.shape[:axis] + part.shape[axis + 1 :] for part in parts}
    if len(others) > 1:
        raise ValueError(f"it joins the shapes {[part.shape for part in parts]} on axis {axis}")
    shape = (*model.shape[:axis], sum(part.shape[axis] for part in parts), *model.shape[axis + 1 :])
    check_size(model, shape)
    if len(values) == len(parts) and {value.tensor for value in values} == {model.tensor}:
        return model.view(lambda _: np.concatenate([value.index for value in values], axis))
    layout = model.layout([axis])
    tensors = [value.store(layout) for value in values]
    stored, stored_axis = places.stored_shape(shape, layout), layout.index((axis,))
    if len(values) == len(parts) and len(layout) == 3 and stored_axis == 0:
        tensor = builder.add(Gather, "concat", tensors, channels=np.arange(stored[0]))
    else:
        constants = {key: places.arrange(array, layout) for key, array in _constants(parts).items()}
        tensor = builder.add_host("concat", tensors, {"axes": [stored_axis]}, constants)
    return builder.value(tensor, shape, layout)


def pad(
    x: Value, before: Sequence[int], after: Sequence[int], mode: str = "constant", value: float = 0
) -> Value:
    """One width for each axis; a negative one crops. `mode` is one of `numpy.pad`'s."""
    widths = np.array([before, after], np.int64).reshape(2, x.ndim)
    if widths.min() < 0:
        kept = [
            slice(max(-start, 0), max(size + min(end, 0), 0))
            for start, end, size in zip(*widths, x.shape, strict=True)
        ]
        x, widths = x.view(lambda index: index[tuple(kept)]), np.maximum(widths, 0)
    if not widths.any():
        return x
    shape = tuple((widths.sum(axis=0) + x.shape).tolist())
    check_size(x, shape)
    layout = x.layout(np.flatnonzero(widths.any(axis=0)).tolist())
    starts, ends = ([int(side[list(group)].sum()) for group in layout] for side in widths)
    attributes = {"before": starts, "after": ends, "mode": mode}
    constants = {"value": np.array([value], np.float32)} if mode == "constant" else {}
    tensor = x.builder.add_host("pad", [x.store(layout)], attributes, constants)
    return x.builder.value(tensor, shape, layout)


def resample(x: Value, tables: Mapping[int, tuple[np.ndarray, np.ndarray]]) -> Value:
    """Resize. For each axis, the input positions and weights of every output: (outputs, taps)."""
    shape = tuple(len(tables[axis][0]) if axis in tables else n for axis, n in enumerate(x.shape))
    check_size(x, shape)
    if all(_repeats(*table, x.shape[axis]) for axis, table in tables.items()):
        for axis in tables:
            x = repeat(x, shape[axis] // x.shape[axis], axis)
        return x
    layout = x.layout(list(tables))
    constants = {}
    for number, (taps, weights) in enumerate(tables.values()):
        constants[f"taps{number}"], constants[f"weights{number}"] = taps, weights.astype(np.float32)
    attributes = {"axes": [layout.index((axis,)) for axis in tables]}
    tensor = x.builder.add_host("resize", [x.store(layout)], attributes, constants)
    return x.builder.value(tensor, shape, layout)


def repeat(x: Value, count: int, axis: int) -> Value:
    """Nearest-neighbour upsampling along one axis."""
    check_size(x, (x.size * count,))
    return x.view(lambda index: index.repeat(count, axis))


def broadcast(x: Value, shape: Shape) -> Value:
    check_size(x, shape)
    return x if x.shape == shape else x.view(lambda index: np.broadcast_to(index, shape))


def check_size(x: Value, shape: Shape) -> None:
    limits.check_tensor(x.builder.layer_name, (math.prod(shape),))


def _repeats(taps: np.ndarray, weights: np.ndarray, size: int) -> bool:
    repeated = np.arange(size).repeat(len(taps) // size)[:, None]
    return np.array_equal(taps, repeated) and bool((weights == 1).all())


def _positive(axes: Sequence[int], rank: int) -> list[int]:
    if not all(-rank <= axis < rank for axis in axes):
        raise ValueError(f"the axes {list(axes)} do not fit an input of rank {rank}")
    return sorted({int(axis) % rank for axis in axes})


def _constants(operands: Sequence[Operand]) -> dict[str, np.ndarray]:
    return {
        str(place): np.asarray(operand, np.float32)
        for place, operand in enumerate(operands)
        if not isinstance(operand, Value)
    }


def _layout_around(x: Value, axes: Sequence[int]) -> tuple[places.Layout, list[int]]:
    """A layout in which some stored axes hold just these axes, and which ones those are."""
    axes = _positive(axes, x.ndim)
    axes = [axis for axis in axes if x.shape[axis] > 1] or axes
    layout = x.layout()
    touched = [group for group in layout if set(group) & set(axes)]
    if sorted(axis for group in touched for axis in group) != axes:
        layout = x.layout(axes)
    return layout, [place for place, group in enumerate(layout) if set(group) & set(axes)]


def _works_in_place(x: Value, spare: float = 0.25) -> bool:
    """Whether a layer should work on the whole stored tensor, of which `spare` may be unused."""
    stored = x.stored_shape
    return len(stored) == 3 and x.size >= (1 - spare) * math.prod(stored)


def _lie_alike(a: Value, b: Value) -> bool:
    return a.stored_shape == b.stored_shape and places.equal(a.index, b.index)


def _elementwise(x: Value, op: str, activation: Activation, **constants: Constant) -> Value:
    if missing := [name for name, value in constants.items() if value is None]:
        raise ValueError(f"its {missing[0]} is missing")  # NumPy would make NaN of it
    arrays = {name: _compact(np.asarray(value, np.float64)) for name, value in constants.items()}
    x = broadcast(x, np.broadcast_shapes(x.shape, *map(np.shape, constants.values())))
    by_channel = _by_channel(x, arrays) if _works_in_place(x) else None
    if by_channel is None:
        layout = x.layout()
        x = x.laid_out(layout)
        by_channel = _by_channel(x, arrays)
        if by_channel is None:
            arranged = {n: places.broadcastable(a, x.shape, layout) for n, a in arrays.items()}
            return replace(x, tensor=x.builder.add_host(op, [x.tensor], {}, arranged))
    activation = replace(activation, slope=by_channel.pop("slope", None))
    return _as_conv(x, op, [], activation=activation, **by_channel)


def _compact(array: np.ndarray) -> np.ndarray:
    """Cut every axis along which the array does not change to length 1."""
    for axis in range(array.ndim):
        first = array.take([0], axis)
        array = first if (array == first).all() else array
    return array


def _by_channel(x: Value, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray] | None:
    """Each array as one value for each stored channel, if none changes within a channel."""
    channels, rows, columns = x.stored_shape
    found = {name: np.full(channels, array.flat[0]) for name, array in arrays.items()}
    seen = {name: np.zeros(channels, bool) for name, array in arrays.items() if array.size > 1}
    for name, at in itertools.product(seen, regions(x.shape)):
        channel, earlier = x.index[at] // (rows * columns), found[name].copy()
        found[name][channel] = values = part_of(arrays[name], at)
        changed = np.abs(found[name] - earlier)[seen[name]]
        if np.any(changed > 0) or np.any(np.abs(found[name][channel] - values) > 0):
            return None
        seen[name][channel] = True
    return found


def _as_conv(
    x: Value, op: str, residual: Sequence[str], gain: np.ndarray | None = None, **fields: Any
) -> Value:
    channels = x.stored_shape[0]
    weights = (np.ones(channels) if gain is None else gain).astype(np.float32).reshape(-1, 1, 1, 1)
    fields = {"weights": weights, "bias": np.zeros(channels), "groups": channels, **fields}
    tensor = x.builder.add(Conv, op, [x.tensor, *residual], **fields)
    return replace(x, tensor=tensor)
