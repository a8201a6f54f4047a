"""Fits a program into less contiguous memory than its weights take.

The weights are divided into pages. As many as fit stay in the pool, and the others take turns in a
few frames, which the host fills while the core works from the rest. It is all settled here, so the
driver only follows a list of copies.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cnna.compiler import cuts
from cnna.compiler.program import BLOCK_BYTES, Fetch, Program, Run, Segment, whole_blocks
from cnna.hardware.isa import Opcode
from cnna.network.layers import Host

MAX_PAGE_BYTES = 4 << 20
_PAGES_IN_POOL = 16  # at least, so that the frames take a small part of it
_FRAME_COUNTS = (4, 2, 1)  # the most that fit; with one, the core waits for every copy
_OFFSET_BITS = 40  # with its segment above them, an address sorts as one number
_BISECTIONS = 40


def page_bytes(program: Program, budget: int) -> int:
    """The size of page that suits this program in `budget` bytes."""
    constants = sum(whole_blocks(segment.size) for segment in program.segments if segment.constants)
    room = budget - (program.footprint - constants)
    size = max(room // _PAGES_IN_POOL, BLOCK_BYTES)
    return min(1 << size.bit_length() - 1, MAX_PAGE_BYTES)


def paginate(program: Program, page_size: int, budget: int) -> Program:
    """The program within `budget` bytes, or failing that as small as it gets.

    It must have been compiled with `page_bytes=page_size`.
    """
    return _Pager(program, page_size).program(budget)


@dataclass
class _Stretch:
    """Instructions that cannot be cut apart, and the indices of the weights that they read."""

    first: int
    stop: int
    weights: range
    cycles: float
    page: int = 0


class _Pager:
    def __init__(self, program: Program, page_size: int) -> None:
        self._source = program
        self._constants = _Constants(program.segments)
        self._listings = [cuts.Listing(run, program.config.word_bytes) for run in program.runs]
        self._read = [self._constants.read_by(listing) for listing in self._listings]
        self._stretches = list(map(_stretches, self._listings, self._read))
        everything = [stretch for stretches in self._stretches for stretch in stretches]
        pages = _pages(everything, self._constants.sizes, page_size)
        # What no COMPUTE reads is channel records. They are small, and stay.
        weights = {index for page in pages for index in page}
        records = [index for index in range(len(self._constants.sizes)) if index not in weights]
        self._records = self._constants.gather(records, len(pages))
        self._pages = [self._constants.gather(page, number) for number, page in enumerate(pages)]
        self._page_cycles = [0.0] * len(pages)
        for stretch in everything:
            self._page_cycles[stretch.page] += stretch.cycles
        self._page_changes = sum(a.page != b.page for a, b in pairwise(everything))

    def program(self, budget: int) -> Program:
        # The old segments of constants keep their places, so that no other address changes.
        kept = [Segment() if segment.constants else segment for segment in self._source.segments]
        fixed = replace(self._source, segments=(*kept, self._records)).footprint
        room = budget - fixed - whole_blocks(self._page_changes * cuts.MOST_BYTES_ADDED)
        sizes = [whole_blocks(page.size) for page in self._pages]
        paged, frames = _choose(sizes, self._page_cycles, room)

        frame_size = max((sizes[number] for number in paged), default=0)
        resident = [number for number in range(len(sizes)) if number not in paged]
        segments = [*kept, self._records, *(self._pages[number] for number in resident)]
        homes = {number: len(kept) + 1 + place for place, number in enumerate(resident)}
        homes[len(sizes)] = len(kept)  # the channel records, which count as a last page
        schedule = _Schedule(homes, paged, range(len(segments), len(segments) + frames))
        runs = zip(self._listings, self._read, self._stretches, strict=True)
        for stage in self._source.stages:
            if isinstance(stage, Run):
                schedule.add_run(*next(runs), self._constants)
            else:
                schedule.stages.append(stage)
        return replace(
            self._source,
            segments=(*segments, *(Segment(frame_size) for _ in range(frames))),
            stages=tuple(schedule.stages),
            pages=tuple(self._pages[number] for number in paged),
            fetches=tuple(schedule.fetches),
        )


class _Constants:
    """All constants of a program, numbered in the order in which they lie, and where each goes."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        starts, self.sizes = [], []
        self._makers: list[Callable[[], np.ndarray]] = []
        for number, segment in enumerate(segments):
            offsets = [offset for offset, _ in segment.constants]
            starts += [number << _OFFSET_BITS | offset for offset in offsets]
            self.sizes += [end - start for start, end in pairwise([*offsets, segment.size])]
            self._makers += [make for _, make in segment.constants]
        self._starts = np.array(starts, np.int64)
        self._segments = [number for number, segment in enumerate(segments) if segment.constants]
        self._moves = np.zeros(len(starts), np.int64)
        self.pages = np.zeros(len(starts), np.intp)

    def read_by(self, listing: cuts.Listing) -> np.ndarray:
        """For each word of the code, the constant that it points into, or -1."""
        points = np.isin(listing.segments, self._segments)
        addresses = listing.segments[points].astype(np.int64) << _OFFSET_BITS
        addresses |= listing.code[points].astype(np.int64)
        read = np.full(points.shape, -1, np.intp)
        read[points] = np.searchsorted(self._starts, addresses, "right") - 1
        return read

    def gather(self, indices: Sequence[int], page: int) -> Segment:
        segment = Segment()
        for index in indices:
            old_offset = int(self._starts[index]) % (1 << _OFFSET_BITS)
            self._moves[index], self.pages[index] = segment.size - old_offset, page
            segment.constants.append((segment.size, self._makers[index]))
            segment.size += self.sizes[index]
        return segment

    def moved(self, offsets: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Offsets into these constants, counted from their pages."""
        return offsets.astype(np.int64) + self._moves[indices]


def _stretches(listing: cuts.Listing, read: np.ndarray) -> list[_Stretch]:
    weights = np.where(listing.opcodes == Opcode.COMPUTE, read.max(axis=1), -1).tolist()
    cycles = listing.cycles().tolist()
    stretches = []
    for first, stop in pairwise([*listing.possible_starts(), len(weights)]):
        used = [index for index in weights[first:stop] if index >= 0]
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


class _Schedule:
    """Cuts the runs wherever a page is missing, and gives it the frame that has lain longest."""

    def __init__(self, homes: dict[int, int], paged: Sequence[int], frames: range) -> None:
        self.stages: list[Run | Host] = []
        self.fetches: list[Fetch] = []
        self._homes = homes  # the segment in which each page is now
        self._numbers = {page: number for number, page in enumerate(paged)}
        self._last_used = dict.fromkeys(frames, -1)
        self._held: dict[int, int] = {}

    def add_run(
        self,
        listing: cuts.Listing,
        read: np.ndarray,
        stretches: Sequence[_Stretch],
        constants: _Constants,
    ) -> None:
        def close(first: int, stop: int) -> None:
            code, segments, indices = (
                a[first:stop] for a in (listing.code, listing.segments, read)
            )
            points = indices >= 0
            code[points] = constants.moved(code[points], indices[points])
            segments[points] = [self._homes[page] for page in constants.pages[indices[points]]]
            self.stages.append(listing.piece(first, stop))

        first = 0
        for stretch in stretches:
            if stretch.page not in self._homes:
                if stretch.first > first:
                    close(first, stretch.first)
                    first = stretch.first
                self._fetch(stretch.page)
            if self._homes[stretch.page] in self._last_used:
                self._last_used[self._homes[stretch.page]] = len(self.stages)
        close(first, len(listing.code))

    def _fetch(self, page: int) -> None:
        frame = min(self._last_used, key=self._last_used.__getitem__)
        if frame in self._held:
            del self._homes[self._held[frame]]
        self._held[frame], self._homes[page] = page, frame
        fetch = Fetch(self._numbers[page], frame, self._last_used[frame], len(self.stages))
        self.fetches.append(fetch)
