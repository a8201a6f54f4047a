"""Exports and runs of the full-size networks, which take minutes and so are kept in the cache."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx

import cnna
from bench import families, paging, pretrained
from cnna.data.images import fit_image, read_image
from cnna.hardware.boards import DEFAULT_BOARD
from cnna.network import Network, Preprocessing
from cnna.ops import Conv
from cnna.runtime.counters import Counters
from cnna.runtime.devices import csim, verilated
from cnna.toolchain import cache
from cnna.workers.edition import cnna_edition

# The networks of docs/performance.md, with their titles.
NETWORKS = {
    "vgg16": "VGG16",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "efficientnet_b0": "EfficientNet-B0",
    "yolov8n": "YOLOv8n",
}
FORMATS = {16: "q2.14", 8: "q2.6"}
CALIBRATION_PHOTOS = slice(0, None, 25)
_PHOTOS = 200
_MODELS = pretrained.MODELS | families.MODELS
_SIMULATORS = {"csim": csim.library, "rtl": verilated.library}


def steps_for(shape: tuple[int, ...]) -> Preprocessing:
    """ImageNet's mean and deviation, and no crop: a frame of the network's size stays whole."""
    return Preprocessing.for_input(shape, "keras-torch", interpolation="bilinear")


def frames(shape: tuple[int, ...], which: slice) -> np.ndarray:
    """The pixels of some of the photos, or else noise: no cycle depends on the data."""
    steps = Preprocessing.for_input(shape, "torchvision")
    if not pretrained.PHOTOS.exists():
        size = (len(range(_PHOTOS)[which]), *steps.size, steps.depth)
        return np.random.default_rng(which.start).integers(0, 256, size, np.uint8)
    paths = sorted(pretrained.PHOTOS.rglob("*.jpg"))[which]
    return np.stack([fit_image(read_image(path), steps, path) for path in paths])


def images(shape: tuple[int, ...], which: slice) -> np.ndarray:
    return steps_for(shape).normalize(frames(shape, which))


def export(path: Path, fmt: str, **widths: Any) -> Network:
    shape = _input_shape(path)
    net = cnna.export(path, images(shape, CALIBRATION_PHOTOS), fmt, **widths)
    return replace(net, preprocessing=steps_for(shape))


def exported_file(model: str, fmt: str, folder: Path, **widths: Any) -> Path:
    """It is exported again after any change to cnna's sources, the model or the photos."""
    path = _MODELS[model](folder)
    calibration = images(_input_shape(path), CALIBRATION_PHOTOS)
    key = [cnna_edition(), fmt, repr(sorted(widths.items()))]

    def save(entry: Path) -> None:
        export(path, fmt, **widths).save(entry / "net.cnna")

    entry = cache.built("exports", [*key, path.read_bytes(), calibration.tobytes()], save)
    return entry / "net.cnna"


@lru_cache(1)
def exported(model: str, fmt: str, folder: Path, **widths: Any) -> Network:
    return cnna.load(exported_file(model, fmt, folder, **widths))


def kept(key: Iterable[str | bytes], measure: Callable[[], Any]) -> Any:
    """What `measure` returns, as JSON reads it back. It is called only for a new key."""

    def write(entry: Path) -> None:
        (entry / "run.json").write_text(json.dumps(measure()))

    return json.loads((cache.built("runs", key, write) / "run.json").read_text())


def kept_for_these_sources(key: Iterable[str | bytes], measure: Callable[[], Any]) -> Any:
    """As `kept`, for a result that any change to cnna may change."""
    return kept([cnna_edition(), *key], measure)


def run(
    net: Network,
    backend: str,
    board: str = DEFAULT_BOARD,
    batch: int = 1,
    pool_mib: float | None = None,
    **overrides: float,
) -> dict[str, Any]:
    """The report of one batch of frames, and whether the answers were `exact`. With paging it also
    has `latencies_s`, by the rate at which the host copies.

    It runs again after any change to the simulator, the configuration, the instructions, the
    weights or the reference's answer.
    """
    shape, which = net.graph.shape(net.graph.inputs[0].tensor), slice(1, 1 + batch)
    x = (frames if net.preprocessing else images)(shape, which)
    expected = _outputs(net.predict(images(shape, which)))
    with cnna.Accelerator(backend=backend, board=board, overrides=overrides) as accelerator:
        accelerator.load(net, batch=batch, pool_mib=pool_mib)
        program = accelerator._loaded.placement.driver.program
        program = program.on_frames or program

        def measure() -> dict[str, Any]:
            with mock.patch.object(Counters, "add", autospec=True, side_effect=Counters.add) as add:
                found = _outputs(accelerator.predict(x))
            exact = all(np.array_equal(*pair) for pair in zip(found, expected, strict=True))
            starts = [call.args[-1] for call in add.call_args_list]
            return {**accelerator.report.as_dict(), "exact": exact, "start_cycles": starts}

        simulator = _SIMULATORS[backend](program.config).parent.name
        key: list[str | bytes] = [backend, simulator, repr(program.config)]
        key += [stage.code.tobytes() for stage in program.runs]
        key += [layer.weights.tobytes() for layer in net.graph.layers if isinstance(layer, Conv)]
        key += [output.tobytes() for output in expected]
        report = kept(key, measure)
    if report["paging"]:
        report["latencies_s"] = paging.latencies(program, report["start_cycles"])
    return report


@lru_cache
def _input_shape(path: Path) -> tuple[int, ...]:
    dimensions = onnx.load(path).graph.input[0].type.tensor_type.shape.dim
    return tuple(each.dim_value for each in dimensions[1:])


def _outputs(y: Any) -> list[np.ndarray]:
    return y if isinstance(y, list) else [y]
