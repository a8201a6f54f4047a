"""The full-size models and the photos that the benchmarks use.

Each model function writes an ONNX file, in the form that PyTorch's exporter gives, unless the
folder has it already. `python -m bench.pretrained [FOLDER]` writes them all.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

from bench.onnx_writer import Writer, window, written
from cnna.data import read_data
from cnna.network import Preprocessing

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / "build" / "models"
PHOTOS = ROOT.parent / "shared" / "data" / "photos"
# The photos are cropped to 224x224 already.
PREPROCESSING = Preprocessing.for_input((3, 224, 224), "torchvision", resize=224)


def photos() -> tuple[np.ndarray, np.ndarray]:
    """All photos as the models take them, and the ImageNet class of each."""
    data = read_data(PHOTOS, {"input": PREPROCESSING.shape}, preprocessing=PREPROCESSING)
    return data.array(), np.array([int(Path(name).name[:3]) for name in data.names or ()])


def float_scores(model: Path, x: np.ndarray) -> np.ndarray:
    """What onnxruntime answers."""
    import onnxruntime

    session = onnxruntime.InferenceSession(str(model))
    return np.concatenate([session.run(None, {"input": sample[None]})[0] for sample in x])


def vgg16(folder: Path = CACHE) -> Path:
    """With seeded random weights."""
    return written(folder / "vgg16.onnx", _vgg16)


def mobilenetv2(folder: Path = CACHE) -> Path:
    """With seeded random weights."""
    return written(folder / "mobilenetv2.onnx", _mobilenetv2)


def resnet18(folder: Path = CACHE) -> Path:
    """timm/resnet18.a1_in1k (Apache-2.0), from the Hugging Face hub."""
    return written(folder / "resnet18.onnx", lambda net: _resnet(net, "timm/resnet18.a1_in1k"))


def resnet50(folder: Path = CACHE) -> Path:
    """timm/resnet50.a1_in1k (Apache-2.0), from the Hugging Face hub."""
    return written(folder / "resnet50.onnx", lambda net: _resnet(net, "timm/resnet50.a1_in1k"))


MODELS = {model.__name__: model for model in (vgg16, resnet18, resnet50, mobilenetv2)}


def _vgg16(net: Writer) -> str:
    x, before = "input", 3
    for block, (count, channels) in enumerate(((2, 64), (2, 128), (3, 256), (3, 512), (3, 512)), 1):
        for name in (f"conv{block}_{number + 1}" for number in range(count)):
            x = net.node(
                "Relu", f"{name}.relu", net.conv(name, x, *net.random(channels, before, 3, 3))
            )
            before = channels
        x = net.node("MaxPool", f"pool{block}", x, **window(2, 2, 0))
    x = net.node("AveragePool", "avgpool", x, **window(1, 1, 0))
    x = net.node("Flatten", "flatten", x)
    for name, inputs in (("fc6", 512 * 7 * 7), ("fc7", 4096)):
        x = net.node("Gemm", name, x, *net.random(4096, inputs), transB=1)
        x = net.node("Relu", f"{name}.relu", x)
    return net.node("Gemm", "fc8", x, *net.random(1000, 4096), transB=1)


def _mobilenetv2(net: Writer) -> str:
    def capped(name: str, x: str, *shape: int, **options: int) -> str:
        x = net.conv(name, x, *net.random(*shape), **options)
        return net.node("Clip", f"{name}.relu6", x, np.array(0.0), np.array(6.0))

    x, before = capped("stem", "input", 32, 3, 3, 3, stride=2), 32
    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for stage, (channels, count, stride) in enumerate(stages, 1):
        for number in range(count):
            name, wide = f"block{stage}_{number + 1}", before * (6 if stage > 1 else 1)
            y = capped(f"{name}.expand", x, wide, before, 1, 1) if stage > 1 else x
            y = capped(
                f"{name}.depthwise", y, wide, 1, 3, 3, stride=1 if number else stride, group=wide
            )
            y = net.conv(f"{name}.project", y, *net.random(channels, wide, 1, 1, gain=1))
            x, before = net.node("Add", f"{name}.add", x, y) if number else y, channels
    x = net.pooled(capped("head", x, 1280, before, 1, 1))
    return net.node("Gemm", "classifier", x, *net.random(1000, 1280), transB=1)


def _resnet(net: Writer, repository: str) -> str:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(repository, "model.safetensors"))

    def normalized(conv: str, norm: str, x: str, stride: int) -> str:
        x = net.conv(conv, x, weights[f"{conv}.weight"], stride=stride)
        parts = ("weight", "bias", "running_mean", "running_var")
        return net.node("BatchNormalization", norm, x, *(weights[f"{norm}.{p}"] for p in parts))

    x = net.node("Relu", "relu", normalized("conv1", "bn1", "input", 2))
    x = net.node("MaxPool", "maxpool", x, **window(3, 2, 1))
    depth = 3 if "layer1.0.conv3.weight" in weights else 2
    for block in sorted({key[: len("layer1.0")] for key in weights if key.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        y = x
        for n in range(1, depth + 1):
            y = normalized(f"{block}.conv{n}", f"{block}.bn{n}", y, stride if n == depth - 1 else 1)
            y = net.node("Relu", f"{block}.relu{n}", y) if n < depth else y
        if f"{block}.downsample.0.weight" in weights:
            x = normalized(f"{block}.downsample.0", f"{block}.downsample.1", x, stride)
        x = net.node("Relu", f"{block}.relu", net.node("Add", f"{block}.add", y, x))
    return net.node("Gemm", "fc", net.pooled(x), weights["fc.weight"], weights["fc.bias"], transB=1)


if __name__ == "__main__":
    for write in MODELS.values():
        print(write(Path(sys.argv[1]) if sys.argv[1:] else CACHE))
