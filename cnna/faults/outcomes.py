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
