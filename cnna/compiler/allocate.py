"""Stage 5: a place in DRAM for each symbol there. Maps that never live together share one."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass

from cnna.compiler.constants import Constant
from cnna.compiler.frames import FrameReader
from cnna.compiler.lives import first_gap, lives
from cnna.compiler.program import Location, Segment, aligned
from cnna.compiler.tile import TiledStart
from cnna.hardware.symbols import Symbol

# A board's contiguous pool is small and fragmented, so one large buffer may fail where pieces fit.
SEGMENT_BYTES = 32 << 20


@dataclass(frozen=True)
class Allocation:
    segments: tuple[Segment, ...]
    locations: dict[Symbol, Location]


def allocate(
    starts: Sequence[TiledStart], on_chip: Container[Symbol], reader: FrameReader | None
) -> Allocation:
    memory = _Memory()
    transfers = (each for start in starts for each in (*start.uploads, *start.downloads))
    shared_with_host = {transfer.view.symbol for transfer in transfers}
    touched = (turn.tiled.maps for start in starts for turn in start.turns)
    for symbol, life in lives([view.symbol for view in maps] for maps in touched).items():
        if symbol in shared_with_host:
            memory.add_buffer(symbol)
        elif symbol not in on_chip:
            memory.add_scratch(symbol, life)
    for start in starts:
        memory.add_buffer(start.log)
        for job in start.jobs:
            if job.folded:
                memory.add_buffer(job.folded.symbol)
            for one in job.passes:
                for constant in one.constants:
                    memory.add_constant(constant)
    if reader:
        memory.add_buffer(reader.frames.address.symbol)
        memory.add_constant(reader.levels)
    return Allocation(tuple(memory.segments), memory.locations)


class _Memory:
    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self.locations: dict[Symbol, Location] = {}
        self._constants: int | None = None  # the segment that takes them now
        self._scratch: dict[int, list[tuple[int, int, range]]] = {}

    def add_buffer(self, symbol: Symbol) -> None:
        """A segment of its own: the host syncs whole buffers, so what it touches lies apart."""
        self.locations[symbol] = Location(self._new_segment(symbol.size), 0)

    def add_constant(self, constant: Constant) -> None:
        if constant in self.locations:
            return
        number = self._constants
        if number is None or self.segments[number].size + constant.size > SEGMENT_BYTES:
            number = self._constants = self._new_segment(0)
        self.locations[constant] = Location(number, self.segments[number].append(constant))

    def add_scratch(self, symbol: Symbol, life: range) -> None:
        """In the first gap that is free for all of `life`."""
        size = aligned(symbol.size)
        for number, taken in self._scratch.items():
            in_the_way = [
                (start, end)
                for start, end, other in taken
                if other.start < life.stop and life.start < other.stop
            ]
            offset = first_gap(in_the_way, size)
            if offset + size <= max(SEGMENT_BYTES, self.segments[number].size):
                break
        else:
            number, offset = self._new_segment(0), 0
        self._scratch.setdefault(number, []).append((offset, offset + size, life))
        self.segments[number].size = max(self.segments[number].size, offset + size)
        self.locations[symbol] = Location(number, offset)

    def _new_segment(self, size: int) -> int:
        self.segments.append(Segment(size))
        return len(self.segments) - 1
