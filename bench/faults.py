"""Campaigns of soft errors on three networks at each level of protection, and what each costs.

    python -m bench.faults [--duration]

Writes the tables and the picture of docs/internals/protection.md. The campaigns resume from
build/faults/. Exits with status 1 unless `full` leaves at most a tenth of the silent outcomes of
`none`, for at most 38% more of each resource. `--duration` instead times one campaign on a run of
100,000 cycles, which may take 10 minutes on two cores.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench import usage
from bench.performance_page import DOCS, table, write_tables
from cnna.atomic import replacing
from cnna.compiler import compile_graph
from cnna.costs.resources import estimate_resources
from cnna.data import read_data_for
from cnna.faults import campaign
from cnna.faults.outcomes import OUTCOMES, SILENT
from cnna.faults.tally import Campaign, interval
from cnna.faults.tasks import Subject
from cnna.flows.synthesis import synthesize
from cnna.graph import Format
from cnna.hardware import boards
from cnna.hardware.config import PROTECTIONS, Config
from cnna.hardware.resources import Synthesis
from cnna.hardware.settings import resolve
from cnna.network import Network, load
from cnna.toolchain.sources import demo_folder
from cnna.workers.edition import file_sha256
from tests.builder import Builder, same
from tests.random_stems import for_pictures, frames_for

INJECTIONS, SAMPLES = 3000, 4
MOST_SILENT, MOST_GROWTH, MOST_MINUTES = 0.1, 0.38, 10
RESOURCES = {"lut": "LUT", "ff": "FF", "dsp": "DSP", "bram36": "BRAM36"}

SMALL = resolve(
    16, overrides={"in_lanes": 8, "out_lanes": 8, "activation_kib": 32, "accumulator_pixels": 128}
)
_LEAST = {"plain": 1, "activation_kib": 4, "accumulator_pixels": 32, "gating": 0, "axi_bits": 32}
CORES = {
    "4x4 at 8 bits, with no option": resolve(8, overrides=_LEAST | {"in_lanes": 4, "out_lanes": 4}),
    "8x8 at 16 bits, of the campaigns": SMALL,
    "the Ultra96's default at 16 bits": resolve(16),
    "the Ultra96's default at 8 bits": resolve(8),
}
Feeds = dict[str, np.ndarray]


def classifier() -> tuple[Network, Feeds]:
    net = load(demo_folder() / "fashion_vgg.cnna")
    return net, net.encode(read_data_for(net, [str(demo_folder() / "images")]).array(SAMPLES))


def mobile() -> tuple[Network, Feeds]:
    """Inverted residuals with smooth activations and a squeeze-and-excite gate, on pixels."""
    b = Builder(0, (3, 32, 32), Format(2, 6), SAMPLES, varied=True)
    t = b.conv(b.input, 8, same(3, 2), table="gated", weight_bits=8)
    for kernel in (3, 5):
        wide = b.conv(t, 24, table="gated", weight_bits=8)
        wide = b.depthwise(wide, same(kernel), table="gated", weight_bits=8)
        gate = b.conv(b.conv(b.average_pool(wide), 8, relu=True), 24, table="direct")
        t = b.conv(b.product(wide, gate), 8, residual=t, weight_bits=8)
    net = for_pictures(b, t)
    return net, {b.input: frames_for(net, SAMPLES)}


def perceptron() -> tuple[Network, Feeds]:
    b = Builder(0, (256, 1, 1), samples=SAMPLES)
    hidden = b.dense(b.dense(b.input, 128, relu=True), 128, relu=True)
    net, x = b.finish(b.dense(hidden, 10))
    return net, net.encode(x)


NETWORKS = {"classifier": classifier, "mobile": mobile, "perceptron": perceptron}


def campaigns(name: str) -> dict[str, Campaign]:
    net, feeds = NETWORKS[name]()
    (folder := Path("build/faults")).mkdir(parents=True, exist_ok=True)
    net.save(path := folder / f"{name}.cnna")
    found = {}
    for level in PROTECTIONS:
        subject = Subject(compile_graph(net.graph, replace(SMALL, protection=level)), feeds, seed=0)
        output = str(folder / f"{name}-{level}")
        found[level] = campaign.run(name, file_sha256(str(path)), subject, INJECTIONS, output)
    return found


def outcome_rows(results: Mapping[str, Mapping[str, Campaign]]) -> Iterator[list[str]]:
    for name, levels in results.items():
        for level, each in levels.items():
            total = each.total
            numbers = each.survey.cycles, total.bits, *total.counts.values()
            yield [name, f"`{level}`", *(f"{n:,}" for n in (*numbers, total.top_answer_changed))]


@cache
def synthesized(config: Config, level: str) -> Synthesis:
    return synthesize(replace(config, protection=level))


def used(config: Config, level: str) -> dict[str, float]:
    return synthesized(config, level).total


def growth(config: Config, level: str) -> dict[str, float]:
    return {key: used(config, level)[key] / used(config, "none")[key] - 1 for key in RESOURCES}


def cost_rows() -> Iterator[list[str]]:
    chip = boards.load("ultra96v2").chip
    for name, config in CORES.items():
        for level in PROTECTIONS if config is SMALL else ("none", "full"):
            synthesis = synthesized(config, level)
            cells = [
                f"{synthesis.total[key]:,g}" + f" ({more:+.0%})" * (level != "none")
                for key, more in growth(config, level).items()
            ]
            path, fits = f"{synthesis.longest_path_ns:.2f}", not synthesis.lacking(chip)
            yield [name, f"`{level}`", *cells, path, "yes" if fits else "no"]


def plot(results: Mapping[str, Mapping[str, Campaign]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    luts = [used(SMALL, level)["lut"] for level in PROTECTIONS]
    for name, levels in results.items():
        silent = np.array([each.total.counts[SILENT] for each in levels.values()])
        low, high = INJECTIONS * np.array([interval(count, INJECTIONS) for count in silent]).T
        axes.errorbar(luts, silent, (silent - low, high - silent), fmt="o-", capsize=3, label=name)
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.set_yticks(
        [0, 1, 3, 10, 30, 100, 300, 1000], ["0", "1", "3", "10", "30", "100", "300", "1,000"]
    )
    axes.set_xticks(luts, [f"{level}\n{n:,}" for level, n in zip(PROTECTIONS, luts, strict=True)])
    axes.set(xlabel="LUTs of the 8x8 core (Yosys)", ylabel=f"silent, of {INJECTIONS:,} flips (rtl)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110, metadata={"Software": None})


def is_quick() -> bool:
    """By the CPU's time, which other programs cannot stretch."""
    b = Builder(0, (3, 44, 44), samples=SAMPLES)
    t = b.input
    for channels in (16, 32):
        t = b.conv(t, channels, same(3), relu=True)
        t = b.max_pool(b.conv(t, channels, same(3), relu=True))
    net, x = b.finish(b.dense(b.average_pool(t), 10))
    with tempfile.TemporaryDirectory() as folder:
        net.save(Path(folder, "net.cnna"))
        np.save(Path(folder, "x.npy"), x)
        flags = ["--set=in_lanes=8", "--set=out_lanes=8", f"--injections={INJECTIONS}", "-o", "out"]
        minutes = usage.of_cnna(["faults", "net.cnna", "x.npy", *flags], cwd=folder).cpu_s / 60
    print(f"It took {minutes:.1f} minutes of CPU time.")
    return minutes / 2 <= MOST_MINUTES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", action="store_true")
    if parser.parse_args().duration:
        return int(not is_quick())
    results = {name: campaigns(name) for name in NETWORKS}
    outcomes = ["network", "protection", "cycles", "bits", *OUTCOMES, "top answer changed"]
    costs = ["core", "protection", *RESOURCES.values(), "bus path, ns", "fits the Ultra96"]
    tables = {
        "outcomes": table(outcomes, outcome_rows(results)),
        "costs": table(costs, cost_rows()),
    }
    write_tables("internals/protection.md", tables)
    plot(results, DOCS / "pictures" / "protection.png")
    print(*tables.values(), sep="\n")
    for name, core in CORES.items():
        ours = estimate_resources(replace(core, protection="full")).total
        errors = (f"{key} {ours[key] / used(core, 'full')[key] - 1:+.1%}" for key in RESOURCES)
        print(f"The estimate of {name} with `full`: {', '.join(errors)}.")
    protects = all(
        levels["full"].total.counts[SILENT] <= MOST_SILENT * levels["none"].total.counts[SILENT]
        for levels in results.values()
    )
    is_cheap = all(max(growth(core, "full").values()) <= MOST_GROWTH for core in CORES.values())
    return int(not (protects and is_cheap))


if __name__ == "__main__":
    sys.exit(main())
