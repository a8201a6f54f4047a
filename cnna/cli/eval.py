"""Measure accuracy on labelled data: top-1 and top-5, a detector's mAP, or a mask's mean IoU."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cnna.cli import options, pictures, text
from cnna.data import Accuracy, Dataset, folders, measure_accuracy, read_data_for
from cnna.data.accuracy import class_targets
from cnna.errors import CnnaError
from cnna.network import Network, load
from cnna.progress import Progress
from cnna.report.answers import Evaluation
from cnna.runtime.series import Series
from cnna.vision import BoxDecoder, MaskDecoder, Thresholds, overlap, precision
from cnna.vision.masks import gives_masks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("net", metavar="NET", help="a .cnna file")
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a .npz with x and y, a folder with a subfolder of images for each class, or a folder "
        "of IDX files; for a detector, COCO's JSON or a folder with YOLO's text files; for a "
        "segmenter, a folder with the folders images and masks",
    )
    parser.add_argument("--split", help="test (the default) or train, where the data has both")
    parser.add_argument(
        "--images", metavar="DIR", help="the pictures that COCO's JSON lists, if they lie elsewhere"
    )
    pictures.add_thresholds(parser, precision.SCORE)
    options.add_backend(parser)
    options.add_hardware(parser)


def execute(args: argparse.Namespace) -> Evaluation:
    net = load(args.net)
    usual = Thresholds(precision.SCORE, most=precision.MOST_BOXES)
    thresholds = pictures.thresholds(args, net, usual)
    folders.check_split(args.split)
    if net.detector:
        return _of_boxes(args, net, thresholds)
    if args.images is not None:
        raise CnnaError(f"--images is for a detector, and {args.net} is none. Leave it out.")
    if gives_masks(net):
        return _of_masks(args, net)
    data = read_data_for(net, args.data, split=args.split, check=partial(class_targets, net))
    with options.accelerator(args, net) as accelerator:
        series = Series(accelerator, net, data)
        with Progress("eval", len(data), "samples") as progress:
            accuracy = measure_accuracy(net, series.data, series.predict, progress.update)
    text.warn_of(net, data)
    return Evaluation(series.report.source, accuracy, series.report.input_saturated)


def render(result: Evaluation) -> Iterator[str]:
    found = result.accuracy
    if isinstance(found, Accuracy):
        figures = f"Top-1 {found.top1:.2%} and top-5 {found.top5:.2%}"
    elif isinstance(found, precision.Precision):
        figures = f"mAP {found.map:.2%} over IoUs of 0.5 to 0.95, and {found.map50:.2%} at 0.5,"
    else:
        figures = f"Mean IoU {found.mean_iou:.2%}, with {found.pixel_accuracy:.2%} of pixels right,"
    yield f"{figures} on {text.counted(found.samples, 'sample')} (source: {result.source})."


def _of_boxes(args: argparse.Namespace, net: Network, thresholds: Thresholds) -> Evaluation:
    precision.require_evaluator()
    decoder, notes = BoxDecoder(net), list[str]()
    folder = None if args.images is None else Path(args.images)
    truth = precision.read_true_boxes(net, Path(args.data), folder, args.split, notes)
    data = _pictures(net, [it.picture for it in truth], notes)
    with options.accelerator(args, net) as accelerator:
        series = Series(accelerator, net, data)
        found = (
            decoder.from_outputs(outputs, data.picture(index), thresholds)
            for index, outputs in enumerate(series.answers("eval", args.batch))
        )
        result = precision.mean_average_precision(truth, found)
    return Evaluation(series.report.source, result, series.report.input_saturated)


def _of_masks(args: argparse.Namespace, net: Network) -> Evaluation:
    decoder, notes = MaskDecoder(net), list[str]()
    pairs = overlap.read_mask_files(Path(args.data), decoder.classes, args.split, notes)
    data, notes = _pictures(net, [picture for picture, _ in pairs], notes), []
    with options.accelerator(args, net) as accelerator:
        series = Series(accelerator, net, data)
        found = (
            decoder.from_output(outputs[0], data.picture(index))
            for index, outputs in enumerate(series.answers("eval", args.batch))
        )
        result = overlap.mean_iou([mask for _, mask in pairs], found, decoder.classes, notes)
    text.warn(notes)
    return Evaluation(series.report.source, result, series.report.input_saturated)


def _pictures(net: Network, files: list[Path], notes: list[str]) -> Dataset:
    data = read_data_for(net, files)
    text.warn(notes)
    text.warn_of(net, data)
    return data
