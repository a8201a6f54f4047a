"""All proofs in their order, and the check that together they leave no gap."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase

from formal import core_proofs, unit_proofs
from formal.model import sources
from formal.proof import Patterns, Proof

PROOFS = [*core_proofs.PROOFS, *unit_proofs.PROOFS]
_HOST_RULES = ("u_surroundings.u_host_*",)  # written as assertions, and only ever assumed


def gaps(proofs: list[Proof]) -> Iterator[str]:
    """Each assertion of a design must be claimed, and before any proof assumes it."""
    for design in {proof.design.name: proof.design for proof in proofs}.values():
        with sources(design) as source:
            unproven = set(source.assertions())
        unproven -= _matching(unproven, _HOST_RULES)
        for proof in (one for one in proofs if one.design is design):
            for name in sorted(_matching(unproven, proof.assumes)):
                yield f"{proof} assumes {name}, which no earlier proof claims"
            unproven -= _matching(unproven, proof.claims)
        yield from (f"no proof of {design.name} claims {name}" for name in sorted(unproven))


def _matching(names: set[str], patterns: Patterns) -> set[str]:
    return {name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)}
