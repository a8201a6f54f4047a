"""Running a model in TFLite's own interpreter, for the check.

The interpreter trusts a file, and prints as it loads. So it runs in a process of its own.
"""

from __future__ import annotations

import copy
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from cnna.importers.from_tflite.files import File
from cnna.importers.from_tflite.tensors import code_of, element_type, values_of
from cnna.importers.imported import SourceUnavailable
from cnna.importers.running import Feed

_PROGRAM = Path(__file__).with_name("interpreter.py")
_SECONDS = 300
_WIDENING = ("DEQUANTIZE", "DENSIFY")


def answers(file: File, feeds: Iterable[Feed]) -> list[list[np.ndarray]]:
    job = pickle.dumps((_packed(file), [list(feed.values()) for feed in feeds]))
    start = "import runpy, sys; sys.path[:] = sys.argv[2:]; runpy.run_path(sys.argv[1])['serve']()"
    command = [sys.executable, "-c", start, os.fspath(_PROGRAM), *map(os.path.abspath, sys.path)]
    try:
        done = subprocess.run(command, input=job, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise SourceUnavailable(f"it took over {_SECONDS} seconds") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].rstrip(".")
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
        if name in file.contents and code_of(file.tensors[name])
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
    for operator in file.operators:
        # It widens constants by the shape that the result declares, which cnna does not need.
        if operator.kind in _WIDENING and operator.inputs[0] in file.contents:
            result = graph.tensors[numbers[operator.outputs[0]]]
            result.shape = file.tensors[operator.inputs[0]].shape
    graph.inputs, graph.outputs = ([numbers[n] for n in end] for end in (file.inputs, file.outputs))
    graph.operators = [copy.copy(operator.stored) for operator in file.operators]
    model.operatorCodes = [file.codes[operator.opcodeIndex] for operator in graph.operators]
    for number, operator in enumerate(graph.operators):
        operator.opcodeIndex = number
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
