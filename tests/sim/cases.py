"""Each bench of sim/benches/, and what it runs on. The quick ones come first."""

from dataclasses import dataclass, replace

from cnna.hardware import rtl
from cnna.runtime.devices import csim
from cnna.verify import benches
from tests.cores import CONFIGS, PROTECTED

_CORES = {
    **CONFIGS,
    **PROTECTED,
    # Not paired, with weights that come at once: a cell is written in the tick of its swap.
    "4x8-pumped": replace(CONFIGS["4x8-paired"], pairing=0, pumping=1, protection="parity"),
    # The most taps, on plain cells. Its scratchpad has two banks, and a word is two beats.
    "16x16-taps": replace(
        CONFIGS["4x8-paired"],
        in_lanes=16,
        out_lanes=16,
        activation_kib=96,
        accumulator_pixels=64,
        axi_bits=64,
        pairing=0,
        gating=0,
        fusion=1,
        depthwise_taps=8,
        pixel_reader=1,
        protection="full",
    ),
}


@dataclass(frozen=True)
class Unit:
    name: str
    parameters: dict

    def __str__(self):
        return "-".join([self.name, *map(str, self.parameters.values())])

    @property
    def top(self):
        return f"cnna_{self.name}"

    def run(self, seed=0, coverage=None):
        design = benches.build(self.top, self.parameters, coverage=bool(coverage))
        benches.run(design, f"units.{self.name}", self.parameters, seed=seed, coverage=coverage)


@dataclass(frozen=True)
class Core:
    bench: str
    config: str = "4x8"

    def __str__(self):
        return f"{self.bench.partition('.')[2]}-{self.config}"

    top = rtl.TOP

    @property
    def parameters(self):
        return rtl.parameters(_CORES[self.config])

    def run(self, seed=0, coverage=None):
        config = _CORES[self.config]
        design = benches.build(self.top, self.parameters, coverage=bool(coverage))
        job = (config, csim.library(config)) if self.bench.startswith("core.") else config
        benches.run(design, self.bench, job, seed=seed, coverage=coverage)


FAULTS = ("bad_instructions", "aborts", "resets", "bus_errors", "frozen_channels")
CASES = [
    Unit("fifo", {"Depth": 16, "BlockRam": 0}),
    Unit("fifo", {"Depth": 32, "BlockRam": 1}),
    Unit("bursts", {"DataBits": 256, "BurstBeats": 128}),  # the longest burst is just 4 KiB
    Unit("reader", {"DataBits": 32, "BurstBeats": 4, "FifoBeats": 32}),
    Unit("rescale", {"WordBits": 16, "SumBits": 48}),
    Unit("rescale", {"WordBits": 8, "SumBits": 32}),
    Unit("gate", {}),
    Core("core.random_programs"),
    Core("registers.access"),
    Core("registers.handshake"),
    Core("registers.early_aborts"),
    Core("registers.reports"),
    Core("registers.idle_waits"),
    *(Core(f"core.{fault}") for fault in FAULTS),
    *(Core("core.random_programs", config) for config in ("4x8-paired", "4x8-pumped", "8x24-8bit")),
    Core("core.random_programs", "4x8-second"),
    Core("core.random_programs", "16x16-taps"),
    *(Core("core.close_taps", config) for config in ("16x16-taps", "8x24-8bit", "4x8-second")),
    Core("core.full_write_queue", "8x24-8bit"),
    *(Core("core.pixels", config) for config in ("16x16-taps", "4x8-second")),
    Core("core.slow_pixels", "16x16-taps"),
    Core("core.poison", "4x8-second"),
    Core("registers.reports", "4x8-second"),
    Core("registers.marks", "4x8-second"),
    *(Core(f"core.{fault}", "4x8-second") for fault in FAULTS),
    *(Core(f"core.{bench}", "4x8-full") for bench in ("random_programs", "soft_errors", *FAULTS)),
]
