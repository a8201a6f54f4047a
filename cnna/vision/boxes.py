"""From a detector's outputs to boxes in the picture's own pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Port
from cnna.network import Network
from cnna.network.detector import FAMILIES, grid_levels
from cnna.ops import Tail, float_tail
from cnna.vision.heads import Maps, Reader, Sieve, Taken
from cnna.vision.results import Detection, Detections, Picture, class_name

Array = np.ndarray
SCORE, OVERLAP = 0.25, 0.45
MOST_BOXES = 1000
_MOST_CANDIDATES = 30_000
_BLOCK = 128  # boxes that are compared with each other at once
_LARGEST_LOG = 20  # of a box's size in cells; its exponential must stay finite


@dataclass(frozen=True)
class Thresholds:
    """A box must pass `score`, and have no IoU above `overlap` with a better one of its class."""

    score: float = SCORE
    overlap: float = OVERLAP
    most: int = MOST_BOXES

    def __post_init__(self) -> None:
        for name, value, usual in (
            ("score", self.score, SCORE),
            ("overlap", self.overlap, OVERLAP),
        ):
            if not (isinstance(value, Real) and 0 <= value <= 1):
                raise CnnaError(
                    f"a threshold of {value!r} for the {name} is not possible. "
                    f"Give one from 0 to 1, such as {usual}."
                )


class BoxDecoder:
    """Decodes one sample at a time, from the network's outputs."""

    def __init__(self, network: Network) -> None:
        if network.detector is None or network.preprocessing is None:
            raise CnnaError(
                "the network does not say how to decode boxes. Export it with --detector, "
                f"which takes {', '.join(FAMILIES)}."
            )
        detector = network.detector
        self._network, self._detector, self._steps = network, detector, network.preprocessing
        self._objectness = detector.first_score == 5
        # Scores have objectness first, where the family has it. No score is larger than that.
        self._scores = slice(1 if detector.kind == "ssd" else 4, None)
        self._bounds = slice(1 if self._objectness else None)
        if detector.units == "cells":
            count = network.graph.outputs[detector.boxes].shape[0]
            self._cells = _cells(grid_levels(self._steps.size, count))

    def from_outputs(
        self, outputs: Sequence[Array], picture: Picture | None, thresholds: Thresholds
    ) -> Detections:
        """From the real values that `predict` gives for a sample."""
        detector = self._detector
        rows, scores = (detector.by_box(outputs[at]) for at in (detector.boxes, detector.scores))
        scores = scores[:, self._scores]
        chosen = np.flatnonzero((scores[:, self._bounds] > thresholds.score).any(axis=1))
        return self._decode(chosen, rows[chosen, :4].T, scores[chosen].T, picture, thresholds)

    def _decode(
        self,
        chosen: Array,
        sides: Array,
        scores: Array,
        picture: Picture | None,
        thresholds: Thresholds,
    ) -> Detections:
        """A column is a box. Without a `picture`, boxes are in the input's pixels."""
        if self._objectness:
            scores = scores[:1] * scores[1:]
        corners = self._corners(chosen, sides.astype(np.float64))
        shown = self._in_picture(corners, picture)
        seen = (shown[2] > shown[0]) & (shown[3] > shown[1]) & np.isfinite(corners.sum(axis=0))
        if self._detector.kind == "ssd":
            boxes, classes = np.nonzero(((scores > thresholds.score) & seen).T)
            passed = scores[classes, boxes]
        else:  # a YOLO box has only its best class
            best = scores.max(axis=0)
            (boxes,) = ((best > thresholds.score) & seen).nonzero()
            classes, passed = scores.argmax(axis=0).take(boxes), best.take(boxes)
        order = (-passed).argsort(kind="stable")[:_MOST_CANDIDATES]
        kept = order[suppress(corners.take(boxes.take(order), 1), classes.take(order), thresholds)]
        numbers = (classes.take(kept) + self._detector.first_class).tolist()
        labels = [class_name(self._network.labels, number) for number in numbers]
        edges = zip(*shown.take(boxes.take(kept), 1).tolist(), strict=True)
        return Detections(
            map(Detection, edges, passed.take(kept).tolist(), numbers, labels), picture
        )

    def _corners(self, chosen: Array, sides: Array) -> Array:
        """Left, top, right and bottom, in the input's pixels."""
        if self._detector.units == "fractions":
            sides = sides * _twice(*self._steps.size[::-1])
        if self._detector.kind == "ssd":
            return sides
        centres, sizes = sides[:2], sides[2:]
        if self._detector.units == "cells":
            cells = self._cells.take(chosen, 1)
            centres = (centres + cells[:2]) * cells[2]
            sizes = np.exp(np.minimum(sizes, _LARGEST_LOG)) * cells[2]
        halves = sizes / 2
        return np.concatenate([centres - halves, centres + halves])

    def _in_picture(self, corners: Array, picture: Picture | None) -> Array:
        if picture is None:
            return corners.clip(0, _twice(*self._steps.size[::-1]))
        size = picture.shape[1::-1] if isinstance(picture, np.ndarray) else picture.size
        left, top, columns, rows = self._steps.placement(*size)
        fractions = (corners - _twice(left, top)) / _twice(columns, rows)
        return np.minimum(np.maximum(fractions, 0.0), 1.0) * _twice(*size)


@lru_cache
def _twice(across: int, down: int) -> Array:
    """For a box's two corners."""
    return np.array([[across], [down]] * 2, np.float64)


class EarlyDecoder(BoxDecoder):
    """Needs only the outputs of `front`, which lacks the layers that make the `skipped` tensors.

    It computes those itself, for the boxes whose scores may pass. If it `sifts`, it finds those
    by comparing integers.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        graph, detector = network.graph, self._detector
        boxes, scores = graph.outputs[detector.boxes], graph.outputs[detector.scores]
        places = self._places(scores)[self._scores]
        wanted = [(boxes.tensor, self._places(boxes)[:4]), (scores.tensor, places)]
        tail = Tail(graph, float_tail(graph))
        while (recipes := tail.recipes(wanted)) is None:
            tail = Tail(graph, [])
        bounds = tail.recipes([(scores.tensor, places[self._bounds])]) or []
        self.front, self.skipped = tail.front(), tail.made
        self._reader, self._count = Reader(graph, tail, recipes), places.shape[1]
        self._sieves = Sieve.all_of(graph, tail, bounds)
        self._bounds_reader = None if self._sieves else Reader(graph, tail, bounds)
        self.sifts = bool(self._sieves)

    def _places(self, port: Port) -> Array:
        places = np.arange(math.prod(port.shape), dtype=np.int32)[None]
        return self._detector.by_box(port.from_tensor(places)[0]).T

    def candidates(self, heads: Maps, score: float) -> Taken:
        """A copy of what `from_candidates` needs of the heads."""
        passed = np.zeros(self._count + 1, bool)  # the last is for a sieve's -1
        if reader := self._bounds_reader:
            bounds = reader.outputs(reader.take(heads, np.arange(self._count)))
            passed[:-1] = bounds.max(axis=0) > score
        else:
            for sieve in self._sieves:
                passed[sieve.boxes(heads[sieve.head], score)] = True
        return self._reader.take(heads, passed[:-1].nonzero()[0])

    def from_candidates(
        self, taken: Taken, picture: Picture | None, thresholds: Thresholds
    ) -> Detections:
        values = self._reader.outputs(taken)
        return self._decode(taken.boxes, values[:4], values[4:], picture, thresholds)


def suppress(sides: Array, classes: Array, thresholds: Thresholds) -> list[int]:
    """Non-maximum suppression within each class, of columns of corners that come best first."""
    kept = list[int]()
    areas = (sides[2] - sides[0]) * (sides[3] - sides[1])

    def close(ours: Array | slice, theirs: slice) -> Array:
        a, b = sides[:, ours, None], sides[:, None, theirs]
        inner = np.minimum(a[2:], b[2:])
        inner -= np.maximum(a[:2], b[:2])
        shared = np.maximum(inner[0], 0.0) * inner[1]  # and so not above 0, if they are apart
        enough = shared > thresholds.overlap * (areas[ours, None] + areas[theirs] - shared)
        return enough & (classes[ours, None] == classes[theirs])

    for first in range(0, len(classes), _BLOCK):
        block = slice(first, first + _BLOCK)
        rivals = np.packbits(close(block, block), axis=1, bitorder="little")
        alive = (1 << len(rivals)) - 1  # a bit for each box of the block
        if kept:
            alive &= ~_bits(
                np.packbits(close(np.array(kept), block).any(axis=0), bitorder="little")
            )
        while alive:
            best = (alive & -alive).bit_length() - 1
            kept.append(first + best)
            alive &= ~(_bits(rivals[best]) | 1 << best)
        if len(kept) >= thresholds.most:
            break
    return kept[: thresholds.most]


def _bits(packed: Array) -> int:
    return int.from_bytes(packed.tobytes(), "little")


def _cells(levels: Sequence[tuple[int, int, int]]) -> Array:
    """Each box's column, row and stride."""
    return np.array(
        [(x, y, step) for step, *sides in levels for y, x in np.ndindex(*sides)]
    ).T.copy()
