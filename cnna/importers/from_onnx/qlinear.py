"""Operators that compute on integers. Each is a float one between dequantizing and quantizing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cnna.importers.builder import Value
from cnna.importers.from_onnx.integers import (
    Code,
    Coded,
    coded,
    dequantized,
    integer_range,
    spread,
    terms,
)
from cnna.importers.from_onnx.node import OPERATORS, Node, quantized_operator
from cnna.importers.grids import keeping_steps
from cnna.importers.operations import Operand

DOMAIN = "com.microsoft"  # of those that are onnxruntime's own


def _operand(node: Node, place: int, axis: int = 1) -> Operand:
    """The real values of the input that is followed by its scale and zero point."""
    x = node.inputs[place]
    if x is None:
        raise ValueError(f"its input {place} is missing")
    return dequantized(x, *terms(node, place + 1, x.shape, axis))


def _in_float(node: Node, op: str, *inputs: Operand | None) -> Value:
    y = OPERATORS[op](replace(node, op=op, inputs=list(inputs)))
    assert isinstance(y, Value)
    return y


def _weighted(node: Node, op: str, scales: np.ndarray, *inputs: Operand | None) -> Value:
    with keeping_steps(next(x.builder for x in inputs if isinstance(x, Value)), scales):
        return _in_float(node, op, *inputs)


def _result(node: Node, y: Value, place: int) -> Value:
    """With the scale at this place. If no zero point follows, its type is that of its input."""
    if (zero_point := node.constant(place + 1)) is None:
        code = [x.code for x in node.operands if isinstance(x, Coded)].pop()
        ends = code.low, code.high
    else:
        ends = integer_range(zero_point.dtype)
    return coded(y, Code(*terms(node, place, y.shape, 1), *ends))


def _bias(node: Node, place: int) -> np.ndarray | None:
    """Its step is that of the sums."""
    bias = node.constant(place)
    return None if bias is None else bias * (node.constant(1) * node.constant(4)).ravel()


@quantized_operator("QLinearConv")
def _conv(node: Node) -> Value:
    inputs = _operand(node, 0), _operand(node, 3, axis=0), _bias(node, 8)
    return _result(node, _weighted(node, "Conv", node.constant(4), *inputs), 6)


@quantized_operator("QLinearMatMul")
def _matmul(node: Node) -> Value:
    a, b = _operand(node, 0, axis=-2), _operand(node, 3, axis=-1)
    scales = node.constant(4 if isinstance(a, Value) else 1)
    return _result(node, _weighted(node, "MatMul", scales, a, b), 6)


@quantized_operator("QGemm")
def _gemm(node: Node) -> Value:
    a, b = _operand(node, 0), _operand(node, 3, axis=0 if node.get("transB") else 1)
    node = replace(node, attributes=node.attributes | {"beta": node.get("alpha", 1.0)})
    y = _weighted(node, "Gemm", node.constant(4), a, b, _bias(node, 6))
    return y if node.constant(7) is None else _result(node, y, 7)


@quantized_operator("ConvInteger", "MatMulInteger")
def _sums(node: Node) -> Value:
    one, inputs = np.array(1.0, np.float32), []
    axes = (1, 0) if node.op == "ConvInteger" else (-2, -1)
    for place, (x, axis) in enumerate(zip(node.operands, axes, strict=False)):
        zero_point = node.constant(2 + place, default=np.array(0)).astype(np.int64)
        inputs.append(dequantized(x, one, spread(zero_point, x.shape, axis)))
    return _weighted(node, node.op.removesuffix("Integer"), one, *inputs)


@quantized_operator("QLinearAdd", "QLinearMul")
def _binary(node: Node) -> Value:
    y = _in_float(node, node.op.removeprefix("QLinear"), _operand(node, 0), _operand(node, 3))
    return _result(node, y, 6)


@quantized_operator(
    "QLinearAveragePool",
    "QLinearGlobalAveragePool",
    "QLinearLeakyRelu",
    "QLinearSigmoid",
    "QLinearSoftmax",
)
def _unary(node: Node) -> Value:
    x, last = _operand(node, 0), node.get("channels_last")
    if not isinstance(x, Value):
        raise ValueError("its first input is a constant, and its scale is not")
    node = replace(node, opset=node.get("opset", node.opset))
    y = _in_float(node, node.op.removeprefix("QLinear"), x.moveaxis(-1, 1) if last else x)
    return _result(node, y.moveaxis(1, -1) if last else y, 3)


@quantized_operator("QLinearWhere")
def _where(node: Node) -> Value:
    y = _in_float(node, "Where", node.operands[0], _operand(node, 1), _operand(node, 4))
    return _result(node, y, 7)


@quantized_operator("QLinearConcat")
def _concat(node: Node) -> Value:
    parts = [_operand(node, place) for place in range(2, len(node.inputs), 3)]
    return _result(node, _in_float(node, "Concat", *parts), 0)
