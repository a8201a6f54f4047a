"""Weights and channel records in the order in which the core reads them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from cnna.compiler.layout import value_type
from cnna.graph import Rescale
from cnna.graph.fixed import RESCALE_ROWS
from cnna.hardware import isa
from cnna.hardware.config import Config
from cnna.hardware.symbols import Symbol
from cnna.integers import ceil_div, round_up


@dataclass(frozen=True, eq=False)
class Constant(Symbol):
    """Its bytes are made only on demand, to spare a board's memory."""

    make: Callable[[], np.ndarray] = field(repr=False)


def _whole_multiples(array: np.ndarray, *multiples: int) -> np.ndarray:
    """Pads the leading axes with zeros."""
    pads = [(0, -size % multiple) for size, multiple in zip(array.shape, multiples, strict=False)]
    if not any(after for _, after in pads):
        return array
    return np.pad(array, pads + [(0, 0)] * (array.ndim - len(pads)))


def weight_blocks(weights: np.ndarray, bits: int, config: Config) -> np.ndarray:
    """From (outputs, inputs, rows, columns), each in `bits` bits.

    To (port, group, plane, row, column, beat, byte). The beats hold (sweep, lane in, lane out).
    """
    whole = _whole_multiples(weights, config.out_lanes, config.in_lanes)
    planes = whole.shape[1] // config.in_lanes
    cut = whole.astype(f"<i{ceil_div(bits, 8)}", copy=False).reshape(
        -1, config.out_lanes, planes, config.in_lanes, *whole.shape[2:]
    )
    blocks = cut.transpose(0, 2, 4, 5, 3, 1)
    outer, beat, first = blocks.shape[:4], config.strip_bits // bits, 0
    values = np.zeros((*outer, round_up(config.in_lanes * config.out_lanes, beat)), cut.dtype)
    for strips in config.sweeps(bits):
        stop = first + strips * config.strip_bits // config.word_bits
        sweep = values[..., first * config.in_lanes : stop * config.in_lanes]
        sweep.reshape(*outer, config.in_lanes, -1)[...] = blocks[..., first:stop]
        first = stop
    data: np.ndarray = values.view(np.uint8)
    if bits == 4:
        data = data[..., 1::2] << 4 | data[..., ::2] & 0xF
    return _by_port(data.reshape(*outer, -1, config.strip_bits // 8), config)


def diagonal_blocks(weights: np.ndarray, config: Config, taps: int = 1) -> np.ndarray:
    """(channels, rows, columns) to (port, plane, row, block, strip, tap, lane)."""
    lanes, strip = config.in_lanes, config.strip_bits // config.word_bits
    cut = _whole_multiples(weights, lanes).reshape(-1, lanes, *weights.shape[1:])
    blocks = _whole_multiples(cut, 1, strip).astype(value_type(config))
    blocks = blocks.reshape(len(cut), -1, strip, weights.shape[1], weights.shape[2] // taps, taps)
    return _by_port(blocks.transpose(0, 3, 4, 1, 5, 2), config)


def _by_port(strips: np.ndarray, config: Config) -> np.ndarray:
    """Each weight port carries its share of a beat, which is the last axis."""
    return np.moveaxis(strips.reshape(*strips.shape[:-1], config.weight_ports, -1), -2, 0)


def for_pairing(rescale: Rescale, weights: np.ndarray) -> Rescale:
    """Takes off the bias what a paired array adds: the products of neighbouring inputs' weights.

    The bias may then be wider than its field. It wraps there as the sums do, so the total is exact.
    """
    odd = weights[:, 1::2]
    surplus = np.einsum("oirc,oirc->o", weights[:, : 2 * odd.shape[1] : 2], odd, dtype=np.int64)
    return replace(rescale, bias=rescale.bias - surplus)


def channel_records(rescale: Rescale, config: Config) -> np.ndarray:
    """(plane, word of the record, lane). Spare lanes have no gain."""
    planes = ceil_div(len(rescale), config.in_lanes)
    bits = np.zeros((planes * config.in_lanes, isa.CHANNEL.size * 8), np.uint8)
    terms = {row: getattr(rescale, row) for row in (*RESCALE_ROWS, "zero_point")}
    terms["exponent"] = np.zeros(len(rescale), np.int64)
    centres = terms["centres_residual"] = rescale.residual_zero_point != 0
    terms["negative_multiplier"] = np.where(
        centres, rescale.residual_zero_point, rescale.negative_multiplier
    )
    if lookup := rescale.lookup:
        terms.update(negative_multiplier=lookup.multiplier, exponent=lookup.exponent)
    for part in isa.CHANNEL.fields:
        first = isa.CHANNEL.offsets[part.name]
        values = terms[part.name][:, None] >> np.arange(part.bits) & 1
        bits[: len(rescale), first : first + part.bits] = values
    records = np.packbits(bits, axis=1, bitorder="little").view(value_type(config))
    return records.reshape(planes, config.in_lanes, -1).transpose(0, 2, 1)


def segment_records(table: np.ndarray) -> np.ndarray:
    records = (isa.SEGMENT.pack(value=a, slope=b - a) for a, b in pairwise(table.tolist()))
    return np.frombuffer(b"".join(records), np.uint8)
