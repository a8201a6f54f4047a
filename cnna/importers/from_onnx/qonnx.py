"""QONNX's quantizers, as Brevitas and QKeras write them. They take floats and give floats."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cnna.importers import grids
from cnna.importers import operations as ops
from cnna.importers.builder import Value
from cnna.importers.from_onnx.node import Node, quantized_operator
from cnna.importers.imported import Unsupported
from cnna.importers.operations import Operand

DOMAINS = ("qonnx.custom_op.general", "onnx.brevitas", "finn.custom_op.general")
_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "DOWN": np.trunc,
    "UP": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
}
_HALF = 0.5 - 2.0**-14  # so that float32's noise does not move a value that lies on a step
# What makes each a rounding to the nearest, in steps. The cores have one rule for ties.
_SHIFTS = {"FLOOR": -_HALF, "CEIL": _HALF} | dict.fromkeys(
    ("ROUND", "HALF_EVEN", "HALF_UP", "HALF_DOWN"), 0.0
)


@quantized_operator("Quant", "IntQuant")
def _quant(node: Node) -> Operand:
    x, scale, zero_point = node.operands[0], node.constant(1), node.constant(2)
    low, high = _ends(_bits(node, 3), node.get("signed", 1), node.get("narrow", 1))
    if node.get("signed", 1) and _bits(node, 3) == 1:
        offset = zero_point * scale
        return _shifted(_signs(_shifted(x, offset), scale), -offset)
    mode = node.get("rounding_mode", "ROUND").upper()
    if isinstance(x, Value):
        return _rounded(x, scale, zero_point, low, high, mode)
    with np.errstate(all="ignore"):
        return (_ROUNDINGS[mode](np.clip(x / scale + zero_point, low, high)) - zero_point) * scale


@quantized_operator("BipolarQuant")
def _bipolar(node: Node) -> Operand:
    return _signs(node.operands[0], node.constant(1))


@quantized_operator("Trunc")
def _trunc(node: Node) -> Value:
    """It rounds to the input's steps, and then drops bits. The two make one rounding."""
    scale, zero_point = node.constant(1), node.constant(2)
    mode = node.get("rounding_mode", "FLOOR").upper()
    if len(node.inputs) == 5:  # the first version has no clamp, and tells no sign
        bits, step = _bits(node, 4), scale
        divisor = 2.0 ** (_bits(node, 3) - bits)
        low, high, after = -(1 << bits - 1), (1 << bits) - 1, zero_point
    else:
        step = node.constant(4)
        divisor = 2 ** np.rint(np.log2(step / scale))
        low, high = _ends(_bits(node, 5), node.get("signed", 1), node.get("narrow", 0))
        after = zero_point / divisor
    # Half an input's step puts each boundary between two of its integers.
    margin = {"FLOOR": 0.5, "CEIL": -0.5}.get(mode, 0.0)
    gain = step / scale / divisor
    x = ops.scale(node.x, gain, ((zero_point + margin) / divisor - after) * step)
    return _rounded(x, step, after, low, high, mode)


def _bits(node: Node, place: int) -> int:
    widths = np.unique(node.constant(place))
    if len(widths) > 1:
        raise Unsupported("its channels differ in their bit widths. Give the layer one width")
    if not 1 <= widths[0] <= 64 or widths[0] % 1:
        raise Unsupported(grids.too_wide("width", widths[0]))
    return int(widths[0])


def _ends(bits: int, signed: int, narrow: int) -> tuple[int, int]:
    half = 1 << bits - 1
    return (narrow - half, half - 1) if signed else (0, 2 * half - 1 - narrow)


def _shifted(x: Operand, offset: np.ndarray) -> Operand:
    if not np.any(offset):
        return x
    return ops.scale(x, bias=offset) if isinstance(x, Value) else x + offset


def _rounded(
    x: Value, scale: np.ndarray, zero_point: np.ndarray, low: int, high: int, mode: str
) -> Value:
    """A zero point need not be a whole number here. Its fraction is a shift before and after."""
    if mode not in _SHIFTS:
        raise Unsupported(f"it rounds a map in the mode {mode}. Use ROUND, FLOOR or CEIL")
    whole = np.rint(zero_point)
    before = _shifted(x, (zero_point - whole + _SHIFTS[mode]) * scale)
    assert isinstance(before, Value)
    y = _shifted(grids.rounded(before, scale, whole, low, high), (whole - zero_point) * scale)
    assert isinstance(y, Value)
    return y


def _signs(x: Operand, scale: np.ndarray) -> Operand:
    """The scale where x is 0 or more, and else its negative.

    A grid always has a place for zero, so a map is first rounded to two values that include it.
    """
    if not isinstance(x, Value):
        return np.where(x >= 0, scale, -scale)
    zero = np.array(0)
    two_values = grids.rounded(ops.scale(x, bias=scale * (1 + 2.0**-20)), 2 * scale, zero, 0, 1)
    return grids.rounded(ops.scale(two_values, bias=-scale), scale, zero, -1, 1)
