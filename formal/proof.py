"""What a proof consists of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

Patterns = tuple[str, ...]  # of names in the flattened design, with * for any text


class Method(Enum):
    REACHABILITY = auto()
    INDUCTION = auto()
    ONE_PASS = auto()  # through a pipeline, from any contents
    ALGEBRA = auto()


@dataclass(frozen=True)
class Design:
    """`constants` replace those of the sources, where a depth is no parameter of `top`."""

    name: str
    top: str
    files: tuple[str, ...]  # beside rtl/, from the project's root
    parameters: Mapping[str, int]
    constants: Mapping[str, int] = field(default_factory=dict)
    unknown_steps: int = 0  # at the start, in which no claim is made
    pass_steps: int = 0  # of Method.ONE_PASS
    two_clocks: bool = False


@dataclass(frozen=True)
class Fault:
    """In cnna_`unit`.sv, `wrong` replaces `right`."""

    unit: str
    right: str
    wrong: str


@dataclass(frozen=True)
class Proof:
    """That the assertions in `claims` hold. The `covers` must be reached, and `fault` found.

    It may use the assumptions in `assumes`, and there also name the claims of an earlier proof. The
    signals in `frees` take any value in any step. That only makes a claim harder to meet, and
    spares the solver the logic behind them.
    """

    name: str
    design: Design
    method: Method
    claims: Patterns
    covers: Patterns
    fault: Fault
    assumes: Patterns = ()
    frees: Patterns = ()

    def __str__(self) -> str:
        return f"{self.design.name}-{self.name}"
