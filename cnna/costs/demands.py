"""What one command asks of each unit of the core, for the timeline."""

from __future__ import annotations

import math
from operator import attrgetter
from typing import NamedTuple

from cnna.costs.units import BURST_CYCLES, Port, UnitCosts
from cnna.hardware import isa
from cnna.hardware.instructions import Compute, Load, Store


class Stream(NamedTuple):
    """Bytes that the DRAM charges for, and the cycles that their port needs."""

    size: float = 0
    cycles: float = 0


class Fill(NamedTuple):
    """Of an activation slot: `beats` cycles from the port, then `words` from the scratchpad."""

    read: Stream
    beats: float
    words: int


class Sums(NamedTuple):
    """A COMPUTE. Each of its `blocks` streams `pixels` cycles' worth past its weights.

    Those take `filling` cycles to enter the array, from the start of the block before.
    """

    blocks: int
    pixels: int
    filling: int
    holds: bool
    weights: Stream
    frees: bool
    finishes: bool

    @property
    def cycles(self) -> int:
        """From its first pixel to its last."""
        pace = self.pixels if self.holds else max(self.pixels, self.filling)
        return (self.blocks - 1) * pace + self.pixels


class Drain(NamedTuple):
    """A STORE, or the loading of its table, which takes no sums and has no results.

    `operands` come from DRAM, and `words` are the residual's in the scratchpad. The drain spends
    `lead` cycles before it needs any sums, and `cycles` after that.
    """

    operands: Stream
    lead: float
    cycles: float
    results: Stream = Stream()
    words: int = 0
    takes_sums: bool = False
    frees: bool = False


_BOX = ("planes", "rows", "columns", "row_stride", "plane_stride", "on_chip")
# The fields that a command's demand and its bytes depend on. Many commands have the same.
SHAPES = {
    Load: attrgetter(*_BOX, "pad_words", "pixels", "load_levels", "row_beats", "step"),
    Compute: attrgetter(
        *("groups", "planes", "kernel_rows", "kernel_columns", "rows", "columns", "diagonal"),
        *("weight_beats", "weight_bits", "hold", "free", "finish"),
    ),
    Store: attrgetter(
        *(*_BOX, "pool_rows", "pool_columns", "add_residual", "residual_on_chip"),
        *("upper", "keep", "load_table"),
    ),
}


def load(command: Load, costs: UnitCosts) -> Fill:
    port, pads = costs.maps, costs.pad_bytes(command)
    size, words = costs.data_bytes(command), 0
    charge, bursts = port.charge(pads, pads > 0, pads), float(_bursts(pads, port))
    if command.on_chip:
        words = _words(command)
    else:
        charge += _box_charge(command, costs)
        bursts += _box_bursts(command, costs)
    filling = costs.pixel_cycles(command) if command.pixels else port.beats(size)
    return Fill(Stream(charge, _port_cycles(size, bursts, port, costs)), filling, words)


def compute(command: Compute, costs: UnitCosts) -> Sums:
    size, port = costs.data_bytes(command), costs.weights
    charge = port.charge(size, port.count, size // port.count)
    weights = Stream(charge, _port_cycles(size, _bursts(size, port), port, costs))
    blocks = command.groups * command.planes * command.kernel_rows * command.kernel_columns
    pixels = costs.block_cycles(command.rows, command.columns)
    writes = costs.fill_cycles(command.diagonal, command.weight_bits or costs.config.word_bits)
    return Sums(blocks, pixels, writes + 1, command.hold, weights, command.free, command.finish)


def store(command: Store, costs: UnitCosts) -> Drain:
    port, size, records = costs.maps, costs.box_bytes(command), costs.record_bytes(command.planes)
    reads_box = command.add_residual and not command.residual_on_chip
    charge, bursts = 0, 0.0
    if reads_box or not command.on_chip:
        charge, bursts = _box_charge(command, costs), _box_bursts(command, costs)
    record_bursts = command.planes * _bursts(costs.record_bytes(1), port)
    reading = _port_cycles(
        records + size * reads_box, record_bursts + bursts * reads_box, port, costs
    )
    # The writer takes a cycle more to start a burst, since it first counts the data.
    writing = max(_port_cycles(size, bursts, port, costs), bursts * (BURST_CYCLES + 1))
    lead = port.beats(costs.record_bytes(1)) + 1
    sums = size * command.pool_rows * command.pool_columns
    return Drain(
        Stream(port.charge(records) + charge * reads_box, reading),
        lead,
        costs.drain_cycles(sums, records) + 1 - lead,
        Stream() if command.on_chip else Stream(charge, writing),
        words=_words(command) * (command.add_residual and command.residual_on_chip),
        takes_sums=True,
        frees=not (command.upper or command.keep),
    )


def table(costs: UnitCosts) -> Drain:
    """The drain takes a segment in each cycle."""
    port, size = costs.maps, isa.TABLE_BYTES
    read = Stream(port.charge(size), _port_cycles(size, _bursts(size, port), port, costs))
    return Drain(read, 0, size // isa.SEGMENT.size)


def _words(box: Load | Store) -> int:
    return box.planes * box.rows * box.columns


def _box_charge(box: Load | Store, costs: UnitCosts) -> int:
    distances = (costs.row_bytes(box), box.row_stride, box.plane_stride)
    return costs.maps.charge(costs.box_bytes(box), box.planes * box.rows, *distances)


def _bursts(size: int, port: Port) -> int:
    return math.ceil(port.beats(size) / port.burst_beats)


def _box_bursts(box: Load | Store, costs: UnitCosts) -> float:
    """A row that starts between two bursts' boundaries takes one more."""
    row_bytes = costs.row_bytes(box)
    burst_bytes = costs.maps.burst_beats * costs.maps.beat_bytes
    alignment = math.gcd(burst_bytes, row_bytes, box.row_stride, box.plane_stride)
    return box.planes * box.rows * ((row_bytes - alignment) / burst_bytes + 1)


def _port_cycles(size: float, bursts: float, port: Port, costs: UnitCosts) -> float:
    """A beat a cycle, unless the bursts that may be open cannot cover the latency."""
    beats = port.beats(size)
    waiting = port.waiting_cycles(bursts, max(beats, costs.dram_cycles(port.charge(size))))
    return max(beats, waiting, bursts * BURST_CYCLES if bursts * 2 > beats else 0)
