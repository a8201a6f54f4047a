"""TFLite operators that compute. Most are TensorFlow's functions, which Keras models use too."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cnna.importers import operations as ops
from cnna.importers import resizing, windows
from cnna.importers.batches import map_by_map
from cnna.importers.builder import Value
from cnna.importers.from_keras.functions import TENSORFLOW_OPS, unit_length
from cnna.importers.from_tflite import shapes
from cnna.importers.from_tflite.files import names_in
from cnna.importers.from_tflite.node import ARITHMETIC, Node, enters
from cnna.importers.imported import Unsupported

_PADDINGS = {schema.Padding.SAME: "same", schema.Padding.VALID: "valid"}
_FUSED = names_in(schema.ActivationFunctionType)
_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "RELU": lambda x: ops.clamp(x, 0.0),
    "RELU6": lambda x: ops.clamp(x, 0.0, 6.0),
    "RELU_N1_TO_1": lambda x: ops.clamp(x, -1.0, 1.0),
    "RELU_0_TO_1": lambda x: ops.clamp(x, 0.0, 1.0),
}
_ALIKE = (
    "ADD ABS ELU EXP GREATER GREATER_EQUAL HARD_SWISH LESS LESS_EQUAL LOG LOG_SOFTMAX MAXIMUM "
    "MINIMUM POW RSQRT SQRT SQUARE TANH"
)
_IN_TENSORFLOW = {
    **{kind: kind.lower() for kind in _ALIKE.split()},
    "SUB": "subtract",
    "MUL": "multiply",
    "DIV": "divide",
    "NEG": "negative",
    "LOGISTIC": "sigmoid",
    "LOGICAL_AND": "minimum",
    "LOGICAL_OR": "maximum",
    "SELECT_V2": "where",
}
_REDUCTIONS = {
    "MEAN": "mean",
    "SUM": "sum",
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_ANY"), "max"),
    **dict.fromkeys(("REDUCE_MIN", "REDUCE_ALL"), "min"),
}

ARITHMETIC.update(
    dict.fromkeys(_ACTIVATIONS, lambda node: _ACTIVATIONS[node.operator.kind](node.x)),
    LEAKY_RELU=lambda node: ops.leaky_relu(node.x, node.get("alpha")),
    PRELU=lambda node: ops.leaky_relu(node.x, node.constant(1)),
    GELU=lambda node: ops.each("gelu", node.x, approximate=bool(node.get("approximate"))),
    LOGICAL_NOT=lambda node: ops.scale(node.x, -1.0, 1.0),
    L2_NORMALIZATION=lambda node: unit_length(node.x, -1, 1e-12),
    SQUARED_DIFFERENCE=lambda node: TENSORFLOW_OPS["square"](
        TENSORFLOW_OPS["subtract"](*node.inputs)
    ),
    ADD_N=lambda node: reduce(TENSORFLOW_OPS["add"], node.inputs),
    BATCH_MATMUL=lambda node: TENSORFLOW_OPS["matmul"](
        *node.inputs, transpose_a=node.get("adjX"), transpose_b=node.get("adjY")
    ),
)


def fused_activation(node: Node, y: Any) -> Any:
    number = node.get("fusedActivationFunction")
    name = _FUSED.get(number, f"number {number}")
    if name == "NONE":
        return y
    if name not in _ACTIVATIONS or not isinstance(y, Value):
        raise Unsupported(f"cnna cannot fuse its activation {name}. Make that a layer of its own")
    return _ACTIVATIONS[name](y)


@enters(ARITHMETIC, *_IN_TENSORFLOW)
def _as_in_tensorflow(node: Node) -> Value:
    operands = [shapes.for_one_sample(node, operand) for operand in node.inputs]
    return TENSORFLOW_OPS[_IN_TENSORFLOW[node.operator.kind]](*operands)


@enters(ARITHMETIC, "SELECT")
def _select(node: Node) -> Value:
    """A condition of one axis chooses along the first."""
    condition, x, y = node.inputs
    shape = condition.shape + (1,) * (x.ndim - condition.ndim)
    return ops.across("where", [condition.reshape(shape), x, y])


@enters(ARITHMETIC, "SOFTMAX")
def _softmax(node: Node) -> Value:
    beta = node.get("beta")
    return ops.along("softmax", node.x if beta == 1 else ops.scale(node.x, beta), [-1])


@enters(ARITHMETIC, *_REDUCTIONS)
def _reduce(node: Node) -> Value:
    kind = _REDUCTIONS[node.operator.kind]
    return ops.reduce(kind, node.x, node.integers(1), bool(node.get("keepDims")))


@enters(ARITHMETIC, "LOCAL_RESPONSE_NORMALIZATION")
def _local_response_norm(node: Node) -> Value:
    size = 2 * node.get("radius") + 1
    settings = {"alpha": node.get("alpha") * size, "beta": node.get("beta"), "k": node.get("bias")}
    return ops.along("lrn", node.x, [-1], size=size, **settings)


@enters(ARITHMETIC, "FULLY_CONNECTED")
def _fully_connected(node: Node) -> Value:
    if node.get("weightsFormat"):
        raise Unsupported("its weights are shuffled (SHUFFLED4x16INT8). Convert it without that")
    x, weights = node.inputs[:2]
    bias = node.inputs[2] if len(node.inputs) > 2 else None
    outputs, inputs = weights.shape
    shape = (*x.shape[:-1], outputs) if node.get("keepNumDims") else (-1, outputs)
    if isinstance(x, Value) and x.stored_shape[0] == inputs and x.size == math.prod(x.stored_shape):
        x = x.reshape((*x.stored_shape[1:], inputs))  # the converter lists a map's pixels first
    elif x.shape[-1] != inputs:
        x = x.reshape((-1, inputs))
    if isinstance(weights, Value):
        y = ops.matmul(x, weights.transpose((1, 0)))
    elif isinstance(bias, Value):
        y = windows.dense(node.x.reshape(x.shape), _weights(node, 1))
    else:
        return windows.dense(x, _weights(node, 1), _weights(node, 2)).reshape(shape)
    return (y if bias is None else ops.add(y, bias)).reshape(shape)


def _weights(node: Node, place: int) -> Any:
    weights = node.constant(place)
    if weights is not None and weights.dtype.kind != "f" and weights.any():
        raise ValueError(f"its input {place} has integers but no scale")
    return weights if weights is not None and weights.size else None


def _strides(node: Node) -> list[int]:
    return [node.get("strideH"), node.get("strideW")]


@enters(ARITHMETIC, "CONV_2D", "DEPTHWISE_CONV_2D")
def _conv(node: Node) -> Value:
    x, stored = node.x, _weights(node, 1)
    # Both have the kernel in the middle. A depthwise one has its outputs last.
    weights = stored.transpose((0, 3, 1, 2) if node.operator.kind == "CONV_2D" else (3, 0, 1, 2))
    dilations = [node.get("dilationHFactor"), node.get("dilationWFactor")]
    padding = _PADDINGS[node.get("padding")]
    slide = partial(
        windows.conv,
        weights=weights,
        bias=_weights(node, 2),
        strides=_strides(node),
        groups=x.shape[-1] // weights.shape[1],
        channels_last=True,
    )
    block = list(node.block)
    if len(block) == 1:  # the map has got its second axis since
        block.insert(int(x.shape[1] > 1), 1)
    if len(block) == 2 and math.prod(block) == x.shape[0] and _strides(node) == [1, 1]:
        # Over the phases of a map, a convolution is a dilated one over the map itself.
        reach = (np.array(weights.shape[2:]) - 1) * dilations * (padding == "same")
        pads = np.ravel([reach // 2 * block, (reach - reach // 2) * block]).tolist()
        spread = np.multiply(dilations, block).tolist()
        y = slide(shapes.from_phases(x, block), dilations=spread, padding=pads)
        return shapes.to_phases(y, block)
    return map_by_map(partial(slide, dilations=dilations, padding=padding), x)


@enters(ARITHMETIC, "TRANSPOSE_CONV")
def _transpose_conv(node: Node) -> Value:
    x, weights, strides = node.inputs[2], _weights(node, 1), _strides(node)
    size = np.array(node.integers(0)[1:3])
    cut = np.maximum((size - 1) // strides * strides + weights.shape[1:3] - size, 0)
    start = cut // 2 * (_PADDINGS[node.get("padding")] == "same")
    return _transposed(x, weights, _weights(node, 3), strides, start, size)


@enters(ARITHMETIC, "Convolution2DTransposeBias")
def _mediapipe_transpose_conv(node: Node) -> Value:
    """Its options are a C structure, in which a padding of 1 is "same"."""
    padding, across, down = struct.unpack_from("<3i", bytes(node.operator.stored.customOptions))
    weights, strides = _weights(node, 1), [down, across]
    kernel, steps = np.array(weights.shape[1:3]), np.array(node.x.shape[1:3]) - 1
    cut = np.maximum(kernel - steps % strides - 1, 0) * (padding == 1)
    size = steps * strides + kernel - cut
    return _transposed(node.x, weights, _weights(node, 2), strides, cut // 2, size)


def _transposed(
    x: Value,
    weights: np.ndarray,
    bias: np.ndarray | None,
    strides: Sequence[int],
    start: np.ndarray,
    size: np.ndarray,
) -> Value:
    if min(*strides, *size) < 1:
        raise ValueError("a stride or an output size is below 1")
    slide = partial(
        windows.conv_transpose,
        weights=weights.transpose(3, 0, 1, 2),
        bias=bias,
        strides=strides,
        dilations=[1, 1],
        start=start.tolist(),
        size=size.tolist(),
        channels_last=True,
    )
    return map_by_map(slide, x)


@enters(ARITHMETIC, "MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
def _pool(node: Node) -> Value:
    slide = partial(
        windows.pool,
        kernel=[node.get("filterHeight"), node.get("filterWidth")],
        average=node.operator.kind != "MAX_POOL_2D",
        strides=_strides(node),
        padding=_PADDINGS[node.get("padding")],
        channels_last=True,
    )
    if node.operator.kind == "L2_POOL_2D":
        return ops.each("sqrt", map_by_map(slide, ops.multiply(node.x, node.x)))
    return map_by_map(slide, node.x)


@enters(ARITHMETIC, "RESIZE_BILINEAR")
def _resize_bilinear(node: Node) -> Value:
    convention = "align_corners" if node.get("alignCorners") else "asymmetric"
    convention = "half_pixel" if node.get("halfPixelCenters") else convention

    def table(given: int, outputs: int) -> resizing.Table:
        positions = resizing.source_positions(convention, given, outputs, outputs / given)
        return resizing.linear(positions, given)

    return shapes.resized(node, table)
