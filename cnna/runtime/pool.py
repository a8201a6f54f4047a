"""Loading a network into a contiguous pool that may be too small for it, or in pieces."""

from __future__ import annotations

import math
from typing import NamedTuple

from cnna.compiler import Program, paging
from cnna.errors import CnnaError
from cnna.graph import Graph
from cnna.report.display import MIB, mebibytes
from cnna.report.run import Paging
from cnna.runtime.devices import PoolExhausted
from cnna.runtime.driver import Driver

_USABLE = 15 / 16  # the display, USB and Wi-Fi take from the same pool
_RETREAT = 7 / 8  # of the last plan, when the pool does not give what it should
_ADVISED_STEP_MIB = 32


class Limit(NamedTuple):
    """The pool's size in bytes, and whether the user chose it or the board has no more."""

    size: int
    chosen: bool


def load_within(
    driver: Driver, graph: Graph, batch: int, pool: Limit, held: int = 0
) -> Paging | None:
    """Keeps as many weights in the pool as the device will give room for, beside the bytes that
    are `held` by other networks.

    The size of its free part is no guide: Linux lends the pool out, and takes it back on demand.
    """
    driver.unload()
    compilation = driver.compilation(graph, batch=batch)
    whole = compilation.program
    budget = max(int(pool.size * _USABLE) - held, 0)
    if whole.footprint <= budget and _installs(driver, whole):
        return None
    pagers: dict[int, paging.Pager] = {}
    while True:
        size = paging.page_bytes(whole, budget)
        if size not in pagers:
            pagers = {size: paging.Pager(compilation, size)}
        program = pagers[size].program(budget)
        if program.footprint > budget:
            raise _too_large(program, whole, pool, held)
        if _installs(driver, program):
            break
        budget = int(program.footprint * _RETREAT)
    if not program.fetches:
        return None
    return Paging(
        pool_bytes=pool.size,
        used_bytes=program.footprint,
        needed_bytes=whole.footprint,
        copied_bytes=sum(program.pages[fetch.page].size for fetch in program.fetches),
        starts=sum(len(run.code) > 0 for run in program.runs),
        mend=_mend(whole.footprint + held, pool),
    )


def _installs(driver: Driver, program: Program) -> bool:
    try:
        driver.install(program)
    except PoolExhausted:
        return False
    return True


def _too_large(least: Program, whole: Program, pool: Limit, held: int) -> CnnaError:
    would_fit = least.footprint <= pool.size * _USABLE
    others = (
        f"The networks beside it hold {mebibytes(held)}: close one, or load the largest last, "
        "since it is paged into what is left. "
    )
    return PoolExhausted(
        f"the network needs {mebibytes(min(least.footprint, whole.footprint))} of contiguous "
        f"memory even with its weights paged, and the pool of {mebibytes(pool.size)} has no "
        f"{'such room free' if would_fit else 'room for that, beside the share left to Linux'}. "
        + (others if held and would_fit else "")
        + ("Use a smaller batch, or a larger pool. " if least.batch > 1 else "")
        + _mend(whole.footprint + held, pool)
    )


def _mend(needed: int, pool: Limit) -> str:
    steps = math.ceil(max(needed / _USABLE, pool.size + 1) / MIB / _ADVISED_STEP_MIB)
    mib = steps * _ADVISED_STEP_MIB
    advice = (
        f"add cma={mib}M to the kernel's command line, and reboot (docs/guides/large-networks.md)."
    )
    if needed <= pool.size * _USABLE:
        return f"Other programs hold or have split up the pool: close them, or {advice}"
    if pool.chosen:
        advice = f"raise --pool or pool_mib to {mib}. Where a board's own pool is smaller, {advice}"
    return f"To hold all the weights, {advice}"
