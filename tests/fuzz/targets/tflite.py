"""TFLite files, changed field by field."""

import struct
from contextlib import suppress
from functools import cache

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cnna.importers.from_tflite.files import names_in
from tests.fuzz import archives, models, mutate
from tests.importers.from_tflite.test_operators import CASES, built
from tests.importers.from_tflite.test_quantized import network

_QUANTIZED = [(dtype, ends) for dtype in ("int8", "uint8", "int16") for ends in (False, True)]
_TYPES = names_in(schema.TensorType)
_OPERATORS = list(names_in(schema.BuiltinOperator))
# The schema's classes take no value of another type or range, and a change may find no place.
_MISFITS = (TypeError, ValueError, LookupError, OverflowError, AttributeError, struct.error)


def make(rng):
    data = _seed(rng.choice([rng.choice(_QUANTIZED), *rng.choices(range(len(CASES)), k=2)]))
    if rng.random() < 0.25:  # this alone reaches the offsets and the lengths
        return {"model.tflite": mutate.in_bytes(rng, data)}
    for _ in mutate.times(rng):
        data = _changed(rng, data)
    return {"model.tflite": data}


def judge():
    models.judge_export("model.tflite")


@cache
def _seed(which):
    m, outputs = built(CASES[which]) if isinstance(which, int) else network(*which)
    m.graph.outputs = outputs if isinstance(outputs, list) else [outputs]
    return m.packed()


def _changed(rng, data):
    while True:
        model, builder = schema.ModelT.InitFromPackedBuf(data), flatbuffers.Builder()
        with suppress(*_MISFITS), np.errstate(all="ignore"):
            rng.choice([*[_field] * 6, _constant, _constant, _operator])(rng, model)
            builder.Finish(model.Pack(builder), b"TFL3")
            return bytes(builder.Output())


def _tables(table):
    yield table
    for value in vars(table).values():
        for inner in value if isinstance(value, list) else [value]:
            if hasattr(inner, "Pack"):
                yield from _tables(inner)


def _field(rng, model):
    """Each type of table is as likely as any other, but options are likelier."""
    tables = list(_tables(model))
    kinds = sorted({type(each).__name__ for each in tables})
    kind = rng.choice(kinds + [name for name in kinds if "Options" in name] * 2)
    table = rng.choice([each for each in tables if type(each).__name__ == kind])
    name, old = rng.choice([item for item in vars(table).items() if item[1] is not None])
    if rng.random() < 0.05:
        new = None
    elif isinstance(old, np.ndarray):
        new = mutate.in_tree(rng, old.tolist() or [1])
    else:
        new = mutate.in_bytes(rng, old) if isinstance(old, bytes) else mutate.value(rng, old)
    setattr(table, name, new)


def _constant(rng, model):
    """The small ones hold the shapes and the axes."""
    constants = [tensor for tensor in model.subgraphs[0].tensors if tensor.buffer]
    tensor = min(rng.choices(constants, k=2), key=lambda each: np.prod(each.shape))
    buffer = model.buffers[tensor.buffer]
    array = np.frombuffer(buffer.data, _TYPES[tensor.type].lower()).reshape(tensor.shape)
    array = archives.in_array(rng, array)
    tensor.shape, tensor.type = array.shape, getattr(schema.TensorType, array.dtype.name.upper())
    buffer.data = np.frombuffer(array.tobytes(), np.uint8)


def _operator(rng, model):
    code = rng.choice(model.operatorCodes)
    code.builtinCode = rng.choice(_OPERATORS)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
