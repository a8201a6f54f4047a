"""Accuracy on Fashion-MNIST's 10,000 test images, from the exact reference.

    python -m bench.training formats    # the small CNN in every mode, at 16, 8 and 4 bits
    python -m bench.training dense      # the same with narrow dense weights, before and after
    python -m bench.training epoch      # one epoch with the defaults, trained and untrained

The float models are trained once, and kept in --folder.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import cnna
from bench.pretrained import CACHE
from bench.training_models import FASHION_MNIST, small_cnn, trained
from cnna.data import measure_accuracy, read_data_for
from cnna.quantize import ExportWarning

EPOCHS = {"q2.14": 1, "q2.6": 1, "q2.2": 3}
DENSE_BITS, DENSE_EPOCHS = (4, 2), 1


def top1(net: cnna.Network, data: Path) -> float:
    return measure_accuracy(net, read_data_for(net, data)).top1


def train(model: object, data: Path, fmt: str, **options: object) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        net = cnna.train.fit(model, data, Path(folder, "net.cnna"), fmt, test=data, **options)
    result = net.provenance["training"]
    print(f"{fmt}: kept epoch {result['best_epoch']}, test {result['top1']:.2%}", file=sys.stderr)
    return result


def row(*cells: object) -> None:
    texts = (f"{cell:.2%}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def formats(data: Path, folder: Path, chosen: list[str]) -> None:
    model = trained(True, data, folder)
    row("format", "epochs", "float", "plain, trained", "auto-scaled", "auto-scaled, trained")
    row(*["---"] * 6)
    for fmt in chosen:
        ours, plain = (
            train(model, data, fmt, epochs=EPOCHS[fmt], auto_scale=auto) for auto in (True, False)
        )
        calibrated = top1(cnna.export(model, data, fmt), data)
        row(fmt, EPOCHS[fmt], ours["source_top1"], plain["top1"], calibrated, ours["top1"])


def dense(data: Path, folder: Path) -> None:
    model = trained(True, data, folder)
    whole = top1(cnna.export(model, data, "q2.14"), data)
    row("dense weights", "float", "q2.14", "narrow, as exported", "narrow, trained", "epoch kept")
    row(*["---"] * 6)
    for bits in DENSE_BITS:
        exported = top1(cnna.export(model, data, "q2.14", dense_bits=bits), data)
        ours = train(model, data, "q2.14", epochs=DENSE_EPOCHS, dense_bits=bits)
        row(f"{bits} bits", ours["source_top1"], whole, exported, ours["top1"], ours["best_epoch"])


def epoch(data: Path, folder: Path) -> None:
    row("model", "format", "float, before", "exported")
    row(*["---"] * 4)
    bare = trained(False, data, folder)
    for title, model, fmt in (
        ("untrained, with batch norms", small_cnn(True), "q2.14"),
        ("untrained, without", small_cnn(False), "q2.14"),
        ("trained, without", bare, "q2.14"),
        ("trained, without", bare, "q2.6"),
    ):
        result = train(model, data, fmt, epochs=1)
        row(title, fmt, result["source_top1"], result["top1"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("formats", "dense", "epoch"))
    parser.add_argument("--data", type=Path, default=FASHION_MNIST, help="the IDX files' folder")
    parser.add_argument("--folder", type=Path, default=CACHE)
    parser.add_argument("--format", choices=EPOCHS, action="append", help="only these rows")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", ExportWarning)
    if options.what == "formats":
        formats(options.data, options.folder, options.format or list(EPOCHS))
    elif options.what == "dense":
        dense(options.data, options.folder)
    else:
        epoch(options.data, options.folder)


if __name__ == "__main__":
    main()
