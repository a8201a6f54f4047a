"""A segmenter's mean intersection over union, against masks that are stored as images."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from cnna.data import images
from cnna.errors import CnnaError
from cnna.vision.annotated import listed, paired
from cnna.vision.results import UNSEEN, Mask

_FOLDERS = ("masks", "mask", "segmentationclass", "annotations", "labels")
_VOID = 255
_MEND = "Save masks as PNG, in grey or with a palette, with each pixel's class number as its value."


@dataclass(frozen=True)
class Overlap:
    """`class_iou` has None for a class that neither the masks nor the network show."""

    samples: int
    mean_iou: float
    pixel_accuracy: float
    class_iou: list[float | None]


def read_mask_files(
    data: Path, classes: int, split: str | None, notes: list[str]
) -> list[tuple[Path, Path]]:
    """Each picture with its mask. All masks are checked now, before the long run."""
    pairs = paired(data, _FOLDERS, images.SUFFIXES, split, notes) if data.is_dir() else []
    found = [(picture, mask) for picture, mask in pairs if mask]
    if not found:
        raise CnnaError(
            f"{data} has no picture with a mask. Name a folder that has the folders images and "
            "masks, with files of the same names."
        )
    if bare := [picture for picture, mask in pairs if not mask]:
        notes.append(f"Left out for want of a mask: {listed(bare)}.")
    for picture, mask in found:
        size, (rows, columns) = images.upright_size(picture), _read(mask, classes).shape
        if size != (columns, rows):
            raise CnnaError(
                f"{mask} is {columns}x{rows}, but its picture is {size[0]}x{size[1]} when upright. "
                "Give each mask the size of its picture."
            )
    return found


def mean_iou(
    masks: Sequence[Path], found: Iterable[Mask], classes: int, notes: list[str]
) -> Overlap:
    """Each class's pixels are summed over all pictures before its IoU is taken."""

    def counts(pixels: np.ndarray) -> np.ndarray:
        return np.bincount(pixels.astype(np.intp), minlength=classes)

    shared, true, ours, on_void = np.zeros((4, classes), np.int64)
    for file, mask in zip(masks, found, strict=True):
        seen = mask.classes != UNSEEN
        truth, answer = _read(file, classes)[seen], mask.classes[seen]
        known = truth < classes
        shared += counts(answer[truth == answer])
        true += counts(truth[known])
        ours += counts(answer[known])
        on_void += counts(answer[~known])
    if classes == 2 and not true[1] and on_void.any():
        notes.append("The masks are black and white, so white was taken as class 1.")
        shared[1], true[1], ours = on_void[1], on_void.sum(), ours + on_void
    if not true.any():
        raise CnnaError(f"every pixel of the masks is {_VOID}, which has no class. {_MEND}")
    unions = (true + ours - shared).tolist()
    each = [n / union if union else None for n, union in zip(shared.tolist(), unions, strict=True)]
    mean = float(np.mean([iou for iou in each if iou is not None]))
    return Overlap(len(masks), mean, float(shared.sum() / true.sum()), each)


def _read(file: Path, classes: int) -> np.ndarray:
    with images.opened(file) as stored:
        if stored.format in ("JPEG", "MPO"):
            raise CnnaError(f"{file} is a JPEG, which does not keep class numbers. {_MEND}")
        image = images.turned_upright(stored)
        values = _numbers(image, classes)
        is_plain = values is not None and not np.ptp(values)
        if is_plain and image.mode in ("LA", "RGBA") and np.ptp(np.asarray(image)[..., -1]):
            raise CnnaError(f"{file} shows its regions only by transparency. {_MEND}")
    if values is None:
        raise CnnaError(f"{file} has colours, which name no class. {_MEND}")
    wrong = values[(values >= classes) & (values != _VOID)]
    if wrong.size:
        raise CnnaError(
            f"{file} has the value {wrong[0]}, but the network's classes are 0 to {classes - 1}, "
            f"and {_VOID} marks a pixel to ignore. {_MEND}"
        )
    return values


def _numbers(image: Image.Image, classes: int) -> np.ndarray | None:
    if image.mode == "1":
        return np.asarray(image.convert("L")) // 255
    if image.mode == "L" or image.mode.startswith("I"):
        return np.asarray(image)
    colours = np.asarray(image.convert("RGB"))
    grey = colours[..., 0] if (colours == colours[..., :1]).all() else None
    if image.mode != "P":
        return grey
    # Tools that shrink a PNG turn its few greys into a palette, in any order. One that is meant for
    # the eye has none of the dark greys that class numbers are.
    if grey is None or not ((grey < classes) | (grey == _VOID)).all():
        return np.asarray(image)
    black_and_white = grey.any() and not ((grey > 0) & (grey < classes)).any()
    return np.asarray(image) if black_and_white and classes > 2 else grey
