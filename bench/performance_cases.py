"""What docs/performance.md runs, the limits that it holds the runs to, and others' figures."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

BOARDS = {"ultra96v2": "Ultra96", "kv260": "KV260", "pynq-z2": "PYNQ-Z2"}
ULTRA96 = "ultra96v2"
TRAINED = ("resnet18", "resnet50")  # the other networks have random weights
TOLERANCE = 0.05  # of csim and the estimate, against the RTL


class Case(NamedTuple):
    network: str
    board: str
    fmt: str


# With the most cycles that each may take. The others run in csim.
ON_RTL = {
    Case("vgg16", ULTRA96, "q2.6"): 27.5e6,
    Case("resnet18", ULTRA96, "q2.6"): 2.5e6,
    Case("resnet50", ULTRA96, "q2.6"): 5.5e6,
    Case("mobilenetv2", ULTRA96, "q2.6"): 1.1e6,
    Case("efficientnet_b0", ULTRA96, "q2.6"): 2.1e6,
    Case("yolov8n", ULTRA96, "q2.6"): 6.25e6,
    Case("vgg16", ULTRA96, "q2.14"): 40e6,
    Case("resnet18", ULTRA96, "q2.14"): 3.9e6,
    Case("resnet50", ULTRA96, "q2.14"): math.inf,
    Case("mobilenetv2", ULTRA96, "q2.14"): 2.1e6,
    Case("efficientnet_b0", ULTRA96, "q2.14"): math.inf,
    Case("yolov8n", ULTRA96, "q2.14"): math.inf,
    Case("vgg16", "kv260", "q2.6"): 9e6,
    Case("resnet18", "kv260", "q2.6"): 0.9e6,
    Case("resnet50", "kv260", "q2.6"): 2.3e6,
    Case("mobilenetv2", "kv260", "q2.6"): 0.7e6,
    Case("efficientnet_b0", "kv260", "q2.6"): 1.4e6,
    Case("yolov8n", "kv260", "q2.6"): math.inf,
    Case("resnet18", "pynq-z2", "q2.6"): 4.4e6,
}
# For an Ultra96 that cannot power or time its default, by their tables' names.
FALLBACKS: dict[str, dict[str, Any]] = {"slower": {"clock_mhz": 200}, "unpumped": {"pumping": 0}}

STOCK_POOL_MIB = 128
PAGED = f"the stock pool of {STOCK_POOL_MIB} MiB"
VGG16_VARIANTS: dict[str, dict[str, Any]] = {
    "the published design's clock of 172 MHz": {"clock_mhz": 172},
    "a DRAM of 2.0 GB/s": {"dram_gbps": 2.0},
    "a DRAM latency of 900 ns": {"dram_latency_ns": 900},
    "a batch of 4, for each frame": {"batch": 4},
    PAGED: {"pool_mib": STOCK_POOL_MIB},
}
# VGG16 at q2.14 with narrow weights, on the Ultra96's RTL and in the stock pool.
NARROW_WIDTHS = {"weight_bits": 8, "dense_bits": 4}
NARROW_MOST_CYCLES = 25e6


class Peer(NamedTuple):
    """Milliseconds on a board. With `many_threads`, the host's work is hidden behind the core's."""

    case: Case
    name: str
    one_thread: float
    many_threads: float | None = None

    @property
    def best(self) -> float:
        return self.many_threads or self.one_thread


# The page gives their sources.
PEERS = (
    Peer(Case("vgg16", ULTRA96, "q2.14"), "published design", 2000),
    Peer(Case("resnet18", ULTRA96, "q2.6"), "DPU B1600", 13.47, 12.9),
    Peer(Case("resnet50", ULTRA96, "q2.6"), "DPU B1600", 30.8, 29.9),
    Peer(Case("mobilenetv2", ULTRA96, "q2.6"), "DPU B1600", 7.34),
    Peer(Case("mobilenetv2", ULTRA96, "q2.6"), "Wu et al., on a ZU2EG", 4.87),
    Peer(Case("vgg16", "kv260", "q2.6"), "DPU B4096", 45.9, 45.4),
    Peer(Case("resnet18", "kv260", "q2.6"), "DPU B4096", 4.54, 4.17),
    Peer(Case("resnet50", "kv260", "q2.6"), "DPU B4096", 11.7, 11.2),
    Peer(Case("mobilenetv2", "kv260", "q2.6"), "DPU B4096", 3.45, 2.96),
    Peer(Case("efficientnet_b0", "kv260", "q2.6"), "DPU B4096", 12.0, 11.5),
)


class SingleLayer(NamedTuple):
    """14x14 from 64 to 64 channels, on a plain core with about as many multipliers as NNgen's."""

    kernel: int
    lanes: dict[str, int]
    nngen: str


SINGLE_LAYERS = (
    SingleLayer(3, {"in_lanes": 16, "out_lanes": 16}, "77.5% of 288"),
    SingleLayer(1, {"in_lanes": 8, "out_lanes": 16}, "78.4% of 128"),
)
