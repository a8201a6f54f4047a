"""The RTL through Yosys: resources by unit, and the paths of both clocks.

These are Yosys's figures, not Vivado's. docs/internals/synthesis.md says how far to trust them.
"""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cnna.flows import yosys
from cnna.flows.fast_paths import fast_paths
from cnna.flows.netlist import Netlist
from cnna.hardware import rtl
from cnna.hardware.config import Config
from cnna.hardware.resources import RESOURCES, Synthesis

_FAST_CLOCK = "aclk2x"

# What a cell takes of a resource (UG474 and UG574 for the LUT RAMs).
_CELLS: dict[str, tuple[str, float]] = {
    r"LUT\d|INV|SRL16E|SRLC32E|RAM(32|64)X1S": ("lut", 1),
    r"RAM(32|64)X1D|RAM128X1S": ("lut", 2),
    r"RAM(32|64)M|RAM128X1D|RAM256X1S": ("lut", 4),
    r"RAM32M16|RAM64M8|RAM256X1D|RAM512X1S|RAM32X16DR8|RAM64X8SW": ("lut", 8),
    r"FD[RSCP]E": ("ff", 1),
    r"DSP48E[12]": ("dsp", 1),
    r"RAMB36E[12]": ("bram36", 1),
    r"RAMB18E[12]": ("bram36", 0.5),
    r"URAM288": ("uram", 1),
    r"CARRY[48]|MUXF[789]|\$scopeinfo": ("lut", 0),
}


def synthesize(config: Config) -> Synthesis:
    commands = [
        "tee -q -o cells.json stat -json",
        "write_json netlist.json.gz",
        "setattr -mod -unset keep_hierarchy",
        "flatten -noscopeinfo",
        # Mapping strips the carry chains of their delays, which would hide every adder.
        "read_verilog -lib -specify -overwrite +/xilinx/cells_sim.v",
        # `sta` times what the inputs reach, so this leaves it the bus clock's paths.
        f"delete -input {rtl.TOP}/{_FAST_CLOCK}",
        "tee -q -o timing.txt sta",
    ]
    version, folder = yosys.mapped(_design(config), commands)
    units = by_unit(json.loads((folder / "cells.json").read_text())["modules"])
    (arrival,) = re.findall(r"Latest arrival time .* is (\d+)", (folder / "timing.txt").read_text())
    fast = None
    if config.pumping:
        document = json.loads(gzip.decompress((folder / "netlist.json.gz").read_bytes()))
        fast = fast_paths(Netlist(document, rtl.TOP), _FAST_CLOCK)
    return Synthesis(version, yosys.FAMILY, units, int(arrival) / 1000, fast)


def netlist(config: Config) -> list[Path]:
    """The mapped core and Yosys's models of its cells, for a simulator.

    Yosys has no model of block RAM, UltraRAM or a DSP48E2. So all memory becomes LUT RAM, and had
    better be small, and a DSP makes one product.
    """
    assert config.products_per_dsp == 1
    commands = ["write_verilog -noattr netlist.v", "write_file cells.v +/xilinx/cells_sim.v"]
    _, folder = yosys.mapped(_design(replace(config, activation_uram=0)), commands, block_ram=False)
    return [folder / "netlist.v", folder / "cells.v"]


def by_unit(modules: Mapping[str, Mapping[str, Mapping[str, int]]]) -> dict[str, dict[str, float]]:
    """From the modules of Yosys's `stat -json`."""
    units: dict[str, dict[str, float]] = {unit: dict.fromkeys(RESOURCES, 0) for unit in rtl.UNITS}

    def add(module: str, copies: int, outer_unit: str) -> None:
        unit = rtl.UNIT_OF.get(module.rpartition("$")[2], outer_unit)
        for cell, count in modules[f"\\{module}"]["num_cells_by_type"].items():
            if f"\\{cell}" in modules:
                add(cell, copies * count, unit)
            else:
                resource, share = _cost(cell)
                units[unit][resource] += copies * count * share

    add(rtl.TOP, 1, "control")
    return units


def _cost(cell: str) -> tuple[str, float]:
    for pattern, cost in _CELLS.items():
        if re.fullmatch(pattern, cell):
            return cost
    raise LookupError(f"Yosys made a cell of an unknown size: {cell}")


def _design(config: Config) -> yosys.Design:
    return yosys.Design(rtl.TOP, rtl.parameters(config), rtl.sources(), rtl.UNIT_OF)
