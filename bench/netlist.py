"""Networks on the netlist that Yosys makes of small cores, against the reference.

    python -m bench.netlist [plain] [fast]

The netlist and Yosys's own cell models take the RTL's place in the Verilator harness.
"""

from __future__ import annotations

import sys
from pathlib import Path

from cnna.flows.synthesis import netlist
from cnna.hardware.config import Config
from cnna.hardware.settings import resolve
from cnna.runtime.devices import verilated
from tests.builder import Builder, same
from tests.cores import assert_exact, driver_for

SMALL = {"out_lanes": 4, "activation_kib": 1, "accumulator_pixels": 16, "axi_bits": 32}
FUSED = {"fusion": 1, "depthwise_taps": 2}
CORES = {
    "plain": {"in_lanes": 2, "plain": 1},
    "fast": {"in_lanes": 4, "pairing": 1, "pumping": 1, "weight_ports": 2, **FUSED},
}
# The cell models are plain Verilog, written for other simulators.
OPTIONS = ("-Wno-fatal", "-Wno-style", "--no-timing", "-MAKEFLAGS", "OPT_FAST=-O0")


def library(config: Config) -> Path:
    return verilated.library_of(netlist(config), OPTIONS, "the netlist", pumping=config.pumping)


def main() -> None:
    b = Builder(0, (3, 10, 8))
    first = b.max_pool(b.conv(b.input, 7, same(3), relu=True))
    second = b.conv(b.depthwise(first, same(3), slope=0.2), 7, residual=first)
    net, x = b.finish(b.dense(b.max_pool(second, same(3, 2)), 5), b.average_pool(second))
    for name in sys.argv[1:] or CORES:
        with driver_for(resolve(16, overrides=SMALL | CORES[name]), library) as driver:
            assert_exact(driver, net, x)
            cycles = driver.device.now()
        layers = len(net.graph.layers)
        print(f"The {name} netlist equals the reference in {layers} layers ({cycles:,} cycles).")


if __name__ == "__main__":
    main()
