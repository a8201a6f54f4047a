"""Every board's defaults through Yosys.

    python -m bench.boards [--demo] [BOARD ...]

Prints the table of docs/internals/synthesis.md. Exits 1 if a core does not fit its chip, or has a
path that is too long for either clock. `--demo` also runs the demo on each core's RTL, where the
harness fails a burst longer than the board's limit.
"""

from __future__ import annotations

import argparse
import sys
from itertools import product

import numpy as np

import cnna
from cnna import demo
from cnna.data import read_data_for
from cnna.flows.synthesis import synthesize
from cnna.hardware import boards
from cnna.hardware.resources import RESOURCES

FORMATS = {16: "q2.14", 8: "q2.6"}
MOST_PATH_NS = 3.683  # the first release's


def demo_cycles(board: str, fmt: str) -> int | None:
    """None if the RTL differs from the reference."""
    net = demo.export_model(fmt)
    x = read_data_for(net, cnna.demo_folder() / "images").array(4)
    with cnna.Accelerator(backend="rtl", board=board) as accelerator:
        accelerator.load(net)
        exact = np.array_equal(accelerator.predict(x), net.predict(x))
        return accelerator.report.cycles if exact else None


def row(board: boards.Board, bits: int, with_demo: bool) -> tuple[dict[str, str], list[str]]:
    """Its cells by their headings, and all that is wrong with the core."""
    config = board.defaults[bits]
    found = synthesize(config)
    fast, path_ns = found.fast_paths, found.longest_path_ns
    assert path_ns is not None
    faults = [f"it lacks {n:g} {key.upper()}" for key, n in found.lacking(board.chip).items()]
    faults += fast.faults if fast else []
    if path_ns > MOST_PATH_NS:
        faults.append(f"the bus clock has a path of {path_ns} ns")
    cells = {
        "board": board.name,
        "bits": str(bits),
        "lanes": f"{config.in_lanes}x{config.out_lanes}",
        **{k.upper(): f"{found.total[k]:,.10g} of {getattr(board.chip, k):,}" for k in RESOURCES},
        "bus path, ns": f"{path_ns:.2f}",
        "fast adder, bits": str(fast.adder_bits) if fast else "",
        "fast fan-out": str(fast.fan_out) if fast else "",
    }
    if with_demo:
        cycles = demo_cycles(board.name, FORMATS[bits])
        cells["demo, cycles"] = f"{cycles:,}" if cycles else ""
        faults += [] if cycles else ["the demo differs from the reference"]
    return cells, [f"{board.name} at {bits} bits: {fault}" for fault in faults]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boards", nargs="*", default=boards.names())
    parser.add_argument("--demo", action="store_true")
    args = parser.parse_args()
    all_faults: list[str] = []
    for number, (name, bits) in enumerate(product(args.boards, FORMATS)):
        cells, faults = row(boards.load(name), bits, args.demo)
        if number == 0:
            print("|", " | ".join(cells), "|\n" + "| --- " * len(cells) + "|")
        print("|", " | ".join(cells.values()), "|", flush=True)
        all_faults += faults
    print(*all_faults or ["Every core fits, and no path is too long."], sep="\n")
    return 1 if all_faults else 0


if __name__ == "__main__":
    sys.exit(main())
