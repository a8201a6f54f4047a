"""Proves that a program touches only its own buffers, since the core has no MMU to stop it.

It reads the very bytes that the core will read, and knows the instruction set but nothing of the
compiler. So a fault in the memory planner cannot hide itself here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cnna.errors import CnnaError
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.isa import Opcode

_REACH = 1 << isa.ADDRESS_BITS  # the core drops an address's higher bits
_Numbers = np.ndarray | int


class Extent(NamedTuple):
    address: int
    size: int
    writable: bool


@dataclass(frozen=True)
class Boxes:
    """One transfer of each of these `instructions`, from the address in their `field`.

    The core drops an address's bits below its port's `beat`, so all must be multiples of that.
    """

    field: str
    writes: bool
    beat: int
    instructions: np.ndarray
    address: np.ndarray
    row_bytes: np.ndarray
    rows: np.ndarray
    row_stride: np.ndarray
    planes: np.ndarray
    plane_stride: np.ndarray

    @property
    def end(self) -> np.ndarray:
        """No stride is negative, so the last row ends last."""
        last_row = (self.rows - 1) * self.row_stride + (self.planes - 1) * self.plane_stride
        end: np.ndarray = self.address + last_row + self.row_bytes
        return end

    @property
    def aligned(self) -> np.ndarray:
        strides = (self.rows > 1) * self.row_stride | (self.planes > 1) * self.plane_stride
        aligned: np.ndarray = (self.address | strides) % self.beat == 0
        return aligned


def check(code: np.ndarray, config: Config, buffers: Iterable[Extent]) -> None:
    """`code` is linked instructions, as bytes. Each transfer must lie within a single buffer."""
    # The first, which holds nothing, is for the addresses below all others.
    table = np.array([Extent(-1, 0, False), *sorted(buffers)], np.int64)
    starts, ends, writable = table[:, 0], np.minimum(table[:, 0] + table[:, 1], _REACH), table[:, 2]
    for boxes in transfers(code, config):
        home = np.searchsorted(starts, boxes.address, side="right") - 1
        faults = {
            "outside the network's own memory": boxes.end > ends[home],
            "over weights or other constants": boxes.writes & (writable[home] == 0),
            "at an address that is not aligned": ~boxes.aligned,
        }
        for where, found in faults.items():
            if found.any():
                verb = "write" if boxes.writes else "read"
                what = f"would {verb} its {boxes.field} {where}"
                raise _refusal(boxes.instructions[found.argmax()], what)


def _refusal(instruction: int, what: str) -> CnnaError:
    return CnnaError(
        f"the network was not loaded, because instruction {instruction} of its program {what}. "
        "Export it again. If that does not help, the fault is the compiler's: please report it."
    )


def transfers(code: np.ndarray, config: Config) -> Iterator[Boxes]:
    """All that the core reads from DRAM and writes there, but for the instructions themselves."""
    words = code.view("<u8").reshape(-1, isa.INSTRUCTION_BYTES // 8)
    opcodes = code[:: isa.INSTRUCTION_BYTES]
    word, beat = config.word_bytes, config.map_port_bits // 8
    known = np.zeros(len(words), bool)

    def decoded(opcode: Opcode) -> _Instructions:
        known[found := opcodes == opcode] = True
        return _Instructions(isa.INSTRUCTIONS[opcode], np.flatnonzero(found), words[found], beat)

    # A core ignores a flag for what it does not have.
    load, fused = decoded(Opcode.LOAD), bool(config.fusion)
    pixels = load.flag("pixels") & bool(config.window_pixels)
    row_bytes = np.where(pixels, load["row_beats"] * beat, load["columns"] * word)
    yield load.box("source", ~(load.flag("on_chip") & fused), row_bytes)
    yield load.row("padding", load.flag("pad_words") & ~pixels, load["planes"] * word)
    levels = isa.LEVELS * isa.PIXEL_BYTES * config.word_bits // 8
    yield load.row("padding", load.flag("load_levels") & pixels, levels)

    compute = decoded(Opcode.COMPUTE)
    compute.beat = config.weight_port_bits // 8
    yield compute.row("weights", True, compute["weight_beats"] * compute.beat * config.weight_ports)

    store = decoded(Opcode.STORE)
    row_bytes = store["columns"] * word
    yield store.box("target", ~(store.flag("on_chip") & fused), row_bytes)
    residual = store.flag("add_residual") & ~(store.flag("residual_on_chip") & fused)
    yield store.box("residual", residual, row_bytes)
    yield store.row("channels", True, store["planes"] * config.in_lanes * isa.CHANNEL.size)
    yield store.row("segments", store.flag("load_table"), isa.TABLE_BYTES)

    fence = decoded(Opcode.FENCE)
    yield fence.row("target", fence.flag("log"), isa.COUNTERS.size)
    yield decoded(Opcode.MARK).row("target", True, isa.COUNTERS.size)
    yield decoded(Opcode.QUERY).row("target", True, isa.IDENTITY.size)
    if not known.all():
        raise _refusal(int(known.argmin()), "has an unknown opcode")


@dataclass
class _Instructions:
    """Those of one opcode, with their `numbers` in the program."""

    record: isa.Record
    numbers: np.ndarray
    words: np.ndarray
    beat: int

    def __getitem__(self, name: str) -> np.ndarray:
        (field,) = (each for each in self.record.fields if each.name == name)
        word, shift = divmod(self.record.offsets[name], 64)
        assert shift + field.bits <= 64
        value = self.words[:, word] >> np.uint64(shift) & np.uint64((1 << field.bits) - 1)
        stored: np.ndarray = np.minimum(value, np.uint64(_REACH)).astype(np.int64)
        return stored + (field.kind is isa.Kind.COUNT)

    def flag(self, name: str) -> np.ndarray:
        return self[name].astype(bool)

    def row(self, field: str, where: _Numbers, size: _Numbers) -> Boxes:
        return self._boxes(field, where, size, 1, 0, 1, 0)

    def box(self, field: str, where: _Numbers, row_bytes: _Numbers) -> Boxes:
        shape = (self[name] for name in ("rows", "row_stride", "planes", "plane_stride"))
        return self._boxes(field, where, row_bytes, *shape)

    def _boxes(self, field: str, where: _Numbers, *shape: _Numbers) -> Boxes:
        taken, *columns = np.broadcast_arrays(where, self.numbers, self[field], *shape)
        return Boxes(field, field == "target", self.beat, *(each[taken] for each in columns))
