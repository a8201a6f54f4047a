"""Chains: jobs that take turns on bands of rows, so that only a few rows of each map are alive.

No row is made twice. Each job runs just far enough ahead of those that read its output, and the
rows that their windows overlap wait in a ring for the next band.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cnna.compiler.layout import View
from cnna.compiler.maps import Maps
from cnna.compiler.schedule import Job
from cnna.graph import Window
from cnna.hardware.symbols import Symbol
from cnna.integers import ceil_div

_MOST_JOBS = 24


class Pace(NamedTuple):
    """When the chain's last job has made n rows, this one has made `scale` * n + `lead`."""

    scale: int
    lead: int


class Link(NamedTuple):
    job: Job
    rows: int
    pace: Pace


class RingShape(NamedTuple):
    """With bands of n rows at the chain's end, `scale` * n + `overlap` rows of a map are alive."""

    whole: View
    scale: int
    overlap: int

    def words(self, band: int) -> int:
        """In the ring of each plane."""
        return min(self.scale * band + self.overlap, self.whole.rows) * self.whole.columns


@dataclass(frozen=True, eq=False)
class Chain:
    """`rings` are the maps that nothing outside the chain touches."""

    links: tuple[Link, ...]
    rings: Mapping[Symbol, RingShape]

    @cached_property
    def head_start(self) -> int:
        """The first band is this many rows short at the chain's end, so that no job's is long."""
        return max(ceil_div(link.pace.lead, link.pace.scale) for link in self.links)

    @cached_property
    def height(self) -> int:
        """What the bands add up to, in rows of the last job."""
        rows = (ceil_div(link.rows - link.pace.lead, link.pace.scale) for link in self.links)
        return self.head_start + max(rows)

    @cached_property
    def _ring_words(self) -> tuple[int, int, int]:
        """Of all rings: for each row of a band, for the overlaps, and for whole samples."""
        rows = [(ring, ring.whole.planes * ring.whole.columns) for ring in self.rings.values()]
        return (
            sum(words * ring.scale for ring, words in rows),
            sum(words * ring.overlap for ring, words in rows),
            sum(words * ring.whole.rows for ring, words in rows),
        )

    @property
    def sample_words(self) -> int:
        """What the rings would take if a sample were one band."""
        return self._ring_words[2]

    def band_within(self, words: int) -> int:
        """The rows of the fewest even bands whose rings fit, or 0 if none do."""
        per_row, overlaps, whole = self._ring_words
        most = self.height if whole <= words else (words - overlaps) // per_row
        return ceil_div(self.height, ceil_div(self.height, most)) if most > 0 else 0

    def turns(self, band: int) -> Iterator[tuple[Job, range]]:
        """For one sample, in order: a job and the rows of its output that it makes."""
        for first in range(-self.head_start, self.height - self.head_start, band):
            for job, rows, (scale, lead) in self.links:
                start, stop = (scale * n + lead for n in (first, first + band))
                if made := range(max(start, 0), min(stop, rows)):
                    yield job, made


class _Reading(NamedTuple):
    """When the last job has made n rows, the reader has needed rows up to `scale` * n + `lead`,
    and will need those from `scale` * n + `tail` on."""

    planes: range
    scale: int
    lead: int
    tail: int


def chains_ending_at(
    stop: int, jobs: Sequence[Job], maps: Maps, private: Mapping[Symbol, range]
) -> Iterator[Chain]:
    """Those whose last job is the one before `stop`, from the shortest on.

    `private` has the maps that may stay on chip, each with the positions from its first job to its
    last. Every job but the last must feed a later one, and all must agree on its pace.
    """
    links: list[Link] = []
    readings: dict[Symbol, list[_Reading]] = {}
    leads: dict[Symbol, int] = {}
    rings: dict[Symbol, RingShape] = {}
    for position in reversed(range(max(stop - _MOST_JOBS, 0), stop)):
        job, (inputs, _, target) = jobs[position], maps.of_job(jobs[position])
        symbol, windows = target.symbol, job.lowering.band_windows()
        readers = readings.get(symbol, [])
        pace = _pace_for(readers, target.plane_range) if links else Pace(1, 0)
        if windows is None or pace is None or target.rows == 1:
            return
        links.insert(0, Link(job, target.rows, pace))
        leads[symbol] = max(leads.get(symbol, pace.lead), pace.lead)
        life = private.get(symbol)
        if life and life.start == position and life.stop <= stop and readers:
            overlap = max(leads[symbol] - min(reader.tail for reader in readers), 0)
            rings[symbol] = RingShape(maps.whole(job.output), pace.scale, overlap)
        for source, window in zip(inputs, windows[len(windows) - len(inputs) :], strict=True):
            reading = _reading(source, window, pace, job.pool_size[0])
            readings.setdefault(source.symbol, []).append(reading)
        if symbol in rings:
            yield Chain(tuple(links), dict(rings))


def _pace_for(readers: Sequence[_Reading], planes: range) -> Pace | None:
    """Maps that share a symbol share a ring, so all of its readers must go at one speed."""
    leads = [each.lead for each in readers if set(each.planes).intersection(planes)]
    scales = {each.scale for each in readers}
    return Pace(min(scales), max(leads)) if leads and len(scales) == 1 and min(scales) else None


def _reading(source: View, window: Window | None, pace: Pace, pool: int) -> _Reading:
    if window is None:
        return _Reading(source.plane_range, 0, source.rows, 0)
    stride, first_tap = window.stride[0], -window.pads[0]
    tail = pace.lead * pool * stride + first_tap
    lead = tail - stride + window.extent(0)
    return _Reading(source.plane_range, pace.scale * pool * stride, lead, tail)
