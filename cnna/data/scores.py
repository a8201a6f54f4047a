"""Reading a model's first output as a score for each class."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Graph

_BEST = 5


def gives_scores(graph: Graph) -> bool:
    output = graph.outputs[0]
    return math.prod(output.shape) in (1, *output.shape) and output.tensor not in graph.classes


@dataclass(frozen=True)
class Scoring:
    """A model with a single score has two classes: it answers 1 above `threshold`, and else 0."""

    classes: int
    threshold: float | None = None

    @classmethod
    def of(cls, graph: Graph, mend: str) -> Scoring:
        """`mend` says what to do with a model that is no classifier."""
        output = graph.outputs[0]
        if output.tensor in graph.classes:
            raise CnnaError(
                "a classifier gives one score for each class, but the model ends in an argmax. "
                f"End it before that. {mend}"
            )
        count = math.prod(output.shape)
        if count == 1:
            return cls(2, 0.5 if _ends_in_sigmoid(graph) else 0.0)
        if not gives_scores(graph):
            raise CnnaError(
                "a classifier gives one score for each class, but the model's output has the "
                f"shape {output.shape}. {mend}"
            )
        return cls(count)

    @property
    def notes(self) -> list[str]:
        note = (
            "The model's one score has no sigmoid, so it is taken as a logit: above 0 is class 1."
        )
        return [note] if self.threshold == 0 else []

    def scores(self, outputs: Any) -> np.ndarray:
        """(samples, classes), from a model's output or its list of them."""
        first = outputs[0] if isinstance(outputs, list) else outputs
        rows = first.reshape(len(first), -1)
        return rows if self.threshold is None else np.insert(rows, 0, self.threshold, axis=1)

    def best(
        self, output: np.ndarray, labels: Sequence[str] | None
    ) -> list[tuple[int, str, float]]:
        """The number, name and score of one sample's best few classes."""
        scores = output.ravel()
        if self.threshold is None:
            order = np.argsort(-scores, kind="stable")[:_BEST].tolist()
            return [(n, labels[n] if labels else f"class {n}", float(scores[n])) for n in order]
        score, number = float(scores[0]), int(scores[0] > self.threshold)
        if labels is None or len(labels) != 2:  # then it may as well be a measurement
            return [(number, labels[0] if labels else "output", score)]
        # The output is the score of class 1. Mirrored at the threshold, it is that of class 0.
        return [(number, labels[number], score if number else 2 * self.threshold - score)]


def _ends_in_sigmoid(graph: Graph) -> bool:
    """Copies and clamps may follow it, such as the clamp to a quantized model's grid."""
    producers = {layer.output: layer for layer in graph.layers}
    last = producers.get(graph.outputs[0].tensor)
    while last and len(last.inputs) == 1 and (last.only_copies or last.clamp_ends):
        last = producers.get(last.inputs[0])
    return last is not None and last.logits == "independent"
