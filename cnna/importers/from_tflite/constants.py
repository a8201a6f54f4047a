"""Arithmetic on constants alone, as in a computed shape or a grid of anchors."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from cnna.graph import limits
from cnna.importers.from_tflite.node import Node, Translation

_ALIKE = (
    "ABS ADD CEIL COS EQUAL EXP FLOOR GREATER GREATER_EQUAL LESS LESS_EQUAL LOG LOGICAL_AND "
    "LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM NOT_EQUAL SIGN SIN SQRT SQUARE TANH"
)
_BY_VALUE: dict[str, Callable[..., Any]] = {
    **{kind: getattr(np, kind.lower()) for kind in _ALIKE.split()},
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "NEG": np.negative,
    "POW": np.power,
    "ROUND": np.rint,
    "ATAN2": np.arctan2,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "RELU": lambda x: np.maximum(x, 0),
    "SQUARED_DIFFERENCE": lambda x, y: np.square(x - y),
    "ADD_N": lambda *parts: reduce(np.add, parts),
    **dict.fromkeys(("SELECT", "SELECT_V2"), np.where),
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "MEAN": np.mean,
    "SUM": np.sum,
    **{
        f"REDUCE_{name.upper()}": getattr(np, name) for name in ("max", "min", "prod", "any", "all")
    },
}


def _by_value(node: Node) -> np.ndarray:
    limits.check_weight_count(math.prod(np.broadcast_shapes(*(x.shape for x in node.inputs))))
    return _BY_VALUE[node.operator.kind](*node.inputs)


def _reduce(node: Node) -> np.ndarray:
    function, keep = _REDUCTIONS[node.operator.kind], bool(node.get("keepDims"))
    return function(node.inputs[0], axis=tuple(node.integers(1)), keepdims=keep)


def _range(node: Node) -> np.ndarray:
    start, limit, delta = (operand.item() for operand in node.inputs)
    limits.check_tensor(node.operator.outputs[0], [int((limit - start) / delta)])
    return np.arange(start, limit, delta)


FOLDS: dict[str, Translation] = {
    **dict.fromkeys(_BY_VALUE, _by_value),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    "RANGE": _range,
    "BROADCAST_ARGS": lambda node: np.array(
        np.broadcast_shapes(tuple(node.integers(0)), tuple(node.integers(1)))
    ),
}
