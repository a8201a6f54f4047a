"""ONNX operators that move values, or ask about shapes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from onnx import TensorProto, helper

from cnna.importers import batches, places, resizing
from cnna.importers import operations as ops
from cnna.importers.builder import Value
from cnna.importers.from_onnx.node import OPERATORS, Node, operator
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand

FLOAT_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
TRAINING_MODE = "it is in training mode. Call model.eval() before exporting"
_SCATTERS: dict[str, Callable[[Operand, Operand], Operand]] = {
    "none": lambda old, new: new,
    "add": ops.add,
    "mean": ops.add,
    "mul": ops.multiply,
    "max": lambda *pair: ops.extreme("maximum", pair),
    "min": lambda *pair: ops.extreme("minimum", pair),
}

OPERATORS.update(
    Identity=lambda node: node.x,
    Size=lambda node: np.array(node.x.size, np.int64),
    Shape=lambda node: np.array(node.x.shape, np.int64)[node.get("start", 0) : node.get("end")],
    Transpose=lambda node: node.x.view(lambda index: index.transpose(node.get("perm"))),
    Squeeze=lambda node: node.x.view(
        lambda index: index.squeeze(tuple(node.integers(1, "axes")) or None)
    ),
    Unsqueeze=lambda node: node.x.view(
        lambda index: np.expand_dims(index, node.integers(1, "axes"))
    ),
    Concat=lambda node: ops.concat(node.operands, node.attributes["axis"]),
)


@operator("Dropout")
def _dropout(node: Node) -> Value:
    if node.constant(2, default=False):
        raise Unsupported(TRAINING_MODE)
    return node.x


@operator("Cast", "CastLike")
def _cast(node: Node) -> Operand:
    x, *like = node.operands
    if isinstance(x, np.ndarray):
        return x.astype(np.float32)
    if "to" in node.attributes and ops.fits_type(
        x, helper.tensor_dtype_to_np_dtype(node.get("to"))
    ):
        return x
    to_float = node.get("to", TensorProto.FLOAT) in FLOAT_TYPES
    if not to_float or any(isinstance(y, np.ndarray) and y.dtype.kind != "f" for y in like):
        raise Unsupported("it turns data into a type that is not float. End the model before it")
    return x


@operator("Flatten")
def _flatten(node: Node) -> Value:
    return node.x.reshape((math.prod(node.x.shape[: node.get("axis", 1)]), -1))


@operator("Reshape")
def _reshape(node: Node) -> Value:
    x, wanted = node.x, node.integers(1)
    shape = [x.shape[axis] if size == 0 else size for axis, size in enumerate(wanted)]
    return batches.reshaped(x, shape, node.batch)


@operator("Expand")
def _expand(node: Node) -> Value:
    x, shape = node.x, node.integers(1)
    if len(shape) == x.ndim and shape[:1] == [node.batch]:
        shape[0] = 1
    return ops.broadcast(x, np.broadcast_shapes(x.shape, tuple(shape)))


@operator("Slice")
def _slice(node: Node) -> Value:
    starts, ends = node.integers(1, "starts"), node.integers(2, "ends")
    axes = node.integers(3, "axes") or range(len(starts))
    steps = node.integers(4) or [1] * len(starts)
    cuts = [slice(None)] * node.x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the start, ONNX takes the first value and Python none.
        cuts[axis] = slice(max(start, -node.x.shape[axis]), end, step)
    return node.x.view(lambda index: index[tuple(cuts)])


@operator("Split")
def _split(node: Node) -> Sequence[Value]:
    axis, count = node.get("axis", 0), node.output_count
    length = node.x.shape[axis]
    sizes = node.integers(1, "split") or [-(-length // count)] * count
    parts = np.split(node.x.index, np.cumsum(sizes[:-1], dtype=np.int64), axis)
    return [node.x.view(lambda _, part=part: part) for part in parts]  # type: ignore[misc]


@operator("Gather")
def _gather(node: Node) -> Value:
    x, axis = node.x, node.get("axis", 0)
    picks = node.constant(1, default=np.zeros(0, np.int64))
    ops.check_size(x, (x.size // x.shape[axis], picks.size))
    return x.view(lambda index: index.take(picks, axis))


@operator("GatherND")
def _gather_nd(node: Node) -> Value:
    """PyTorch writes indexing by arrays so, and adaptive pools whose windows are uneven."""
    x, picks, shared = node.x, node.constant(1), node.get("batch_dims", 0)
    ops.check_size(x, (*picks.shape[:-1], *x.shape[shared + picks.shape[-1] :]))
    leading = np.indices(picks.shape[:-1], sparse=True)[:shared]
    return x.view(lambda index: index[(*leading, *np.moveaxis(picks, -1, 0))])


@operator("ScatterND")
def _scatter_nd(node: Node) -> Operand:
    """PyTorch writes assignment to a slice so."""
    y, _, updates = node.operands
    rounds = places.scatter_rounds(node.constant(1), y.shape)
    combine = _SCATTERS[node.get("reduction", "none")]
    for sources in rounds:
        pick = partial(np.take, indices=sources)
        new = updates.view(pick) if isinstance(updates, Value) else pick(updates)
        y = ops.across("where", [sources < 0, y, combine(y, new)])
    if node.get("reduction") == "mean":
        return ops.divide(y, sum((sources >= 0 for sources in rounds), np.ones(y.shape)))
    return y


@operator("Tile")
def _tile(node: Node) -> Value:
    repeats = node.integers(1)
    ops.check_size(node.x, (node.x.size, *repeats))
    return node.x.view(lambda index: np.tile(index, repeats))


@operator("DepthToSpace")
def _depth_to_space(node: Node) -> Value:
    (batch, _, rows, columns), block = node.x.shape, node.attributes["blocksize"]
    if node.get("mode", "DCR") == "DCR":
        x = node.x.reshape((batch, block, block, -1, rows, columns)).moveaxis(3, 1)
    else:
        x = node.x.reshape((batch, -1, block, block, rows, columns))
    return x.transpose((0, 1, 4, 2, 5, 3)).reshape((batch, -1, rows * block, columns * block))


@operator("SpaceToDepth")
def _space_to_depth(node: Node) -> Value:
    (batch, channels, rows, columns), block = node.x.shape, node.attributes["blocksize"]
    x = node.x.reshape((batch, channels, rows // block, block, columns // block, block))
    x = x.transpose((0, 3, 5, 1, 2, 4) if node.get("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4))
    return x.reshape((batch, -1, rows // block, columns // block))


@operator("Pad")
def _pad(node: Node) -> Value:
    widths = np.zeros((2, node.x.ndim), np.int64)
    widths[:, node.integers(3) or slice(None)] = np.reshape(node.integers(1, "pads"), (2, -1))
    value = np.asarray(node.constant(2, "value", 0.0)).item()
    return ops.pad(node.x, widths[0], widths[1], node.get("mode", "constant"), value)


@operator("Resize", "Upsample")
def _resize(node: Node) -> Value:
    x, old = node.x, node.op == "Upsample" or node.opset < 11
    convention = node.get("coordinate_transformation_mode", "asymmetric" if old else "half_pixel")
    tables = {}
    for axis, (outputs, factor) in _resized_axes(node, old).items():
        size = x.shape[axis]
        if (outputs, factor) == (size, 1):
            continue
        ops.check_size(x, (x.size // size, outputs))
        positions = resizing.source_positions(convention, size, outputs, factor)
        if node.get("mode", "nearest") == "nearest":
            usual = ("floor" if factor > 1 else "ceil") if old else "round_prefer_floor"
            tables[axis] = resizing.nearest(positions, size, node.get("nearest_mode", usual))
        else:
            radius = max(1 / factor, 1) if node.get("antialias") else 1
            inside_only = bool(node.get("exclude_outside"))
            tables[axis] = resizing.linear(positions, size, radius, inside_only)
    return ops.resample(x, tables)


def _resized_axes(node: Node, old: bool) -> dict[int, tuple[int, float]]:
    """The output length and the factor of each axis."""
    axes = [range(node.x.ndim)[axis] for axis in node.get("axes", range(node.x.ndim))]
    given = np.array([node.x.shape[axis] for axis in axes], np.float32)
    if sizes := node.integers(3):
        if axes[0] == 0 and sizes[0] == node.batch:
            sizes[0] = node.x.shape[0]
        outputs = np.array(sizes)
        factors = outputs / given
        policy = node.get("keep_aspect_ratio_policy", "stretch")
        if policy != "stretch":
            factors[:] = factors.min() if policy == "not_larger" else factors.max()
            outputs = np.floor(factors * given + 0.5)
    else:
        factors = node.constant(1 if old else 2, "scales").astype(np.float32)
        outputs = np.floor(factors * given)
    pairs = zip(map(int, outputs), map(float, factors), strict=True)
    return dict(zip(axes, pairs, strict=True))
