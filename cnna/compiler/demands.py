"""What one instruction asks of each unit of the core, if it has the DRAM to itself."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from cnna.hardware import isa
from cnna.hardware.config import Config

OPEN_BURSTS = 8  # on each port, in each direction
DISPATCH_CYCLES = 3  # from a fetched instruction to its units' queues
_BURST_CYCLES = 3  # to start one
_FETCH_FIFO_BEATS = 32
_READER_CYCLES = 8  # from a place in a reader's FIFO to its address, and from data to the FIFO


class Stream(NamedTuple):
    """Bytes to move, and the cycles that their port needs for them."""

    size: float
    cycles: float


class Store(NamedTuple):
    """`operands` are the channel records and the residual; `cycles` are the slowest stage's."""

    results: float
    operands: float
    cycles: float


def load(fields: Mapping[str, int], config: Config) -> Stream:
    size, bursts = _box(fields, config)
    return Stream(size, _port_cycles(size, bursts, config.map_port_bits, config))


def weights(size: int, config: Config) -> Stream:
    bursts = math.ceil(size * 8 / config.weight_port_bits / config.burst_beats)
    return Stream(size, _port_cycles(size, bursts, config.weight_port_bits, config))


def array(fields: Mapping[str, int], config: Config) -> tuple[int, int]:
    """A COMPUTE's cycles at a pixel a cycle, and those that its weights take to enter the array."""
    blocks = fields["groups"] * fields["planes"] * fields["kernel_rows"] * fields["kernel_columns"]
    pixels = max(fields["rows"] * fields["columns"], isa.MIN_BLOCK_CYCLES)
    writes = fields["weight_beats"] * (config.in_lanes if fields["diagonal"] else 1)
    if fields["hold"]:
        return blocks * pixels + max(writes + 2 - pixels, 0), writes
    return blocks * pixels, writes + blocks + 1


def store(fields: Mapping[str, int], config: Config) -> Store:
    bits, planes = config.map_port_bits, fields["planes"]
    size, bursts = _box(fields, config)
    records = planes * config.in_lanes * isa.CHANNEL.size
    operands = records + size * fields["add_residual"]
    record_bursts = planes * math.ceil(records / planes * 8 / bits / config.burst_beats)
    operand_bursts = record_bursts + bursts * fields["add_residual"]
    drain = (records + size * fields["pool_rows"] * fields["pool_columns"]) * 8 / bits + 1
    writing = _port_cycles(size, bursts, bits, config)
    reading = _port_cycles(operands, operand_bursts, bits, config)
    return Store(size, operands, max(drain, writing, reading))


def fetch_cycles(config: Config) -> float:
    """For one instruction. Its FIFO is short, so a long latency shows."""
    beats = isa.INSTRUCTION_BYTES * 8 // config.axi_bits
    burst = min(config.burst_beats, _FETCH_FIFO_BEATS // 2)
    in_flight = min(_FETCH_FIFO_BEATS, OPEN_BURSTS * burst)
    round_trip = config.dram_latency_cycles + burst + _READER_CYCLES
    return max(beats + DISPATCH_CYCLES, beats * round_trip / in_flight)


def _box(fields: Mapping[str, int], config: Config) -> tuple[int, float]:
    """Its bytes and bursts. A row that starts between two bursts' boundaries takes one more."""
    rows, row_bytes = fields["planes"] * fields["rows"], fields["columns"] * config.word_bytes
    burst_bytes = config.burst_beats * config.map_port_bits // 8
    alignment = math.gcd(burst_bytes, row_bytes, fields["row_stride"], fields["plane_stride"])
    return rows * row_bytes, rows * ((row_bytes - alignment) / burst_bytes + 1)


def _port_cycles(size: float, bursts: float, bits: int, config: Config) -> float:
    """A beat a cycle, unless the bursts that may be open cannot cover the latency."""
    beats = size * 8 / bits
    moving = max(beats, size / config.dram_bytes_per_cycle)
    waiting = (bursts * config.dram_latency_cycles + moving) / OPEN_BURSTS
    return max(beats, waiting, bursts * _BURST_CYCLES if bursts * 2 > beats else 0)
