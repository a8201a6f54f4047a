"""Write demo/bright_patches.cnna, which stands in for a detector in the notebook.

    python models/make_stand_in_detector.py

It has YOLOv8's layout and no training: it scores each of 25 fixed squares by its brightness.
"""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import cnna

SIDE, SQUARE, STEP = 32, 16, 4

centres = np.arange(SQUARE / 2, SIDE - SQUARE / 2 + 1, STEP)
x, y = (axis.ravel() for axis in np.meshgrid(centres, centres))
boxes = np.stack([x, y, np.full_like(x, SQUARE), np.full_like(y, SQUARE)])[None]
constants = {
    "weights": np.full((1, 3, 1, 1), 4, np.float32),
    "bias": np.float32([-7.5]),
    "shape": np.int64([1, 1, -1]),
    "boxes": boxes.astype(np.float32),
}
window = {"kernel_shape": [SQUARE] * 2, "strides": [STEP] * 2}
graph = helper.make_graph(
    [
        helper.make_node("AveragePool", ["picture"], ["means"], **window),
        helper.make_node("Conv", ["means", "weights", "bias"], ["brightness"]),
        helper.make_node("Reshape", ["brightness", "shape"], ["row"]),
        helper.make_node("Sigmoid", ["row"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["found"], axis=1),
    ],
    "bright_patches",
    [helper.make_tensor_value_info("picture", TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
    [helper.make_empty_tensor_value_info("found")],
    [numpy_helper.from_array(array, name) for name, array in constants.items()],
)
model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
greys = np.linspace(0, 1, 8).reshape(-1, 1, 1, 1) * np.ones((3, SIDE, SIDE))
net = cnna.export(model, greys, detector="yolov8", labels=["bright patch"])
net.save(Path(__file__).parent / "demo" / "bright_patches.cnna")
