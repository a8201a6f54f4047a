"""What a tensor's type, quantization and stored bytes mean."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cnna.graph import limits
from cnna.importers import grids
from cnna.importers.builder import Value
from cnna.importers.from_tflite.files import names_in
from cnna.importers.grids import Code
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand

_TYPES = names_in(schema.TensorType)
_STORED_AS = {
    **{name: name.lower() for name in ("FLOAT16", "FLOAT32", "FLOAT64", "BOOL")},
    **{f"{sign}INT{n}": f"{sign.lower()}int{n}" for sign in ("", "U") for n in (8, 16, 32, 64)},
    "INT4": "int8",  # once it is unpacked
}
_BIAS_BYTES = 4  # or more
_MOST_SPARSE = 1 << 12  # values for each one that is stored


def element_type(tensor: Any) -> np.dtype:
    name = _TYPES.get(tensor.type, f"number {tensor.type}")
    if name not in _STORED_AS:
        raise Unsupported(
            f"it has a tensor of type {name}. Convert the model with floats, or with integers "
            "of 8 or 16 bits"
        )
    return np.dtype(_STORED_AS[name])


def code_of(tensor: Any) -> Code | None:
    """None unless the tensor's integers stand for real values."""
    given, dtype = tensor.quantization, element_type(tensor)
    if given is None or dtype.kind not in "iu":
        return None
    if given.detailsType:
        kind = names_in(schema.QuantizationDetails).get(given.detailsType, "quantization details")
        raise Unsupported(
            "it has a tensor with blockwise or custom scales"
            f" ({kind}). Quantize the model by tensor or by channel"
        )
    if given.scale is None or not np.any(given.scale):
        return None
    scale = np.array(given.scale, np.float32)
    zero_point = np.zeros(1, np.int64) if given.zeroPoint is None else np.array(given.zeroPoint)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if tensor.type == schema.TensorType.INT4:
        low, high = -8, 7
    if not 0 <= scale.min() <= scale.max() < grids.MAX_SCALE:
        raise ValueError("a scale is negative, is absurdly large or is not a number")
    if not low <= zero_point.min() <= zero_point.max() <= high:
        raise ValueError(f"a zero point lies outside {dtype}")
    if dtype.itemsize >= _BIAS_BYTES and zero_point.any():
        raise ValueError(f"{dtype} has a zero point, which the format does not allow")
    shape: list[int] = []
    if len(scale) > 1:
        # Some converters gave a bias the axis of its weights.
        axis = given.quantizedDimension if len(tensor.shape) > 1 else 0
        shape = [1] * len(tensor.shape)
        shape[axis] = tensor.shape[axis]
    zero_point = np.broadcast_to(zero_point, scale.shape)
    return Code(scale.reshape(shape), zero_point.reshape(shape), int(low), int(high))


def rounded(x: Operand, code: Code) -> Operand:
    if isinstance(x, Value):
        return grids.rounded(x, code.scale, code.zero_point, code.low, code.high)
    return np.asarray(code.real(code.integers(x)))


def values_of(tensor: Any, content: memoryview | bytes) -> np.ndarray:
    """A constant's real values, or its whole numbers if it is not quantized."""
    count = math.prod(tensor.shape)
    limits.check_weight_count(count)
    values: np.ndarray = np.frombuffer(content, element_type(tensor).newbyteorder("<"))
    if tensor.type == schema.TensorType.INT4:  # the low half of a byte comes first
        values = np.stack([values << 4 >> 4, values >> 4], axis=1).ravel()[:count]
    if tensor.sparsity is not None:
        values = _densified(values, tensor.shape, tensor.sparsity)
    values, code = values.reshape(tensor.shape), code_of(tensor)
    if code:
        return np.asarray(code.real(values))
    return values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values


def _densified(values: np.ndarray, shape: list[int], sparsity: Any) -> np.ndarray:
    """The values are the leaves of a tree, with a level for each axis and each blocked axis."""
    size = math.prod(shape)
    if size > _MOST_SPARSE * len(values):
        raise ValueError(f"{len(values)} sparse values cannot fill the shape {shape}")
    nodes, levels = 1, list[np.ndarray]()
    for level in sparsity.dimMetadata:
        if level.format == schema.DimensionType.DENSE:
            if nodes * level.denseSize > size:
                raise ValueError(f"a sparse tensor outgrows its shape {shape}")
            parents, steps = np.divmod(np.arange(nodes * level.denseSize), level.denseSize)
        else:
            steps = level.arrayIndices.values.astype(np.int64)
            parents = (
                np.searchsorted(level.arraySegments.values, np.arange(len(steps)), "right") - 1
            )
        nodes, levels = len(steps), [*(earlier[parents] for earlier in levels), steps]
    at = {}
    for axis, level, steps in zip(
        sparsity.traversalOrder, sparsity.dimMetadata, levels, strict=True
    ):
        if axis < len(shape):
            at[axis] = steps
        else:
            blocked = sparsity.blockMap[axis - len(shape)]
            at[blocked] = at[blocked] * level.denseSize + steps
    dense = np.zeros(shape, values.dtype)
    dense[tuple(at[axis] for axis in range(len(shape)))] = values
    return dense
