"""The SystemVerilog core, as Verilator and Yosys need to be told of it."""

from __future__ import annotations

from pathlib import Path

from cnna.hardware.config import Config
from cnna.hardware.isa import PARAMETER_KEYS
from cnna.toolchain.sources import shipped

TOP = "cnna_core"

# The instances of each unit, by which resources and soft errors are reported. An instance that is
# not named belongs to the unit around it, and the top module to the first.
UNITS = {
    "control": ("u_control", "u_program", "u_fetch", "u_counters"),
    "activations": ("u_load_boxes", "u_maps", "u_compute.u_activations"),
    "pixels": ("g_pixels.u_pixels",),
    "scratchpad": ("g_scratchpad.u_scratchpad",),
    "weights": ("u_weights", "u_compute.u_weight_loader"),
    "sequencer": ("u_compute",),
    "array": ("u_compute.u_array", "u_compute.g_checked.u_array_check"),
    "accumulators": ("u_compute.u_accumulators",),
    "drain": ("u_operand_boxes", "u_operands", "u_drain"),
    "store": ("u_store", "u_writer"),
}
UNIT_OF = {f"{TOP}.{path}": unit for unit, paths in UNITS.items() for path in paths}


def sources() -> list[Path]:
    """Packages come first, since tools read files in order."""
    files = shipped("rtl").glob("*.sv")
    return sorted(files, key=lambda path: (not path.stem.endswith("_pkg"), path.name))


def parameters(config: Config) -> dict[str, int]:
    sizes = {key.title().replace("_", ""): getattr(config, key) for key in PARAMETER_KEYS}
    return sizes | {"Protection": config.protection_level}
