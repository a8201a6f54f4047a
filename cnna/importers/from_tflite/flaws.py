"""What the interpreter runs without complaint, but not as the file says.

Many files with such a flaw still give the right answers, so it counts only once the check fails.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cnna.importers.from_tflite.files import File, Operator
from cnna.importers.from_tflite.tensors import code_of, element_type

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_COMPARING = ("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
_COPYING = ("MAX_POOL_2D", "CONCATENATION", "PAD", "PADV2", "RESHAPE")
_FUSING = (*_WEIGHTED, "ADD", "SUB", "MUL", "DIV", "CONCATENATION", "L2_NORMALIZATION")
_LARGEST_BIAS = {"int32": 1 << 30, "int64": 1 << 39}  # half of what the interpreter's sums hold
_LARGEST_FLOAT = 1e30


def first_flaw(file: File) -> str | None:
    for operator in file.operators:
        for flaw in (*_of_constants(file, operator), *_of_types(file, operator)):
            return (
                "LiteRT does not compute what the model says: its operator "
                f"{operator.outputs[0]!r} ({operator.kind}) {flaw}. Convert or download it again."
            )
    return None


def _of_constants(file: File, operator: Operator) -> Iterator[str]:
    for name in filter(file.contents.__contains__, operator.inputs):
        dtype = element_type(file.tensors[name])
        sizes = np.abs(np.frombuffer(file.contents[name], dtype).astype(np.float64))
        if operator.kind in _WEIGHTED and sizes.max() >= _LARGEST_BIAS.get(dtype.name, np.inf):
            yield "has a bias that overflows its sums"
        if dtype.kind == "f" and sizes.max() > _LARGEST_FLOAT:
            yield "has a constant so large that float32 overflows"
        # Among many weights, a few of these do no harm.
        tiny = (sizes > 0) & (sizes < np.finfo(np.float32).tiny)
        if operator.kind not in _WEIGHTED and tiny.any():
            yield "has a constant so small that the interpreter takes it for 0"


def _of_types(file: File, operator: Operator) -> Iterator[str]:
    kind, options = operator.kind, operator.stored.builtinOptions
    inputs = [file.tensors[name] for name in operator.inputs if name]
    result = file.tensors[operator.outputs[0]]
    kinds = [element_type(tensor).kind for tensor in inputs[:2]]
    if kind in _COMPARING and element_type(result).kind != "b":
        yield "compares, but its result is not of type BOOL"
    if kind in _COPYING:
        maps = inputs if kind == "CONCATENATION" else inputs[:1]
        if any(_grid(tensor) != _grid(result) for tensor in maps):
            yield "copies integers to a tensor of another scale"
    if (kind in _WEIGHTED and kinds[0] != "f" == kinds[-1]) or (kind == "PRELU" and "b" in kinds):
        yield "has weights of a type that does not suit its input"
    if getattr(options, "alignCorners", False) and getattr(options, "halfPixelCenters", False):
        yield "has both align_corners and half_pixel_centers"
    if getattr(options, "offset", False) and getattr(options, "newAxisMask", 0):
        yield "has both an offset and a new axis"
    if getattr(options, "fusedActivationFunction", 0) and not (kind in _FUSING or "POOL" in kind):
        yield "has the options of another operator"


def _grid(tensor: Any) -> list[Any] | None:
    code = code_of(tensor)
    return [code.scale.tolist(), code.zero_point.tolist()] if code else None
