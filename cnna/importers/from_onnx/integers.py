"""ONNX's tensors of integers: QuantizeLinear, DequantizeLinear, and what lies between the two.

Such a tensor is carried as the real values that it stands for.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cnna.importers import grids
from cnna.importers import operations as ops
from cnna.importers.builder import Value
from cnna.importers.from_onnx.node import OPERATORS, QUANTIZED_OPERATORS, Node, quantized_operator
from cnna.importers.grids import Code
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand

SMALL_FLOATS = "it quantizes to small floats, such as float8. Quantize the model to integers"
# These give the same whether they work on the integers or on their real values.
MOVES = (
    *("Identity", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Slice", "Split"),
    *("Gather", "Tile", "Expand", "Concat", "DepthToSpace", "SpaceToDepth", "Pad", "Resize"),
    *("Upsample", "MaxPool", "GlobalMaxPool", "ReduceMax"),
)


@dataclass(frozen=True, eq=False)
class Coded(Value):
    """Real values that the model holds as integers. They are rounded when they are first read."""

    code: Code


def coded(x: Value, code: Code) -> Coded:
    return Coded(x.builder, x.tensor, x.index, x.origin, code)


def real(x: Coded) -> Value:
    plain, code = Value(x.builder, x.tensor, x.index, x.origin), x.code
    return grids.rounded(plain, code.scale, code.zero_point, code.low, code.high)


def integer_range(dtype: Any) -> tuple[int, int]:
    """NumPy has no such facts for the types of fewer than 8 bits."""
    kind = re.fullmatch(r"(u?)int(\d+)", np.dtype(dtype).name)
    if kind is None:
        raise Unsupported(SMALL_FLOATS)
    count = 1 << int(kind[2])
    return (0, count - 1) if kind[1] else (-count // 2, count // 2 - 1)


def stored_tensors(graph: onnx.GraphProto) -> dict[str, TensorProto]:
    constants = {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    return constants | {tensor.name: tensor for tensor in graph.initializer}


def input_code(graph: onnx.GraphProto, item: onnx.ValueInfoProto) -> Code | None:
    """What an input's integers stand for, if a quantized operator reads them."""
    stored = stored_tensors(graph)
    ends = integer_range(helper.tensor_dtype_to_np_dtype(item.type.tensor_type.elem_type))
    names = {item.name}
    for node in graph.node:
        place = next((at for at, name in enumerate(node.input) if name in names), None)
        if place == 0 and node.op_type in MOVES:
            names.update(node.output)
        elif place is not None and node.op_type.endswith("Integer"):
            return Code(np.array(1, np.float32), np.array(0), *ends)
        elif place is not None and node.op_type in QUANTIZED_OPERATORS:
            given = [stored.get(name) for name in node.input[place + 1 : place + 3] if name]
            found = [numpy_helper.to_array(tensor) for tensor in given if tensor is not None]
            if found and len(found) == len(given) and all(term.size == 1 for term in found):
                scale, zero_point = (term.reshape(()) for term in (*found, np.array(0))[:2])
                return Code(scale.astype(np.float32), zero_point.astype(np.int64), *ends)
    return None


def terms(node: Node, place: int, shape: Sequence[int], axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The scale at this place and the zero point after it, shaped to broadcast to `shape`."""
    scale, zero_point = node.constant(place), node.constant(place + 1, default=np.array(0))
    integer_range(zero_point.dtype)
    if np.any(scale >= grids.MAX_SCALE):
        raise ValueError("a scale is absurdly large")
    block = node.get("block_size", 0)
    return (
        spread(scale.astype(np.float32), shape, axis, block),
        spread(zero_point.astype(np.int64), shape, axis, block),
    )


def spread(term: np.ndarray, shape: Sequence[int], axis: int, block: int = 0) -> np.ndarray:
    """A term that has one entry, or one for each place or block along the axis."""
    if term.size == 1:
        return term.reshape(())
    if block:
        return term.take(np.arange(shape[axis]) // block, axis)
    if term.ndim > 1:
        return term
    return term.reshape(shape[axis], *(1,) * (len(shape) - 1 - range(len(shape))[axis]))


def dequantized(x: Operand, scale: np.ndarray, zero_point: np.ndarray) -> Operand:
    if isinstance(x, np.ndarray):
        return Code(scale, zero_point, *integer_range(x.dtype)).real(x)
    if not isinstance(x, Coded):  # whole numbers as they are, such as the sums of a ConvInteger
        return ops.scale(x, scale, -zero_point * scale)
    y, code = real(x), x.code
    gain, bias = scale / code.scale.astype(np.float64), (code.zero_point - zero_point) * scale
    return y if np.all(gain == 1) and not np.any(bias) else ops.scale(y, gain, bias)


@quantized_operator("QuantizeLinear")
def _quantize(node: Node) -> Operand:
    x, zero_point = _numbers(node.operands[0]), node.constant(2)
    dtype = helper.tensor_dtype_to_np_dtype(node.get("output_dtype") or TensorProto.UINT8)
    ends = integer_range(dtype if zero_point is None else zero_point.dtype)
    code = Code(*terms(node, 1, x.shape, node.get("axis", 1)), *ends)
    return coded(x, code) if isinstance(x, Value) else code.integers(x).astype(np.int32)


@quantized_operator("DequantizeLinear")
def _dequantize(node: Node) -> Operand:
    x = node.operands[0]
    return dequantized(x, *terms(node, 1, x.shape, node.get("axis", 1)))


def on_integers(node: Node) -> Operand | Sequence[Operand]:
    """An ordinary operator with a `Coded` among its inputs."""
    x = node.inputs[0]
    if isinstance(x, Coded):
        if node.op in ("Shape", "Size"):
            return OPERATORS[node.op](node)
        if node.op in ("Clip", "Relu"):
            return _clipped(node, x)
        if node.op == "Cast" and _fits(x.code, node.attributes["to"]):
            return x
        if node.op in MOVES and _has_one_code(node, x.code):
            return _moved(node, x.code)
    inputs = [None if operand is None else _numbers(operand) for operand in node.inputs]
    return OPERATORS[node.op](replace(node, inputs=inputs))


def _numbers(x: Operand) -> Operand:
    """The integers themselves, for an operator that computes with them."""
    return dequantized(x, np.array(1.0), np.array(0)) if isinstance(x, Coded) else x


def _clipped(node: Node, x: Coded) -> Coded:
    """Brevitas writes fewer than 8 bits so."""
    low, high = x.code.low, x.code.high
    ends = node.constant(1, "min", 0 if node.op == "Relu" else low), node.constant(2, "max", high)
    low, high = (min(max(int(np.asarray(end).item()), low), high) for end in ends)
    return replace(x, code=replace(x.code, low=min(low, high), high=high))


def _fits(code: Code, kind: int) -> bool:
    dtype = helper.tensor_dtype_to_np_dtype(kind)
    return (
        dtype.kind in "iu" and np.iinfo(dtype).min <= code.low <= code.high <= np.iinfo(dtype).max
    )


def _has_one_code(node: Node, code: Code) -> bool:
    def key(own: Code) -> tuple[Any, ...]:
        return own.scale.tolist(), own.zero_point.tolist(), own.low, own.high

    data = node.operands if node.op == "Concat" else node.operands[:1]
    alike = all(isinstance(x, Coded) and key(x.code) == key(code) for x in data)
    return alike and code.scale.size == code.zero_point.size == 1


def _moved(node: Node, code: Code) -> list[Operand]:
    inputs = [real(x) if isinstance(x, Coded) else x for x in node.inputs]
    if node.op == "Pad":
        inputs[2:3] = [code.real(node.constant(2, default=np.array(0)))]
    result = OPERATORS[node.op](replace(node, inputs=inputs))
    results = result if isinstance(result, Sequence) else [result]
    return [coded(y, code) if isinstance(y, Value) else y for y in results]
