"""The estimate against the RTL's cycles, and how long it takes.

    python -m bench.estimate [--folder DIR]

Prints the figures of docs/internals/estimate.md, for cores and DRAMs other than the boards', which
bench.performance covers. Exits with 1 if ResNet-18 is more than 5% off, a shared model more than
10%, or if VGG16 takes more than 0.2 s. The full-size runs are kept in the cache.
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
from bench import pretrained, runs
from cnna.compiler import tiling
from cnna.dse.jobs import Job, perform
from cnna.dse.plan import Plan
from cnna.dse.points import describe
from cnna.dse.space import make_points
from cnna.graph import Graph
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.hardware.isa import PARAMETER_KEYS
from cnna.hardware.settings import resolve
from cnna.report.estimate import estimate_report
from tests.cores import CONFIGS, format_for

SHARED_MODELS = pretrained.PHOTOS.parent / "models"
ODD_CORE = {key: getattr(CONFIGS["8x24-8bit"], key) for key in PARAMETER_KEYS}
# For each model and format, boards and what is changed of their defaults.
CASES: dict[tuple[str, str], list[tuple[str, dict[str, float]]]] = {
    ("resnet18", "q2.6"): [
        ("ultra96v2", {"dram_gbps": 1.5}),
        ("ultra96v2", {"dram_latency_ns": 900}),
        ("pynq-z2", {"dram_gbps": 0.6, "dram_latency_ns": 650}),
        ("ultra96v2", {**ODD_CORE, "dram_gbps": 1.1}),
    ],
}
SMALL_CORES = [
    CONFIGS["default"],
    replace(CONFIGS["default"], dram_gbps=0.8, dram_latency_ns=450),
    replace(CONFIGS["pynq-z2"], dram_gbps=5, dram_latency_ns=90),
    replace(CONFIGS["8x24-8bit"], dram_gbps=1.2),
]


def full_size(folder: Path) -> Iterator[float]:
    print("| network | core | GB/s | ns | RTL cycles | estimate |\n" + "| --- " * 6 + "|")
    for (model, fmt), cases in CASES.items():
        net = runs.exported(model, fmt, folder)
        for board, changes in cases:
            run = runs.run(net, "rtl", board, **changes)
            config = Config(**run["config"])
            error = estimate_report(net.graph, config).cycles / run["cycles"] - 1
            print(
                f"| {model} | {describe(config)} | {config.dram_gbps:g} | "
                f"{config.dram_latency_ns:g} | {run['cycles']:,} | {error:+.2%} |",
                flush=True,
            )
            yield error


def shared() -> Iterator[float]:
    print("\n| model | lowest error | highest error |\n" + "| --- " * 3 + "|")
    for folder in sorted(path for path in SHARED_MODELS.iterdir() if path.is_dir()):
        model, x = next(folder.glob("model.*")), np.load(folder / "x.npy")[:1]
        nets = {fmt: cnna.export(model, x, str(fmt)) for fmt in set(map(format_for, SMALL_CORES))}
        errors = []
        for config in SMALL_CORES:
            graph = nets[format_for(config)].graph
            ours, true = (perform(Job(step, config), graph) for step in ("estimate", "rtl"))
            errors.append(ours.cycles / true.cycles - 1)
        print(f"| {folder.name} | {min(errors):+.1%} | {max(errors):+.1%} |", flush=True)
        yield from errors


def seconds(graph: Graph, config: Config) -> float:
    """Of CPU, with no tiling remembered."""
    tiling.forget()
    started = time.process_time()
    estimate_report(graph, config)
    return time.process_time() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE)
    folder = parser.parse_args().folder
    graph, board = runs.exported("vgg16", "q2.14", folder).graph, boards.load("ultra96v2")
    times = [seconds(graph, point.config) for point in make_points(board, Plan(), [16])[::13]]
    print(
        f"VGG16 takes {seconds(graph, resolve(16)):.3f} s of CPU on the default; on "
        f"{len(times)} points of the sweep, {np.mean(times):.3f} s and at most {max(times):.3f}.\n"
    )
    large, small = (max(map(abs, errors)) for errors in (full_size(folder), shared()))
    return int(large > 0.05 or small > 0.1 or np.mean(times) > 0.2)


if __name__ == "__main__":
    sys.exit(main())
