"""ONNX operators that compute."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from cnna.importers import operations as ops
from cnna.importers import windows
from cnna.importers.batches import map_by_map
from cnna.importers.builder import Value
from cnna.importers.from_onnx.node import OPERATORS, Node, operator

_NO_LIMIT = 3e38  # exporters write the largest float32 for a clamp's open end
_AUTO_PADS = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower", "VALID": "valid"}
_ON_HOST = {
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "HardSwish": "hard_swish",
    "Mish": "mish",
    "Softplus": "softplus",
    "Softsign": "softsign",
    "Erf": "erf",
    "Exp": "exp",
    "Log": "log",
    "Sqrt": "sqrt",
    "Reciprocal": "reciprocal",
}

OPERATORS.update(dict.fromkeys(_ON_HOST, lambda node: ops.each(_ON_HOST[node.op], node.x)))
OPERATORS.update(
    Relu=lambda node: ops.clamp(node.x, 0.0),
    LeakyRelu=lambda node: ops.leaky_relu(node.x, node.get("alpha", 0.01)),
    PRelu=lambda node: ops.leaky_relu(node.x, node.constant(1)),
    Abs=lambda node: ops.leaky_relu(node.x, -1.0),
    Neg=lambda node: ops.scale(node.x, -1.0),
    Not=lambda node: ops.scale(node.x, -1.0, 1.0),
    HardSigmoid=lambda node: ops.clamp(
        ops.scale(node.x, node.get("alpha", 0.2), node.get("beta", 0.5)), 0.0, 1.0
    ),
    Erfc=lambda node: ops.scale(ops.each("erf", node.x), -1.0, 1.0),  # Keras writes it for GELU
    Swish=lambda node: ops.each("swish", node.x, alpha=node.get("alpha", 1.0)),
    Gelu=lambda node: ops.each("gelu", node.x, approximate=node.get("approximate") == "tanh"),
    Elu=lambda node: ops.each("elu", node.x, alpha=node.get("alpha", 1.0)),
    Celu=lambda node: ops.each(
        "elu", node.x, alpha=node.get("alpha", 1.0), width=node.get("alpha", 1.0)
    ),
    Selu=lambda node: ops.each(
        "elu", node.x, alpha=node.get("alpha", 1.6732632), gain=node.get("gamma", 1.050701)
    ),
    Sub=lambda node: ops.add(node.operands[0], node.operands[1], sign=-1.0),
    Mul=lambda node: ops.multiply(*node.operands),
    MatMul=lambda node: ops.matmul(*node.operands),
    Div=lambda node: ops.divide(*node.operands),
    Max=lambda node: ops.extreme("maximum", node.operands),
    Min=lambda node: ops.extreme("minimum", node.operands),
    Pow=lambda node: ops.across("power", node.operands),
    Greater=lambda node: ops.across("greater", node.operands),
    GreaterOrEqual=lambda node: ops.across("greater_equal", node.operands),
    Less=lambda node: ops.across("greater", node.operands[::-1]),
    LessOrEqual=lambda node: ops.across("greater_equal", node.operands[::-1]),
    Where=lambda node: ops.across("where", node.operands),
)


def _sliding(node: Node) -> dict[str, Any]:
    padding = _AUTO_PADS.get(node.get("auto_pad")) or node.get("pads") or "valid"
    return {"strides": node.get("strides"), "dilations": node.get("dilations"), "padding": padding}


def _map_by_map(translate: Callable[[Node], Value]) -> Callable[[Node], Value]:
    def translate_each(node: Node) -> Value:
        others = node.inputs[1:]
        return map_by_map(lambda x: translate(replace(node, inputs=[x, *others])), node.x)

    return translate_each


@operator("Conv")
@_map_by_map
def _conv(node: Node) -> Value:
    weights, bias = node.constant(1), node.constant(2)
    return windows.conv(node.x, weights, bias, groups=node.get("group", 1), **_sliding(node))


@operator("ConvTranspose")
@_map_by_map
def _conv_transpose(node: Node) -> Value:
    weights, given = node.constant(1), np.array(node.x.shape[2:])
    rank, auto_pad = len(given), node.get("auto_pad", "")
    strides, dilations = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    reach = (np.array(weights.shape[2:]) - 1) * dilations + 1
    full = (given - 1) * strides + reach + node.get("output_padding", 0)
    if "output_shape" in node.attributes or auto_pad.startswith("SAME"):
        size = np.array(node.get("output_shape", given * strides)[-rank:])
        cut = np.maximum(full - size, 0)
        start = cut // 2 if auto_pad == "SAME_UPPER" else cut - cut // 2
    else:
        start, end = np.reshape(node.get("pads", [0] * 2 * rank), (2, rank))
        size = full - start - end
    return windows.conv_transpose(
        node.x,
        weights,
        node.constant(2),
        strides=strides,
        dilations=dilations,
        start=start.tolist(),
        size=size.tolist(),
        groups=node.get("group", 1),
    )


@operator("MaxPool", "AveragePool")
@_map_by_map
def _pool(node: Node) -> Value:
    if node.x.ndim == 5 and (idle := idle_axes(node.attributes)):
        return _pool_without(node, idle[0])
    return windows.pool(
        node.x,
        node.attributes["kernel_shape"],
        average=node.op == "AveragePool",
        ceil_mode=bool(node.get("ceil_mode")),
        count_padding=bool(node.get("count_include_pad")),
        **_sliding(node),
    )


def idle_axes(pool: Mapping[str, Any]) -> list[int]:
    """The spatial axes that a pool with these attributes leaves as they are."""
    rank = len(pool["kernel_shape"])
    steps = np.array([pool["kernel_shape"], pool.get("strides", [1] * rank)])
    pads = np.reshape(pool.get("pads", [0] * 2 * rank), (2, rank))
    return np.flatnonzero((steps == 1).all(axis=0) & (pads == 0).all(axis=0)).tolist()


def _pool_without(node: Node, axis: int) -> Value:
    """One spatial axis joins the channels. PyTorch writes LocalResponseNorm with such a pool."""
    x, attributes = node.x.moveaxis(2 + axis, 2), dict(node.attributes)
    for key in attributes.keys() & {"kernel_shape", "strides", "dilations", "pads"}:
        attributes[key] = np.delete(np.reshape(attributes[key], (-1, 3)), axis, 1).ravel().tolist()
    maps = x.reshape((x.shape[0], -1, *x.shape[3:]))
    y = _pool(replace(node, inputs=[maps], attributes=attributes))
    assert isinstance(y, Value)
    return y.reshape((*x.shape[:3], *y.shape[2:])).moveaxis(2, 2 + axis)


@operator("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(node: Node) -> Value:
    kind = "max" if node.op == "GlobalMaxPool" else "mean"
    return ops.reduce(kind, node.x, range(2, node.x.ndim), keepdims=True)


@operator("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin")
def _reduce(node: Node) -> Value:
    axes = node.integers(1, "axes")
    if not axes and not node.get("noop_with_empty_axes"):
        axes = list(range(node.x.ndim))
    kind = node.op.removeprefix("Reduce").lower()
    return ops.reduce(kind, node.x, axes, keepdims=bool(node.get("keepdims", 1)))


@operator("ArgMax")
def _argmax(node: Node) -> Value:
    keepdims, last = bool(node.get("keepdims", 1)), bool(node.get("select_last_index"))
    return ops.argmax(node.x, node.get("axis", 0), keepdims, last)


@operator("ReduceL2", "ReduceSumSquare")
def _reduce_squares(node: Node) -> Value:
    squares = ops.multiply(node.x, node.x)
    total = _reduce(replace(node, op="ReduceSum", inputs=[squares, *node.inputs[1:]]))
    assert isinstance(total, Value)
    return ops.each("sqrt", total) if node.op == "ReduceL2" else total


@operator("Gemm")
def _gemm(node: Node) -> Value:
    a, b, *added = node.operands
    if node.get("transA") and a.ndim > 1:
        a = a.transpose((*range(a.ndim - 2), a.ndim - 1, a.ndim - 2))
    b = b.transpose((1, 0)) if node.get("transB") else b
    y = ops.scale(ops.matmul(a, b), node.get("alpha", 1.0))
    beta = node.get("beta", 1.0)
    return ops.add(y, added[0], beta) if beta and added and added[0].size else y


@operator("BatchNormalization")
def _batch_norm(node: Node) -> Value:
    gamma, beta, mean, variance = (node.constant(place) for place in range(1, 5))
    axis, epsilon = min(1, node.x.ndim - 1), node.get("epsilon", 1e-5)
    return ops.batch_norm(node.x, axis, mean, variance, epsilon, gamma, beta)


@operator("InstanceNormalization")
def _instance_norm(node: Node) -> Value:
    x = node.x
    y = ops.along("normalize", x, range(2, x.ndim), epsilon=node.get("epsilon", 1e-5))
    shape = (-1,) + (1,) * (x.ndim - 2)
    return ops.scale(y, node.constant(1).reshape(shape), node.constant(2).reshape(shape))


@operator("GroupNormalization")
def _group_norm(node: Node) -> Value:
    x = node.x
    y = ops.group_norm(x, 1, node.attributes["num_groups"], node.get("epsilon", 1e-5))
    # Before opset 21 there is one gain and one bias for each group.
    shape, repeats = (-1,) + (1,) * (x.ndim - 2), x.shape[1] // node.constant(1).size
    return ops.scale(y, *(node.constant(place).repeat(repeats).reshape(shape) for place in (1, 2)))


@operator("LayerNormalization")
def _layer_norm(node: Node) -> Sequence[Value]:
    x, epsilon = node.x, node.get("epsilon", 1e-5)
    axes = range(x.ndim)[node.get("axis", -1) :]
    y = ops.along("normalize", x, axes, epsilon=epsilon)
    y = ops.scale(y, node.constant(1), node.constant(2, default=0.0))
    if node.output_count == 1:
        return [y]
    mean = ops.reduce("mean", x, axes, keepdims=True)
    centred = ops.add(x, mean, sign=-1.0)
    variance = ops.reduce("mean", ops.multiply(centred, centred), axes, keepdims=True)
    return y, mean, ops.across("power", [ops.scale(variance, bias=epsilon), np.array(-0.5)])


@operator("LRN")
def _local_response_norm(node: Node) -> Value:
    return ops.along(
        "lrn",
        node.x,
        [1],
        size=node.attributes["size"],
        alpha=node.get("alpha", 1e-4),
        beta=node.get("beta", 0.75),
        k=node.get("bias", 1.0),
    )


@operator("Softmax", "LogSoftmax")
def _softmax(node: Node) -> Value:
    # Before opset 13 these flatten everything from the axis on.
    axes = [node.get("axis", -1)] if node.opset >= 13 else range(node.x.ndim)[node.get("axis", 1) :]
    return ops.along("softmax" if node.op == "Softmax" else "log_softmax", node.x, axes)


@operator("Clip")
def _clip(node: Node) -> Value:
    low = np.asarray(node.constant(1, "min", -math.inf)).item()
    high = np.asarray(node.constant(2, "max", math.inf)).item()
    return ops.clamp(
        node.x, low if low > -_NO_LIMIT else -math.inf, high if high < _NO_LIMIT else math.inf
    )


@operator("Add", "Sum", "Mean")
def _sum(node: Node) -> Value:
    total = reduce(ops.add, sorted(node.operands, key=lambda part: isinstance(part, np.ndarray)))
    assert isinstance(total, Value)
    return ops.scale(total, 1 / len(node.operands)) if node.op == "Mean" else total
