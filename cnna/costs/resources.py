"""What Yosys will make of a configuration, without running it.

DSPs, RAM and all of the array follow from the structure of rtl/. Another unit's LUTs and FFs are a
weighted sum of the sizes in `terms`, with weights that `python -m bench.resources --fit` finds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from operator import mul
from typing import NamedTuple

from cnna.costs import checks
from cnna.graph.fixed import accumulator_bits
from cnna.graph.lookup import SEGMENTS
from cnna.hardware import depths, isa
from cnna.hardware.config import Config
from cnna.hardware.resources import RESOURCES, Synthesis
from cnna.integers import ceil_div

_WEIGHTS: dict[str, dict[str, tuple[float, ...]]] = {
    "lut": {
        "control": (619.19, 0.673, 170.0),
        "activations": (686.38, 0.0, 0.709, 0.0, 0.669, 150.0, 1.0),
        "pixels": (510.0, 1.0, 1.0),
        "scratchpad": (70.0, 1.0, 0.4),
        "weights": (417.214, 0.0),
        "sequencer": (901.235, 343.628, 0.594, 0.702, 0.82, 0.094, 0.5),
        "accumulators": (2.068, 1.023, 3.863, 0.0, 0.0),
        "drain": (1430.006, 3.872, 291.566, 0.646, 718.675, 280.0),
        "store": (1023.625, 0.0, 100.0),
    },
    "ff": {
        "control": (1273.286, 1.978, 60.0),
        "activations": (627.296, 3.026, 0.763, 0.931, 0.038, 40.0, 0.5),
        "pixels": (230.0, 0.35, 1.0),
        "scratchpad": (60.0, 4.0, 0.5),
        "weights": (398.01, 3.066),
        "sequencer": (953.029, 0.0, 2.265, 1.641, 0.777, 0.077, 1.0),
        "accumulators": (3.998, 0.025, 0.216, 0.0, 1.958),
        "drain": (1135.688, 4.043, 201.169, 0.0, 208.325, 150.0),
        "store": (553.333, 2.01, 40.0),
    },
}

_DSPS_PER_DRAIN_LANE, _DSPS_PER_GATE = 3, 2
# As cnna_types_pkg.sv and cnna_array.sv have them.
_PACKED_OFFSET = 19
_PACKED_CHAIN_ROWS = 16
_SEGMENT_COLUMNS = 8
_MOST_LOADS = 32

_MOST_LUT_BANK_WORDS = 128
_LUT_BITS = 64
_BYTE_BITS = 9  # a block RAM's, with parity
_URAM_BYTES, _URAM_WORDS = 8, 4096
# The widths and depths of a RAMB18 with two ports. A RAMB36 doubles either.
_HALF_BLOCK_SHAPES = ((1, 16384), (2, 8192), (4, 4096), (9, 2048), (18, 1024))
# For one reader and for two: the widths and depths of four LUTs.
_LUT_RAM_SHAPES = {1: ((6, 32), (3, 64)), 2: ((4, 32), (2, 64), (1, 128))}
_SHIFT_LUT_CYCLES = range(3, 33)  # a shorter delay is made of flip-flops


class Ram(NamedTuple):
    """`mux_inputs` counts those beyond the first, where the depth takes several banks."""

    bram36: float = 0
    uram: int = 0
    lut: int = 0
    mux_inputs: int = 0

    def times(self, copies: int) -> Ram:
        return Ram._make(count * copies for count in self)


def estimate_resources(config: Config) -> Synthesis:
    """In the form of a synthesis, by no version of Yosys."""
    units = counted(config)
    for unit, sizes in terms(config).items():
        for key, weights in _WEIGHTS.items():
            units[unit][key] += round(sum(map(mul, weights[unit], sizes)))
    for unit, added in checks.logic(config).items():
        for key, count in added.items():
            units[unit][key] += count
    return Synthesis("", "xc7", units, None)


def counted(config: Config) -> dict[str, dict[str, float]]:
    """For each unit, what needs no fit."""
    activations, accumulators = _buffers(config)
    beat, depth = config.map_port_bits, depths.map_fifo_beats(config.burst_beats)
    stored = partial(checks.stored_bits, config)
    fifo = _ram(stored(beat), depth).bram36
    lanes, table = beat // config.word_bits, _ram(8 * isa.SEGMENT.size, SEGMENTS).bram36
    weight_fifo = _ram(stored(config.weight_port_bits), depths.WEIGHT_FIFO_BEATS).bram36
    scratchpad = _scratchpad(config)
    units: dict[str, dict[str, float]] = {
        "control": {},
        "activations": {
            "lut": activations.lut,
            "bram36": activations.bram36 + _ram(stored(beat + 1), depth).bram36,
            "uram": activations.uram,
        },
        "pixels": {"lut": bool(config.window_pixels) * _level_luts(config)},
        "scratchpad": {"lut": scratchpad.lut, "bram36": scratchpad.bram36, "uram": scratchpad.uram},
        "weights": {"bram36": config.weight_ports * weight_fifo},
        "sequencer": {},
        "array": _array(config),
        "accumulators": {"lut": accumulators.lut, "bram36": accumulators.bram36},
        "drain": {
            "dsp": lanes * (_DSPS_PER_DRAIN_LANE + _DSPS_PER_GATE * config.gating),
            "bram36": fifo + lanes * config.gating * table,
        },
        "store": {"bram36": fifo},
    }
    return {unit: dict.fromkeys(RESOURCES, 0) | counts for unit, counts in units.items()}


def terms(config: Config) -> dict[str, tuple[float, ...]]:
    """For each unit, the sizes that the rest of its logic grows with."""
    word, beat, strip = config.word_bytes * 8, config.map_port_bits, config.strip_bits
    sum_bits, lanes = accumulator_bits(config.word_bits), beat // config.word_bits
    pixels, totals = config.pixels_per_cycle, config.out_lanes * sum_bits
    late = config.pairing or config.pumping  # the weights then wait in LUTs, not in flip-flops
    widening = _weight_buses(config) * strip * config.word_bits  # wider words, more choices
    activations, accumulators = _buffers(config)
    fusion, tapped = config.fusion, config.block_taps > 1
    index_bits, reads = config.scratchpad_words.bit_length(), bool(config.window_pixels)
    return {
        "control": (1, config.axi_bits, fusion),
        "activations": (
            *(1, beat, word * pixels**2, word * config.pumping, activations.mux_inputs),
            *(fusion, word * fusion),
        ),
        "pixels": (reads, reads * beat * config.pixel_pace, reads * word),
        "scratchpad": (index_bits * fusion, word * fusion, _scratchpad(config).mux_inputs),
        "weights": (config.weight_ports, strip),
        "sequencer": (
            *(1, config.pumping, strip * (1 - late), strip * late, word * pixels, widening),
            word * pixels * tapped,
        ),
        "accumulators": (
            totals * pixels,
            totals,
            word * pixels,
            accumulators.mux_inputs,
            totals * pixels * bool(accumulators.lut),
        ),
        "drain": (
            *(1, lanes * sum_bits, lanes, totals - lanes * sum_bits, lanes * config.gating),
            fusion,
        ),
        "store": (1, beat, fusion),
    }


def _level_luts(config: Config) -> int:
    return config.pixel_pace * isa.PIXEL_BYTES * config.word_bits * isa.LEVELS // _LUT_BITS


def _weight_buses(config: Config) -> int:
    strips = config.out_lanes * config.word_bits // config.strip_bits
    return min(strips, config.word_bits // min(isa.NARROW_WEIGHT_BITS))


def _array(config: Config) -> dict[str, float]:
    bits, lanes, pixels = config.word_bits, config.in_lanes, config.pixels_per_cycle
    packed = config.products_per_dsp == 2
    rows, columns = lanes >> config.pairing, config.out_lanes // config.products_per_dsp
    chain_rows = min(rows, _PACKED_CHAIN_ROWS) if packed else rows
    chains, cells = rows // chain_rows, rows * (columns + config.pairing)
    weight_bits = bits + _PACKED_OFFSET * packed
    sum_bits = 2 * _PACKED_OFFSET if packed else 2 * bits + lanes.bit_length() - 1 + config.pairing
    strips = config.out_lanes * bits // config.strip_bits

    lut, ff = (chains * count for count in _skews(chain_rows, bits, config.pairing, pixels))
    lut += lanes * strips
    ff += cells * weight_bits  # Yosys leaves the shadow weights outside the DSPs
    if config.pairing:  # a cell's adder, second weight and swap, and each sum's correction
        lut += cells * bits + pixels * columns * sum_bits
        ff += cells * (2 * bits + 1) + pixels * columns * sum_bits
    if packed:  # cnna_unpack
        lut += pixels * columns * 2 * (_PACKED_OFFSET + 1) * (chains - 1)
        ff += pixels * columns * sum_bits * (chains + 1)
    if config.pumping:  # cnna_feed, cnna_capture, and the copies of the weights and their enables
        lut += lanes * bits + rows
        ff += (lanes * bits + rows) * (pixels + ceil_div(columns, _SEGMENT_COLUMNS))
        ff += 3 * sum_bits * chains * (columns + config.pairing)
        ff += columns * weight_bits * ceil_div(lanes, _MOST_LOADS)
        ff += lanes * max(strips, columns // (_MOST_LOADS // weight_bits))
    else:
        ff += _weight_buses(config) * columns // strips * weight_bits + lanes * strips
    if (taps := config.block_taps) > 1:  # an OR before each tap's cell, a second feed, its delays
        lut += lanes * bits * (taps + config.pumping)
        ff += lanes * bits * (3 * config.pumping + (config.pairing or taps - 1))
    return {"lut": lut, "ff": ff, "dsp": cells}


@cache
def _skews(rows: int, bits: int, pairing: int, pixels: int) -> tuple[int, int]:
    """The LUTs and FFs that bring its values to each row of a cascade a tick after the last."""
    ticks = [row + late for row in range(rows) for late in ((1, 2) if pairing else (0,))]
    cycles = [(tick + pixel) // pixels for tick in ticks for pixel in range(pixels)]
    luts = sum(ceil_div(n, _SHIFT_LUT_CYCLES[-1]) for n in cycles if n >= _SHIFT_LUT_CYCLES[0])
    return bits * luts, bits * sum(n for n in cycles if n < _SHIFT_LUT_CYCLES[0])


def _buffers(config: Config) -> tuple[Ram, Ram]:
    """The activations' banks, for each beat of a word, and the accumulators' two slots."""
    beat, pixels = config.map_port_bits, config.pixels_per_cycle
    totals = pixels * config.out_lanes * accumulator_bits(config.word_bits)
    bank: Callable[[int, int, int], Ram] = _ultra_ram if config.activation_uram else _ram
    is_shallow = pixels == 2 and config.slot_words <= _MOST_LUT_BANK_WORDS
    if config.protection_level and is_shallow and not config.activation_uram:
        bank = _lut_ram  # as cnna_bank.sv demands
    banks = pixels * config.word_bytes * 8 // beat
    stored = partial(checks.stored_bits, config)
    return (
        bank(stored(beat), 2 * config.slot_words // pixels, pixels).times(banks),
        _ram(stored(totals), ceil_div(config.accumulator_pixels, pixels)).times(2),
    )


def _scratchpad(config: Config) -> Ram:
    """Its banks are a word wide, and the last has what is left."""
    if not config.fusion:
        return Ram()
    word = checks.stored_bits(config, config.word_bytes * 8)
    bank = _ultra_ram if config.activation_uram else _ram
    whole, rest = divmod(config.scratchpad_words, depths.SCRATCHPAD_BANK_WORDS)
    banks = [bank(word, depths.SCRATCHPAD_BANK_WORDS, 1)] * whole
    banks += [bank(word, rest, 1)] if rest else []
    multiplexer = Ram(mux_inputs=(len(banks) - 1) * word)
    return Ram._make(map(sum, zip(multiplexer, *banks, strict=True)))


def _ultra_ram(width: int, depth: int, readers: int) -> Ram:
    banks = ceil_div(depth, _URAM_WORDS)
    cells = ceil_div(banks * ceil_div(width, _BYTE_BITS), _URAM_BYTES)
    return Ram(uram=cells, mux_inputs=(banks - 1) * width * readers)


@cache
def _ram(width: int, depth: int, readers: int = 1) -> Ram:
    """The cells that cost least by the measure of Yosys's `memory_libmap`."""
    return min(_mappings(width, depth, readers), key=lambda mapping: mapping[0])[1]


def _lut_ram(width: int, depth: int, readers: int) -> Ram:
    in_luts = (mapping for mapping in _mappings(width, depth, readers) if mapping[1].lut)
    return min(in_luts, key=lambda mapping: mapping[0])[1]


def _mappings(width: int, depth: int, readers: int) -> Iterator[tuple[float, Ram]]:
    def mux(banks: int) -> int:
        return (banks - 1) * width * readers

    def logic(banks: int) -> float:
        return (mux(banks) + (banks if banks > 1 else 0)) / 2

    for bits, words in _LUT_RAM_SHAPES[readers]:
        banks = ceil_div(depth, words)
        ram = Ram(lut=4 * banks * ceil_div(width, bits), mux_inputs=mux(banks))
        yield 8 * banks * width / bits + logic(banks), ram

    blocks = [(0.5, *shape) for shape in _HALF_BLOCK_SHAPES]
    blocks += [(1, bits, 2 * words) for bits, words in _HALF_BLOCK_SHAPES] + [(1, 36, 1024)]
    if readers == 1:  # the two ports then join into one of twice the width
        blocks += [(0.5, 36, 512), (1, 72, 512)]
    blocks.append((2, 1, 65536))  # a cascade of two
    for size, bits, words in blocks:
        # Banks lie side by side in a block's word, each from a byte's boundary.
        banks, byte = ceil_div(depth, words), min(bits, _BYTE_BITS)
        cells = ceil_div(banks * ceil_div(width, byte) * byte, bits)
        yield cells * (256 * size + 1) + logic(banks), Ram(cells * size, mux_inputs=mux(banks))
