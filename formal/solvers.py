"""ABC and Z3 on a proof's model. Whatever does not hold is a CheckError."""

from __future__ import annotations

import re
from dataclasses import replace

from cnna.errors import CheckError, CnnaError
from cnna.toolchain import tools
from formal.model import Sources, sources
from formal.proof import Method, Proof

_PATIENCE_S = 600
_SEARCH_S = 200  # for a cover or a fault
_MOST_INDUCTION_STEPS = 40
_MOST_STEPS = 200
_FOUND = re.compile(r"Output +(\d+) .*was asserted in frame +(\d+)")


def prove(proof: Proof) -> str:
    """Returns the method, as it came out."""
    with sources(proof.design) as source:
        if proof.method is Method.ALGEBRA:
            if found := _algebra_failure(proof, source):
                raise CheckError(f"{proof}: {found}.")
            return "algebra"
        names = source.write_gates(proof)
        if how := _by_gates(proof, source):
            return how
        raise CheckError(f"{proof}: {_first_failure(source, names) or 'no proof was found'}.")


def reach_covers(proof: Proof) -> int:
    """Returns the step in which the last was reached."""
    with sources(proof.design) as source:
        if proof.method is Method.ALGEBRA:
            if not _algebra_failure(proof, source, covers=True):
                raise CheckError(f"{proof}: its cover is not reached.")
            return 0
        names = source.write_gates(proof, covers=True)
        # A pass that ends before its cover would have proven nothing.
        most = proof.design.pass_steps or _MOST_STEPS
        said = _abc(source, f"bmc3 -a -F {most} -T {_SEARCH_S}")
    steps = {names[int(output)]: int(step) for output, step in _FOUND.findall(said)}
    if missed := [name for name in names if name not in steps]:
        raise CheckError(f"{proof}: the cover {missed[0]} is not reached.")
    return max(steps.values())


def find_fault(proof: Proof) -> str:
    """Returns the claim that the planted fault breaks, and when."""
    with sources(proof.design, proof.fault) as source:
        if proof.method is Method.ALGEBRA:
            found = _algebra_failure(proof, source)
        else:
            found = _first_failure(source, source.write_gates(proof))
    if not found:
        raise CheckError(f"{proof}: the planted fault is not found.")
    return found


def _by_gates(proof: Proof, source: Sources) -> str | None:
    if proof.method is Method.REACHABILITY:
        return "PDR" if "Property proved" in _abc(source, f"pdr -T {_PATIENCE_S}") else None
    if proof.method is Method.ONE_PASS:
        steps = proof.design.pass_steps
        said = _abc(source, f"frames -i -F {steps}; strash; orpos; &get; &cec -m")
        return f"one pass of {steps} steps" if "Networks are equivalent" in said else None
    said = _abc(source, f"orpos; ind -v -F {_MOST_INDUCTION_STEPS} -T {_PATIENCE_S}")
    found = re.search(r"Completed (\d+) iterations.*Networks are equivalent", said, re.S)
    if not found:
        return None
    steps = int(found[1])  # `ind` makes only the step, and this is the base
    held = f"No output asserted in {steps} frames" in _abc(source, f"bmc3 -F {steps}")
    return f"induction over {steps} steps" if held else None


def _algebra_failure(proof: Proof, source: Sources, *, covers: bool = False) -> str | None:
    source.write_words(proof, covers=covers)
    # Without --noincr, Z3 would not bring the polynomials into a normal form.
    options = ["-s", "z3", "--unroll", "--noincr", "--timeout", str(_PATIENCE_S), "-t", "1"]
    try:
        _beside_yosys("smtbmc").run([*options, "model.smt2"], cwd=source.folder)
    except CnnaError as error:
        if found := re.search(r"Assert failed in \S+ (\S+)", str(error)):
            return f"{found[1]} fails"
        raise
    return None


def _first_failure(source: Sources, names: list[str]) -> str | None:
    found = _FOUND.search(_abc(source, f"bmc3 -F {_MOST_STEPS} -T {_SEARCH_S}"))
    return f"{names[int(found[1])]} fails in step {found[2]}" if found else None


def _abc(source: Sources, commands: str) -> str:
    script = f"read model.aig; fold; strash; scleanup; {commands}"
    return _beside_yosys("abc").run(["-c", script], cwd=source.folder)


def _beside_yosys(program: str) -> tools.Tool:
    yosys, name = tools.require("yosys"), f"yosys-{program}"
    return replace(yosys, name=name, path=yosys.path.resolve().with_name(name))
