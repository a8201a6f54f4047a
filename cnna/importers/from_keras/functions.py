"""Operators that a model applies between its layers: keras.ops, and TensorFlow's in Keras 2.

Each takes the arguments of the function that it stands for. Computed shapes are NumPy arrays.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cnna.importers import operations as ops
from cnna.importers import resizing, windows
from cnna.importers.builder import Value
from cnna.importers.from_keras.activations import ACTIVATIONS
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand
from cnna.importers.refusals import COMPUTED_SETTINGS

Function = Callable[..., Any]
_MIXES_SAMPLES = "it mixes the samples of a batch. Leave axis 0 out of its axes"


def operand(x: Any) -> Operand:
    return x if isinstance(x, Value) else _constant(x)


def _constant(x: Any) -> np.ndarray:
    array = np.asarray(x)
    if array.dtype == object:
        raise Unsupported(COMPUTED_SETTINGS)
    return array


def _integers(x: Any) -> list[int]:
    return [int(number) for number in _constant(x).ravel()]


def view(x: Any, rearrange: Callable[[np.ndarray], np.ndarray]) -> Operand:
    return x.view(rearrange) if isinstance(x, Value) else rearrange(_constant(x))


def _binary(on_values: Function, on_constants: Function) -> Function:
    def apply(x: Any, y: Any) -> Operand:
        pair = operand(x), operand(y)
        return (on_values if any(isinstance(p, Value) for p in pair) else on_constants)(*pair)

    return apply


def _not_on_data(*_: Any) -> Value:
    raise Unsupported("it makes whole numbers of the data. End the model before it")


add = _binary(ops.add, np.add)
subtract = _binary(partial(ops.add, sign=-1.0), np.subtract)
multiply = _binary(ops.multiply, np.multiply)
divide = _binary(ops.divide, np.divide)
maximum = _binary(lambda *pair: ops.extreme("maximum", pair), np.maximum)
minimum = _binary(lambda *pair: ops.extreme("minimum", pair), np.minimum)


def _across(op: str, *operands: Any) -> Value:
    return ops.across(op, [operand(part) for part in operands])


def _reduce(kind: str, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    axes = range(x.ndim) if axis is None else _integers(axis)
    if any(axis in (0, -x.ndim) for axis in axes):
        raise Unsupported(_MIXES_SAMPLES)
    return ops.reduce(kind, x, axes, bool(keepdims))


def _argmax(x: Value, axis: int = 0, keepdims: bool = False, output_type: Any = None) -> Value:
    if axis in (0, -x.ndim):
        raise Unsupported(_MIXES_SAMPLES)
    return ops.argmax(x, axis, keepdims)


def unit_length(x: Value, axis: Any, least_square: float) -> Value:
    squares = _reduce("sum", ops.multiply(x, x), axis, keepdims=True)
    return ops.across("divide", [x, ops.each("sqrt", ops.clamp(squares, least_square))])


def _normalize(x: Value, axis: int = -1, order: int = 2, epsilon: float | None = None) -> Value:
    if order != 2:
        raise Unsupported("cnna has only the norm of order 2. Use that")
    return unit_length(x, axis, (epsilon or 1e-7) ** 2)


def _matmul(x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    a, b = (
        view(part, lambda array: array.swapaxes(-1, -2)) if turned else operand(part)
        for part, turned in ((x, transpose_a), (y, transpose_b))
    )
    return ops.matmul(a, b)


def _cast(x: Any, dtype: str) -> Operand:
    if "float" in str(dtype) or (isinstance(x, Value) and ops.fits_type(x, dtype)):
        return operand(x)
    return _not_on_data() if isinstance(x, Value) else _constant(x).astype(np.int64)


def _concatenate(parts: Any, axis: Any = 0) -> Operand:
    parts = [operand(part) for part in (parts if isinstance(parts, list) else [parts])]
    computed = any(isinstance(part, Value) for part in parts)
    return ops.concat(parts, int(axis)) if computed else np.concatenate(parts, int(axis))


def _expand_dims(x: Any, axis: Any) -> Operand:
    return view(x, lambda array: np.expand_dims(array, _integers(axis)))


def stack(parts: Sequence[Any], axis: int = 0) -> Operand:
    return _concatenate([_expand_dims(part, axis) for part in parts], axis)


def unstack(x: Any, num: int | None = None, axis: int = 0) -> list[Operand]:
    return [view(x, partial(np.take, indices=i, axis=axis)) for i in range(x.shape[axis])]


def _split(x: Operand, indices_or_sections: Any, axis: int = 0) -> list[Operand]:
    parts = np.split(x.index if isinstance(x, Value) else x, indices_or_sections, axis)
    return [view(x, lambda _, part=part: part) for part in parts]  # type: ignore[misc]


def _split_by_size(x: Value, num_or_size_splits: Any, axis: int = 0) -> list[Operand]:
    if isinstance(num_or_size_splits, int):
        return _split(x, num_or_size_splits, axis)
    sizes = np.array(_integers(num_or_size_splits))
    sizes[sizes < 0] = x.shape[axis] - sizes[sizes >= 0].sum()
    return _split(x, np.cumsum(sizes[:-1]), axis)


def _index(x: Any, key: Any) -> Operand:
    return view(x, lambda array: array[tuple(key) if isinstance(key, list) else key])


def _slice(x: Value, begin: Any, shape: Any) -> Operand:
    sizes = [-1 if size is None else size for size in shape]
    spans = zip(_integers(begin), _integers(sizes), strict=True)
    return _index(x, [slice(start, None if size < 0 else start + size) for start, size in spans])


def _take(x: Value, indices: Any, axis: int | None = None) -> Value:
    picks, along = _constant(indices).astype(np.int64), axis or 0
    ops.check_size(x, (x.size // x.shape[along], picks.size))
    return x.view(lambda index: index.take(picks, along))


def _reshape(x: Any, shape: Any) -> Operand:
    """A first size that is the model's fixed batch stands for the one sample here."""
    sizes = _integers([-1 if size is None else size for size in shape])
    if isinstance(x, Value) and -1 not in sizes and math.prod(sizes[1:]) == x.size:
        sizes[0] = 1
    return view(x, lambda array: array.reshape(sizes))


def _tile(x: Value, repeats: Any) -> Value:
    ops.check_size(x, (x.size, *_integers(repeats)))
    return x.view(lambda index: np.tile(index, _integers(repeats)))


def _pad(x: Value, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Value:
    before, after = np.broadcast_to(_constant(pad_width), (x.ndim, 2)).T.tolist()
    return ops.pad(x, before, after, mode.lower(), float(constant_values or 0))


def _depth_to_space(x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    x = x.moveaxis(1, -1) if data_format == "NCHW" else x
    (_, rows, columns, _), block = x.shape, block_size
    y = x.reshape((1, rows, columns, block, block, -1)).moveaxis(3, 2)
    y = y.reshape((1, rows * block, columns * block, -1))
    return y.moveaxis(-1, 1) if data_format == "NCHW" else y


def _space_to_depth(x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    x = x.moveaxis(1, -1) if data_format == "NCHW" else x
    block, rows, columns = block_size, x.shape[1] // block_size, x.shape[2] // block_size
    y = x.reshape((1, rows, block, columns, block, -1)).moveaxis(2, 3)
    y = y.reshape((1, rows, columns, -1))
    return y.moveaxis(-1, 1) if data_format == "NCHW" else y


def check_interpolation(interpolation: str) -> None:
    if interpolation not in ("nearest", "bilinear"):
        raise Unsupported(f"cnna has no {interpolation} resize. Use nearest or bilinear")


def resize(
    x: Value,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    data_format: str | None = None,
    **others: Any,
) -> Value:
    check_interpolation(interpolation)
    axes, sizes = (2, 3) if data_format == "channels_first" else (1, 2), _integers(size)
    stretches = sizes[0] * x.shape[axes[1]] != sizes[1] * x.shape[axes[0]]
    if stretches and any(value for key, value in others.items() if key.endswith("aspect_ratio")):
        raise Unsupported("it keeps the aspect ratio. Crop or pad in a layer before it")
    tables = {}
    for axis, outputs in zip(axes, sizes, strict=True):
        given, factor = x.shape[axis], outputs / x.shape[axis]
        ops.check_size(x, (x.size // given, outputs))
        centres = resizing.source_positions("half_pixel", given, outputs, factor)
        if interpolation == "nearest":
            # TensorFlow works in float32, which decides the ties.
            at = (np.arange(outputs, dtype=np.float32) + 0.5) * np.float32(given / outputs)
            tables[axis] = resizing.nearest(np.floor(at), given, "floor")
        elif outputs != given:
            radius = max(1 / factor, 1) if antialias else 1
            tables[axis] = resizing.linear(centres, given, radius, exclude_outside=antialias)
    return ops.resample(x, tables)


_COMMON: dict[str, Function] = {
    **ACTIVATIONS,
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": divide,
    "maximum": maximum,
    "minimum": minimum,
    "matmul": _matmul,
    "negative": lambda x: multiply(x, -1),
    "square": lambda x: multiply(x, x),
    "abs": lambda x: ops.leaky_relu(x, -1.0),
    "rsqrt": lambda x: _across("power", x, -0.5),
    **{op: partial(ops.each, op) for op in ("exp", "log", "sqrt", "reciprocal", "erf")},
    "greater": lambda x, y: _across("greater", x, y),
    "greater_equal": lambda x, y: _across("greater_equal", x, y),
    "less": lambda x, y: _across("greater", y, x),
    "less_equal": lambda x, y: _across("greater_equal", y, x),
    "where": lambda condition, x, y: _across("where", condition, x, y),
    "argmax": _argmax,
    "cast": _cast,
    "stop_gradient": operand,
    "reshape": _reshape,
    "transpose": lambda x, axes=None: view(x, lambda array: array.transpose(axes)),
    "expand_dims": _expand_dims,
    "squeeze": lambda x, axis=None: x.view(
        lambda index: (
            index[0].squeeze()[None] if axis is None else index.squeeze(tuple(_integers(axis)))
        )
    ),
    "stack": stack,
    "unstack": unstack,
    "slice": _slice,
    "tile": _tile,
    "repeat": lambda x, repeats, axis: ops.repeat(x, int(repeats), axis),
    "roll": lambda x, shift, axis: x.view(lambda index: np.roll(index, shift, axis)),
    "pad": _pad,
    "resize": resize,
    "depth_to_space": _depth_to_space,
    "space_to_depth": _space_to_depth,
}
_REDUCTIONS = {kind: partial(_reduce, kind) for kind in ("mean", "sum", "max", "min")}


def _clip(x: Value, low: Any, high: Any) -> Operand:
    return minimum(maximum(x, low), high)


def _flip(x: Value, axis: Any) -> Value:
    return x.view(lambda index: np.flip(index, tuple(_integers(axis))))


def pool(
    x: Value,
    pool_size: Any,
    strides: Any = None,
    padding: str = "valid",
    data_format: str | None = None,
    *,
    average: bool,
) -> Value:
    size, steps = (
        np.broadcast_to(n, x.ndim - 2).tolist() for n in (pool_size, strides or pool_size)
    )
    last = data_format != "channels_first"
    return windows.pool(
        x, size, average=average, strides=steps, padding=padding.lower(), channels_last=last
    )


# By the class's name in snake case.
KERAS_OPS: dict[str, Function] = {
    **_COMMON,
    **_REDUCTIONS,
    "amax": _REDUCTIONS["max"],
    "amin": _REDUCTIONS["min"],
    "absolute": _COMMON["abs"],
    "true_divide": divide,
    "power": lambda x, y: _across("power", x, y),
    "clip": _clip,
    "normalize": _normalize,
    "concatenate": _concatenate,
    "split": _split,
    "get_item": _index,
    "take": _take,
    "flip": _flip,
    "moveaxis": lambda x, source, destination: x.moveaxis(source, destination),
    "swapaxes": lambda x, axis1, axis2: x.view(lambda index: index.swapaxes(axis1, axis2)),
    "max_pool": partial(pool, average=False),
    "average_pool": partial(pool, average=True),
    "copy": operand,
}
# By the last part of the function's name.
TENSORFLOW_OPS: dict[str, Function] = {
    **_COMMON,
    **{f"reduce_{kind}": function for kind, function in _REDUCTIONS.items()},
    "leaky_relu": lambda x, alpha=0.2: ops.leaky_relu(x, alpha),
    "truediv": divide,
    "realdiv": divide,
    "floor_div": _binary(_not_on_data, np.floor_divide),
    "bias_add": add,
    "pow": KERAS_OPS["power"],
    "clip_by_value": _clip,
    "l2_normalize": lambda x, axis=None, epsilon=1e-12: unit_length(x, axis, epsilon),
    "concat": _concatenate,
    "split": _split_by_size,
    "getitem": _index,
    "gather": _take,
    "reverse": _flip,
    "identity": operand,
    "convert_to_tensor": operand,
    "shape": lambda x, out_type=None: np.array(x.shape),
    "slice": lambda x, begin, size: _slice(x, begin, size),
}
# TensorFlow 2.0 to 2.3 stored graph nodes. These take no attribute but their type.
GRAPH_OPS: dict[str, Function] = {
    **dict.fromkeys(("Add", "AddV2"), add),
    "Sub": subtract,
    "Mul": multiply,
    "RealDiv": divide,
    "Pad": _pad,
    "ConcatV2": lambda *parts: _concatenate(list(parts[:-1]), parts[-1]),
    **{
        op: _COMMON[op.lower()]
        for op in ("Maximum", "Minimum", "Relu", "Relu6", "Sigmoid", "Tanh", "Reshape", "Transpose")
    },
}
# Other names of the arguments above.
SYNONYMS = {
    "x1": "x",
    "x2": "y",
    "b": "y",
    "bias": "y",
    "x_min": "low",
    "x_max": "high",
    "clip_value_min": "low",
    "clip_value_max": "high",
    "newshape": "shape",
    "perm": "axes",
    "paddings": "pad_width",
    "multiples": "repeats",
    "slice_spec": "key",
    "start_indices": "begin",
    "method": "interpolation",
}
