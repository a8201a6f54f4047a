"""Regenerates the tables and the plot of docs/performance.md.

    python -m bench.performance [--folder DIR] [--all-on-rtl]

The cases of ON_RTL run on the RTL and the others in csim, and each row says which. Runs are kept in
the cache. Exits with status 1 if an answer differs from the reference's, if a case takes more
cycles than its limit, or if csim or the estimate is more than 5% from the RTL.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import cnna
from bench import pretrained, runs
from bench.bound import bounds
from bench.performance_plot import Bar, milliseconds, plot
from cnna.atomic import replacing
from cnna.graph import Window
from cnna.hardware.config import Config
from cnna.report.estimate import estimate_report
from tests.builder import Builder, same

DOCS = pretrained.ROOT / "docs"
MODELS = {
    "vgg16": "VGG16",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "efficientnet_b0": "EfficientNet-B0",
    "yolov8n": "YOLOv8n",
}
BOARDS = {"ultra96v2": "Ultra96", "pynq-z2": "PYNQ-Z2", "kv260": "KV260"}
FORMATS = ("q2.14", "q2.6")
PAGED = "the stock pool of 128 MiB"
Case = tuple[str, str, str]  # model, board, format
# With the most cycles that each may take.
ON_RTL: dict[Case, float] = {
    ("vgg16", "ultra96v2", "q2.14"): 40e6,
    ("resnet18", "ultra96v2", "q2.14"): 3.9e6,
    ("mobilenetv2", "ultra96v2", "q2.14"): 2.1e6,
    ("vgg16", "ultra96v2", "q2.6"): 27.5e6,
    ("resnet18", "ultra96v2", "q2.6"): 2.5e6,
    ("resnet50", "ultra96v2", "q2.6"): 5.5e6,
    ("mobilenetv2", "ultra96v2", "q2.6"): 1.1e6,
    ("efficientnet_b0", "ultra96v2", "q2.6"): 2.1e6,
    ("yolov8n", "ultra96v2", "q2.6"): 6.25e6,
    ("vgg16", "kv260", "q2.6"): 9e6,
    ("resnet18", "kv260", "q2.6"): 0.9e6,
    ("resnet50", "kv260", "q2.6"): 2.3e6,
    ("mobilenetv2", "kv260", "q2.6"): 0.7e6,
    ("efficientnet_b0", "kv260", "q2.6"): 1.4e6,
    ("resnet18", "pynq-z2", "q2.6"): 4.4e6,
}
TOLERANCE = 0.05
# For a board that cannot power or time the Ultra96's default.
FALLBACKS: dict[str, dict[str, Any]] = {
    "200/400 MHz": {"clock_mhz": 200},
    "unpumped, 250 MHz": {"pumping": 0},
}
VGG16_VARIANTS: dict[str, dict[str, Any]] = {
    "the default": {},
    "the published design's 172 MHz": {"clock_mhz": 172},
    "DRAM at 2.0 GB/s": {"dram_gbps": 2.0},
    "DRAM at 900 ns": {"dram_latency_ns": 900},
    "a batch of 4, for each image": {"batch": 4},
    PAGED: {"pool_mib": 128},
}
# VGG16 on the Ultra96's RTL, in the stock pool: the format, the widths, and the most cycles.
NARROW_VGG16: list[tuple[str, dict[str, int], float]] = [
    ("q2.14", {"weight_bits": 8, "dense_bits": 4}, 25e6),
    ("q2.6", {"dense_bits": 4}, math.inf),
]
# Others' figures, in ms, from boards. The page gives their sources.
PEERS = {
    ("vgg16", "ultra96v2", "q2.14"): ("published design", 2000.0),
    ("resnet18", "ultra96v2", "q2.6"): ("DPU B1600", 12.9),
    ("resnet50", "ultra96v2", "q2.6"): ("DPU B1600", 29.9),
    ("mobilenetv2", "ultra96v2", "q2.6"): ("DPU B1600", 7.34),
    ("vgg16", "kv260", "q2.6"): ("DPU B4096", 45.4),
    ("resnet18", "kv260", "q2.6"): ("DPU B4096", 4.17),
    ("resnet50", "kv260", "q2.6"): ("DPU B4096", 11.2),
    ("mobilenetv2", "kv260", "q2.6"): ("DPU B4096", 2.96),
    ("efficientnet_b0", "kv260", "q2.6"): ("DPU B4096", 11.5),
}
FIGURES = ("cycles", "latency", "GOPS", "of peak", "over the bound", "source")


@dataclass(frozen=True)
class Result:
    report: dict[str, Any]
    bound: float

    @property
    def milliseconds(self) -> float:
        return self.report["latency_s"] * 1e3

    def figures(self) -> list[str]:
        cycles, gops, share = (self.report[key] for key in ("cycles", "gops", "share_of_peak"))
        return [
            f"{cycles:,}",
            milliseconds(self.milliseconds),
            f"{gops:.1f}",
            f"{share:.1%}",
            f"{cycles / self.bound - 1:+.1%}",
            self.report["source"],
        ]

    def losses(self) -> list[str]:
        """Shares of all cycles: the array at work with every multiplier, with some, and idle."""
        waits = sum((Counter(layer["waits"]) for layer in self.report["layers"]), Counter())
        idle = [
            waits[c] / self.report["cycles"] for c in ("weights", "activations", "accumulators")
        ]
        useful = self.report["share_of_peak"]
        return [f"{share:.1%}" for share in (useful, 1 - useful - sum(idle), *idle)]


def measure(
    net: cnna.Network, backend: str, board: str, batch: int = 1, **changes: float
) -> Result:
    report = runs.run(net, backend, board, batch, **changes)
    if not report["exact"]:
        sys.exit(f"{backend} differs from the reference, with {report['config']}")
    return Result(report, bounds(net.graph, Config(**report["config"]), batch).weights_only)


def errors(net: cnna.Network, board: str, rtl: Result) -> tuple[float, float]:
    """Of csim's cycles and of the estimate's."""
    csim = measure(net, "csim", board).report["cycles"]
    estimate = estimate_report(net.graph, Config(**rtl.report["config"])).cycles
    return csim / rtl.report["cycles"] - 1, estimate / rtl.report["cycles"] - 1


def single_layers() -> Iterator[list[str]]:
    """On unpumped, unpaired cores of about as many multipliers as NNgen's."""
    for title, window, lanes, theirs in (
        ("3x3", same(3), {"plain": 1}, "77.5% of 288"),
        ("1x1", Window(), {"plain": 1, "in_lanes": 8, "out_lanes": 16}, "78.4% of 128"),
    ):
        b = Builder(0, (64, 14, 14), samples=1)
        net, x = b.finish(b.conv(b.input, 64, window, relu=True))
        with cnna.Accelerator(backend="rtl", overrides=lanes) as accelerator:
            accelerator.load(net)
            if not np.array_equal(accelerator.predict(x), net.predict(x)):
                sys.exit(f"the RTL differs from the reference in the {title} layer")
            report = accelerator.report.as_dict()
        ours = f"{report['share_of_peak']:.1%} of {report['multipliers']}"
        yield [title, f"{report['cycles']:,}", ours, theirs]


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    headings = list(headings)
    lines = (headings, ["---"] * len(headings), *rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def paging_table(report: dict[str, Any]) -> str:
    paging, latencies = report["paging"], report["latencies_s"]
    sizes = [f"{paging[key] >> 20} MiB" for key in ("needed_bytes", "used_bytes", "copied_bytes")]
    return table(
        ("needs", "has", "copies", "starts", *(f"at {gbps:g} GB/s" for gbps in latencies)),
        [[*sizes, str(paging["starts"]), *(milliseconds(s * 1e3) for s in latencies.values())]],
    )


def tables(results: dict[Case, Result], variants: dict[str, Result]) -> dict[str, str]:
    """By the name of their place on the page."""
    cases = [(model, fmt) for fmt in FORMATS for model in MODELS]
    found = {
        board: table(
            ("network", "format", *FIGURES),
            ([MODELS[m], fmt, *results[m, board, fmt].figures()] for m, fmt in cases),
        )
        for board in BOARDS
    }
    found["vgg16"] = table(
        ("with", *FIGURES), ([title, *result.figures()] for title, result in variants.items())
    )
    found["paging"] = paging_table(variants[PAGED].report)
    found["peers"] = table(
        ("network", "board", "format", "cnna, simulated", "theirs, on a board", "whose"),
        (
            [MODELS[m], BOARDS[b], fmt, results[m, b, fmt].figures()[1], f"{ms:,g} ms", whose]
            for (m, b, fmt), (whose, ms) in PEERS.items()
        ),
    )
    found["layers"] = table(("kernel", "cycles", "cnna's multipliers", "NNgen's"), single_layers())
    found["losses"] = table(
        ("network", "board", "useful", "unused lanes", "weights", "activations", "accumulators"),
        (
            [MODELS[model], BOARDS[board], *results[model, board, fmt].losses()]
            for model, board, fmt in ON_RTL
            if fmt == "q2.6"
        ),
    )
    return found


def bars(results: dict[Case, Result], model: str) -> Iterator[Bar]:
    for board, title in BOARDS.items():
        for fmt in FORMATS:
            yield Bar(f"{title}, {fmt}", results[model, board, fmt].milliseconds, ours=True)
            if peer := PEERS.get((model, board, fmt)):
                yield Bar(f"{title}, {peer[0]}", peer[1], ours=False)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE, help="of the models")
    parser.add_argument("--all-on-rtl", action="store_true", help="which takes hours")
    options = parser.parse_args()
    usual = "rtl" if options.all_on_rtl else "csim"
    results, variants, fallbacks, agreement = {}, {}, {}, {}
    for model, fmt in product(MODELS, FORMATS):
        net = runs.exported(model, fmt, options.folder)
        for board in BOARDS:
            case = (model, board, fmt)
            results[case] = measure(net, "rtl" if case in ON_RTL else usual, board)
            if case in ON_RTL:
                agreement[case] = errors(net, board, results[case])
        if fmt == "q2.6":
            fallbacks[model] = [measure(net, usual, "ultra96v2", **v) for v in FALLBACKS.values()]
        elif model == "vgg16":
            variants = {k: measure(net, usual, "ultra96v2", **v) for k, v in VGG16_VARIANTS.items()}

    found = tables(results, variants)
    found["fallbacks"] = table(
        ("network", *FALLBACKS, "source"),
        (
            [MODELS[model], *(milliseconds(result.milliseconds) for result in row), usual]
            for model, row in fallbacks.items()
        ),
    )
    found["agreement"] = table(
        ("network", "board", "format", "csim", "estimate"),
        (
            [MODELS[m], BOARDS[b], fmt, *(f"{error:+.2%}" for error in agreement[m, b, fmt])]
            for m, b, fmt in ON_RTL
        ),
    )
    narrow = [
        measure(
            runs.exported("vgg16", fmt, options.folder, **widths), "rtl", "ultra96v2", pool_mib=128
        )
        for fmt, widths, _ in NARROW_VGG16
    ]
    found["narrow"] = table(
        ("format", "bits of convolutions' weights", "of dense ones", "starts", *FIGURES),
        (
            [
                fmt,
                *(str(widths.get(key, 8)) for key in ("weight_bits", "dense_bits")),
                str(result.report["starts"]),
                *result.figures(),
            ]
            for (fmt, widths, _), result in zip(NARROW_VGG16, narrow, strict=True)
        ),
    )
    write_tables(found)
    panels = {title: list(bars(results, model)) for model, title in MODELS.items()}
    plot(panels, DOCS / "performance.png")
    missed = [
        case
        for case, limit in ON_RTL.items()
        if results[case].report["cycles"] > limit or max(map(abs, agreement[case])) > TOLERANCE
    ]
    missed += [
        ("narrow vgg16", "ultra96v2", fmt)
        for (fmt, _, limit), result in zip(NARROW_VGG16, narrow, strict=True)
        if result.report["cycles"] > limit or result.report["paging"]
    ]
    for case in missed:
        print("Misses its limit or its tolerance:", *case)
    return int(bool(missed))


def write_tables(found: dict[str, str]) -> None:
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    for name, text in found.items():
        page, places = re.subn(rf"(<!-- table: {name} -->\n\n)(\|.*\n)*", rf"\g<1>{text}", page)
        assert places == 1, f"the page needs one place for the table {name}"
    with replacing(DOCS / "performance.md") as file:
        file.write(page.encode())


if __name__ == "__main__":
    sys.exit(main())
