"""Reading an ONNX model."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from cnna.errors import CnnaError
from cnna.graph import limits
from cnna.importers import running
from cnna.importers.builder import build
from cnna.importers.from_onnx import integers, qonnx, runtimes
from cnna.importers.from_onnx.ending import ended_at
from cnna.importers.from_onnx.shapes import FLOAT_TYPES
from cnna.importers.from_onnx.translate import STANDARD_DOMAINS, Translator, damaged
from cnna.importers.imported import MALFORMED, Imported
from cnna.importers.sizes import SizeHints, settle_shape

OLDEST_OPSET = 7
_HALF_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_WHOLE_TYPES = (
    TensorProto.UINT8,
    TensorProto.INT8,
    TensorProto.UINT16,
    TensorProto.INT16,
    TensorProto.INT32,
    TensorProto.INT64,
)
_HALF_AGREEMENT_DB = 25.0  # onnxruntime rounds every tensor of such a model, and cnna does not


def import_onnx(
    source: Path | onnx.ModelProto, hints: SizeHints | None = None, outputs: Sequence[str] = ()
) -> Imported:
    name = str(source) if isinstance(source, Path) else "the model"
    model = _read(source) if isinstance(source, Path) else source
    if not model.graph.output:
        raise damaged(name, "it has no graph with outputs")
    names = [item.name for item in (*model.graph.input, *model.graph.output)]
    names += [text for node in model.graph.node for text in (node.name or "-", *node.output[:1])]
    if not all(text and isinstance(text, str) for text in (*names, model.graph.name or "-")):
        raise damaged(name, "a name in it is missing or is not text")
    opset = _standard_opset(model, name)
    if model.functions:
        try:
            model = onnx.inliner.inline_local_functions(model)
        except (RuntimeError, ValueError, onnx.checker.ValidationError):
            raise damaged(name, "its functions do not fit their calls") from None
    if outputs:
        model = ended_at(model, outputs, name)
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [item for item in model.graph.input if item.name not in weights]
    if not inputs:
        raise CnnaError(f"{name} has no input. Export it with an example input.")
    codes = _input_codes(model, inputs, name)
    types = {item.name: _element_type(model, item, name, item.name in codes) for item in inputs}
    declared = {item.name: _declared_shape(item) for item in inputs}
    batch = max((shape[0] or 1 for shape in declared.values() if shape), default=1)
    shapes = {
        key: settle_shape(key, None if shape is None else shape[1:], place, hints)
        for place, (key, shape) in enumerate(declared.items())
    }
    translator = Translator(model, name, opset, batch)
    translator.codes.update(codes)
    graph = build(partial(translator.describe, inputs=shapes))
    stored_types = {*types.values(), *(tensor.data_type for tensor in model.graph.initializer)}
    scalars = {key for key, shape in declared.items() if shape == ()}
    names = [item.name for item in model.graph.output]
    dtypes = {key: helper.tensor_dtype_to_np_dtype(kind) for key, kind in types.items()}
    ends = running.Ends(dtypes, scalars, batch, names, translator.codes)
    runtime, start = _runtime(model, model if outputs else source)
    return Imported(
        graph,
        {"model": source.name if isinstance(source, Path) else model.graph.name, "opset": opset},
        runtime,
        partial(running.run, partial(runtimes.answers, start), ends),
        _HALF_AGREEMENT_DB if stored_types.intersection(_HALF_TYPES) else Imported.agreement_db,
        flaw=partial(_unequal_batches, declared),
    )


def _unequal_batches(declared: Mapping[str, Sequence[int | None] | None]) -> str | None:
    firsts = {key: shape[0] for key, shape in declared.items() if shape}
    if len({first or 1 for first in firsts.values()}) < 2:
        return None
    sizes = ", ".join(f"{first or 'any size'} in {key!r}" for key, first in firsts.items())
    return (
        f"the first axis of the model's inputs is not one batch: it has {sizes}. "
        "Export it with a batch of 1 as the first axis of every input."
    )


def _runtime(
    model: onnx.ModelProto, source: runtimes.Source
) -> tuple[str, Callable[[], runtimes.Session]]:
    """Its name, and what starts it. Where a path serves, the model need not stay in memory."""
    if any(node.domain in qonnx.DOMAINS for node in model.graph.node):
        return "qonnx", partial(runtimes.in_qonnx, model)
    if runtimes.needs_rewriting(model):
        return "onnxruntime", lambda: runtimes.in_onnxruntime(runtimes.rewritten(model))
    return "onnxruntime", partial(runtimes.in_onnxruntime, source)


def _standard_opset(model: onnx.ModelProto, name: str) -> int:
    versions = [item.version for item in model.opset_import if item.domain in STANDARD_DOMAINS]
    if not versions:
        raise damaged(name, "it names no opset")
    if versions[0] < OLDEST_OPSET:
        raise CnnaError(
            f"{name} has opset {versions[0]}, and cnna reads {OLDEST_OPSET} and later. "
            "Convert it with onnx.version_converter, or export it again."
        )
    return versions[0]


def _read(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except (DecodeError, UnicodeError):
        raise damaged(str(path), "it is cut short, or is another kind of file") from None
    limits.check_weight_count(sum(math.prod(tensor.dims) for tensor in model.graph.initializer))
    try:
        onnx.load_external_data_for_model(model, os.fspath(path.absolute().parent))
    except (OSError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise CnnaError(
            f"{path} keeps its weights in another file, which cannot be read ({error}). "
            "Put that file, whole, beside the model."
        ) from None
    return model


def _input_codes(
    model: onnx.ModelProto, inputs: Sequence[onnx.ValueInfoProto], name: str
) -> dict[str, integers.Code]:
    whole = [item for item in inputs if item.type.tensor_type.elem_type in _WHOLE_TYPES]
    try:
        codes = {item.name: integers.input_code(model.graph, item) for item in whole}
    except MALFORMED as error:
        raise damaged(name, f"the scale of an input: {error}") from None
    return {key: code for key, code in codes.items() if code}


def _element_type(model: onnx.ModelProto, item: onnx.ValueInfoProto, name: str, coded: bool) -> int:
    """Floats pass, and so do whole numbers that are `coded` or that are first cast to floats."""
    kind = item.type.tensor_type.elem_type
    readers = {node.op_type for node in model.graph.node if item.name in node.input}
    is_cast = kind in _WHOLE_TYPES and readers <= {"Cast", "Transpose", "Shape"}
    if kind in FLOAT_TYPES or coded or is_cast:
        return kind
    raise CnnaError(
        f"the input {item.name!r} of {name} is not a tensor of floats. Export the model with "
        "float inputs, and with its sizes and settings as constants."
    )


def _declared_shape(item: onnx.ValueInfoProto) -> tuple[int | None, ...] | None:
    if not item.type.tensor_type.HasField("shape"):
        return None
    return tuple(d.dim_value if d.dim_value > 0 else None for d in item.type.tensor_type.shape.dim)
