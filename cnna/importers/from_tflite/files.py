"""Reading a TFLite file's main subgraph. The schema's classes check nothing, so this does."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from cnna.errors import CnnaError
from cnna.graph import unused_name
from cnna.importers.imported import MALFORMED

_MAX_ENTRIES = 1 << 16  # tensors, operators, or the operands of one
_MAX_RANK = 8
_MAX_NAME = 4096
_TYPE = schema.TensorType
_HYBRID = ("CONV_2D", "FULLY_CONNECTED")


def names_in(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name.isupper()}


_KINDS = names_in(schema.BuiltinOperator)


@dataclass(frozen=True, eq=False)
class Operator:
    """Tensors go by their names, and "" stands for an input that is left out."""

    kind: str  # a builtin operator's name, or a custom one's
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    stored: Any  # the schema's OperatorT


@dataclass(frozen=True, eq=False)
class File:
    codes: list[Any]  # the schema's OperatorCodeT
    tensors: dict[str, Any]  # its TensorT, in the file's order
    contents: dict[str, memoryview]  # of the constant tensors
    operators: list[Operator]
    inputs: list[str]
    outputs: list[str]


def read(path: Path) -> File:
    content = path.read_bytes()
    if len(content) < 8 or not schema.Model.ModelBufferHasIdentifier(content, 0):
        raise damaged(str(path), "it does not start as one")
    try:
        file = _parsed(content)
    except _Inconsistent as error:
        raise damaged(str(path), str(error)) from None
    except (*MALFORMED, struct.error):
        raise damaged(str(path), "it is cut short, or points outside itself") from None
    given = {"", *file.inputs, *file.contents}
    given.update(name for name, tensor in file.tensors.items() if is_state_or_empty(tensor))
    for operator in file.operators:
        if missing := set(operator.inputs) - given:
            raise damaged(str(path), f"nothing in it gives the tensor {min(missing)!r}")
        given.update(operator.outputs)
    if not file.outputs or not given.issuperset(file.outputs):
        raise damaged(str(path), "nothing in it gives its outputs")
    return file


def damaged(source: str, why: str) -> CnnaError:
    return CnnaError(
        f"{source} is damaged or is not a TFLite model ({why}). Convert or download it again."
    )


def is_state_or_empty(tensor: Any) -> bool:
    """Such a tensor has no stored values, though no operator writes it."""
    return bool(tensor.isVariable) or 0 in tensor.shape


class _Inconsistent(Exception):
    pass


def _parsed(content: bytes) -> File:
    model = schema.Model.GetRootAs(content)
    if not model.SubgraphsLength():
        raise _Inconsistent("it has no graph")
    graph = model.Subgraphs(0)
    codes = _entries(schema.OperatorCodeT, model.OperatorCodes, model.OperatorCodesLength())
    tensors: dict[str, Any] = {}
    contents = {}
    for number, tensor in enumerate(_entries(schema.TensorT, graph.Tensors, graph.TensorsLength())):
        name = _text(tensor.name) or f"tensor{number}"
        name = unused_name(f"{name}.{number}" if name in tensors else name, tensors)
        tensors[name], tensor.shape = tensor, _numbers(tensor.shape)
        tensor.shapeSignature = _numbers(tensor.shapeSignature) or None
        if len(tensor.shape) > _MAX_RANK or min(tensor.shape, default=0) < -1:
            raise _Inconsistent(f"its tensor {name!r} has an impossible shape")
        if not tensor.buffer < model.BuffersLength():
            raise _Inconsistent(f"the buffer of its tensor {name!r} is missing")
        if data := _content(model.Buffers(tensor.buffer), content):
            contents[name] = data
    names = dict(enumerate(tensors))
    optional = {**names, -1: ""}
    operators = [
        Operator(
            _kind(codes[operator.opcodeIndex]),
            tuple(optional[number] for number in _numbers(operator.inputs)),
            tuple(names[number] for number in _numbers(operator.outputs)),
            operator,
        )
        for operator in _entries(schema.OperatorT, graph.Operators, graph.OperatorsLength())
    ]
    inputs, outputs = (
        list(dict.fromkeys(names[number] for number in _numbers(ports if length else None)))
        for ports, length in (
            (graph.InputsAsNumpy(), graph.InputsLength()),
            (graph.OutputsAsNumpy(), graph.OutputsLength()),
        )
    )
    for name in (*inputs, *(name for operator in operators for name in operator.outputs)):
        contents.pop(name, None)
    for operator in operators:
        types = [tensors[name].type for name in operator.inputs[:2] if name]
        if operator.kind in _HYBRID and types == [_TYPE.FLOAT32, _TYPE.UINT8]:
            tensors[operator.inputs[1]].type = _TYPE.INT8  # TensorFlow 1 mislabelled these weights
    return File(codes, tensors, contents, operators, inputs, outputs)


def _entries(kind: Any, entry: Callable[[int], Any], count: int) -> list[Any]:
    if count > _MAX_ENTRIES:
        raise _Inconsistent(f"it claims over {_MAX_ENTRIES:,} tensors or operators")
    return [kind.InitFromObj(entry(number)) for number in range(count)]


def _numbers(vector: Sequence[int] | None) -> list[int]:
    if vector is not None and len(vector) > _MAX_ENTRIES:
        raise _Inconsistent("a list in it is too long")
    return [] if vector is None else list(map(int, vector))


def _text(stored: bytes | None) -> str:
    text = (stored or b"")[:_MAX_NAME].decode(errors="replace")
    return "".join(filter(str.isprintable, text))


def _content(buffer: Any, content: bytes) -> memoryview | None:
    if buffer.Offset() > 1:  # it lies after the flatbuffer; an offset of 1 is a placeholder
        if buffer.Offset() + buffer.Size() > len(content):
            raise _Inconsistent("it is cut short")
        return memoryview(content)[buffer.Offset() :][: buffer.Size()]
    return buffer.DataAsNumpy().data if buffer.DataLength() else None


def _kind(code: Any) -> str:
    number = max(code.builtinCode, code.deprecatedBuiltinCode)  # older files have only the second
    if number == schema.BuiltinOperator.CUSTOM:
        return _text(code.customCode) or "CUSTOM"
    return _KINDS.get(number, f"operator {number}")
