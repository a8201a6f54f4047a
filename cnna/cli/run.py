"""Run a network on some inputs and report on each layer."""

from __future__ import annotations

import argparse
import os
import zipfile
from collections.abc import Iterator

import numpy as np

from cnna.atomic import replacing
from cnna.cli import options, pictures, text
from cnna.data import Dataset, read_data_for
from cnna.data.scores import Scoring, gives_scores
from cnna.errors import CnnaError
from cnna.network import Network, load
from cnna.report.answers import Answers, Candidate, Prediction
from cnna.runtime.series import Series
from cnna.vision import SCORE, BoxDecoder, Detections, MaskDecoder, Thresholds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("net", metavar="NET", help="a .cnna file")
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="images, a folder of them, or a .npy with a leading sample axis; for a network with "
        "several inputs, a .npy for each or a .npz with their names",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="Y.npy",
        help="save the answers as float32; several outputs go in a .npz, by name",
    )
    parser.add_argument(
        "--draw", metavar="DIR", help="write each picture there, with its boxes or its mask"
    )
    pictures.add_thresholds(parser, SCORE)
    options.add_backend(parser)
    options.add_hardware(parser)


def execute(args: argparse.Namespace) -> Answers:
    net = load(args.net)
    data = read_data_for(net, args.inputs)
    if args.output is not None and len(net.graph.outputs) > 1 and not _is_npz(args.output):
        raise CnnaError(
            f"the network has {len(net.graph.outputs)} outputs, and {args.output} would hold "
            "one. Give -o a name that ends in .npz."
        )
    thresholds = pictures.thresholds(args, net, Thresholds())
    boxes = BoxDecoder(net) if net.detector else None
    masks = MaskDecoder(net) if args.draw is not None and not boxes else None
    paths = [] if args.draw is None else pictures.drawing_paths(args.draw, data)
    text.warn_of(net, data)
    scoring = _scoring(net, data)
    kept, detections, predictions = [], [], []
    with options.accelerator(args, net) as accelerator:
        series, names = Series(accelerator, net, data), data.sample_names
        for index, outputs in enumerate(series.answers("run", args.batch)):
            picture = data.picture(index) if boxes or masks else None
            if boxes:
                found = boxes.from_outputs(outputs, picture, thresholds)
                detections.append((names[index], Detections(found, None)))  # pictures add up
            if paths:
                shown = masks.from_output(outputs[0], picture) if masks else found
                pictures.save(shown.draw(), paths[index])
            if args.output is not None:
                kept.append(outputs)
            if scoring:
                best = map(Candidate._make, scoring.best(outputs[0], net.labels))
                predictions.append(Prediction(names[index], tuple(best)))
    if args.output is not None:
        _save(args.output, net, [np.stack(parts) for parts in zip(*kept, strict=True)])
    return Answers(
        series.report,
        len(data),
        args.output,
        tuple(predictions),
        detections if boxes else None,
        tuple(map(str, paths)),
    )


def render(result: Answers) -> Iterator[str]:
    yield from text.report(result.report)
    for prediction in result.predictions:
        yield ""
        yield from text.table(
            [">score", text.printable(prediction.input)],
            ([f"{best.score:.4f}", best.label] for best in prediction.top),
        )
    for name, found in result.detections or ():
        yield f"\n{text.printable(name)}: {text.counted(len(found), 'detection')}"
        yield from found.table().lines() if found else ()
    samples = text.counted(result.samples, "sample")
    if result.drawn:
        folder = text.printable(os.path.dirname(result.drawn[0]) or ".")
        yield f"\nWrote {text.counted(len(result.drawn), 'picture')} to {folder}."
    if result.output:
        yield f"\nWrote the answers for {samples} to {result.output}."
    elif not (result.predictions or result.detections or result.drawn):
        yield f"\nRan {samples}. Add -o to save the answers."


def _scoring(net: Network, data: Dataset) -> Scoring | None:
    """Image files are given their best classes, if the output is one score a class."""
    if data.names and data.preprocessing and gives_scores(net.graph) and not net.detector:
        return Scoring.of(net.graph, "")
    return None


def _is_npz(path: str) -> bool:
    return path.lower().endswith(".npz")


def _save(path: str, net: Network, outputs: list[np.ndarray]) -> None:
    with replacing(path) as file:
        if not _is_npz(path):
            np.save(file, outputs[0])
            return
        # np.savez takes names as keywords, and an output may well be called "file".
        with zipfile.ZipFile(file, "w") as archive:
            for port, output in zip(net.graph.outputs, outputs, strict=True):
                with archive.open(f"{port.name}.npy", "w", force_zip64=True) as member:
                    np.save(member, output)
