"""Import a model, quantize it and write a .cnna file."""

from __future__ import annotations

import argparse
import re
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from cnna.cli import text
from cnna.network import preprocessing
from cnna.network.detector import FAMILIES
from cnna.report.quality import Quality


@dataclass(frozen=True)
class Exported:
    """`provenance` is the file's own, whose keys depend on the importer."""

    provenance: dict[str, Any]
    quality: Quality
    output: str
    format: str
    macs: int

    def as_dict(self) -> dict[str, Any]:
        own = asdict(self)
        return own.pop("provenance") | own.pop("quality") | own


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--detector",
        metavar="KIND",
        help=f"how to decode boxes: {', '.join(FAMILIES)}; pictures are then letterboxed or "
        "stretched, as that family was trained",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """What `cnna train` takes too."""
    add = parser.add_argument
    add(
        "model", metavar="MODEL", help="a .onnx, .tflite, .keras or .h5 file, or one like zoo:vgg16"
    )
    add("-o", "--output", metavar="NET.cnna", required=True, help="the file to write")
    add(
        "--calib",
        metavar="DATA",
        action="append",
        help="typical inputs: a .npy, a .npz, or a folder of images or IDX files; repeatable",
    )
    add("--format", help="the fixed-point format (default: q2.14, or a quantized model's own)")
    add("--weight-bits", metavar="N", type=int, help="narrower weights, such as 8 or 4 bits")
    add("--dense-bits", metavar="N", type=int, help="the same for the dense layers alone")
    add(
        "--first-core",
        action="store_true",
        help="keep to what an overlay of the first release runs: no zero points or wide results",
    )
    add("--weights", metavar="FILE", help="a Keras file of weights for a built-in model")
    add(
        "--random-weights",
        action="store_true",
        help="give a built-in model random weights, to time it",
    )
    add(
        "--input-shape",
        metavar="SHAPE",
        action="append",
        help="the shape of an input whose sizes the model leaves open, such as 3x224x224; give it "
        "once for each input",
    )
    add(
        "--outputs",
        metavar="TENSOR",
        nargs="+",
        action="extend",
        help="end the model at these ONNX or TFLite tensors, or Keras layers",
    )
    add("--labels", metavar="FILE", help="class names in the model's order: text, CSV or JSON")

    add = parser.add_argument_group(
        "images",
        "How an image becomes an input: resize, crop the centre to the model's size, then "
        "(pixel * scale - mean) / std. The .cnna file keeps these steps.",
    ).add_argument
    add("--preprocess", metavar="PRESET", help=f"a preset: {', '.join(preprocessing.PRESETS)}")
    add(
        "--resize",
        metavar="SIZE",
        type=_sides,
        help="resize the shorter side to SIZE, or both to ROWSxCOLUMNS",
    )
    add(
        "--interpolation",
        metavar="KIND",
        help=f"how to resize: {', '.join(preprocessing.INTERPOLATIONS)}",
    )
    add(
        "--channels",
        metavar="ORDER",
        help=f"the model's colours: {', '.join(preprocessing.CHANNEL_ORDERS)}",
    )
    add("--layout", help="hwc or chw, where the input's shape does not tell")
    add("--scale", type=_number, help="a factor on pixels of 0 to 255, such as 1/255")
    add("--mean", type=_numbers, nargs="+", help="what to subtract: one value, or one a channel")
    add("--std", type=_numbers, nargs="+", help="what to divide by: one value, or one a channel")


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """What `add_model` collected, as keywords of `cnna.export` and `cnna.train.fit`."""
    keys = ("resize", "interpolation", "channels", "layout", "scale")
    steps = {"preset": args.preprocess, **{key: getattr(args, key) for key in keys}}
    for key, groups in (("mean", args.mean), ("std", args.std)):
        steps[key] = groups and [value for group in groups for value in group]
    return {
        "calibration": args.calib[0] if len(args.calib or []) == 1 else args.calib,
        **({} if args.format is None else {"format": args.format}),
        "weights": args.weights,
        "random_weights": args.random_weights,
        "preprocessing": {key: value for key, value in steps.items() if value is not None} or None,
        "labels": args.labels,
        "input_shape": args.input_shape,
        "outputs": args.outputs,
        "weight_bits": args.weight_bits,
        "dense_bits": args.dense_bits,
        "first_core": args.first_core,
    }


def execute(args: argparse.Namespace) -> Exported:
    from cnna.quantize import ExportWarning, export

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExportWarning)  # printed below, from the provenance
        net = export(args.model, **model_options(args), detector=args.detector)
    net.save(args.output)
    provenance = dict(net.provenance)
    quality = Quality.from_dict(provenance.pop("quality"))
    text.warn(provenance["warnings"])
    graph = net.graph
    return Exported(provenance, quality, args.output, str(graph.format), graph.total_macs)


def render(result: Exported) -> Iterator[str]:
    quality = result.quality
    yield from text.table(
        ["layer", "op", ">SNR, dB", ">saturated"],
        ([it.name, it.op, f"{it.snr_db:.1f}", f"{it.saturated:.3%}"] for it in quality.layers),
    )
    yield ""
    judged = [db for it in quality.outputs for db in it.channel_snr_db if db is not None]
    channel = f", and the worst channel {min(judged):.1f} dB" if judged else ""
    own = result.provenance["quantized_already"]
    graph, exact = ("graph", "the quantized model") if own else ("float graph", "float")
    kind = (
        "synthetic" if result.provenance["calibration"]["source"] == "synthetic" else "calibration"
    )
    if own:
        yield "The model is quantized already, and keeps its own weights and scales."
    if check := result.provenance["check"]:
        yield f"The imported {graph} agrees with {check['against']}."
    yield (
        f"Signal-to-noise of the output: {quality.snr_db:.1f} dB against {exact}, on "
        f"{text.counted(quality.samples, f'{kind} sample')} (source: {quality.source}). "
        f"The worst sample has {min(quality.sample_snr_db):.1f} dB{channel}. "
        f"Most is lost in {text.printable(quality.worst_layer)}."
    )
    yield f"Wrote {result.output}: {result.format}, {result.macs:,} MACs a sample."


def _number(typed: str) -> float:
    numerator, slash, denominator = typed.partition("/")
    try:
        return float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise argparse.ArgumentTypeError(f"{typed!r} is not a number like 0.5 or 1/255") from None


def _numbers(typed: str) -> list[float]:
    """Lists get pasted from Python, with their brackets and commas."""
    return [_number(part) for part in re.findall(r"[^\s,()\[\]]+", typed)]


def _sides(typed: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,9}([xX,][0-9]{1,9})?", typed):
        raise argparse.ArgumentTypeError(f"{typed!r} is not a size like 256 or 256x320")
    return [int(side) for side in re.findall("[0-9]+", typed)]
