"""Train a classifier in fixed point, and write its best epoch as a .cnna file."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from cnna.cli import export, text
from cnna.guard import check_output


@dataclass(frozen=True)
class Epoch:
    """Epoch 0 is calibration alone, and has no loss."""

    epoch: int
    loss: float | None
    top1: float | None
    validation_top1: float


@dataclass(frozen=True)
class Trained:
    auto_scale: bool
    seed: int
    learning_rate: float
    history: list[Epoch]
    best_epoch: int
    judged_on: str
    samples: int
    source_top1: float | None
    float_top1: float
    top1: float
    source: str
    output: str
    format: str
    plot: str | None
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    export.add_model(parser)
    add = parser.add_argument_group("training").add_argument
    add(
        "--data",
        metavar="DATA",
        required=True,
        help="a .npz with x and y, a folder with a subfolder of images for each class, "
        "or a folder of IDX files; where it has splits, the training one is used",
    )
    add(
        "--test",
        metavar="DATA",
        help="what the final accuracy is measured on (default: validation)",
    )
    add("--epochs", metavar="N", type=int, help="passes over the data (default: 5)")
    add("--epoch-size", metavar="N", type=int, help="samples drawn for an epoch (default: all)")
    add("--batch-size", metavar="N", type=int, help="samples in a step (default: 64)")
    add(
        "--learning-rate",
        metavar="RATE",
        type=float,
        help="Adam's highest learning rate (default: 3e-4; 1.5e-3 if no weight has more than 5 "
        "bits; 2e-3 for an untrained model)",
    )
    add(
        "--validation",
        metavar="SHARE",
        type=float,
        help="the share of the data to hold out for validation, or a number of samples "
        "(default: 0.1, and at most 5,000)",
    )
    add("--no-auto-scale", action="store_true", help="use the plain format, with every scale 1")
    add("--new-head", action="store_true", help="replace the last layer to suit the data's classes")
    add(
        "--freeze",
        metavar="LAYER",
        action="append",
        help="a layer that keeps its weights, or a pattern such as 'block1_*'; repeatable",
    )
    add(
        "--seed",
        metavar="N",
        type=int,
        help="the seed of the split, the order and a new head (default: 0)",
    )
    add("--restart", action="store_true", help="do not resume from an earlier run's checkpoint")


def execute(args: argparse.Namespace) -> Trained:
    from cnna.quantize import ExportWarning
    from cnna.train.job import beside, fit

    checkpoint, plot = beside(args.output)
    for path in (checkpoint, plot):
        check_output(path)
    keys = ("epochs", "epoch_size", "batch_size", "learning_rate", "validation", "freeze", "seed")
    given = {key: getattr(args, key) for key in keys if getattr(args, key) is not None}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ExportWarning)
        warnings.showwarning = lambda message, *_, **__: text.warn([str(message)])
        net = fit(
            args.model,
            args.data,
            args.output,
            test=args.test,
            auto_scale=not args.no_auto_scale,
            new_head=args.new_head,
            restart=args.restart,
            **export.model_options(args),
            **given,
        )
    run = net.provenance["training"]
    return Trained(
        **{**run, "history": [Epoch(**row) for row in run["history"]]},
        source="ref",
        output=args.output,
        format=str(net.graph.format),
        plot=str(plot) if plot.exists() else None,
        warnings=net.provenance["warnings"],
    )


def render(result: Trained) -> Iterator[str]:
    yield from text.table(
        [">epoch", ">loss", ">training", ">validation", ""],
        (
            [
                row.epoch,
                _cell(row.loss, ".4f"),
                _cell(row.top1, ".2%"),
                _cell(row.validation_top1, ".2%"),
                "kept" if row.epoch == result.best_epoch else "",
            ]
            for row in result.history
        ),
    )
    yield ""
    if result.best_epoch == 0:
        yield "No epoch did better than calibration alone, so the file holds that."
    plain = "" if result.auto_scale else "plain "
    yield f"Wrote {result.output}" + (f" and {result.plot}." if result.plot else ".")
    yield f"Top-1 on {text.counted(result.samples, result.judged_on + ' sample')}:"
    if result.source_top1 is not None:
        yield f"  {result.source_top1:7.2%}  float, before training"
    yield f"  {result.float_top1:7.2%}  float, with the trained weights"
    yield (
        f"  {result.top1:7.2%}  the exported file, at {plain}{result.format} "
        f"(source: {result.source})"
    )


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
