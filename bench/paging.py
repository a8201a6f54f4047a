"""What paging adds to a latency. A simulator's clock stands still while the host copies."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from cnna.compiler import Program

COPY_GBPS = (4, 2, 1, 0.5)


def latencies(program: Program, start_cycles: Sequence[int]) -> dict[float, float]:
    """Seconds for each of COPY_GBPS, given the cycles of each start of the core."""
    seconds = [cycles / (program.config.clock_mhz * 1e6) for cycles in start_cycles]
    return {gbps: _replay(program, seconds, gbps * 1e9) for gbps in COPY_GBPS}


def _replay(program: Program, run_seconds: Sequence[float], bytes_per_second: float) -> float:
    """The driver's order of copies and starts. Copies do not slow the core here."""
    now, fetches = 0.0, deque(program.fetches)
    positions = [position for runs in program.adjoining_runs() for position in runs]
    for position, seconds in zip(positions, run_seconds, strict=True):
        while fetches and fetches[0].before <= position:
            now += program.pages[fetches.popleft().page].size / bytes_per_second
        done = now + seconds
        while fetches and fetches[0].after < position and now < done:
            now += program.pages[fetches.popleft().page].size / bytes_per_second
        now = max(now, done)
    return now
