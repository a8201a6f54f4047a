"""The demo's model in hls4ml's own C simulation, for bench.csim to race against."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hls4ml
import keras
import onnx

import cnna


@contextmanager
def compiled_demo() -> Iterator[Any]:
    """Its `predict` takes images with their channels last."""
    model = _keras_demo()
    config = hls4ml.utils.config_from_keras_model(
        model, "name", backend="Vitis", default_precision="ap_fixed<16,6>"
    )
    with tempfile.TemporaryDirectory() as folder:
        converted = hls4ml.converters.convert_from_keras_model(
            model, hls_config=config, backend="Vitis", io_type="io_stream", output_dir=folder
        )
        converted.compile()
        yield converted


def _keras_demo() -> Any:
    """The demo's ONNX model, layer for layer, since hls4ml reads Keras best.

    The softmax is left out: at 16 bits, hls4ml's loses the answer.
    """
    graph = onnx.load(cnna.demo_folder() / "fashion_vgg.onnx").graph
    constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    layers = keras.layers
    y = x = keras.Input((28, 28, 1))
    unflattened = None
    for node in graph.node[:-1]:
        weights = [constants[name] for name in node.input if name in constants]
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "Conv":
            layer = layers.Conv2D(len(weights[0]), 3, padding="same", use_bias=False)
            weights = [weights[0].transpose(2, 3, 1, 0)]
        elif node.op_type == "BatchNormalization":
            layer = layers.BatchNormalization(epsilon=attributes["epsilon"])
        elif node.op_type == "Gemm":
            layer = layers.Dense(len(weights[1]))
            kernel = weights[0].T if attributes.get("transB") else weights[0]
            if unflattened:  # ONNX flattens channels first, and Keras last
                rows, columns, channels = unflattened
                kernel = kernel.reshape(channels, rows * columns, -1).swapaxes(0, 1)
            weights[0], unflattened = kernel.reshape(-1, len(weights[1])), None
        else:
            plain = {"Relu": layers.ReLU, "MaxPool": layers.MaxPooling2D}
            layer = (plain | {"Flatten": layers.Flatten})[node.op_type]()
            unflattened = y.shape[1:] if node.op_type == "Flatten" else unflattened
        y = layer(y)
        layer.set_weights(weights)
    return keras.Model(x, y)
