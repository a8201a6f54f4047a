"""The resource model against Yosys, on configurations outside its fit.

    python -m bench.resources [--fit]

Exits with 1 unless DSPs and UltraRAM match, block RAM is within 5% and LUTs within 15%. `--fit`
instead prints the weights for cnna/costs/resources.py, which a change to rtl/ may call for.
"""

from __future__ import annotations

import argparse
import sys

import numpy as np

from cnna.costs import resources
from cnna.flows.synthesis import synthesize
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.hardware.resources import RESOURCES

TOLERANCES = {"lut": 0.15, "dsp": 0, "bram36": 0.05, "uram": 0}


def circuit(*sizes: int, **features: int) -> Config:
    """Word bits, lanes in and out, KiB, pixels, bus bits and burst beats."""
    return Config(*sizes, 100, 1, 200, **features)


FITTED = [
    circuit(16, 4, 4, 64, 1024, 32, 16, pairing=1, pumping=1, weight_ports=2, activation_uram=1),
    circuit(16, 2, 4, 16, 512, 32, 16),
    circuit(16, 4, 20, 32, 256, 64, 8, gating=0),
    circuit(16, 8, 8, 384, 1024, 128, 16, pairing=1),
    circuit(16, 8, 8, 12, 96, 32, 4, pumping=1),
    circuit(8, 16, 16, 2, 16, 256, 64, products_per_dsp=2, gating=0),
    circuit(8, 4, 24, 20, 512, 32, 16, products_per_dsp=2, pumping=1),
    circuit(8, 8, 16, 96, 2048, 64, 16, pairing=1, pumping=1, weight_ports=2),
    circuit(16, 8, 8, 128, 512, 32, 16, pairing=1, pumping=1, fusion=1, depthwise_taps=4),
    circuit(16, 8, 8, 16, 128, 128, 16, gating=0, pixel_reader=1),
    circuit(8, 16, 16, 16, 128, 32, 16, products_per_dsp=2, gating=0, pixel_reader=1),
    circuit(8, 8, 8, 16, 128, 64, 16, gating=0, pixel_reader=1),
    circuit(8, 16, 16, 448, 256, 32, 16, products_per_dsp=2, gating=0, fusion=1, depthwise_taps=5),
    circuit(16, 16, 16, 1024, 64, 32, 16, activation_uram=1, gating=0, fusion=1),
    circuit(8, 4, 8, 16, 128, 32, 8, pumping=1, gating=0, fusion=1, depthwise_taps=2),
]
CHECKED = [
    config
    for name in ("pynq-z2", "zuboard-1cg", "ultra96v2", "kv260")
    for config in boards.load(name).defaults.values()
]


def fitted(key: str, unit: str) -> tuple[float, ...]:
    """Least squares. A term whose weight is negative would mislead on larger cores, so it goes."""
    sizes = np.array([resources.terms(config)[unit] for config in FITTED], float)
    found = np.array([synthesize(config).units[unit][key] for config in FITTED], float)
    found -= [resources.counted(config)[unit][key] for config in FITTED]
    while (weights := np.linalg.lstsq(sizes, found, rcond=None)[0]).min() < -1e-9:
        sizes[:, weights.argmin()] = 0
    return tuple(float(f"{abs(weight):.3f}") for weight in weights)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    if parser.parse_args().fit:
        units = resources.terms(FITTED[0])
        print({key: {unit: fitted(key, unit) for unit in units} for key in ("lut", "ff")})
        return 0
    print("| bits | lanes | KiB | pixels | bus |", " | ".join(RESOURCES).upper(), "|")
    print("| --- " * (5 + len(RESOURCES)) + "|")
    good = True
    for config in CHECKED:
        true, ours = synthesize(config).total, resources.estimate_resources(config).total
        errors = {key: (ours[key] - true[key]) / max(true[key], 1) for key in RESOURCES}
        good &= all(abs(errors[key]) <= most for key, most in TOLERANCES.items())
        print(
            f"| {config.word_bits} | {config.in_lanes}x{config.out_lanes} | "
            f"{config.activation_kib} | {config.accumulator_pixels} | {config.axi_bits} |",
            " | ".join(f"{true[key]:,g} ({errors[key]:+.1%})" for key in RESOURCES),
            "|",
            flush=True,
        )
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
