"""Writing a full-size model as an ONNX file, in the form that PyTorch's exporter gives."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from cnna.atomic import replacing


class Writer:
    def __init__(self) -> None:
        self.graph = helper.make_graph([], "main_graph", [], [])
        self._generator = np.random.default_rng(0)

    def node(self, op: str, name: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else f"{name}.{i}" for i, x in enumerate(inputs)]
        for key, x in zip(names, inputs, strict=True):
            if not isinstance(x, str):
                array = x if x.dtype == np.int64 else x.astype(np.float32)
                self.graph.initializer.append(numpy_helper.from_array(array, key))
        self.graph.node.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def conv(self, name: str, x: str, *arrays: np.ndarray, stride: int = 1, group: int = 1) -> str:
        side = arrays[0].shape[-1]
        return self.node(
            "Conv", name, x, *arrays, group=group, **window(side, stride, pad=side // 2)
        )

    def pooled(self, x: str) -> str:
        return self.node("Flatten", "flatten", self.node("GlobalAveragePool", "avgpool", x))

    def random(self, *shape: int, gain: float = 2.0) -> tuple[np.ndarray, np.ndarray]:
        """He-initialised weights, and a bias."""
        weights = self._generator.standard_normal(shape, np.float32)
        weights *= math.sqrt(gain / math.prod(shape[1:]))
        return weights, self._generator.normal(0, 0.05, shape[0])


def window(side: int, stride: int, pad: int) -> dict[str, list[int]]:
    return {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [pad] * 4}


def written(path: Path, describe: Callable[[Writer], str | list[str]], side: int = 224) -> Path:
    if not path.exists():
        net = Writer()
        outputs, floats = describe(net), onnx.TensorProto.FLOAT
        net.graph.input.append(helper.make_tensor_value_info("input", floats, ["n", 3, side, side]))
        for output in [outputs] if isinstance(outputs, str) else outputs:
            net.graph.output.append(helper.make_tensor_value_info(output, floats, None))
        model = helper.make_model(
            net.graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(onnx.shape_inference.infer_shapes(model).SerializeToString())
    return path
