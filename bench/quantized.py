"""ResNet-18 as onnxruntime's `quantize_static` writes it, exported with no calibration.

    python -m bench.quantized [FORM...] [--backend ref|csim|rtl] [--board NAME] [--photos N]

Exits with 1 unless each form agrees with onnxruntime to 20 dB on photos that it was not calibrated
on, has 99% of its multiply-accumulates in the core, and in a simulator is exact on the first photo.
"""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import cnna
from bench import pretrained
from cnna.hardware.boards import DEFAULT_BOARD
from cnna.importers.from_onnx import runtimes
from cnna.quantize.quality import signal_to_noise

# The arguments of `quantize_static`. A form whose name ends in "unfolded" keeps its batch norms.
_QOPERATOR = {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8}
FORMS = {
    "qdq": {"per_channel": True},
    "qoperator": {"per_channel": True, **_QOPERATOR},
    "qdq-unfolded": {},
    "qoperator-unfolded": _QOPERATOR,
}
LEAST_DB, LEAST_SHARE = 20, 0.99
CALIBRATION_PHOTOS = slice(0, None, 10)


class _Feeds(quantization.CalibrationDataReader):
    def __init__(self, x: np.ndarray) -> None:
        self._feeds = ({"input": sample[None]} for sample in x)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantized(form: str, folder: Path, x: np.ndarray) -> Path:
    """Its file, which is written unless the folder has it already."""
    target, source = folder / f"resnet18.{form}.onnx", pretrained.resnet18(folder)
    if not target.exists():
        with tempfile.TemporaryDirectory() as scratch:
            if not form.endswith("unfolded"):
                folded = Path(scratch, "folded.onnx")
                quantization.quant_pre_process(source, folded, skip_symbolic_shape=True)
                source = folded
            quantization.quantize_static(source, target, _Feeds(x), **FORMS[form])
    return target


def answers(model: Path, x: np.ndarray) -> np.ndarray:
    """What onnxruntime gives on any processor."""
    session = runtimes.in_onnxruntime(runtimes.rewritten(onnx.load(model)))
    return np.concatenate([session({"input": sample[None]})[0] for sample in x])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=list(FORMS), metavar="FORM")
    parser.add_argument("--backend", default="rtl", choices=["ref", "csim", "rtl"])
    parser.add_argument("--board", default=DEFAULT_BOARD)
    parser.add_argument("--photos", type=int, default=16)
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE)
    args = parser.parse_args()
    logging.disable(logging.WARNING)  # onnxruntime's advice on each form

    photos = pretrained.photos()[0]
    x = np.delete(photos, CALIBRATION_PHOTOS, axis=0)[: args.photos]
    floats = pretrained.float_scores(pretrained.resnet18(args.folder), x)
    print(
        "| form | format | cnna against the file, dB | the file against float, dB "
        f"| cnna against float, dB | MACs in the core | exact, {args.backend} |"
    )
    print("| --- | --- | ---: | ---: | ---: | ---: | --- |")
    failed = False
    for form in args.forms:
        model = quantized(form, args.folder, photos[CALIBRATION_PHOTOS])
        net, theirs = cnna.export(model), answers(model, x)
        ours = net.predict(x)
        with cnna.Accelerator(backend=args.backend, board=args.board) as accelerator:
            accelerator.load(net)
            exact = np.array_equal(accelerator.predict(x[:1]), ours[:1])
            on_host = sum(it.macs for it in accelerator.report.layers if it.on == "host")
        share, snr = 1 - on_host / net.graph.total_macs, signal_to_noise(theirs, ours)
        verdict = "-" if args.backend == "ref" else "yes" if exact else "NO"
        print(
            f"| {form} | {net.graph.format} | {snr:.1f} | {signal_to_noise(floats, theirs):.1f} "
            f"| {signal_to_noise(floats, ours):.1f} | {share:.1%} | {verdict} |",
            flush=True,
        )
        failed |= snr < LEAST_DB or share < LEAST_SHARE or not exact
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
