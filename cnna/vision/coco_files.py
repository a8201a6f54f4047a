"""True boxes from COCO's JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from cnna.data import folders, images
from cnna.data.classes import label_matches
from cnna.errors import CnnaError
from cnna.text_files import read_text
from cnna.vision.annotated import MANY_BOXES, TrueBoxes

_MOST_BYTES = 1 << 29  # COCO's own training set has 448 MiB
_FAR_OUT = 1.05  # of a picture's side
_MOST_PIXELS = 100_000  # COCO's evaluator passes over a box that is larger than its square
_CROWDS = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}
_SIDES = ("width", "height")
_MEND = "Give COCO's JSON, with its lists of images, annotations and categories."


def coco_file(folder: Path, split: str | None, notes: list[str]) -> Path | None:
    """The one that a folder holds for the split, if any."""
    files = {it.name: it for it in folders.entries(folder)[0] if it.suffix.lower() == ".json"}
    return files[folders.choose_split(files, split, folder, notes)] if files else None


def read_coco(
    file: Path,
    pictures: Path | None,
    classes: range,
    labels: Sequence[str] | None,
    notes: list[str],
) -> list[TrueBoxes]:
    """`labels` name the `classes`. Without a folder of `pictures`, the usual ones are searched."""
    try:
        whole = json.loads(read_text(file, _MOST_BYTES, _MEND))
    except (ValueError, RecursionError) as error:
        raise CnnaError(f"{file} is not JSON: {error}. {_MEND}") from None
    entries, categories = (_by_id(file, whole, key) for key in ("images", "categories"))
    boxes: dict[str, list[tuple[str, list[float]]]] = {key: [] for key in entries}
    for place, entry in enumerate(_entries(file, whole, "annotations"), 1):
        try:
            image = _known(entry, "image_id", entries)
            boxes[image].append((_known(entry, "category_id", categories), _box(entry)))
        except ValueError as error:
            raise CnnaError(f"annotation {place} of {file} {error}. Mend or remove it.") from None
    every = [box for found in boxes.values() for box in found]
    if every and max(max(row[:4]) for _, row in every) <= 1:
        raise CnnaError(f"the boxes of {file} are all within 0 to 1. Give them in pixels.")
    names = {key: str(entry.get("name", key)) for key, entry in categories.items()}
    numbers = _class_numbers(file, names, {key for key, _ in every}, classes, labels, notes)
    places = [pictures] if pictures else _usual_folders(file)
    truth = [
        TrueBoxes.of(
            *_picture(file, entries[image], places),
            [[*row[:4], numbers[category], *row[4:]] for category, row in found],
        )
        for image, found in boxes.items()
    ]
    annotated = [it for it in truth if len(it.rows)]
    _refuse_corners(file, annotated)
    _refuse_strays(file, annotated)
    return truth


def _refuse_corners(file: Path, truth: Sequence[TrueBoxes]) -> None:
    """Converters from Pascal VOC often leave the right and the bottom in place of the size."""
    if not all((it.rows[:, 2:4] > it.rows[:, :2]).all() for it in truth):
        return
    shares = [it.shares for it in truth]
    outside = sum(int((it[:, :2] + it[:, 2:] > _FAR_OUT).any(axis=1).sum()) for it in shares)
    if outside > MANY_BOXES * sum(map(len, shares)) and all(it.max() <= _FAR_OUT for it in shares):
        raise CnnaError(
            f"the boxes of {file} look like corners: as sizes, {outside:,} of them would leave "
            "their picture. Give each bbox as left, top, width and height."
        )


def _refuse_strays(file: Path, truth: Sequence[TrueBoxes]) -> None:
    """A file need not state the sizes, so pictures that were shrunk may show only in this."""
    strays = [int((it.rows[:, :2] >= it.size).any(1).sum()) for it in truth]
    if sum(strays) > MANY_BOXES * sum(len(it.rows) for it in truth):
        first = next(it.picture for it, count in zip(truth, strays, strict=True) if count)
        raise CnnaError(
            f"{sum(strays):,} of the boxes of {file} would lie wholly outside their picture, first "
            f"in {first}. Use the pictures that the boxes were drawn on."
        )


def _entries(file: Path, whole: Any, key: str) -> list[dict[str, Any]]:
    found = whole.get(key) if isinstance(whole, dict) else None
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise CnnaError(f"{file} has no list of {key}. {_MEND}")
    return found


def _id(value: Any) -> str:
    """Tools write the same id as 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_id(file: Path, whole: Any, key: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in _entries(file, whole, key):
        if "id" not in entry:
            raise CnnaError(f"one of the {key} of {file} has no id. Give each its own.")
        if found.setdefault(_id(entry["id"]), entry) != entry:
            raise CnnaError(f"two {key} of {file} have the id {entry['id']!r}. Give each its own.")
    return found


def _known(entry: Mapping[str, Any], key: str, ids: Collection[str]) -> str:
    if _id(entry.get(key)) not in ids:
        raise ValueError(f"has the {key} {entry.get(key)!r}, which the file does not list")
    return _id(entry[key])


def _box(entry: Mapping[str, Any]) -> list[float]:
    """With its area, and whether it is a crowd."""
    given = entry.get("bbox")
    numbers = given if isinstance(given, list) else []
    try:
        # Through text, so that true and false are no numbers.
        left, top, width, height = (float(str(it)) for it in numbers)
    except ValueError:
        raise ValueError("has no bbox of four numbers") from None
    box = [left, top, width, height]
    if not (all(abs(it) < _MOST_PIXELS for it in box) and width >= 0 and height >= 0):
        raise ValueError(f"has the bbox {given}, which is not left, top, width and height")
    crowd = _id(entry.get("iscrowd") or 0).lower()
    if crowd not in _CROWDS:
        raise ValueError(f"has the iscrowd {entry['iscrowd']!r}, which is neither 0 nor 1")
    return [*box, width * height, _CROWDS[crowd]]


def _class_numbers(
    file: Path,
    names: Mapping[str, str],
    used: Collection[str],
    classes: range,
    labels: Sequence[str] | None,
    notes: list[str],
) -> dict[str, int]:
    """By name where the labels allow it, and else by the order of the ids."""
    matches = dict(zip(names, label_matches(list(names.values()), labels or ()), strict=True))
    if all(len(matches[key]) == 1 for key in used):
        return {key: classes[matches[key][0]] for key in used}
    order = sorted(names, key=lambda key: (len(key), key))
    if len(order) == len(classes) + 1 and order[0] not in used:  # a background, or a heading
        del order[0]
    agrees = all(not matches[key] or place in matches[key] for place, key in enumerate(order))
    if len(order) == len(classes) and agrees:
        notes.append(
            f"Not all categories of {file} are among the network's labels, so they were numbered "
            f"in the order of their ids: {names[order[0]]!r} is class {classes[0]}."
        )
        return dict(zip(order, classes, strict=True))
    stranger = next(names[key] for key in order if key in used and len(matches[key]) != 1)
    raise CnnaError(
        f"cannot tell which of the network's {len(classes)} classes the category {stranger!r} of "
        f"{file} is. Export the network with --labels that match the categories' names."
    )


def _usual_folders(file: Path) -> list[Path]:
    """COCO's own annotations/instances_val2017.json has its pictures in val2017."""
    here, split = file.absolute().parent, file.stem.rpartition("_")[2]
    below = (split, f"images/{split}", "images", "data", "")
    return [top / name for top in (here, here.parent) for name in below if (top / name).is_dir()]


def _picture(
    file: Path, entry: Mapping[str, Any], places: Sequence[Path]
) -> tuple[Path, tuple[int, int]]:
    """With its upright size."""
    name = PurePosixPath(str(entry.get("file_name", "")).replace("\\", "/"))
    # A path is often that of the computer on which the pictures were labelled.
    tried = (place / spelling for spelling in (name, name.name) for place in places)
    picture = next(filter(os.path.isfile, tried), None)
    if picture is None:
        searched = f" in {places[0]}" if len(places) == 1 else ""
        raise CnnaError(
            f"cannot find the picture {str(name)!r}{searched}, which {file} lists. "
            "Name the folder that holds it with --images."
        )
    size, stated = images.upright_size(picture), [_id(entry.get(it) or 0) for it in _SIDES]
    if "0" not in stated and stated != list(map(str, size)):
        turned = stated[::-1] == list(map(str, size))
        raise CnnaError(
            f"{file} gives {picture} the size {'x'.join(stated)}, but upright it is "
            f"{size[0]}x{size[1]}. "
            + (
                "If its boxes were drawn without its EXIF turn, remove that tag from the picture."
                if turned
                else "Use the pictures that the boxes were drawn on."
            )
        )
    return picture, size
