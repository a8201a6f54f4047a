"""What is done to a run, and what can come of it."""

from __future__ import annotations

from dataclasses import dataclass

MASKED, SILENT, DETECTED, HUNG = OUTCOMES = ("masked", "silent", "detected", "hung")


@dataclass(frozen=True)
class Flip:
    """One bit of one word of a register, just before the edge that ends `cycle` of the run."""

    register: int
    word: int
    bit: int
    cycle: int


@dataclass(frozen=True)
class Outcome:
    """`kind` is one of OUTCOMES. Only a silent one can change the top answer."""

    kind: str
    changes_top_answer: bool = False


@dataclass(frozen=True)
class Injection:
    """A flip as the report has it, with its outcome. `register` is a path in the design."""

    sample: int
    cycle: int
    unit: str
    register: str
    word: int
    bit: int
    outcome: str
    changes_top_answer: bool


@dataclass(frozen=True)
class Survey:
    """What flips are drawn from: the cycles of a good run, and each unit's bits."""

    cycles: int
    bits: dict[str, int]
