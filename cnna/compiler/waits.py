"""Makes each read of a map wait for the STOREs that write it, on a core that needs no FENCE.

Nothing else can race. A STORE's sums come from the LOADs before it, and it follows the earlier
STOREs through the drain, so whatever it overwrites has been read and written by then.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple, TypeVar

from cnna.hardware import isa
from cnna.hardware.instructions import Command, Load, Store
from cnna.hardware.symbols import Address, Symbol

_Box = TypeVar("_Box", Load, Store)


class _Extent(NamedTuple):
    """Some planes of a map, and in each the bytes from a box's first to its last."""

    symbol: Symbol
    first_plane: int
    plane_stop: int
    first: int
    stop: int

    def overlaps(self, other: _Extent) -> bool:
        return (
            self.symbol is other.symbol
            and self.first < other.stop
            and other.first < self.stop
            and self.first_plane < other.plane_stop
            and other.first_plane < self.plane_stop
        )


class _Stores:
    """Those to one memory, numbered from 1."""

    def __init__(self) -> None:
        self._count = 0
        self._latest: deque[_Extent] = deque(maxlen=isa.FURTHEST_WAIT)
        self._older: dict[Symbol, int] = {}  # for each map, the last that is too far back to name
        self._awaited = {Load: 0, Store: 0}  # each reads in order, so a wait serves later reads too

    def add(self, written: _Extent) -> None:
        if len(self._latest) == isa.FURTHEST_WAIT:
            self._older[self._latest[-1].symbol] = self._count - isa.FURTHEST_WAIT + 1
        self._latest.appendleft(written)
        self._count += 1

    def after(self, read: _Extent, reader: type[Load | Store]) -> int:
        awaited = self._awaited[reader]
        back = isa.FURTHEST_WAIT if self._older.get(read.symbol, 0) > awaited else 0
        for steps, written in zip(range(1, self._count - awaited + 1), self._latest, strict=False):
            if written.overlaps(read):
                back = steps
                break
        if back:
            self._awaited[reader] = self._count - back + 1
        return back


class Waits:
    """For the commands of one start, which it must see in their order."""

    def __init__(self, word_bytes: int) -> None:
        self._word_bytes = word_bytes
        self._stores = {on_chip: _Stores() for on_chip in (False, True)}

    def added_to(self, command: Command) -> Command:
        if isinstance(command, Load):
            return self._waiting(command, command.source, command.on_chip)
        if isinstance(command, Store):
            if command.add_residual:
                command = self._waiting(command, command.residual, command.residual_on_chip)
            self._stores[command.on_chip].add(self._extent(command, command.target))
        return command

    def _waiting(self, box: _Box, address: Address | None, on_chip: bool) -> _Box:
        after = self._stores[on_chip].after(self._extent(box, address), type(box))
        return box._replace(after=after) if after else box

    def _extent(self, box: Load | Store, address: Address | None) -> _Extent:
        assert address
        plane, first = divmod(address.offset, box.plane_stride)
        size = (box.rows - 1) * box.row_stride + box.columns * self._word_bytes
        return _Extent(address.symbol, plane, plane + box.planes, first, first + size)
