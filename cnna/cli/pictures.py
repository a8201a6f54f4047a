"""What `run` and `eval` share for detectors and segmenters."""

from __future__ import annotations

import argparse
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from PIL import Image

from cnna import guard
from cnna.atomic import replacing
from cnna.data import Dataset, images
from cnna.errors import CnnaError
from cnna.network import Network
from cnna.vision import OVERLAP, Thresholds

_FORMATS = {".png": "PNG", ".bmp": "BMP"}


def add_thresholds(parser: argparse.ArgumentParser, score: float) -> None:
    add = parser.add_argument_group("for a detector").add_argument
    add(
        "--score",
        metavar="S",
        type=float,
        help=f"the score that a box must pass (default: {score})",
    )
    add(
        "--overlap",
        metavar="IOU",
        type=float,
        help=f"of two boxes of a class whose intersection over union is above this, the worse is "
        f"dropped (default: {OVERLAP})",
    )


def thresholds(args: argparse.Namespace, net: Network, usual: Thresholds) -> Thresholds:
    given = {key: getattr(args, key) for key in ("score", "overlap")}
    given = {key: value for key, value in given.items() if value is not None}
    if given and net.detector is None:
        raise CnnaError(
            f"--{min(given)} is for a detector, and {args.net} is none. "
            "Export it with --detector, or leave the option out."
        )
    return replace(usual, **given)


def drawing_paths(folder: str, data: Dataset) -> list[Path]:
    """A file for each sample, named after its own. They are checked now, before the work."""
    if data.preprocessing is None:
        raise CnnaError(
            f"--draw needs pictures, but {data.source} holds the model's own inputs. "
            "Give image files, or an array of uint8 pixels."
        )
    paths, taken = [], Counter[str]()
    for name in data.sample_names:
        own = Path(name)
        if own.suffix.lower() not in images.SUFFIXES:
            own = Path(re.sub(r"\.np[yz]\[([0-9]+)\]$", r"-\1", own.name) + ".png")
        file = own.name
        while taken[file.casefold()]:  # as when the subfolders of classes number their pictures
            taken[own.name.casefold()] += 1
            file = f"{own.stem}-{taken[own.name.casefold()]}{own.suffix}"
        taken[file.casefold()] += 1
        paths.append(Path(folder, file))
    guard.will_replace(paths, "--draw")
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise CnnaError(
            f"cannot make {folder!r}: {error.strerror}. Give --draw a folder."
        ) from None
    guard.check_output(paths[0], flag="--draw")
    return paths


def save(image: Image.Image, path: Path) -> None:
    with replacing(path) as file:
        image.save(file, _FORMATS.get(path.suffix.lower(), "JPEG"), quality=95)
