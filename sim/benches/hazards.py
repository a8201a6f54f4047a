"""What a random program has put where, so that it reads only what is defined and waited for."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from cnna.hardware import depths, isa


class Rings(NamedTuple):
    """A box in the scratchpad."""

    ring: int
    words: int
    first: int
    row_words: int
    shape: tuple[int, int, int]  # planes, rows and columns

    @property
    def place(self) -> int:
        record = isa.PLACE.pack(ring=self.ring, words=self.words, first=self.first)
        return int.from_bytes(record, "little")

    @property
    def indices(self) -> list[int]:
        return [
            self.ring + plane * self.words + (self.first + row * self.row_words + x) % self.words
            for plane, row, x in product(*map(range, self.shape))
        ]


class Stores:
    """The STOREs to one memory, numbered from 1, and how far each kind of read has waited."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.count = rng, 0
        self.covered = {isa.Opcode.LOAD: 0, isa.Opcode.STORE: 0}

    def fence(self) -> None:
        self.covered = dict.fromkeys(self.covered, self.count)

    def after(self, reader: isa.Opcode, store: int) -> int:
        """The shortest wait that covers this STORE. A read that needs none has any, at times."""
        if store > self.covered[reader]:
            back = min(self.count - store + 1, isa.FURTHEST_WAIT)
        elif self.rng.random() < 0.8:
            return 0
        else:
            back = int(self.rng.integers(1, isa.FURTHEST_WAIT + 1))
        self.covered[reader] = max(self.covered[reader], self.count - back + 1)
        return back


class Scratchpad(Stores):
    def __init__(self, rng: np.random.Generator, words: int) -> None:
        super().__init__(rng)
        self.writers = np.zeros(words, int)  # the last STORE to each word, or 0
        self.recent: list[Rings] = []

    def target(self, shape: tuple[int, int, int], row_words: int, busy: set[int]) -> Rings | None:
        """Clear of the `busy` words. Its rings may be too short, so that it overwrites itself."""
        planes, rows, columns = shape
        size, span = len(self.writers), (rows - 1) * row_words + columns
        for _ in range(8):
            least = row_words if rows > 1 else 1
            words = int(self.rng.choice([span, span, span + 1, self._between(least, span)]))
            words = max(words, least)
            room = size - planes * words
            edges = [0, room, depths.SCRATCHPAD_BANK_WORDS - words // 2, self._between(0, room)]
            follows = [one.ring + one.shape[0] * one.words for one in self.recent[-1:]]
            ring = int(self.rng.choice(edges + 3 * follows))
            rings = Rings(ring, words, self._between(0, words - 1), row_words, shape)
            if 0 <= ring <= room and busy.isdisjoint(rings.indices):
                return rings
        return None

    def write(self, rings: Rings) -> None:
        self.count += 1
        self.writers[rings.indices] = self.count
        self.recent = [*self.recent[-2:], rings]

    def source(self, shape: tuple[int, int, int], row_words: int | None = None) -> Rings | None:
        """Rings of their own over defined words, among which are some of a recent STORE's."""
        if not self.recent:
            return None
        planes, rows, _ = shape
        newest = self.recent[-1 if self.rng.random() < 0.6 else self.rng.integers(len(self.recent))]
        word = newest.indices[-1]
        gaps = np.array([-1, *np.flatnonzero(self.writers == 0), len(self.writers)])
        start, end = int(gaps[gaps < word].max()) + 1, int(gaps[gaps > word].min())
        least, most = row_words if row_words and rows > 1 else 1, (end - start) // planes
        if least > most:
            return None
        words = self._between(least, most)
        span = planes * words
        ring = self._between(max(start, word + 1 - span), min(word, end - span))
        row_words = self._between(0, words) if row_words is None else row_words
        # At times the first word read is the last one written, which no wait may miss by a cycle.
        eager = word - ring < words and self.rng.random() < 0.5
        first = word - ring if eager else self._between(0, words - 1)
        return Rings(ring, words, first, row_words, shape)

    def after_writers(self, reader: isa.Opcode, rings: Rings) -> int:
        return self.after(reader, int(self.writers[rings.indices].max()))

    def _between(self, least: int, most: int) -> int:
        most = max(least, most)
        return int(self.rng.choice([least, most, *self.rng.integers(least, most + 1, 2)]))
