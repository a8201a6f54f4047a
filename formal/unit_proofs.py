"""The proofs of single units, at their real widths: bursts, clocks, arithmetic and checks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from formal.proof import Design, Fault, Method, Proof


def _design(name: str, unit: str, parameters: dict[str, int], **how: Any) -> Design:
    return Design(name, f"cnna_{unit}_proof", (f"formal/cnna_{unit}_proof.sv",), parameters, **how)


def _whole(name: str, design: Design, fault: Fault) -> Proof:
    return Proof(name, design, Method.INDUCTION, ("*",), ("*",), fault, ("given_*",))


def _bursts(bits: int, beats: int, fault: Fault) -> Proof:
    parameters = {"DataBits": bits, "BurstBeats": beats}
    return _whole(
        "bursts", _design(f"{bits}x{beats}", "bursts", parameters, unknown_steps=1), fault
    )


def _handover(name: str, fault: Fault, **parameters: int) -> Proof:
    return _whole("handover", _design(name, "handover", parameters, two_clocks=True), fault)


def _rescale(word_bits: int, sum_bits: int, result_bits: int) -> Iterator[Proof]:
    widths = {"WordBits": word_bits, "SumBits": sum_bits, "ResultBits": result_bits}
    design = _design(f"rescale{word_bits}", "rescale", widths, unknown_steps=10, pass_steps=11)
    signed_low = Fault("rescale", "{1'b0, total_q[LowBits-1:0]}", "total_q[LowBits:0]")
    yield Proof("parts", design, Method.ONE_PASS, ("parts_*",), ("parts_*",), signed_low)
    yield Proof(
        "algebra",
        design,
        Method.ALGEBRA,
        claims=("algebra_*",),
        covers=("algebra_*",),
        fault=Fault("rescale_proof", "doubled == 2 * total * gain", "doubled == 2 * lower * gain"),
        assumes=("parts_*",),
        frees=("total", "gain", "lower", "upper", "factor", "doubled"),
    )
    yield Proof(
        "result",
        design,
        Method.ONE_PASS,
        claims=("result_*",),
        covers=("result_*",),
        fault=Fault("rescale", "CoarseBits'(fine_q[0])", "CoarseBits'(fine_q[0] && fine_q > 0)"),
        frees=("u_rescale.doubled_q",),
    )


def _pairs(word_bits: int, sum_bits: int) -> Iterator[Proof]:
    widths = {"WordBits": word_bits, "SumBits": sum_bits}
    design = _design(f"pairs{word_bits}", "pairs", widths, pass_steps=17)
    wraps = Fault("pair", "(WordBits + 1)'(x0_q) + (WordBits + 1)'(w1_q)", "WordBits'(x0_q + w1_q)")
    yield Proof("cells", design, Method.ONE_PASS, ("*cells_*",), ("cells_*",), wraps)
    yield Proof(
        "algebra",
        design,
        Method.ALGEBRA,
        claims=("algebra_*",),
        covers=("algebra_*",),
        fault=Fault("pairs_proof", "= x0 * w0 + x1 * w1 + w0 * w1", "= x0 * w0 + x1 * w1"),
        assumes=("*cells_add_*",),
        frees=("*.x0", "*.x1", "*.w0", "*.w1", "*.left", "*.right", "due"),
    )
    yield Proof(
        "result",
        design,
        Method.ONE_PASS,
        claims=("result_*",),
        covers=("result_*",),
        fault=Fault("types_pkg", "2 * word_bits + $clog2(in_lanes) + pairing", "2 * word_bits"),
        assumes=("algebra_*", "cells_multiply"),
        frees=("difference", "sum"),
    )


def _checks(name: str, fault: Fault, **parameters: int) -> Proof:
    files = ("formal/cnna_unit_invariants.sv", "formal/cnna_checks_proof.sv")
    design = Design(name, "cnna_checks_proof", files, parameters, unknown_steps=3)
    return _whole("checks", design, fault)


PROOFS = [
    _bursts(32, 2, Fault("bursts", "last_row_q <= &at_end", "last_row_q <= at_end[1]")),
    _bursts(256, 128, Fault("bursts", "<= to_boundary_m1;\n\n", "<= '1;\n\n")),
    _handover("single", Fault("capture", "<= earlier_q", "<= sum_i"), InLanes=4, LiveBits=1),
    _handover(
        "paired", Fault("feed", "(Skew + p) / 2", "Skew / 2"), InLanes=4, LiveBits=1, Pairing=1
    ),
    # The number of rows decides in which half of a bus cycle a cascade starts.
    _handover(
        "one-pair", Fault("array", "turn_q != seen_q", "turn_q == seen_q"), InLanes=2, Pairing=1
    ),
    _handover("taps", Fault("array", "OddLate(i + 1)", "OddLate(i)"), InLanes=4, Taps=2),
    _handover("paired-taps", Fault("array", "(Packed ? i % 2 : Pairing)", "0"), Pairing=1, Taps=2),
    *_rescale(8, 32, 16),
    *_rescale(16, 48, 25),  # as it stands before a gate
    *_pairs(8, 32),
    *_pairs(16, 48),
    _checks("direct", Fault("fifo", "rst_i || push_i || read", "rst_i || push_i")),
    _checks("block-ram", Fault("residue", "2'(Words % 3)", "2'd0"), BlockRam=1),
]
