"""From a detector's outputs to boxes in the picture's own pixels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from PIL import Image

from cnna.errors import CnnaError
from cnna.graph import Port, Tensor
from cnna.network import Network
from cnna.network.detector import FAMILIES, grid_levels
from cnna.ops import Origin, Tail, float_tail
from cnna.vision.results import Detection, Detections, class_name

Array = np.ndarray
SCORE, OVERLAP = 0.25, 0.45
MOST_BOXES = 1000
_MOST_CANDIDATES = 30_000
_SLACK = 1e-5  # more than float32 can move a score, so that the sieve loses none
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


class _Sieve:
    """Finds the boxes that may pass a score, by comparing one head's integers as they are."""

    def __init__(self, origin: Origin, tensor: Tensor, scores_a_box: int) -> None:
        self.head, self._sigmoid, self._tensor = origin.head, origin.sigmoid, tensor
        channel_size = math.prod(tensor.shape[1:])
        first, last = (
            int(end) // channel_size for end in (origin.places.min(), origin.places.max())
        )
        self._channels = slice(first, last + 1)
        self._boxes = np.full((last + 1 - first) * channel_size, -1, np.int32)
        self._boxes[origin.places - first * channel_size] = origin.which // scores_a_box
        self._holds_scores = (self._boxes.reshape(-1, channel_size) >= 0).any(axis=1)
        # A value that is copied into several boxes has no single entry above.
        self.is_sound = np.count_nonzero(self._boxes >= 0) == len(origin.places)

    def boxes(self, integers: Array, score: float) -> Array:
        least = score - _SLACK
        if self._sigmoid:
            least = math.log(least / (1 - least)) if least > 0 else -math.inf
        tensor, limits = self._tensor, np.iinfo(np.int16)
        counts = np.floor(least / tensor.channel_steps) + tensor.channel_zero_points
        counts = np.where(self._holds_scores, counts[self._channels], limits.max)
        counts = counts.clip(limits.min, limits.max).astype(np.int16)
        passed = integers[self._channels] >= counts.reshape(-1, *(1,) * (integers.ndim - 1))
        found = self._boxes[np.flatnonzero(passed)]
        return found[found >= 0]


class BoxDecoder:
    """Decodes one sample at a time.

    An `early` decoder needs only the outputs of `front`, which lacks the layers that make the
    `skipped` tensors. It computes those itself, for the boxes whose scores may pass.
    """

    def __init__(self, network: Network, early: bool = False) -> None:
        if network.detector is None or network.preprocessing is None:
            raise CnnaError(
                "the network does not say how to decode boxes. Export it with --detector, "
                f"which takes {', '.join(FAMILIES)}."
            )
        graph, detector = network.graph, network.detector
        self._network, self._detector, self._steps = network, detector, network.preprocessing
        self._tail = Tail(graph, float_tail(graph) if early else [])
        self.front, self.skipped = self._tail.front(), self._tail.made
        self._boxes, self._scores = graph.outputs[detector.boxes], graph.outputs[detector.scores]
        self._box_places = self._places(self._boxes)[:, :4]
        # With objectness first, where the family has it. No score is larger than that.
        self._score_places = self._places(self._scores)[:, 1 if detector.kind == "ssd" else 4 :]
        self._objectness = detector.first_score == 5
        self._bounds = self._score_places[:, :1] if self._objectness else self._score_places
        origins = self._tail.origins(self._scores.tensor, self._bounds.ravel()) if early else None
        sieves = [_Sieve(it, graph.tensors[it.head], self._bounds.shape[1]) for it in origins or ()]
        self._sieves = sieves if all(sieve.is_sound for sieve in sieves) else []
        if detector.units == "cells":
            self._cells = _cells(grid_levels(self._steps.size, len(self._box_places)))

    def from_outputs(
        self, outputs: Sequence[Array], picture: Image.Image | None, thresholds: Thresholds
    ) -> Detections:
        """From the real values that `predict` gives for a sample. Not for an `early` decoder."""
        detector = self._detector
        rows, scores = (detector.by_box(outputs[at]) for at in (detector.boxes, detector.scores))
        scores = scores[:, -self._score_places.shape[1] :]
        chosen = np.flatnonzero((scores[:, : self._bounds.shape[1]] > thresholds.score).any(axis=1))
        return self._decode(chosen, rows[chosen, :4], scores[chosen], picture, thresholds)

    def from_heads(
        self, heads: Mapping[str, Array], picture: Image.Image | None, thresholds: Thresholds
    ) -> Detections:
        """From the tensors as the core and the host hold them."""
        pick, score = self._tail.pick, thresholds.score
        if self._sieves:
            chosen = np.unique(
                np.concatenate([s.boxes(heads[s.head], score) for s in self._sieves])
            )
        else:
            bounds = pick(heads, self._scores.tensor, self._bounds)
            chosen = np.flatnonzero((bounds > score).any(axis=1))
        rows = pick(heads, self._boxes.tensor, self._box_places[chosen])
        scores = pick(heads, self._scores.tensor, self._score_places[chosen])
        return self._decode(chosen, rows, scores, picture, thresholds)

    def _places(self, port: Port) -> Array:
        places = np.arange(math.prod(port.shape), dtype=np.int32)[None]
        return np.ascontiguousarray(self._detector.by_box(port.from_tensor(places)[0]))

    def _decode(
        self,
        chosen: Array,
        rows: Array,
        scores: Array,
        picture: Image.Image | None,
        thresholds: Thresholds,
    ) -> Detections:
        """Without a `picture`, boxes are in the pixels of the network's input."""
        if self._objectness:
            scores = scores[:, :1] * scores[:, 1:]
        passed = scores > thresholds.score
        if self._detector.kind != "ssd":  # a YOLO box has only its best class
            passed &= np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
        corners = self._corners(chosen, rows.astype(np.float64))
        shown = self._in_picture(corners, picture)
        passed &= ((shown[:, 2:] > shown[:, :2]).all(axis=1) & np.isfinite(corners).all(axis=1))[
            :, None
        ]
        boxes, classes = np.nonzero(passed)
        order = np.argsort(-scores[boxes, classes], kind="stable")[:_MOST_CANDIDATES]
        kept = order[suppress(corners[boxes[order]], classes[order], thresholds)]
        boxes, classes, labels = boxes[kept], classes[kept], self._network.labels
        numbers = (classes + self._detector.first_class).tolist()
        found = zip(shown[boxes].tolist(), scores[boxes, classes].tolist(), numbers, strict=True)
        return Detections(
            [Detection(tuple(box), score, n, class_name(labels, n)) for box, score, n in found],
            picture,
        )

    def _corners(self, chosen: Array, rows: Array) -> Array:
        """Left, top, right and bottom, in the input's pixels."""
        if self._detector.units == "fractions":
            rows = rows * (self._steps.size[::-1] * 2)
        if self._detector.kind == "ssd":
            return rows
        centres, sizes = rows[:, :2], rows[:, 2:]
        if self._detector.units == "cells":
            cells, strides = self._cells[chosen, :2], self._cells[chosen, 2:]
            centres = (centres + cells) * strides
            sizes = np.exp(np.minimum(sizes, _LARGEST_LOG)) * strides
        return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)

    def _in_picture(self, corners: Array, picture: Image.Image | None) -> Array:
        if picture is None:
            return corners.clip(0, self._steps.size[::-1] * 2)
        left, top, columns, rows = self._steps.placement(*picture.size)
        fractions = (corners - (left, top) * 2) / ((columns, rows) * 2)
        return fractions.clip(0, 1) * (picture.size * 2)


def suppress(corners: Array, classes: Array, thresholds: Thresholds) -> list[int]:
    """Non-maximum suppression within each class, of boxes that come best first."""
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
    alive, kept = np.ones(len(corners), bool), list[int]()
    for best in range(len(corners)):
        if alive[best] and len(kept) < thresholds.most:
            kept.append(best)
            rivals = np.flatnonzero(alive & (classes == classes[best]))
            starts = np.maximum(corners[rivals, :2], corners[best, :2])
            ends = np.minimum(corners[rivals, 2:], corners[best, 2:])
            shared = np.maximum(ends - starts, 0).prod(axis=1)
            alive[rivals] = shared <= thresholds.overlap * (areas[rivals] + areas[best] - shared)
    return kept


def _cells(levels: Sequence[tuple[int, int, int]]) -> Array:
    """Each box's column, row and stride."""
    return np.array([(x, y, step) for step, *sides in levels for y, x in np.ndindex(*sides)])
