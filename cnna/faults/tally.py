"""A campaign's outcomes, counted for the whole core and for each unit."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

from cnna.faults.outcomes import OUTCOMES, Injection, Survey
from cnna.hardware.config import Config

CONFIDENCE = 0.95


def interval(hits: int, tries: int) -> tuple[float, float]:
    """Wilson's, for the share of hits. Unlike the usual one, it holds when hits are few or none."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    spread = z * math.sqrt(z * z / 4 + (hits * (tries - hits) / tries if tries else 0))
    low, high = ((hits + z * z / 2 + sign * spread) / (tries + z * z) for sign in (-1, 1))
    return low if hits else 0.0, high if hits < tries else 1.0


@dataclass(frozen=True)
class Tally:
    """Of the injections into some `bits`. `top_answer_changed` counts among the silent ones."""

    bits: int
    counts: dict[str, int]
    top_answer_changed: int

    @classmethod
    def of(cls, bits: int, injections: Sequence[Injection]) -> Tally:
        found = Counter(each.outcome for each in injections)
        changed = sum(each.changes_top_answer for each in injections)
        return cls(bits, {outcome: found[outcome] for outcome in OUTCOMES}, changed)

    @property
    def injections(self) -> int:
        return sum(self.counts.values())

    def as_dict(self) -> dict[str, Any]:
        counts = self.counts | {"top_answer_changed": self.top_answer_changed}
        intervals = {key: list(interval(count, self.injections)) for key, count in counts.items()}
        return {"bits": self.bits, "injections": self.injections, **counts, "intervals": intervals}


@dataclass(frozen=True)
class Campaign:
    """`edition` is that of the cnna which made it, and `output` its folder."""

    network: str
    config: Config
    seed: int
    samples: int
    edition: str
    survey: Survey
    injections: Sequence[Injection]
    output: str

    @cached_property
    def total(self) -> Tally:
        return Tally.of(sum(self.survey.bits.values()), self.injections)

    @cached_property
    def units(self) -> dict[str, Tally]:
        return {
            unit: Tally.of(bits, [each for each in self.injections if each.unit == unit])
            for unit, bits in self.survey.bits.items()
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            "source": "rtl",
            "cnna": self.edition,
            "network": self.network,
            "config": asdict(self.config),
            "seed": self.seed,
            "samples": self.samples,
            "cycles": self.survey.cycles,
            "confidence": CONFIDENCE,
            **self.total.as_dict(),
            "units": {unit: tally.as_dict() for unit, tally in self.units.items()},
            "output": self.output,
        }
