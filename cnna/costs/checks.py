"""What the checks for soft errors add to each unit's logic, and to the width of a RAM.

The figures are read off Yosys's counts for a few cores. `python -m bench.faults` compares them.
"""

from __future__ import annotations

from cnna.graph.fixed import accumulator_bits
from cnna.hardware.config import Config
from cnna.integers import ceil_div

_PARITY_GROUP_BITS = 35  # as cnna_types_pkg.sv has it
# For each unit, the share of its LUTs of `full` that `parity` has, and its FFs for each LUT.
_SHARES = {
    "control": (0.25, 0.25),
    "activations": (0.7, 0.2),
    "pixels": (1.0, 0.2),
    "scratchpad": (1.0, 0.35),
    "weights": (0.5, 0.3),
    "sequencer": (0.45, 0.2),
    "array": (0.0, 1.2),
    "accumulators": (1.0, 0.2),
    "drain": (0.25, 0.7),
    "store": (0.7, 0.2),
}


def stored_bits(config: Config, width: int) -> int:
    return width + ceil_div(width, _PARITY_GROUP_BITS) * bool(config.protection_level)


def logic(config: Config) -> dict[str, dict[str, int]]:
    if not config.protection_level:
        return {}
    added = {}
    for unit, luts in _full_luts(config).items():
        of_parity, ffs = _SHARES[unit]
        luts *= of_parity if config.protection == "parity" else 1
        added[unit] = {"lut": round(luts), "ff": round(luts * ffs)}
    return added


def _full_luts(config: Config) -> dict[str, float]:
    word, beat, strip = config.word_bytes * 8, config.map_port_bits, config.strip_bits
    bits, sum_bits = config.word_bits, accumulator_bits(config.word_bits)
    pixels, rows = config.pixels_per_cycle, config.in_lanes
    totals, taps = pixels * config.out_lanes * sum_bits, config.block_taps * (config.block_taps > 1)
    residues = pixels * rows + min(config.out_lanes, strip // 4)  # of values and of weights
    lane = 45 + 3 * sum_bits + config.gating * (110 + sum_bits)
    return {
        "control": 220 + 0.9 * config.axi_bits,
        "activations": 225 + beat + word * (0.9 + 1.3 * config.pumping) + 45 * config.fusion,
        "pixels": bool(config.window_pixels) * (70 + 3 * bits * config.pixel_pace),
        "scratchpad": config.fusion * (150 + 1.3 * word),
        "weights": 105 * config.weight_ports + 0.9 * strip,
        "sequencer": 350 + 0.35 * strip + 45 * config.pumping,
        "array": 0.45 * totals + residues * (5 + 0.6 * bits) + rows * (5 + 3 * taps * pixels),
        "accumulators": 0.9 * totals,
        "drain": 290 + beat // bits * lane,
        "store": 170 + 0.6 * beat,
    }
