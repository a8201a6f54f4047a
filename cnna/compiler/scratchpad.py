"""Places in the scratchpad, for the maps that stay on chip."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cnna.compiler.layout import View
from cnna.hardware import isa
from cnna.hardware.symbols import Symbol


class Ring(NamedTuple):
    """A map's place: `words` for each of its planes, from the word `first` on.

    The words of a plane go round in its ring, so one that is long enough holds the map whole.
    """

    whole: View
    first: int
    words: int

    @property
    def size(self) -> int:
        return self.whole.planes * self.words

    @property
    def is_whole(self) -> bool:
        return self.words * self.whole.word_bytes == self.whole.plane_pitch

    def place(self, offset: int) -> int:
        """The PLACE of the word that would lie at this offset if the map were in DRAM."""
        plane, within = divmod(offset, self.whole.plane_pitch)
        word = within // self.whole.word_bytes % self.words
        record = isa.PLACE.pack(ring=self.first + plane * self.words, words=self.words, first=word)
        return int.from_bytes(record, "little")


class Tenancy(NamedTuple):
    """Maps of one shape that take over from each other in one place, during the jobs of `life`."""

    maps: tuple[View, ...]
    words: int
    life: range

    @property
    def size(self) -> int:
        return self.maps[0].planes * self.words


# No one order of first fits packs every case, and trying a few costs little.
_ORDERS: tuple[Callable[[Tenancy], int], ...] = (
    lambda each: -each.size,
    lambda each: -each.size * len(each.life),
    lambda each: -len(each.life),
    lambda each: each.life.start,
)


def packed(tenancies: Sequence[Tenancy], room: int) -> dict[Symbol, Ring] | None:
    """Or None, if the gaps between them leave too little of `room` words."""
    for order in _ORDERS:
        taken: list[tuple[int, Tenancy]] = []
        for each in sorted(tenancies, key=order):
            first = _first_gap(each, taken)
            if first + each.size > room:
                break
            taken.append((first, each))
        else:
            return {
                view.symbol: Ring(view, first, each.words)
                for first, each in taken
                for view in each.maps
            }
    return None


def _first_gap(new: Tenancy, taken: Sequence[tuple[int, Tenancy]]) -> int:
    first, life = 0, new.life
    neighbours = (
        (start, start + other.size)
        for start, other in taken
        if other.life.start < life.stop and life.start < other.life.stop
    )
    for start, end in sorted(neighbours):
        if start < first + new.size:
            first = max(first, end)
    return first
