"""Each family's published way from a picture to boxes, in float, with nothing of cnna's in it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

Box = tuple[list[float], float, int]  # corners, score, class
Model = Callable[[np.ndarray], list[np.ndarray]]  # from pixels, (rows, columns, 3), to the outputs


def detect(
    kind: str,
    model: Model,
    size: tuple[int, int],
    file: Path,
    score: float = 0.25,
    overlap: float = 0.45,
) -> list[Box]:
    """`size` is the input's width and height."""
    with Image.open(file) as stored:
        picture = ImageOps.exif_transpose(stored).convert("RGB")
    ratio = min(size[0] / picture.width, size[1] / picture.height)
    whole = (lambda side: int(side + 1e-9)) if kind == "yolox" else round
    inner = size if kind == "ssd" else [whole(side * ratio) for side in picture.size]
    start = [0, 0] if kind == "yolox" else [round((size[i] - inner[i]) / 2 - 0.1) for i in (0, 1)]
    pixels = np.full((size[1], size[0], 3), 114, np.uint8)
    pixels[start[1] : start[1] + inner[1], start[0] : start[0] + inner[0]] = picture.resize(
        inner, Image.BILINEAR
    )
    kept: list[Box] = []
    candidates = _candidates(kind, [output[0] for output in model(pixels)], size)
    for box in sorted((it for it in candidates if it[1] > score), key=lambda it: -it[1]):
        if all(other[2] != box[2] or iou(other[0], box[0]) <= overlap for other in kept):
            kept.append(box)

    def in_picture(value: float, axis: int) -> float:
        return min(max((value - start[axis]) / inner[axis], 0), 1) * picture.size[axis]

    found = [([in_picture(v, i % 2) for i, v in enumerate(box)], *rest) for box, *rest in kept]
    return [it for it in found if _area(it[0])]


def _candidates(kind: str, outputs: list[np.ndarray], size: tuple[int, int]) -> Iterator[Box]:
    if kind == "ssd":
        for scores, corners in zip(*(output.tolist() for output in outputs), strict=True):
            for number in range(1, len(scores)):
                yield [v * size[i % 2] for i, v in enumerate(corners)], scores[number], number
        return
    cells = [
        (column, row, stride)
        for stride in (8, 16, 32)
        for row in range(size[1] // stride)
        for column in range(size[0] // stride)
    ]
    rows = outputs[0].T if kind == "yolov8" else outputs[0]
    for place, (x, y, w, h, *scores) in enumerate(rows.tolist()):
        objectness = 1 if kind == "yolov8" else scores.pop(0)
        if kind == "yolox":
            column, row, stride = cells[place]
            x, y, w, h = (stride * v for v in (x + column, y + row, math.exp(w), math.exp(h)))
        corners = [x - w / 2, y - h / 2, x + w / 2, y + h / 2]
        yield corners, objectness * max(scores), scores.index(max(scores))


def _area(box: Sequence[float]) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    shared = _area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])])
    return shared / (_area(a) + _area(b) - shared) if shared else 0.0


def matches(expected: Sequence[Box], found: Sequence[Box], least_iou: float = 0.9) -> int:
    """How many of the expected boxes have a partner of their own, of the same class."""
    free = list(found)
    for corners, _, number in expected:
        near = [it for it in free if it[2] == number and iou(it[0], corners) >= least_iou]
        if near:
            free.remove(max(near, key=lambda it: iou(it[0], corners)))
    return len(found) - len(free)
