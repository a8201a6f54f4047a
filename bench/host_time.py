"""The host's time for a frame at 8 bits, as a share of onnxruntime's for the whole network.

    python -m bench.host_time [resnet18] [yolov8n] [--folder DIR]

The host's time is `host_s` of `cnna bench NET frame.npy --backend csim --json`, and onnxruntime's
is that of a run on one thread. Both are medians. ResNet-18 gets a frame of its own size. YOLOv8n
has random weights and Ultralytics' tail, and goes from a 640x480 frame to boxes; its scores are
shifted so that about 100 boxes pass. Exits with 1 past a limit.
"""

from __future__ import annotations

import argparse
import json
import math
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from PIL import Image

import cnna
from bench import families, pretrained, streams
from bench.onnx_writer import Writer
from cnna.data import images
from cnna.network import Preprocessing
from cnna.vision import SCORE

FORMAT, CANDIDATES, RUNS, BENCHES, FRAMES = "q2.6", 100, 15, 7, 101
_SIDE, _BINS, _CLASSES, _STRIDES = 640, 16, 80, (8, 16, 32)


class Case(NamedTuple):
    model: Path
    net: cnna.Network
    frame: np.ndarray


def resnet18(folder: Path) -> Case:
    model, photos = pretrained.resnet18(folder), _photos()
    net = cnna.export(model, photos[1:], FORMAT, preprocessing="keras-torch")
    return Case(model, net, np.asarray(images.read_image(photos[0])))


def yolov8n(folder: Path) -> Case:
    frames = [
        np.asarray(images.read_image(it).resize((640, 480), Image.BICUBIC)) for it in _photos()
    ]
    heads, model = families.yolov8n(folder), folder / "yolov8n_boxes.onnx"
    steps = Preprocessing.for_input((3, _SIDE, _SIDE), letterbox="centre")
    x = steps.normalize(images.fit_image(Image.fromarray(frames[0]), steps, "the frame")[None])
    maps = _session(heads).run(None, {"input": x})
    best = np.sort(np.concatenate([y[0, 4 * _BINS :].max(axis=0).ravel() for y in maps]))
    shift = math.log(SCORE / (1 - SCORE)) - best[-CANDIDATES - 1]
    onnx.save(_with_tail(onnx.load(heads), shift), model)
    return Case(
        model, cnna.export(model, np.stack(frames[:2]), FORMAT, detector="yolov8"), frames[0]
    )


CASES = {"resnet18": (resnet18, 0.01), "yolov8n": (yolov8n, 0.03)}


def _photos() -> list[Path]:
    return sorted(pretrained.PHOTOS.glob("*.jpg"))[::25]


def _with_tail(model: onnx.ModelProto, shift: float) -> onnx.ModelProto:
    """What Ultralytics exports after the heads. `shift` is added to the classes' biases."""
    net = Writer()
    net.graph = graph = model.graph
    makers = {node.output[0]: node for node in graph.node}
    biases = [makers[makers[head.name].input[1]].input[2] for head in graph.output]
    for bias in (it for it in graph.initializer if it.name in biases):
        shifted = numpy_helper.to_array(bias) + np.float32(shift)
        bias.CopyFrom(numpy_helper.from_array(shifted, bias.name))

    def node(op: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        return net.node(op, f"tail.{op.lower()}{len(graph.node)}", *inputs, **attributes)

    def channels(x: str, first: int, stop: int) -> str:
        return node("Slice", x, *np.array([[first], [stop], [1]]))

    cells = [(x + 0.5, y + 0.5, s) for s in _STRIDES for y, x in np.ndindex(_SIDE // s, _SIDE // s)]
    centres, strides = np.split(np.array(cells).T[None], [2], axis=1)
    flat = np.array([0, 4 * _BINS + _CLASSES, -1])
    joined = node("Concat", *(node("Reshape", head.name, flat) for head in graph.output), axis=2)
    bins = node("Reshape", channels(joined, 0, 4 * _BINS), np.array([0, 4, _BINS, -1]))
    shares = node("Softmax", node("Transpose", bins, perm=[0, 2, 1, 3]), axis=1)
    means = node("Conv", shares, np.arange(float(_BINS)).reshape(1, _BINS, 1, 1))
    distances = node("Reshape", means, np.array([0, 4, -1]))
    first = node("Sub", centres, channels(distances, 0, 2))
    last = node("Add", centres, channels(distances, 2, 4))
    middle = node("Div", node("Add", first, last), np.array(2.0))
    boxes = node("Mul", node("Concat", middle, node("Sub", last, first), axis=1), strides)
    scores = node("Sigmoid", channels(joined, 4 * _BINS, 4 * _BINS + _CLASSES))
    output = node("Concat", boxes, scores, axis=1)
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None))
    return onnx.shape_inference.infer_shapes(model)


def _session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(model), options)


def float_seconds(case: Case) -> float:
    """Of CPU time, which other programs cannot stretch."""
    session, times = _session(case.model), []
    x = np.random.default_rng(0).random((1, *case.net.graph.inputs[0].shape), np.float32)
    for _ in range(RUNS):
        started = time.thread_time()
        session.run(None, {"input": x})
        times.append(time.thread_time() - started)
    return statistics.median(times)


def host_seconds(case: Case) -> float:
    with tempfile.TemporaryDirectory() as folder:
        net, frame = Path(folder, "net.cnna"), Path(folder, "frame.npy")
        case.net.save(net)
        np.save(frame, case.frame)
        command = [sys.executable, "-m", "cnna", "bench", net, frame, "--backend", "csim", "--json"]
        reports = [subprocess.check_output(list(map(str, command))) for _ in range(BENCHES)]
    return statistics.median(float(json.loads(report)["host_s"]) for report in reports)


def seconds_beside_stand_in(net: cnna.Network, board: str) -> float:
    """The median CPU time of `predict` for a frame of the network's size, with an instant core."""
    assert net.preprocessing
    shape, times = (*net.preprocessing.size, net.preprocessing.depth), []
    with cnna.Accelerator(backend="csim", board=board) as accelerator, warnings.catch_warnings():
        warnings.simplefilter("ignore", cnna.RunWarning)  # the frames are noise
        accelerator.load(net)
        with streams.StandIn().in_place():
            for frame in streams.camera(FRAMES, shape):
                started = time.thread_time()
                accelerator.predict(frame)
                times.append(time.thread_time() - started)
    return statistics.median(times)


def processor() -> str:
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return named[1].strip()
    return platform.processor() or platform.machine()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=" or ".join(CASES))
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE, help="for the ONNX files")
    args = parser.parse_args()
    if unknown := set(args.networks) - set(CASES):
        parser.error(f"there is no {min(unknown)}. Choose from {', '.join(CASES)}.")
    print("| network | frame | host, csim | onnxruntime, one thread | share | limit |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    failed = False
    for name in args.networks or CASES:
        make, limit = CASES[name]
        case = make(args.folder)
        host, whole = host_seconds(case), float_seconds(case)
        rows, columns = case.frame.shape[:2]
        print(
            f"| {name} | {columns}x{rows} | {host * 1e3:.2f} ms | {whole * 1e3:.1f} ms "
            f"| {host / whole:.2%} | {limit:.0%} |",
            flush=True,
        )
        failed |= host > limit * whole
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
