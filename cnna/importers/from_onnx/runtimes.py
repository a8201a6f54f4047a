"""Running an ONNX model in its own runtime, for the check."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cnna.graph.pieces import joined, taken
from cnna.importers.from_onnx.integers import Code
from cnna.importers.from_onnx.shapes import FLOAT_TYPES
from cnna.importers.imported import SourceUnavailable

Source = Path | onnx.ModelProto
Session = Callable[[dict[str, np.ndarray]], Sequence[np.ndarray]]
# The places of the weights and of their zero point.
_INTEGER_PRODUCTS = {
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), (3, 5)),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), (1, 3)),
}


@dataclass(frozen=True)
class Ends:
    """How the model takes its inputs and gives its outputs. `codes` are by name, for integers."""

    types: Mapping[str, int]
    scalars: set[str]
    batch: int
    outputs: Sequence[str]
    codes: Mapping[str, Code]


def run(
    start: Callable[[], Session], ends: Ends, samples: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Outputs as (samples, values). A fixed batch is filled with different samples."""
    feeds: dict[str, Any] = {}
    for (name, kind), real in zip(ends.types.items(), samples, strict=True):
        array = ends.codes[name].integers(real) if name in ends.codes else real
        feeds[name] = array.astype(helper.tensor_dtype_to_np_dtype(kind), copy=False)
        if kind not in FLOAT_TYPES and not np.array_equal(feeds[name], array):
            raise SourceUnavailable(f"the input {name!r} takes whole numbers")
    count, batch, results = len(samples[0]), ends.batch, []
    try:
        session = start()
        for first in range(0, count, batch):
            chosen = np.arange(first, first + batch) % count
            feed = {
                k: x[first, ...] if k in ends.scalars else taken(x, chosen)
                for k, x in feeds.items()
            }
            pairs = zip(ends.outputs, session(feed), strict=True)
            results.append(
                [np.ravel(ends.codes[k].real(y) if k in ends.codes else y) for k, y in pairs]
            )
    except ImportError:
        raise SourceUnavailable("it is not installed") from None
    except Exception as error:  # its errors share no base class
        raise SourceUnavailable(" ".join(str(error).split())[:300]) from None
    return [_by_sample(joined(y), len(results) * batch)[:count] for y in zip(*results, strict=True)]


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

    def answers(feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of older names and opsets
            model = ModelWrapper(source, make_deepcopy=True)
            del model.graph.value_info[:]
            for name, x in feed.items():  # it needs every shape before it runs
                model.set_tensor_shape(name, x.shape)
            model = model.transform(InferShapes()).transform(FoldConstants())
            found = execute_onnx(model, feed)
        return [found[output.name] for output in source.graph.output]

    return answers


def has_integer_products(model: onnx.ModelProto) -> bool:
    return any(node.op_type in _INTEGER_PRODUCTS for node in model.graph.node)


def with_unsigned_weights(source: onnx.ModelProto) -> onnx.ModelProto:
    """An equal model, whose answers do not depend on the processor.

    On x86 without VNNI, onnxruntime saturates pairs of products of uint8 with int8 at 16 bits.
    """
    model = onnx.ModelProto()
    model.CopyFrom(source)
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for number, node in enumerate(model.graph.node):
        places = _INTEGER_PRODUCTS.get(node.op_type, ())
        if places:
            node.input.extend([""] * (places[1] + 1 - len(node.input)))
            weights, zero, own_zero = (stored.get(node.input[at]) for at in (*places, 2))
            signed_input = own_zero is not None and own_zero.data_type == TensorProto.INT8
            if weights is None or weights.data_type != TensorProto.INT8 or signed_input:
                continue
            if node.input[places[1]] and zero is None:
                continue
            for place, tensor in zip(places, (weights, zero), strict=True):
                signed = np.array(0) if tensor is None else numpy_helper.to_array(tensor)
                unsigned = np.asarray(signed.astype(np.int16) + 128, np.uint8)
                node.input[place] = name = f"{node.output[0]}.unsigned.{number}.{place}"
                model.graph.initializer.append(numpy_helper.from_array(unsigned, name))
    return model


def _by_sample(values: np.ndarray, count: int) -> np.ndarray:
    """An output that has merged its samples gives none."""
    return values.reshape(count, -1) if len(values) % count == 0 else np.empty((count, 0))
