"""What a network answered for a whole data set."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from cnna.data import Accuracy
from cnna.report.run import Report
from cnna.vision import Detections
from cnna.vision.overlap import Overlap
from cnna.vision.precision import Precision


class Candidate(NamedTuple):
    number: int
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """The best classes for the picture in the file `input`."""

    input: str
    top: tuple[Candidate, ...]

    def as_dict(self) -> dict[str, Any]:
        top = [{"class": c.number, "label": c.label, "score": c.score} for c in self.top]
        return {"input": self.input, "top": top}


@dataclass(frozen=True)
class Answers:
    """`output` is the file that holds them, if any, and `drawn` has the pictures written.

    A detector has `detections` for each sample, beside its name.
    """

    report: Report
    samples: int
    output: str | None
    predictions: tuple[Prediction, ...]
    detections: list[tuple[str, Detections]] | None = None
    drawn: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        whole = {
            **self.report.as_dict(),
            "samples": self.samples,
            "output": self.output,
            "predictions": [prediction.as_dict() for prediction in self.predictions],
            "drawn": self.drawn,
        }
        if self.detections is not None:
            whole["inputs"] = [name for name, _ in self.detections]
            whole["detections"] = [[it.as_dict() for it in found] for _, found in self.detections]
        return whole


@dataclass(frozen=True)
class Evaluation:
    source: str
    accuracy: Accuracy | Precision | Overlap
    input_saturated: float | None

    def as_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            **asdict(self.accuracy),
            "input_saturated": self.input_saturated,
        }
