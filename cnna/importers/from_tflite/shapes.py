"""TFLite operators that move values, or ask about shapes. Most work on constants too."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cnna.graph import limits
from cnna.importers import batches, grids, places, resizing
from cnna.importers import operations as ops
from cnna.importers.builder import Value
from cnna.importers.from_keras.functions import TENSORFLOW_OPS, view
from cnna.importers.from_tflite.node import MOVES, Node, enters
from cnna.importers.from_tflite.tensors import rounded
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand

_MIRRORS = {schema.MirrorPadMode.REFLECT: "reflect", schema.MirrorPadMode.SYMMETRIC: "symmetric"}

MOVES.update(
    # The walk sees to what a tensor's type and storage mean.
    dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "DENSIFY"), lambda node: node.inputs[0]),
    SHAPE=lambda node: np.array(node.inputs[0].shape, np.int64),
    RANK=lambda node: np.array(node.inputs[0].ndim),
    ZEROS_LIKE=lambda node: np.zeros(node.inputs[0].shape, np.float32),
    CAST=lambda node: (
        TENSORFLOW_OPS["cast"](node.inputs[0], node.result_type.name)
        if isinstance(node.inputs[0], Value) and node.result_type.kind != "b"
        else _constant_cast(node)
    ),
    ARG_MAX=lambda node: (
        ops.argmax(node.x, node.integers(1)[0])
        if isinstance(node.inputs[0], Value)
        else node.constant(0).argmax(node.integers(1)[0])
    ),
    TRANSPOSE=lambda node: node.inputs[0].transpose(node.integers(1)),
    EXPAND_DIMS=lambda node: TENSORFLOW_OPS["expand_dims"](node.inputs[0], node.integers(1)),
    PACK=lambda node: TENSORFLOW_OPS["stack"](node.inputs, node.get("axis")),
    UNPACK=lambda node: TENSORFLOW_OPS["unstack"](node.inputs[0], axis=node.get("axis")),
    REVERSE_V2=lambda node: view(node.inputs[0], partial(np.flip, axis=node.integers(1))),
    DEPTH_TO_SPACE=lambda node: TENSORFLOW_OPS["depth_to_space"](node.x, node.get("blockSize")),
    SPACE_TO_DEPTH=lambda node: TENSORFLOW_OPS["space_to_depth"](node.x, node.get("blockSize")),
    BROADCAST_TO=lambda node: _broadcast(node, node.inputs[0], node.integers(1)),
    FILL=lambda node: _broadcast(node, node.inputs[1], node.integers(0)),
)


def for_one_sample(node: Node, x: Operand) -> Operand:
    data = [other for other in node.inputs if isinstance(other, Value) and other.shape[:1] == (1,)]
    return batches.unrepeated(x, data[0], node.batch) if data else x


def _constant_cast(node: Node) -> np.ndarray:
    return node.constant(0).astype(node.result_type)


def _check_size(node: Node, *sizes: int) -> None:
    limits.check_tensor(node.operator.outputs[0], (math.prod(sizes),))


def _broadcast(node: Node, x: Operand, shape: list[int]) -> Operand:
    if isinstance(x, Value) and x.shape[:1] == (1,) and shape[:1] == [node.batch]:
        shape[0] = 1 if len(shape) == x.ndim else shape[0]
    _check_size(node, *shape)
    return view(x, partial(np.broadcast_to, shape=shape))


@enters(MOVES, "FAKE_QUANT")
def _fake_quant(node: Node) -> Operand:
    """Its range moves a little, so that zero lies on a step."""
    bits, low = node.get("numBits"), int(node.get("narrowRange"))
    if not 2 <= bits <= grids.MOST_BITS:
        raise Unsupported(grids.too_wide("map", bits))
    high = (1 << bits) - 1
    scale = (node.get("max") - node.get("min")) / (high - low)
    zero_point = np.clip(math.floor(low - node.get("min") / scale + 0.5), low, high)
    code = grids.Code(np.array(scale, np.float32), np.array(zero_point), low, high)
    return rounded(node.inputs[0], code)


@enters(MOVES, "RESHAPE")
def _reshape(node: Node) -> Operand:
    x, given = node.inputs[0], node.constant(1)
    if given is None or given.ndim != 1:  # older files have the shape as an option
        given = node.get("newShape", None)
    shape = [] if given is None or list(given) == [0] else list(map(int, given))
    return batches.reshaped(x, shape, node.batch) if isinstance(x, Value) else x.reshape(shape)


@enters(MOVES, "SQUEEZE")
def _squeeze(node: Node) -> Operand:
    x, axes = node.inputs[0], node.get("squeezeDims", None)
    if axes is None or not len(axes):
        kept = isinstance(x, Value) and node.batch > 1
        axes = [axis for axis in range(kept, x.ndim) if x.shape[axis] == 1]
    return view(x, partial(np.squeeze, axis=tuple(axes)))


@enters(MOVES, "CONCATENATION")
def _concatenate(node: Node) -> Operand:
    axis = node.get("axis")
    parts = [for_one_sample(node, part) if axis else part for part in node.inputs]
    return TENSORFLOW_OPS["concat"](parts, axis)


@enters(MOVES, "SPLIT", "SPLIT_V")
def _split(node: Node) -> Sequence[Operand]:
    count = len(node.operator.outputs)
    if node.operator.kind == "SPLIT":
        return TENSORFLOW_OPS["split"](node.inputs[1], count, node.integers(0)[0])
    return TENSORFLOW_OPS["split"](node.inputs[0], node.integers(1), node.integers(2)[0])


@enters(MOVES, "SLICE")
def _slice(node: Node) -> Operand:
    return TENSORFLOW_OPS["slice"](node.inputs[0], node.integers(1), node.integers(2))


@enters(MOVES, "STRIDED_SLICE")
def _strided_slice(node: Node) -> Operand:
    key: list[Any] = []
    spans = zip(node.integers(1), node.integers(2), node.integers(3), strict=True)
    for place, (begin, end, stride) in enumerate(spans):
        ellipsis, new_axis, shrink, no_begin, no_end = (
            node.get(f"{name}Mask") >> place & 1
            for name in ("ellipsis", "newAxis", "shrinkAxis", "begin", "end")
        )
        end += begin if node.get("offset") else 0
        if ellipsis or new_axis:
            key.append(... if ellipsis else None)
        elif shrink:
            key.append(0 if no_begin else begin)
        else:
            key.append(slice(None if no_begin else begin, None if no_end else end, stride))
    return TENSORFLOW_OPS["getitem"](node.inputs[0], key)


@enters(MOVES, "TILE")
def _tile(node: Node) -> Operand:
    x, repeats = node.inputs[0], node.integers(1)
    _check_size(node, x.size, *repeats)
    return view(x, partial(np.tile, reps=repeats))


@enters(MOVES, "GATHER")
def _gather(node: Node) -> Operand:
    x, picks = node.inputs[0], node.constant(1)
    axis, shared = range(x.ndim)[node.get("axis")], range(picks.ndim + 1)[node.get("batchDims")]
    shared -= node.get("batchDims") < 0
    _check_size(node, x.size // x.shape[axis], math.prod(picks.shape[shared:]))

    def take(array: np.ndarray) -> np.ndarray:
        parts = [array[at].take(picks[at], axis - shared) for at in np.ndindex(x.shape[:shared])]
        return np.reshape(parts, (*x.shape[:shared], *np.shape(parts[0])))

    return view(x, take)


@enters(MOVES, "GATHER_ND")
def _gather_nd(node: Node) -> Operand:
    x, picks = node.inputs[0], node.constant(1)
    _check_size(node, *picks.shape[:-1], *x.shape[picks.shape[-1] :])
    return view(x, lambda array: array[tuple(np.moveaxis(picks, -1, 0))])


@enters(MOVES, "SCATTER_ND")
def _scatter_nd(node: Node) -> Operand:
    """Updates of one place add up. Each round takes one of them."""
    updates, shape = node.inputs[1], node.integers(2)
    _check_size(node, *shape)
    rounds = places.scatter_rounds(node.constant(0), shape)
    zero = np.zeros((), np.float32)
    return reduce(TENSORFLOW_OPS["add"], [_placed(updates, sources, zero) for sources in rounds])


@enters(MOVES, "DYNAMIC_UPDATE_SLICE")
def _update_slice(node: Node) -> Operand:
    x, update, _ = node.inputs
    starts = np.clip(node.integers(2), 0, np.subtract(x.shape, update.shape))
    sources = np.full(x.shape, -1)
    sources[tuple(map(slice, starts, starts + update.shape))] = places.in_order(update.shape)
    return _placed(update, sources, x)


def _placed(new: Operand, sources: np.ndarray, old: Operand) -> Operand:
    """The values of `new` at these flat places, and those of `old` where a place is -1."""
    operands: list[Any] = [sources < 0, old, view(new, partial(np.take, indices=sources))]
    if isinstance(new, Value) or isinstance(old, Value):
        return ops.across("where", operands)
    return np.where(*operands)


@enters(MOVES, "PAD", "PADV2", "MIRROR_PAD")
def _pad(node: Node) -> Operand:
    x, widths, value = node.inputs[0], node.constant(1), node.constant(2)
    mode = _MIRRORS[node.get("mode")] if node.operator.kind == "MIRROR_PAD" else "constant"
    value = 0 if value is None else value.item()
    if isinstance(x, Value):
        return ops.pad(x, widths[:, 0], widths[:, 1], mode, value)
    _check_size(node, *(widths.sum(axis=1) + x.shape).tolist())
    settings: Any = {"constant_values": value} if mode == "constant" else {"mode": mode}
    return np.pad(x, widths, **settings)


@enters(MOVES, "SPACE_TO_BATCH_ND")
def _space_to_batch(node: Node) -> Value:
    block = node.integers(1)
    widths = np.zeros((node.x.ndim, 2), np.int64)
    widths[1 : 1 + len(block)] = node.constant(2)
    return to_phases(ops.pad(node.x, *widths.T), block)


@enters(MOVES, "BATCH_TO_SPACE_ND")
def _batch_to_space(node: Node) -> Value:
    block = node.integers(1)
    widths = np.zeros((node.x.ndim, 2), np.int64)
    widths[1 : 1 + len(block)] = node.constant(2)
    return ops.pad(from_phases(node.x, block), *-widths.T)


def to_phases(x: Value, block: Sequence[int]) -> Value:
    """The places that are `block` apart make a map, and those maps lie along the batch axis."""
    rank = len(block)
    sizes, rest = [x.shape[1 + axis] // block[axis] for axis in range(rank)], x.shape[1 + rank :]
    x = x.reshape((x.shape[0], *np.ravel([sizes, block], order="F"), math.prod(rest)))
    return x.transpose(_phases_first(rank)).reshape((-1, *sizes, *rest))


def from_phases(x: Value, block: Sequence[int]) -> Value:
    rank = len(block)
    sizes, rest = x.shape[1 : 1 + rank], x.shape[1 + rank :]
    x = x.reshape((*block, -1, *sizes, math.prod(rest)))
    x = x.transpose(np.argsort(_phases_first(rank)).tolist())
    return x.reshape((-1, *np.multiply(sizes, block), *rest))


def _phases_first(rank: int) -> list[int]:
    return [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]


@enters(MOVES, "RESIZE_NEAREST_NEIGHBOR")
def _resize_nearest(node: Node) -> Value:
    corners, centres = bool(node.get("alignCorners")), bool(node.get("halfPixelCenters"))

    def table(given: int, outputs: int) -> resizing.Table:
        # The interpreter works in float32, which decides the ties.
        less = corners and outputs > 1
        step = np.float32(given - less) / np.float32(outputs - less)
        at = (np.arange(outputs, dtype=np.float32) + np.float32(centres / 2)) * step
        return resizing.nearest(np.floor(at.astype(np.float64) + corners / 2), given, "floor")

    return resized(node, table)


def resized(node: Node, table: Callable[[int, int], resizing.Table]) -> Value:
    """`table` takes the length of an axis before and after."""
    x, (rows, columns) = node.x, node.integers(1)
    if min(rows, columns) < 1:
        raise ValueError("an output size is below 1")
    _check_size(node, x.shape[0], rows, columns, x.shape[3])
    sizes = {axis: size for axis, size in ((1, rows), (2, columns)) if size != x.shape[axis]}
    return ops.resample(x, {axis: table(x.shape[axis], size) for axis, size in sizes.items()})
