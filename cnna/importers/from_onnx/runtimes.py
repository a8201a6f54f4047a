"""Running an ONNX model in its own runtime, for the check."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cnna.importers.from_onnx.integers import stored_tensors
from cnna.importers.running import Feed

Source = Path | onnx.ModelProto
Session = Callable[[Feed], Sequence[np.ndarray]]
# The places of the weights and of their zero point.
_INTEGER_PRODUCTS = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), (3, 5)),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), (1, 3)),
}
_TABLES = ("QLinearLeakyRelu", "QLinearSigmoid")
_TABLE_INPUTS = 5  # the last one is optional


def answers(start: Callable[[], Session], feeds: Iterable[Feed]) -> Iterator[Sequence[np.ndarray]]:
    return map(start(), feeds)


def in_onnxruntime(source: Source) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False  # the outputs would keep all of the arena alive
    options.add_session_config_entry("session.disable_prepacking", "1")
    model = os.fspath(source) if isinstance(source, Path) else source.SerializeToString()
    # Its fallback would print to standard output.
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    return lambda feed: session.run(None, feed)


def in_qonnx(source: onnx.ModelProto) -> Session:
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.core.onnx_exec import execute_onnx
    from qonnx.transformation.fold_constants import FoldConstants
    from qonnx.transformation.infer_shapes import InferShapes

    def session(feed: Feed) -> list[np.ndarray]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of older names and opsets
            model = ModelWrapper(source, make_deepcopy=True)
            del model.graph.value_info[:]
            for output in model.graph.output:
                output.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
            for name, x in feed.items():  # it needs every shape before it runs
                model.set_tensor_shape(name, x.shape)
            model = model.transform(InferShapes()).transform(FoldConstants())
            found = execute_onnx(model, feed)
        return [found[output.name] for output in source.graph.output]

    return session


def needs_rewriting(model: onnx.ModelProto) -> bool:
    return any(node.op_type in (*_INTEGER_PRODUCTS, *_TABLES) for node in model.graph.node)


def rewritten(source: onnx.ModelProto) -> onnx.ModelProto:
    """An equal model that onnxruntime runs rightly on any processor."""
    model = onnx.ModelProto()
    model.CopyFrom(source)
    for node in (node for node in model.graph.node if node.op_type in _TABLES):
        # It reads past the end of a shorter list, which aborts the process.
        node.input.extend([""] * (_TABLE_INPUTS - len(node.input)))
    _make_weights_unsigned(model)
    return model


def _make_weights_unsigned(model: onnx.ModelProto) -> None:
    """On x86 without VNNI, onnxruntime saturates pairs of uint8 x int8 products at 16 bits."""
    stored = stored_tensors(model.graph)
    for node in (node for node in model.graph.node if node.op_type in _INTEGER_PRODUCTS):
        places = _INTEGER_PRODUCTS[node.op_type]
        node.input.extend([""] * (places[1] + 1 - len(node.input)))
        weights, zero, input_zero = (stored.get(node.input[at]) for at in (*places, 2))
        unknown_zero = node.input[places[1]] and zero is None
        if not _is_int8(weights) or _is_int8(input_zero) or unknown_zero:
            continue
        for place, tensor in zip(places, (weights, zero), strict=True):
            signed = np.array(0) if tensor is None else numpy_helper.to_array(tensor)
            unsigned = np.asarray(signed.astype(np.int16) + 128, np.uint8)
            node.input[place] = name = f"{node.output[0]}.unsigned.{place}"
            model.graph.initializer.append(numpy_helper.from_array(unsigned, name))


def _is_int8(tensor: TensorProto | None) -> bool:
    return tensor is not None and tensor.data_type == TensorProto.INT8
