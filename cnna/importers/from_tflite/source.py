"""Running a model in TFLite's own interpreter, for the check.

The interpreter trusts a file, and prints as it loads. So it runs in a process of its own.
"""

from __future__ import annotations

import copy
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cnna.importers.from_tflite.files import File
from cnna.importers.from_tflite.tensors import element_type, steps_of, values_of
from cnna.importers.imported import MALFORMED, SourceUnavailable

_PROGRAM = Path(__file__).with_name("interpreter.py")
_SECONDS = 300
_WIDENING = ("DEQUANTIZE", "DENSIFY")


def run(file: File, batch: int, samples: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Real values, as (samples, values). A fixed batch is filled with different samples."""
    arrays = []
    for name, real in zip(file.inputs, samples, strict=True):
        tensor = file.tensors[name]
        steps, dtype = steps_of(tensor), element_type(tensor)
        array = steps.integers(real) if steps else real
        arrays.append(array.astype(dtype, copy=False))
        if dtype.kind != "f" and not np.array_equal(arrays[-1], array):
            raise SourceUnavailable(f"the input {name!r} takes whole numbers")
    count = len(samples[0])
    turns = [np.arange(start, start + batch) % count for start in range(0, count, batch)]
    results = _interpreted(file, [[array[chosen] for array in arrays] for chosen in turns])
    outputs = []
    for name, parts in zip(file.outputs, zip(*results, strict=True), strict=True):
        values, steps = np.concatenate([y.ravel() for y in parts]), steps_of(file.tensors[name])
        values = steps.real(values) if steps else values.astype(np.float32)
        merged = len(values) % (len(turns) * batch)  # such an output gives no samples
        outputs.append(values[: 0 if merged else None].reshape(len(turns) * batch, -1)[:count])
    return outputs


def _interpreted(file: File, feeds: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    try:
        job = pickle.dumps((_packed(file), feeds))
    except (*MALFORMED, flatbuffers.builder.BuilderSizeError) as error:
        raise SourceUnavailable(f"the model cannot be handed over ({error})") from None
    start = "import runpy, sys; sys.path[:] = sys.argv[2:]; runpy.run_path(sys.argv[1])['serve']()"
    command = [sys.executable, "-c", start, os.fspath(_PROGRAM), *map(os.path.abspath, sys.path)]
    try:
        done = subprocess.run(command, input=job, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise SourceUnavailable(f"it took over {_SECONDS} seconds") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300].rstrip(".")
        raise SourceUnavailable(said if done.returncode == 1 else "it crashed")
    return list(pickle.loads(done.stdout))


def _packed(file: File) -> bytes:
    """A model of the imported operators alone.

    With int8 weights and float maps, the interpreter would round each map by its own range, for
    speed. That is no part of the model, so such weights are handed over as floats.
    """
    used = {*file.inputs, *(n for each in file.operators for n in (*each.inputs, *each.outputs))}
    widened = {
        name
        for operator in file.operators
        if operator.kind not in _WIDENING
        and element_type(file.tensors[operator.outputs[0]]).kind == "f"
        for name in operator.inputs
        if name in file.contents and steps_of(file.tensors[name])
    }
    graph, model = schema.SubGraphT(), schema.ModelT()
    model.version, model.subgraphs, model.buffers = 3, [graph], [schema.BufferT()]
    graph.tensors = [copy.copy(tensor) for tensor in file.tensors.values()]
    for name, tensor in zip(file.tensors, graph.tensors, strict=True):
        tensor.buffer = 0
        if name not in used:
            tensor.__init__()
        elif name in file.contents:
            content = file.contents[name]
            if name in widened:
                content = values_of(tensor, content).ravel().data
                tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
                tensor.sparsity = None
            tensor.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(content, np.uint8)
    numbers = {name: number for number, name in enumerate(file.tensors)}
    graph.inputs, graph.outputs = ([numbers[n] for n in end] for end in (file.inputs, file.outputs))
    graph.operators = [copy.copy(operator.stored) for operator in file.operators]
    model.operatorCodes = [file.codes[operator.opcodeIndex] for operator in graph.operators]
    for number, operator in enumerate(graph.operators):
        operator.opcodeIndex = number
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
