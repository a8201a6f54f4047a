"""What a core takes of a chip, whether Yosys counted it or the resource model did."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from cnna.hardware.boards import Chip

RESOURCES = ("lut", "ff", "dsp", "bram36", "uram")
# Set aside for the AXI interconnects, reset and interrupt logic: an allowance, not a measurement.
INTERCONNECT = {"lut": 8000, "ff": 12000, "dsp": 0, "bram36": 0, "uram": 0}


@dataclass(frozen=True)
class FastPaths:
    """The worst of the paths that start or end at one of the fast clock's flip-flops or DSPs."""

    registers: int
    levels: int
    adder_bits: int
    fan_out: int
    faults: tuple[str, ...]


@dataclass(frozen=True)
class Synthesis:
    """`longest_path_ns` is the bus clock's. An estimate has no paths."""

    yosys: str
    family: str
    units: dict[str, dict[str, float]]
    longest_path_ns: float | None
    fast_paths: FastPaths | None = None

    @property
    def total(self) -> dict[str, float]:
        return {key: sum(unit[key] for unit in self.units.values()) for key in RESOURCES}

    def lacking(self, chip: Chip) -> dict[str, float]:
        return shortfall(self.total, chip)


def available(chip: Chip) -> dict[str, float]:
    return {key: getattr(chip, key) for key in RESOURCES}


def shortfall(used: Mapping[str, float], chip: Chip) -> dict[str, float]:
    """How much more of each resource the chip would need, with the interconnect."""
    excess = {key: used[key] + INTERCONNECT[key] - has for key, has in available(chip).items()}
    return {key: amount for key, amount in excess.items() if amount > 0}


def describe_lack(lacking: Mapping[str, float]) -> str:
    parts = [f"{lacking[key]:,.10g} {key.upper()}" for key in RESOURCES if key in lacking]
    clauses = [f"lacks {', '.join(parts)}"] if parts else []
    if "latency_ms" in lacking:
        clauses.append(f"is {lacking['latency_ms']:,.3f} ms too slow")
    return " and ".join(clauses)
