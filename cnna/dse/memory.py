"""The on-chip memories that a sweep tries beside each array, and the taps that go with them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cnna.compiler import Compilation
from cnna.dse.plan import Plan
from cnna.errors import CnnaError
from cnna.graph import Graph
from cnna.hardware import isa
from cnna.hardware.boards import Board
from cnna.hardware.config import Config

_KIB_PER_BRAM36, _KIB_PER_URAM = 4, 32
_AMPLE_SLOTS_KIB = 32
_STEPS = 16  # in which a scratchpad may grow to twice the largest power of two


class Memory(NamedTuple):
    """A point takes the largest of `sizes` that fits, in KiB.

    With a `fusion` of None it has a scratchpad, unless it fits only without one.
    """

    sizes: tuple[int, ...]
    fusion: int | None


def memories(default: Config, board: Board, plan: Plan) -> list[Memory]:
    """Slots alone gain little from more memory, but a scratchpad gains from all that there is."""
    fusions = plan.values.get("fusion", [default.fusion] if plan.plain else (0, 1))
    if given := plan.values.get("activation_kib"):
        return [Memory((int(kib),), int(fusion)) for fusion in fusions for kib in given]
    largest = _largest_power(default, board, plan)
    powers = [(largest // share,) for share in (8, 4, 2, 1)]
    step = 2 * largest // _STEPS
    fused = [*powers[:-1], tuple(range(step, 2 * largest + 1, step))]
    if "fusion" in plan.values or plan.plain:
        return [Memory(kib, int(on)) for on in fusions for kib in (fused if on else powers)]
    # Where memory is scarce, the slots may have a better use for it than a scratchpad.
    unfused = sorted({powers[0], max(powers[0], (min(largest, _AMPLE_SLOTS_KIB),))})
    return [*(Memory(kib, 0) for kib in unfused), *(Memory(kib, None) for kib in fused[1:])]


def bram36(board: Board, plan: Plan) -> float:
    """As many as a point may have."""
    return min(board.chip.bram36, plan.limits.get("bram36", math.inf))


def _largest_power(default: Config, board: Board, plan: Plan) -> int:
    kib = bram36(board, plan) * _KIB_PER_BRAM36
    if any(plan.values.get("activation_uram", [default.activation_uram or not plan.plain])):
        kib = max(kib, min(board.chip.uram, plan.limits.get("uram", math.inf)) * _KIB_PER_URAM)
    # The accumulators and FIFOs need their part of the block RAM too.
    return 1 << int(math.log2(min(max(kib * 0.75, 8), 2048)))


def useful_taps(graphs: Iterable[Graph], core: Config) -> int:
    """The most `depthwise_taps` that the compiler has a use for in these networks."""
    lanes = 2 * isa.MOST_TAPS
    roomy = replace(core, in_lanes=lanes, out_lanes=lanes, activation_kib=256, weight_ports=1)
    roomy = replace(roomy, accumulator_pixels=512, fusion=0, depthwise_taps=isa.MOST_TAPS)
    taps = [1]
    for graph in graphs:
        with suppress(CnnaError):  # each point will say what is wrong with the network
            jobs = (job for start in Compilation(graph, roomy).tiled_starts for job in start.jobs)
            taps += [one.work.taps for job in jobs for one in job.passes]
    return max(taps)
