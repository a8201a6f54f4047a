"""True boxes from YOLO's text files: one for each picture, with a line for each box."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cnna.data import folders, images
from cnna.data.classes import label_matches
from cnna.data.labels import read_labels
from cnna.errors import CnnaError
from cnna.text_files import read_text
from cnna.vision.annotated import MANY_BOXES, TrueBoxes, listed, paired, subfolder

_MOST_BYTES = 16 << 20
_OVERHANG = 0.05  # tools round, and let a box stick out a little
_ROUNDING = 0.01
_MEND = "Write a line of `class x y width height` for each box, in fractions of the picture."


def holds_text_files(folder: Path) -> bool:
    files, _ = folders.entries(folder)
    texts = {file.stem for file in files if file.suffix.lower() == ".txt"}
    beside = any(file.stem in texts for file in files if file.suffix.lower() in images.SUFFIXES)
    return beside or bool(subfolder(folder, ["labels"]))


def read_yolo(
    folder: Path, classes: range, labels: Sequence[str] | None, split: str | None, notes: list[str]
) -> list[TrueBoxes]:
    """The files count the `classes`, which `labels` name, from 0 and with no background."""
    pairs = paired(folder, ["labels"], [".txt"], split, notes)
    bare = [picture for picture, file in pairs if file is None]
    if len(bare) == len(pairs):
        raise CnnaError(
            f"{folder} has no .txt file for any picture, next to it or in a folder named labels "
            "beside one named images. Add those, or name a file of COCO's JSON."
        )
    if bare:
        notes.append(f"Taken to show no object, for want of a .txt file: {listed(bare)}.")
    numbers: dict[Path | None, Sequence[int]] = {None: classes}
    for place in sorted({file.parent for _, file in pairs if file}):
        numbers[place] = _numbers(place, classes, labels, notes)
    truth = [_boxes(picture, file, numbers[file and file.parent]) for picture, file in pairs]
    _refuse_other_forms(folder, [it for it in truth if len(it.rows)])
    return truth


def _refuse_other_forms(folder: Path, truth: Sequence[TrueBoxes]) -> None:
    """Converters often write the corners, or the top left, where the centre belongs."""
    if not truth:
        return
    shares = np.concatenate([it.shares for it in truth])
    starts, sizes = shares[:, :2], shares[:, 2:]
    outside = int(((starts < -_OVERHANG) | (starts + sizes > 1 + _OVERHANG)).any(axis=1).sum())
    written = starts + sizes / 2
    as_corners, as_top_left = (sizes > written).all(), (written + sizes <= 1 + _ROUNDING).all()
    if outside > max(MANY_BOXES * len(shares), 1) and (as_corners or as_top_left):
        form = "a top left and a size" if as_top_left else "corners"
        raise CnnaError(
            f"the boxes of {folder} look like {form}: as a centre and a size, {outside:,} of them "
            "would leave their picture. Write each as `class x y width height`, x and y being "
            "its centre."
        )


def _numbers(
    place: Path, classes: range, labels: Sequence[str] | None, notes: list[str]
) -> Sequence[int]:
    """Labelling tools number the classes as they meet them, and list them beside their files."""
    lists = [it / "classes.txt" for it in (place, place.parent)]
    file = next((it for it in lists if it.is_file() and it.stat().st_size), None)
    if not (file and labels):
        return classes
    names = read_labels(file)
    matches = label_matches(list(names), labels)
    if all(not found or number in found for number, found in enumerate(matches)):
        return classes
    if strangers := [name for name, found in zip(names, matches, strict=True) if len(found) != 1]:
        raise CnnaError(
            f"{file} has another order than the network's labels, and {strangers[0]!r} is not one "
            "of those. Export the network with --labels that match, or mend that file."
        )
    notes.append(f"{file} has another order than the network's labels, so classes went by name.")
    return [classes[found[0]] for found in matches]


def _boxes(picture: Path, file: Path | None, classes: Sequence[int]) -> TrueBoxes:
    across, down = images.upright_size(picture)
    text = read_text(file, _MOST_BYTES, _MEND) if file and file.stat().st_size else ""
    rows = {}  # a line that is repeated counts once, as it does in training
    for place, line in enumerate(text.replace("\ufeff", "").rstrip("\x1a").split("\n"), 1):
        if line := line.partition("#")[0].strip():
            try:
                number, x, y, width, height = key = _box(line, len(classes))
            except ValueError as error:
                raise CnnaError(f"line {place} of {file} {error}. {_MEND}") from None
            box = (x - width / 2) * across, (y - height / 2) * down, width * across, height * down
            rows[key] = [*box, classes[int(number)], box[2] * box[3], 0]
    return TrueBoxes.of(picture, (across, down), list(rows.values()))


def _box(line: str, classes: int) -> tuple[float, ...]:
    # Between blanks, a comma is the decimal mark of the tool's language.
    fields = re.split(r",?\s+|;\s*", line)
    fields = line.split(",") if len(fields) == 1 else [it.replace(",", ".") for it in fields]
    try:
        number, *values = map(float, fields)
    except ValueError:
        raise ValueError(f"is not a row of numbers: {line[:40]!r}") from None
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"has {len(fields)} numbers, and not 5")
    if not (math.isfinite(number) and number.is_integer() and 0 <= number < classes):
        raise ValueError(f"has the class {fields[0]}, but the classes are 0 to {classes - 1}")
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise ValueError("has values outside 0 to 1, as pixels would be")
    if len(values) > 4:  # the corners of an outline
        (left, right), (top, bottom) = ((min(it), max(it)) for it in (values[::2], values[1::2]))
        values = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    if min(values[2:]) < 0:
        raise ValueError("has a negative width or height")
    return number, *values
