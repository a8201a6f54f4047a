"""Fits a program into less contiguous memory than its weights take.

The weights are divided into pages. As many as fit stay in the pool, and the others take turns in a
few page frames, which the host fills while the core works from the rest. It is all settled here, so
the driver only follows a list of copies. A frame here is always one of those, and no camera's.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from cnna.compiler.commands import Routine
from cnna.compiler.compilation import Compilation
from cnna.compiler.constants import Constant
from cnna.compiler.cuts import MOST_BYTES_ADDED, Cuts
from cnna.compiler.partition import OnHost
from cnna.compiler.program import (
    BLOCK_BYTES,
    Fetch,
    Location,
    Program,
    Run,
    Segment,
    aligned,
    whole_blocks,
)
from cnna.costs.units import UnitCosts
from cnna.hardware import isa
from cnna.hardware.instructions import Compute
from cnna.hardware.symbols import Symbol
from cnna.integers import power_of_two_within

MAX_PAGE_BYTES = 4 << 20
_PAGES_IN_POOL = 16  # at least, so that the frames take a small part of it
_FRAME_COUNTS = (4, 2, 1)  # the most that fit; with one, the core waits for every copy
_BISECTIONS = 40


def page_bytes(program: Program, budget: int) -> int:
    """The size of page that suits this program in `budget` bytes."""
    constants = sum(whole_blocks(segment.size) for segment in program.segments if segment.constants)
    room = budget - (program.footprint - constants)
    size = max(room // _PAGES_IN_POOL, BLOCK_BYTES)
    return min(power_of_two_within(size), MAX_PAGE_BYTES)


@dataclass
class _Stretch:
    """Commands that cannot be cut apart, and the numbers of the weights that they read."""

    first: int
    stop: int
    weights: range
    cycles: float
    page: int = 0


class Pager:
    """Compiles again for pages of `page_size` bytes, and then fits that to any budget."""

    def __init__(self, compilation: Compilation, page_size: int) -> None:
        self._source = source = replace(compilation, page_bytes=page_size)
        costs = UnitCosts(source.config)
        constants = [each for segment in source.allocation.segments for each in segment.constants]
        commands = (command for routine in source.routines for command in routine.commands)
        read = {it.weights.symbol for it in commands if isinstance(it, Compute) and it.weights}
        weights = [each for each in constants if each in read]
        numbers: dict[Symbol, int] = {each: number for number, each in enumerate(weights)}
        self._cuts = [Cuts(routine, costs) for routine in source.routines]
        self._stretches = [_stretches(cuts, numbers) for cuts in self._cuts]
        everything = [stretch for stretches in self._stretches for stretch in stretches]
        pages = _pages(everything, [aligned(each.size) for each in weights], page_size)
        self._pages = [_segment(weights[number] for number in page) for page in pages]
        # What no COMPUTE reads is channel records, tables and pad words. They are small, and stay.
        self._records = _segment(each for each in constants if each not in read)
        self._page_cycles = [0.0] * len(pages)
        for stretch in everything:
            self._page_cycles[stretch.page] += stretch.cycles
        self._page_changes = sum(a.page != b.page for a, b in pairwise(everything))

    def program(self, budget: int) -> Program:
        """The program within `budget` bytes, or failing that as small as it gets."""
        source = self._source
        # The old segments of constants keep their numbers, so that no other location changes.
        kept = [Segment() if each.constants else each for each in source.allocation.segments]
        fixed = [segment.size for segment in (*kept, self._records)]
        fixed += [len(routine.commands) * isa.INSTRUCTION_BYTES for routine in source.routines]
        room = budget - sum(map(whole_blocks, [*fixed, self._page_changes * MOST_BYTES_ADDED]))
        sizes = [whole_blocks(page.size) for page in self._pages]
        paged, frames = _choose(sizes, self._page_cycles, room)

        frame_size = max((sizes[number] for number in paged), default=0)
        resident = [number for number in range(len(sizes)) if number not in paged]
        segments = [*kept, self._records, *(self._pages[number] for number in resident)]
        homes = {number: len(kept) + 1 + place for place, number in enumerate(resident)}
        homes[len(sizes)] = len(kept)  # the channel records, which count as a last page
        swapper = _Swapper(
            source,
            [*self._pages, self._records],
            homes,
            paged,
            range(len(segments), len(segments) + frames),
        )
        routines = zip(self._cuts, self._stretches, strict=True)
        for item in source.commands:
            if isinstance(item, Routine):
                swapper.add_routine(*next(routines))
            else:
                swapper.stages.append(item)
        segments += [Segment(frame_size) for _ in range(frames)]
        pages = (self._pages[number] for number in paged)
        return source.program_of(segments, swapper.stages, pages, swapper.fetches)


def _segment(constants: Iterable[Constant]) -> Segment:
    segment = Segment()
    for constant in constants:
        segment.append(constant)
    return segment


def _stretches(cuts: Cuts, numbers: Mapping[Symbol, int]) -> list[_Stretch]:
    commands, cycles = cuts.routine.commands, cuts.cycles()
    stretches = []
    for first, stop in pairwise([*cuts.beginnings, len(commands)]):
        computes = (each for each in commands[first:stop] if isinstance(each, Compute))
        used = [numbers[each.weights.symbol] for each in computes if each.weights]
        span = range(min(used), max(used) + 1)
        stretches.append(_Stretch(first, stop, span, sum(cycles[first:stop])))
    return stretches


def _pages(stretches: Sequence[_Stretch], sizes: Sequence[int], page_size: int) -> list[list[int]]:
    """Each page's constants. A stretch gets all its weights from one, however large that gets."""
    pages: list[list[int]] = []
    placed = filled = 0
    for stretch in sorted(stretches, key=lambda stretch: stretch.weights.start):
        new = range(max(placed, stretch.weights.start), stretch.weights.stop)
        size = sum(sizes[index] for index in new)
        if stretch.weights.start >= placed and (not pages or filled + size > page_size):
            pages.append([])
            filled = 0
        pages[-1] += new
        placed, filled = max(placed, new.stop), filled + size
        stretch.page = len(pages) - 1
    return pages


def _choose(sizes: Sequence[int], cycles: Sequence[float], room: int) -> tuple[list[int], int]:
    """The pages that leave the pool, and the number of frames.

    They are those that a host can copy in time at the lowest steady rate: pages that the core works
    on for long go first, and in a dense layer the ones that go alternate with the ones that stay.
    """
    if sum(sizes) <= room or not sizes:
        return [], 0
    frame = max(sizes)
    frames = next((count for count in _FRAME_COUNTS if count * frame <= room), 1)
    excess = sum(sizes) + frames * frame - room

    def copied_in_time(bytes_per_cycle: float) -> list[int]:
        chosen, ahead = [], 0.0
        for number, size in enumerate(sizes):
            if size <= ahead:
                chosen.append(number)
                ahead -= size
            ahead = min(ahead + bytes_per_cycle * cycles[number], frames * frame)
        return chosen

    paged = list(range(len(sizes)))
    slow, fast = 0.0, float(frame)
    for _ in range(_BISECTIONS):
        chosen = copied_in_time((slow + fast) / 2)
        if sum(sizes[number] for number in chosen) >= excess:
            paged, fast = chosen, (slow + fast) / 2
        else:
            slow = (slow + fast) / 2
    return paged, frames


class _Swapper:
    """Cuts routines wherever a page is missing, and gives it the frame that has lain longest."""

    def __init__(
        self,
        source: Compilation,
        pages: Sequence[Segment],
        homes: dict[int, int],
        paged: Sequence[int],
        frames: range,
    ) -> None:
        self.stages: list[Run | OnHost] = []
        self.fetches: list[Fetch] = []
        self._source, self._locations = source, source.allocation.locations
        self._in_pages: dict[Symbol, tuple[int, int]] = {
            constant: (number, offset)
            for number, page in enumerate(pages)
            for constant, offset in page.constants.items()
        }
        self._homes = homes  # the segment in which each page is now
        self._numbers = {page: number for number, page in enumerate(paged)}
        self._last_used = dict.fromkeys(frames, -1)
        self._held: dict[int, int] = {}

    def add_routine(self, cuts: Cuts, stretches: Sequence[_Stretch]) -> None:
        first = 0
        for stretch in stretches:
            if stretch.page not in self._homes:
                if stretch.first > first:
                    self._add_run(cuts.piece(first, stretch.first))
                    first = stretch.first
                self._fetch(stretch.page)
            if self._homes[stretch.page] in self._last_used:
                self._last_used[self._homes[stretch.page]] = len(self.stages)
        self._add_run(cuts.piece(first, len(cuts.routine.commands)))

    def _add_run(self, routine: Routine) -> None:
        self.stages.append(self._source.run_of(routine, self._locate))

    def _locate(self, symbol: Symbol) -> Location:
        if symbol not in self._in_pages:
            return self._locations[symbol]
        page, offset = self._in_pages[symbol]
        return Location(self._homes[page], offset)

    def _fetch(self, page: int) -> None:
        frame = min(self._last_used, key=self._last_used.__getitem__)
        if frame in self._held:
            del self._homes[self._held[frame]]
        self._held[frame], self._homes[page] = page, frame
        fetch = Fetch(self._numbers[page], frame, self._last_used[frame], len(self.stages))
        self.fetches.append(fetch)
