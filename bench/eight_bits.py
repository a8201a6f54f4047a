"""cnna at q2.6 beside onnxruntime's `quantize_static`, from the same calibration samples.

    python -m bench.eight_bits [NAME...]

Figures are the dB of the worst output against float, on the reference. The ResNets and YOLOX-nano
are calibrated on 50 photos and tried on 100 others. Each float32 ONNX model of the shared data is
calibrated and tried on its own samples, and then calibrated on half and tried on the other half.
onnxruntime gets per-channel weights and uint8 maps. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

import cnna
from bench import pretrained
from cnna.quantize import ExportWarning
from cnna.quantize.quality import signal_to_noise

DATA = pretrained.PHOTOS.parent
LEFT_OUT = ("nms_inside", "segmentation_argmax")  # their outputs are no real numbers
LEAST_DB = {"yolox_nano, photos": 16, "silu_channel_spread": 18, "resnet18, photos": 33}
MOST_BEHIND_DB, LEAST_KEPT_SCORES, LEAST_AGREEMENT = 1, 0.9, 0.98
_PER_AXIS_OPSET = 13


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    calibration: np.ndarray
    tried: np.ndarray
    classes: np.ndarray | None = None  # of the samples tried


class Accuracy(NamedTuple):
    """`decibels` and `kept` are cnna's and onnxruntime's; `right` is float's and cnna's top-1."""

    decibels: Sequence[float]
    kept: Sequence[float]
    right: Sequence[float]


def photo_cases(folder: Path) -> dict[str, Case]:
    photos, classes = pretrained.photos()
    calibration, others = photos[:200:4], np.delete(np.arange(len(photos)), np.s_[:200:4])[:100]
    tried, models = photos[others], pretrained.MODELS
    found = {
        name: Case(f"{name}, photos", models[name](folder), calibration, tried, classes[others])
        for name in ("resnet18", "resnet50")
    }
    yolox = DATA / "modern/yolox_nano/model.onnx"
    return found | {"yolox_nano": Case("yolox_nano, photos", yolox, calibration, tried)}


def cases(folder: Path) -> Iterator[Case]:
    yield from photo_cases(folder).values()
    for model in sorted(DATA.glob("*/*/model.onnx")):
        name = model.parent.name
        weights = onnx.load(model, load_external_data=False).graph.initializer
        is_half = any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in weights)
        if not (is_half or name in LEFT_OUT or model.parent.parent.name == "quantized"):
            x = np.load(model.parent / "x.npy")
            yield Case(name, model, x, x)
            yield Case(f"{name}, halves", model, *np.array_split(x, 2))


def runtime_outputs(model: Path, x: np.ndarray) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # no 16-bit partial sums
    session = onnxruntime.InferenceSession(str(model), options)
    results = [session.run(None, feed) for feed in _Feeds(model, x).feeds]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def peer_outputs(case: Case) -> list[np.ndarray]:
    model = onnx.load(case.model)
    if next(it.version for it in model.opset_import if not it.domain) < _PER_AXIS_OPSET:
        model = onnx.version_converter.convert_version(model, _PER_AXIS_OPSET)
        model.ir_version = max(model.ir_version, 7)
    constants = {tensor.name for tensor in model.graph.initializer}
    for port in [port for port in model.graph.input if port.name in constants]:
        model.graph.input.remove(port)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quant_pre_process(source, source, skip_symbolic_shape=True)
        _flatten_biases(source)
        quantization.quantize_static(
            source,
            target,
            _Feeds(source, case.calibration),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return runtime_outputs(target, case.tried)


def _flatten_biases(path: Path) -> None:
    """With per-channel weights, `quantize_static` fails on a Gemm whose bias is a row."""
    model = onnx.load(path)
    biases = {
        name for node in model.graph.node if node.op_type == "Gemm" for name in node.input[2:]
    }
    for tensor in model.graph.initializer:
        if tensor.name in biases:
            del tensor.dims[:-1]
    del model.graph.value_info[:]
    onnx.save(model, path)


class _Feeds(quantization.CalibrationDataReader):
    def __init__(self, model: Path, x: np.ndarray) -> None:
        (port,) = onnxruntime.InferenceSession(str(model)).get_inputs()
        kind = np.uint8 if "uint8" in port.type else np.float32
        self.feeds = [{port.name: sample[None].astype(kind)} for sample in x]

    def get_next(self) -> dict[str, np.ndarray] | None:
        return self.feeds.pop() if self.feeds else None


def our_outputs(case: Case, fmt: str = "q2.6", weight_bits: int | None = None) -> list[np.ndarray]:
    ours = cnna.export(case.model, case.calibration, fmt, weight_bits=weight_bits).predict(
        case.tried
    )
    return ours if isinstance(ours, list) else [ours]


def both_outputs(case: Case) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """cnna's and onnxruntime's, at 8 bits."""
    return our_outputs(case), peer_outputs(case)


def worst_db(answers: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> float:
    return min(signal_to_noise(a, b.reshape(a.shape)) for a, b in zip(answers, found, strict=True))


def kept_scores(exact: np.ndarray, found: np.ndarray) -> float:
    """The share of YOLOX's scores over 0.3 that stay over 0.2."""
    before, after = (y[..., 4:5] * y[..., 5:] for y in (exact, found))
    return float(np.mean(after[before > 0.3] > 0.2))


def accuracy(case: Case) -> Accuracy:
    """Of one of `photo_cases`. A classifier keeps an answer if its best class is float's."""
    answers, results = runtime_outputs(case.model, case.tried), both_outputs(case)
    decibels = [worst_db(answers, found) for found in results]
    if case.classes is None:
        return Accuracy(decibels, [kept_scores(answers[0], found[0]) for found in results], [])
    exact, ours, peer = (outputs[0].argmax(axis=1) for outputs in (answers, *results))
    kept = [float(np.mean(best == exact)) for best in (ours, peer)]
    right = [float(np.mean(best == case.classes)) for best in (exact, ours)]
    return Accuracy(decibels, kept, right)


def narrow_agreement(case: Case) -> float:
    """The share of all other photos on which Q2.14 with 8-bit weights gives float's top-1."""
    others = np.delete(pretrained.photos()[0], np.s_[:200:4], axis=0)
    (ours,) = our_outputs(Case(case.name, case.model, case.calibration, others), "q2.14", 8)
    (exact,) = runtime_outputs(case.model, others)
    share = float(np.mean(ours.argmax(axis=1) == exact.argmax(axis=1)))
    print(f"  q2.14, 8-bit weights: {signal_to_noise(exact, ours):.1f} dB", end="")
    print(f", and float's top-1 on {share:.1%} of {len(others)} photos")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE)
    args = parser.parse_args()
    warnings.simplefilter("ignore", ExportWarning)
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    print("| model | cnna, dB | onnxruntime, dB |\n| --- | ---: | ---: |")
    leads, met = [], []
    for case in cases(args.folder):
        if args.names and case.name.split(",")[0] not in args.names:
            continue
        answers = runtime_outputs(case.model, case.tried)
        results = both_outputs(case)
        ours, peer = (worst_db(answers, found) for found in results)
        print(f"| {case.name} | {ours:.1f} | {peer:.1f} |", flush=True)
        leads.append(ours - peer)
        met.append(ours >= max(peer - MOST_BEHIND_DB, LEAST_DB.get(case.name, -np.inf)))
        if case.name == "yolox_nano, photos":
            kept = [kept_scores(answers[0], found[0]) for found in results]
            print(f"  scores over 0.3 that stay over 0.2: {kept[0]:.1%} and {kept[1]:.1%}")
            met.append(kept[0] >= LEAST_KEPT_SCORES)
        if case.name == "resnet18, photos":
            met.append(narrow_agreement(case) >= LEAST_AGREEMENT)
    ahead = sum(lead > 0 for lead in leads)
    print(f"cnna is ahead in {ahead} of {len(leads)}, and its least lead is {min(leads):.1f} dB.")
    return int(not all(met) or 2 * ahead <= len(leads))


if __name__ == "__main__":
    sys.exit(main())
