"""The quick proofs, and that the provers can fail. `make prove` runs all proofs."""

from dataclasses import replace

import pytest

from cnna.errors import CheckError
from formal import model, plan, solvers
from formal.proof import Fault, Method

pytestmark = pytest.mark.slow

PROOFS = {str(proof): proof for proof in plan.PROOFS}
QUICK = [
    *("fused-queues", "fused-fences", "fused-write-places", "fused-maps-reads"),
    *("256x128-bursts", "single-handover", "rescale8-parts", "rescale8-algebra"),
    *("pairs8-cells", "pairs8-algebra", "pairs8-result"),
    *("protected-queues", "block-ram-checks"),
]


@pytest.mark.parametrize("name", QUICK)
def test_a_proof_holds_and_reaches_its_covers(name):
    assert solvers.prove(PROOFS[name])
    assert solvers.reach_covers(PROOFS[name]) >= 0


@pytest.mark.parametrize("name", ["fused-queues", "32x2-bursts", "pairs8-cells", "pairs8-algebra"])
def test_each_method_fails_on_a_fault(name, monkeypatch):
    proof = PROOFS[name]
    monkeypatch.setattr(solvers, "sources", lambda design: model.sources(design, proof.fault))
    with pytest.raises(CheckError, match=" fails"):
        solvers.prove(proof)


def test_the_step_of_an_induction_is_no_proof_without_its_base():
    """Without a reset, the walker may start out of step with the unit. Once in step, it stays."""
    proof = PROOFS["32x2-bursts"]
    assert proof.method is Method.INDUCTION
    with pytest.raises(CheckError, match=" fails in step 1"):
        solvers.prove(replace(proof, assumes=("given_still_box",)))


def test_assumptions_that_leave_nothing_to_prove_miss_the_cover(monkeypatch):
    never_starts = Fault("bursts_proof", "assume (started_q || rst_i)", "assume (rst_i)")
    monkeypatch.setattr(solvers, "sources", lambda design: model.sources(design, never_starts))
    assert solvers.prove(PROOFS["32x2-bursts"])
    with pytest.raises(CheckError, match="is not reached"):
        solvers.reach_covers(PROOFS["32x2-bursts"])


def test_every_assertion_is_proven_before_it_is_assumed():
    assert list(plan.gaps(plan.PROOFS)) == []


def test_a_proof_that_is_left_out_leaves_gaps():
    rest = [one for name, one in PROOFS.items() if "plain-" in name and name != "plain-queues"]
    gaps = list(plan.gaps(rest))
    assert "plain-fences assumes u_heads.store_state, which no earlier proof claims" in gaps
    assert "no proof of plain claims u_store.u_queue.pops_only_data" in gaps


def test_every_fault_changes_its_source():
    for proof in plan.PROOFS:
        with model.sources(proof.design, proof.fault) as source:
            assert proof.fault.wrong in (source.folder / f"cnna_{proof.fault.unit}.sv").read_text()
