"""More mobile networks and detectors, with seeded random weights."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bench.onnx_writer import Writer, window, written

_GAINS = {None: 1.0, "Relu": 2.0, "HardSwish": 2.6, "Silu": 2.4, "LeakyRelu": 2.0}
# For each block: kernel side, inner channels, outputs, squeeze-and-excite, activation, stride.
_MOBILENETV3_LARGE = (
    *((3, 16, 16, 0, "Relu", 1), (3, 64, 24, 0, "Relu", 2), (3, 72, 24, 0, "Relu", 1)),
    *((5, 72, 40, 24, "Relu", 2), *[(5, 120, 40, 32, "Relu", 1)] * 2),
    *((3, 240, 80, 0, "HardSwish", 2), (3, 200, 80, 0, "HardSwish", 1)),
    *[(3, 184, 80, 0, "HardSwish", 1)] * 2,
    *((3, 480, 112, 120, "HardSwish", 1), (3, 672, 112, 168, "HardSwish", 1)),
    *((5, 672, 160, 168, "HardSwish", 2), *[(5, 960, 160, 240, "HardSwish", 1)] * 2),
)
_MOBILENETV3_SMALL = (
    *((3, 16, 16, 8, "Relu", 2), (3, 72, 24, 0, "Relu", 2), (3, 88, 24, 0, "Relu", 1)),
    *((5, 96, 40, 24, "HardSwish", 2), *[(5, 240, 40, 64, "HardSwish", 1)] * 2),
    *((5, 120, 48, 32, "HardSwish", 1), (5, 144, 48, 40, "HardSwish", 1)),
    *((5, 288, 96, 72, "HardSwish", 2), *[(5, 576, 96, 144, "HardSwish", 1)] * 2),
)


class _Net:
    """Names its layers, and knows each tensor's channels."""

    def __init__(self, writer: Writer, activation: str) -> None:
        self._writer, self._activation, self.channels = writer, activation, {"input": 3}

    def node(self, op: str, channels: int, *inputs: str | np.ndarray, **attributes: object) -> str:
        y = self._writer.node(op, f"{op.lower()}{len(self.channels)}", *inputs, **attributes)
        self.channels[y] = channels
        return y

    def conv(
        self, x: str, channels: int = 0, side: int = 1, stride: int = 1, then: str | None = ""
    ) -> str:
        """Depthwise, if no channels are given. `then` replaces the usual activation."""
        then = self._activation if then == "" else then
        inputs, group = (self.channels[x], 1) if channels else (1, self.channels[x])
        channels = channels or group
        arrays = self._writer.random(channels, inputs, side, side, gain=_GAINS.get(then, 1))
        slide = window(side, stride, (side - 1) // 2)
        y = self.node("Conv", channels, x, *arrays, group=group, **slide)
        if then == "Silu":
            return self.node("Mul", channels, y, self.node("Sigmoid", channels, y))
        return self.node(then, channels, y) if then else y

    def concat(self, *parts: str) -> str:
        return self.node("Concat", sum(self.channels[x] for x in parts), *parts, axis=1)

    def pooled(self, x: str) -> str:
        return self.node("GlobalAveragePool", self.channels[x], x)

    def max_pool(self, x: str, side: int, stride: int) -> str:
        return self.node("MaxPool", self.channels[x], x, **window(side, stride, (side - 1) // 2))

    def doubled(self, x: str) -> str:
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.node("Resize", self.channels[x], x, "", np.array([1.0, 1, 2, 2]), **options)

    def scores(self, x: str) -> str:
        return self.node("Flatten", 1000, self.conv(x, 1000, then=None))


def _mobilenetv1(writer: Writer) -> str:
    net = _Net(writer, "Relu")
    x = net.conv(net.conv(net.conv("input", 32, 3, 2), side=3), 64)
    for channels, blocks in ((128, 2), (256, 2), (512, 6), (1024, 2)):
        for number in range(blocks):
            x = net.conv(net.conv(x, side=3, stride=1 if number else 2), channels)
    return net.scores(net.pooled(x))


def _mobilenetv3(writer: Writer, blocks: tuple, head: int) -> str:
    net = _Net(writer, "HardSwish")
    x = net.conv("input", 16, 3, 2)
    for side, wide, channels, squeezed, then, stride in blocks:
        y = net.conv(x, wide, then=then) if wide != net.channels[x] else x
        y = net.conv(y, side=side, stride=stride, then=then)
        if squeezed:
            gate = net.conv(net.pooled(y), squeezed, then="Relu")
            y = net.node("Mul", wide, net.conv(gate, wide, then="HardSigmoid"), y)
        y = net.conv(y, channels, then=None)
        x = net.node("Add", channels, x, y) if (stride, channels) == (1, net.channels[x]) else y
    return net.scores(net.conv(net.pooled(net.conv(x, 6 * net.channels[x])), head))


def _shufflenetv2(writer: Writer) -> str:
    net = _Net(writer, "Relu")
    x = net.max_pool(net.conv("input", 24, 3, 2), 3, 2)
    for half, blocks, side in ((58, 4, 28), (116, 8, 14), (232, 4, 7)):
        for number in range(blocks):
            if number:
                left, right = (
                    net.node("Slice", half, x, *np.array([[first], [first + half], [1]]))
                    for first in (0, half)
                )
            else:
                left, right = net.conv(net.conv(x, side=3, stride=2, then=None), half), x
            right = net.conv(net.conv(right, half), side=3, stride=1 if number else 2, then=None)
            x = net.concat(left, net.conv(right, half))
            x = net.node("Reshape", 0, x, np.array([-1, 2, half, side, side]))
            x = net.node("Transpose", 0, x, perm=[0, 2, 1, 3, 4])
            x = net.node("Reshape", 2 * half, x, np.array([-1, 2 * half, side, side]))
    return net.scores(net.pooled(net.conv(x, 1024)))


def _yolov5n(writer: Writer) -> list[str]:
    net = _Net(writer, "Silu")

    def c3(x: str, channels: int, blocks: int = 1, shortcut: bool = False) -> str:
        half = channels // 2
        y = net.conv(x, half)
        for _ in range(blocks):
            z = net.conv(net.conv(y, half), half, 3)
            y = net.node("Add", half, y, z) if shortcut else z
        return net.conv(net.concat(y, net.conv(x, half)), channels)

    x, levels = net.conv("input", 16, 6, 2), []
    for channels, blocks in ((32, 1), (64, 2), (128, 3), (256, 1)):
        x = c3(net.conv(x, channels, 3, 2), channels, blocks, shortcut=True)
        levels.append(x)
    pyramid = [net.conv(x, 128)]
    for _ in range(3):
        pyramid.append(net.max_pool(pyramid[-1], 5, 1))
    top = net.conv(net.conv(net.concat(*pyramid), 256), 128)
    middle = net.conv(c3(net.concat(net.doubled(top), levels[2]), 128), 64)
    small = c3(net.concat(net.doubled(middle), levels[1]), 64)
    medium = c3(net.concat(net.conv(small, 64, 3, 2), middle), 128)
    large = c3(net.concat(net.conv(medium, 128, 3, 2), top), 256)
    return [net.conv(x, 255, then=None) for x in (small, medium, large)]


def _tiny_yolov3(writer: Writer) -> list[str]:
    net, x = _Net(writer, "LeakyRelu"), "input"
    for channels in (16, 32, 64, 128, 256):
        skip = net.conv(x, channels, 3)
        x = net.max_pool(skip, 2, 2)
    x = net.conv(x, 512, 3)
    x = net.node("MaxPool", 512, x, kernel_shape=[2, 2], pads=[0, 0, 1, 1])
    x = net.conv(net.conv(x, 1024, 3), 256)
    fine = net.concat(net.doubled(net.conv(x, 128)), skip)
    return [net.conv(net.conv(y, n, 3), 255, then=None) for y, n in ((x, 512), (fine, 256))]


# Each with the side of its input.
_MODELS = {
    "MobileNetV1": (_mobilenetv1, 224),
    "MobileNetV3-Large": (lambda writer: _mobilenetv3(writer, _MOBILENETV3_LARGE, 1280), 224),
    "MobileNetV3-Small": (lambda writer: _mobilenetv3(writer, _MOBILENETV3_SMALL, 1024), 224),
    "ShuffleNetV2": (_shufflenetv2, 224),
    "YOLOv5n": (_yolov5n, 640),
    "Tiny YOLOv3": (_tiny_yolov3, 416),
}
TITLES = tuple(_MODELS)


def model(title: str, folder: Path) -> Path:
    return written(folder / f"{title.lower().replace(' ', '_')}.onnx", *_MODELS[title])
