"""Places in the scratchpad, for the maps that stay on chip."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cnna.compiler.layout import View
from cnna.compiler.lives import first_gap
from cnna.graph import Pair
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
    tried = (_first_fit(sorted(tenancies, key=order), room) for order in _ORDERS)
    return next((rings for rings in tried if rings is not None), None)


def _first_fit(tenancies: Sequence[Tenancy], room: int) -> dict[Symbol, Ring] | None:
    rings = {}
    taken: defaultdict[int, list[Pair]] = defaultdict(list)  # during each job: from, and to
    for each in tenancies:
        first = first_gap({words for job in each.life for words in taken[job]}, each.size)
        if first + each.size > room:
            return None
        for job in each.life:
            taken[job].append((first, first + each.size))
        rings.update({view.symbol: Ring(view, first, each.words) for view in each.maps})
    return rings
