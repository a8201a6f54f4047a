"""What the scratchpad gains on the Ultra96 at 8 bits, in csim, for docs/internals/measurements.md.

    python -m bench.fusion [--folder DIR]

Exits with status 1 if an answer differs from the reference's, if a network is slower than with its
maps in DRAM or on a core without fusion, if it is more than 8% over the bound in which each map
goes to DRAM and back once, or if it takes more than 5 s to compile.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import cnna
from bench import mobile_models, modern, pretrained, runs
from bench.bound import bounds
from bench.performance_page import table, write_tables
from cnna.compiler import Compilation, tiling
from cnna.graph import reference
from cnna.hardware.settings import resolve
from cnna.runtime.devices import csim
from cnna.runtime.devices.simulator import Simulator
from cnna.runtime.driver import Driver

MOST_OVER_BOUND, MOST_COMPILING_S = 0.08, 5
BOUND_TAPS = 3  # which makes 96 lane-wise products a cycle
PUBLISHED = {
    "yolox_nano": "YOLOX-nano",
    "ultraface_rfb": "UltraFace RFB",
    "ppocr_direction": "PaddleOCR's classifier",
}


def networks(folder: Path) -> Iterator[tuple[str, cnna.Network]]:
    for name, title in runs.NETWORKS.items():
        yield title, runs.exported(name, "q2.6", folder)
    for title in mobile_models.TITLES:
        yield title, runs.export(mobile_models.model(title, folder), "q2.6")
    for name, title in PUBLISHED.items():
        model, calibration, _, _ = modern.case(name, folder)
        yield title, cnna.export(model, calibration, "q2.6")


def cycles_and_bytes(compilation: Compilation) -> tuple[int, int]:
    graph, config = compilation.graph, compilation.config
    (name,), rng = (port.tensor for port in graph.inputs), np.random.default_rng(0)
    depth, *size = graph.shape(name)
    x = given = rng.integers(-99, 99, (1, depth, *size), np.int16)
    if of_frames := compilation.frame_reader is not None:
        given = rng.integers(0, 256, (1, *size, depth), np.uint8)
        x = graph.picture.integers(given)
    driver = Driver(Simulator(csim.library(config), config), config)
    driver.install(compilation.program)
    before, values = driver.device.bytes_moved(), driver.infer({name: given}, of_frames=of_frames)
    moved = driver.device.bytes_moved() - before
    expected = reference.evaluate(graph, {name: x}, keep_all=True) | {name: given}
    driver.device.close()
    if not all(np.array_equal(value, expected[tensor]) for tensor, value in values.items()):
        sys.exit(f"csim differs from the reference, with {config}")
    return sum(counts["cycles"] for counts in driver.counters.values()), moved


def compiling_s(compilation: Compilation) -> float:
    """Of CPU, with no tiling remembered."""
    tiling.forget()
    started = time.process_time()
    _ = compilation.program
    return time.process_time() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE, help="of the models")
    config, rows, failed = resolve(8), [], False
    for title, net in networks(parser.parse_args().folder):
        fused = Compilation(net.graph, config)
        seconds = compiling_s(fused)
        others = replace(fused, fused=False), replace(fused, config=replace(config, fusion=0))
        (cycles, moved), (unfused, _), (without, more) = map(cycles_and_bytes, (fused, *others))
        over = cycles / bounds(net.graph, config, taps=BOUND_TAPS).with_maps - 1
        counts = (f"{count / 1e6:.3f}" for count in (cycles, unfused, without))
        traffic = (f"{size / 1e6:.1f}" for size in (moved, more))
        rows.append([title, *counts, f"{over:+.1%}", *traffic, f"{seconds:.1f} s"])
        print(*rows[-1], sep="  ", flush=True)
        failed |= cycles > min(unfused, without) or over > MOST_OVER_BOUND
        failed |= seconds > MOST_COMPILING_S
    headings = ("network", "M cycles", "maps in DRAM", "`fusion=0`", "against the bound with maps")
    gains = table((*headings, "MB", "MB at `fusion=0`", "compiling"), rows)
    write_tables("internals/measurements.md", {"fusion": gains})
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
