"""What one command asks of each unit of the core, for the timeline."""

from __future__ import annotations

import math
from typing import NamedTuple

from cnna.costs.units import BURST_CYCLES, Port, UnitCosts
from cnna.hardware import isa
from cnna.hardware.instructions import Compute, Load, Store


class Stream(NamedTuple):
    """Bytes that the DRAM charges for, and the cycles that their port needs."""

    size: float
    cycles: float


class Drain(NamedTuple):
    """`operands` are the channel records and the residual; `cycles` are the slowest stage's."""

    results: float
    operands: float
    cycles: float


def load(command: Load, costs: UnitCosts) -> Stream:
    port, pads = costs.maps, costs.pad_bytes(command)
    charge = _box_charge(command, costs) + port.charge(pads, command.pad_words, pads)
    bursts = _box_bursts(command, costs) + _bursts(pads, port)
    return Stream(charge, _port_cycles(costs.data_bytes(command), bursts, port, costs))


def weights(command: Compute, costs: UnitCosts) -> Stream:
    size, port = costs.data_bytes(command), costs.weights
    charge = port.charge(size, port.count, size // port.count)
    return Stream(charge, _port_cycles(size, _bursts(size, port), port, costs))


def array(command: Compute, costs: UnitCosts) -> tuple[int, int]:
    """The cycles of its pixels, and those that its weights take to enter the array."""
    blocks = command.groups * command.planes * command.kernel_rows * command.kernel_columns
    pixels = costs.block_cycles(command.rows, command.columns)
    writes = costs.fill_cycles(command.diagonal, command.weight_bits or costs.config.word_bits)
    if command.hold:
        return blocks * pixels + max(writes + 2 - pixels, 0), writes
    return blocks * pixels, blocks * (writes + 1) + 1


def store(command: Store, costs: UnitCosts) -> Drain:
    port, size, bursts = costs.maps, costs.box_bytes(command), _box_bursts(command, costs)
    operands = costs.data_bytes(command) - size
    record_bursts = command.planes * _bursts(costs.record_bytes(1), port)
    sums = size * command.pool_rows * command.pool_columns
    draining = costs.drain_cycles(sums, costs.record_bytes(command.planes)) + 1
    writing = _port_cycles(size, bursts, port, costs)
    reading = _port_cycles(operands, record_bursts + bursts * command.add_residual, port, costs)
    results = _box_charge(command, costs)
    operands = port.charge(costs.constant_bytes(command)) + results * command.add_residual
    return Drain(results, operands, max(draining, writing, reading))


def table(costs: UnitCosts) -> Stream:
    port, size = costs.maps, isa.TABLE_BYTES
    return Stream(port.charge(size), _port_cycles(size, _bursts(size, port), port, costs))


def _box_charge(box: Load | Store, costs: UnitCosts) -> int:
    distances = (box.columns * costs.config.word_bytes, box.row_stride, box.plane_stride)
    return costs.maps.charge(costs.box_bytes(box), box.planes * box.rows, *distances)


def _bursts(size: int, port: Port) -> int:
    return math.ceil(port.beats(size) / port.burst_beats)


def _box_bursts(box: Load | Store, costs: UnitCosts) -> float:
    """A row that starts between two bursts' boundaries takes one more."""
    row_bytes = box.columns * costs.config.word_bytes
    burst_bytes = costs.maps.burst_beats * costs.maps.beat_bytes
    alignment = math.gcd(burst_bytes, row_bytes, box.row_stride, box.plane_stride)
    return box.planes * box.rows * ((row_bytes - alignment) / burst_bytes + 1)


def _port_cycles(size: float, bursts: float, port: Port, costs: UnitCosts) -> float:
    """A beat a cycle, unless the bursts that may be open cannot cover the latency."""
    beats = port.beats(size)
    waiting = port.waiting_cycles(bursts, max(beats, costs.dram_cycles(port.charge(size))))
    return max(beats, waiting, bursts * BURST_CYCLES if bursts * 2 > beats else 0)
