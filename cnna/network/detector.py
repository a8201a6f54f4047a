"""How a detector's outputs are laid out. It is stored, so that a board can decode them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Graph, Shape


class Family(NamedTuple):
    """`units` are those in which its own repository can export boxes, the usual ones first."""

    letterbox: str | None
    units: tuple[str, ...]
    expected: str


FAMILIES = {
    "yolov5": Family("centre", ("pixels", "fractions"), "one output of (boxes, 5 + classes)"),
    "yolov8": Family("centre", ("pixels", "fractions"), "one output of (4 + classes, boxes)"),
    "yolox": Family("corner", ("cells", "pixels"), "one output of ({cells}, 5 + classes)"),
    "ssd": Family(None, ("fractions",), "scores of (boxes, 1 + classes) and corners of (boxes, 4)"),
}
_STRIDES = ((8, 16, 32), (8, 16, 32, 64))
_LARGEST_FRACTION = 4  # no centre lies that many pictures away, and no picture has so few pixels
_ROUNDING = 0.05  # by which a model that is quantized already may leave its range


@dataclass(frozen=True)
class Detector:
    """`boxes` and `scores` are the places of their outputs among the network's.

    Boxes are in the input's `pixels`, in `fractions` of its sides, or relative to grid `cells`.
    """

    kind: str
    units: str
    boxes: int = 0
    scores: int = 0

    @classmethod
    def for_shapes(cls, kind: str, graph: Graph, size: tuple[int, int]) -> Detector:
        """The first reading of the outputs that fits, for an input of `size`."""
        family, shapes = FAMILIES[kind], [port.shape for port in graph.outputs]
        places = [(1, 0), (0, 1)] if kind == "ssd" else [(at, at) for at in range(len(shapes))]
        for boxes, scores in [] if graph.classes else places:
            if (found := cls(kind, family.units[0], boxes, scores)).fits(shapes, size):
                return found
        others = [
            other
            for other, (_, units, _) in FAMILIES.items()
            if not graph.classes and cls(other, units[0], int(other == "ssd")).fits(shapes, size)
        ]
        mend = "End the model at its decoded boxes and scores with --outputs."
        fitting = f"That would fit --detector {' or '.join(others)}."
        raise CnnaError(f"{_expected_and_found(kind, shapes, size)}. {fitting if others else mend}")

    def fits(self, shapes: Sequence[Shape], size: tuple[int, int]) -> bool:
        if self.units not in FAMILIES[self.kind].units:
            return False
        if not all(0 <= at < len(shapes) for at in (self.boxes, self.scores)):
            return False
        boxes, scores = shapes[self.boxes], shapes[self.scores]
        if len(boxes) != 2 or len(scores) != 2:
            return False
        if self.kind == "ssd":
            paired = len(shapes) == 2 and self.boxes != self.scores
            return paired and boxes == (scores[0], 4) and scores[1] > 1
        count, values = boxes[::-1] if self.kind == "yolov8" else boxes
        # Older releases of YOLOv5 export their raw maps too.
        raw = [shape for shape in shapes if len(shape) == 4 and shape[-1] == values]
        if self.boxes != self.scores or len(shapes) > 1 + len(raw) or values <= self.first_score:
            return False
        if self.kind == "yolox":
            return bool(grid_levels(size, count))
        anchors = 3 if self.kind == "yolov5" else 1
        return count >= values or bool(grid_levels(size, count / anchors))

    def settled(self, outputs: Sequence[np.ndarray], size: tuple[int, int]) -> Detector:
        """With what only a sample's outputs can tell: the units, and which output is which."""
        try:
            return (
                self._settled_ssd(outputs) if self.kind == "ssd" else self._settled(outputs, size)
            )
        except _Unlike as difference:
            shapes = [output.shape[1:] for output in outputs]
            raise CnnaError(
                f"{_expected_and_found(self.kind, shapes, size)} with {difference}. "
                "Check the kind, and export the model as its own repository does."
            ) from None

    def _settled(self, outputs: Sequence[np.ndarray], size: tuple[int, int]) -> Detector:
        rows = self.by_box(outputs[self.boxes])
        _check_scores(rows[..., 4:])
        farthest, sizes = rows[..., :2].max(), rows[..., 2:4]
        decoded = sizes.min() >= -_ROUNDING * sizes.max()
        spans_the_input = decoded and farthest > min(size) / 2
        if self.kind == "yolox":
            return replace(self, units="pixels") if spans_the_input else self
        if self.kind == "yolov5" and grid_levels(size, rows.shape[1]) and not spans_the_input:
            raise _Unlike("offsets from a grid, as --detector yolox takes them")
        if not decoded:
            raise _Unlike("negative widths or heights")
        return self if farthest > _LARGEST_FRACTION else replace(self, units="fractions")

    def _settled_ssd(self, outputs: Sequence[np.ndarray]) -> Detector:
        found = self
        if outputs[0].shape == outputs[1].shape and not _sums_to_one(outputs[self.scores]):
            found = replace(self, boxes=self.scores, scores=self.boxes)
        _check_scores(outputs[found.scores])
        boxes = outputs[found.boxes]
        if np.mean(boxes[..., 2:] < boxes[..., :2]) > _ROUNDING:
            raise _Unlike("offsets or centres in place of corners")
        if np.median(np.abs(boxes)) > _LARGEST_FRACTION:
            raise _Unlike("corners in pixels, and not from 0 to 1")
        return found

    @property
    def first_score(self) -> int:
        """Where the scores of the classes start, among a box's values."""
        return {"ssd": 0, "yolov8": 4}.get(self.kind, 5)

    @property
    def first_class(self) -> int:
        """An SSD's class 0 is the background."""
        return int(self.kind == "ssd")

    def classes(self, graph: Graph) -> int:
        shape = graph.outputs[self.scores].shape
        return shape[0 if self.kind == "yolov8" else 1] - self.first_score

    def by_box(self, output: np.ndarray) -> np.ndarray:
        """An output with a row for each box."""
        return output.swapaxes(-1, -2) if self.kind == "yolov8" else output

    def class_names(self, labels: Sequence[str], graph: Graph) -> tuple[str, ...]:
        """One for each class. The background's may be left out."""
        classes = self.classes(graph)
        if not classes - self.first_class <= len(labels) <= classes:
            raise CnnaError(
                f"there are {len(labels)} labels, but the detector has "
                f"{classes - self.first_class} classes. Give one for each, in the model's order."
            )
        return ("background",) * (classes - len(labels)) + tuple(labels)


class _Unlike(Exception):
    """What an output holds that none of this family would."""


def _check_scores(scores: np.ndarray) -> None:
    if not -_ROUNDING <= scores.min() <= scores.max() <= 1 + _ROUNDING:
        raise _Unlike(f"scores from {scores.min():.3g} to {scores.max():.3g}, and not from 0 to 1")


def _expected_and_found(kind: str, shapes: Sequence[Shape], size: tuple[int, int]) -> str:
    cells = sum(rows * columns for _, rows, columns in _levels(size, _STRIDES[0]))
    expected = FAMILIES[kind].expected.format(cells=cells)
    found = " and ".join(map(str, shapes))
    return f"--detector {kind} expects {expected}, but the model gives {found}"


def detector_kind(typed: object) -> str:
    kind = str(typed).strip().lower()
    if kind not in FAMILIES:
        raise CnnaError(f"{typed!r} is not a kind of detector. Use one of {', '.join(FAMILIES)}.")
    return kind


def grid_levels(size: tuple[int, int], cells: float) -> list[tuple[int, int, int]]:
    """The stride, rows and columns of each map of a pyramid with so many cells, if there is one."""
    for strides in _STRIDES:
        levels = _levels(size, strides)
        if sum(rows * columns for _, rows, columns in levels) == cells:
            return levels
    return []


def _levels(size: tuple[int, int], strides: Sequence[int]) -> list[tuple[int, int, int]]:
    return [(stride, -(-size[0] // stride), -(-size[1] // stride)) for stride in strides]


def _sums_to_one(rows: np.ndarray) -> bool:
    return bool(np.allclose(rows.sum(axis=-1), 1, atol=_ROUNDING))
