"""A detector, a mobile network and a segmenter at full size, with seeded random weights."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bench.onnx_writer import Writer, window, written
from bench.pretrained import CACHE

# For each stage: kernel side, stride, channels and blocks.
_EFFICIENTNET_B0 = (
    (3, 1, 16, 1),
    (3, 2, 24, 2),
    (5, 2, 40, 2),
    (3, 2, 80, 3),
    (5, 1, 112, 3),
    (5, 2, 192, 4),
    (3, 1, 320, 1),
)
_SILU_GAIN = 2.4  # keeps the values' size from layer to layer


def efficientnet_b0(folder: Path = CACHE) -> Path:
    return written(folder / "efficientnet_b0.onnx", _efficientnet_b0)


def yolov8n(folder: Path = CACHE) -> Path:
    """At 640x640, up to its raw heads."""
    return written(folder / "yolov8n.onnx", lambda net: _Yolo(net).heads(), 640)


def unet(folder: Path = CACHE) -> Path:
    """At 256x256, with four levels of 32 to 256 channels above its bottom."""
    return written(folder / "unet.onnx", _unet, 256)


MODELS = {model.__name__: model for model in (efficientnet_b0, yolov8n, unet)}


def _silu(net: Writer, name: str, x: str, *shape: int, **options: int) -> str:
    x = net.conv(name, x, *net.random(*shape, gain=_SILU_GAIN), **options)
    return net.node("Mul", f"{name}.silu", x, net.node("Sigmoid", f"{name}.sigmoid", x))


def _efficientnet_b0(net: Writer) -> str:
    x, before = _silu(net, "stem", "input", 32, 3, 3, 3, stride=2), 32
    for stage, (side, first_stride, channels, count) in enumerate(_EFFICIENTNET_B0, 1):
        for number in range(count):
            name, wide = f"block{stage}_{number + 1}", before * (6 if stage > 1 else 1)
            y = _silu(net, f"{name}.expand", x, wide, before, 1, 1) if stage > 1 else x
            stride = 1 if number else first_stride
            y = _silu(net, f"{name}.depthwise", y, wide, 1, side, side, stride=stride, group=wide)
            gate = net.node("GlobalAveragePool", f"{name}.squeeze", y)
            gate = _silu(net, f"{name}.reduce", gate, before // 4, wide, 1, 1)
            gate = net.conv(f"{name}.excite", gate, *net.random(wide, before // 4, 1, 1))
            y = net.node("Mul", f"{name}.gated", net.node("Sigmoid", f"{name}.gate", gate), y)
            y = net.conv(f"{name}.project", y, *net.random(channels, wide, 1, 1))
            x, before = net.node("Add", f"{name}.add", x, y) if number else y, channels
    x = net.pooled(_silu(net, "head", x, 1280, before, 1, 1))
    return net.node("Gemm", "classifier", x, *net.random(1000, 1280), transB=1)


class _Yolo:
    def __init__(self, net: Writer) -> None:
        self._net, self._channels = net, {"input": 3}

    def heads(self) -> list[str]:
        x, levels = self._conv("input", 16, 3, 2), []
        for channels, blocks in ((32, 1), (64, 2), (128, 2), (256, 1)):
            x = self._c2f(self._conv(x, channels, 3, 2), channels, blocks, shortcut=True)
            levels.append(x)
        pyramid = [self._conv(x, 128)]
        for _ in range(3):
            pyramid.append(self._node("MaxPool", 128, pyramid[-1], **window(5, 1, 2)))
        top = self._conv(self._concat(*pyramid), 256)
        middle = self._c2f(self._concat(self._doubled(top), levels[2]), 128)
        small = self._c2f(self._concat(self._doubled(middle), levels[1]), 64)
        medium = self._c2f(self._concat(self._conv(small, 64, 3, 2), middle), 128)
        large = self._c2f(self._concat(self._conv(medium, 128, 3, 2), top), 256)
        return [self._concat(self._head(x, 64), self._head(x, 80)) for x in (small, medium, large)]

    def _head(self, x: str, channels: int) -> str:
        x = self._conv(self._conv(x, channels, 3), channels, 3)
        return self._node("Conv", channels, x, *self._net.random(channels, channels, 1, 1))

    def _c2f(self, x: str, channels: int, blocks: int = 1, shortcut: bool = False) -> str:
        x, half = self._conv(x, channels), channels // 2
        parts = [
            self._node("Slice", half, x, *np.array([[first], [first + half], [1]]))
            for first in (0, half)
        ]
        for _ in range(blocks):
            y = self._conv(self._conv(parts[-1], half, 3), half, 3)
            parts.append(self._node("Add", half, parts[-1], y) if shortcut else y)
        return self._conv(self._concat(*parts), channels)

    def _doubled(self, x: str) -> str:
        scales = np.array([1.0, 1, 2, 2])
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self._node("Resize", self._channels[x], x, "", scales, **options)

    def _concat(self, *parts: str) -> str:
        return self._node("Concat", sum(self._channels[x] for x in parts), *parts, axis=1)

    def _conv(self, x: str, channels: int, side: int = 1, stride: int = 1) -> str:
        name, shape = f"conv{len(self._channels)}", (channels, self._channels[x], side, side)
        y = _silu(self._net, name, x, *shape, stride=stride)
        self._channels[y] = channels
        return y

    def _node(self, op: str, channels: int, *inputs: str | np.ndarray, **attributes: object) -> str:
        y = self._net.node(op, f"{op.lower()}{len(self._channels)}", *inputs, **attributes)
        self._channels[y] = channels
        return y


def _unet(net: Writer) -> str:
    def twice(name: str, x: str, before: int, channels: int) -> str:
        for number, depth in enumerate((before, channels), 1):
            x = net.conv(f"{name}.conv{number}", x, *net.random(channels, depth, 3, 3))
            x = net.node("Relu", f"{name}.relu{number}", x)
        return x

    x, before, skips = "input", 3, {}
    for channels in (32, 64, 128, 256):
        skips[channels], before = twice(f"down{channels}", x, before, channels), channels
        x = net.node("MaxPool", f"pool{channels}", skips[channels], **window(2, 2, 0))
    x = twice("bottom", x, before, 2 * before)
    for channels, skip in reversed(skips.items()):
        weights, bias = net.random(channels, 2 * channels, 2, 2, gain=4)
        name = f"up{channels}"
        x = net.node("ConvTranspose", name, x, weights.swapaxes(0, 1), bias, **window(2, 2, 0))
        x = twice(name, net.node("Concat", f"{name}.join", skip, x, axis=1), 2 * channels, channels)
    return net.conv("mask", x, *net.random(2, 32, 1, 1))
