"""One accelerator: the parameters of its circuit, its clock and the DRAM behind it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, TypeVar

import numpy as np

from cnna.errors import CnnaError
from cnna.hardware import depths, isa

_Count = TypeVar("_Count", int, np.ndarray)

SWITCHES = ("pairing", "pumping", "activation_uram", "gating", "fusion", "pixel_reader")
PROTECTIONS = ("none", "parity", "full")  # the RTL knows a level by its place here
_CHOICES = {
    "word_bits": (8, 16),
    "in_lanes": (2, 4, 8, 16, 32, 64),
    "axi_bits": (32, 64, 128, 256),
    "burst_beats": (2, 4, 8, 16, 32, 64, 128),
    "products_per_dsp": (1, 2),
    "weight_ports": (1, 2),
    **dict.fromkeys(SWITCHES, (0, 1)),
}
_WHOLE_RANGES = {
    "out_lanes": (2, 128),
    "activation_kib": (1, 8192),
    "accumulator_pixels": (4, 8192),
    "depthwise_taps": (1, isa.MOST_TAPS),
}
_REAL_RANGES = {
    "clock_mhz": (1.0, 1000.0),
    "dram_gbps": (0.01, 1000.0),
    "dram_latency_ns": (0.0, 100_000.0),
}
_MIN_PORT_BITS = 32
# Coordinates in a tile wrap at 16 bits, and the upper half of that range means "padding".
_MAX_SLOT_WORDS = 1 << 15


@dataclass(frozen=True)
class Config:
    """A word is one pixel of `in_lanes` channels: the unit of the buffers and of DRAM layout."""

    word_bits: int
    in_lanes: int
    out_lanes: int
    activation_kib: int
    accumulator_pixels: int
    axi_bits: int
    burst_beats: int
    clock_mhz: float
    dram_gbps: float
    dram_latency_ns: float
    products_per_dsp: int = 1
    pairing: int = 0
    pumping: int = 0
    weight_ports: int = 1
    activation_uram: int = 0
    gating: int = 1
    fusion: int = 0
    depthwise_taps: int = 1
    pixel_reader: int = 0
    protection: str = "none"

    @classmethod
    def as_built(cls, settings: Mapping[str, Any]) -> Config:
        """From an overlay's manifest. One that does not name `gating` is of a core without."""
        return cls(**{"gating": 0, **settings})

    def __post_init__(self) -> None:
        self._check_each()
        if self.out_lanes % self.in_lanes:
            raise CnnaError(
                f"out_lanes={self.out_lanes} is impossible: it must be a multiple of "
                f"in_lanes, which is {self.in_lanes}."
            )
        if self.products_per_dsp * self.word_bits > 16:
            raise CnnaError("products_per_dsp=2 is impossible with 16-bit words. Use 1.")
        if self.pairing and self.products_per_dsp == 2:
            raise CnnaError(
                "pairing=1 is impossible with products_per_dsp=2, which gives as many products. "
                "Use one of the two."
            )
        if self.word_bytes * 8 < _MIN_PORT_BITS:
            raise CnnaError(
                f"in_lanes={self.in_lanes} is impossible at {self.word_bits} bits: a pixel must "
                f"fill a 32-bit bus. Use at least {_MIN_PORT_BITS // self.word_bits}."
            )
        if self.weight_port_bits < _MIN_PORT_BITS:
            lanes = self.weight_ports * _MIN_PORT_BITS // self.word_bits
            raise CnnaError(
                f"weight_ports={self.weight_ports} is impossible with out_lanes={self.out_lanes} "
                f"at {self.word_bits} bits. Use one port, or a multiple of {lanes} lanes."
            )
        if self.slot_words > _MAX_SLOT_WORDS:
            most = _MAX_SLOT_WORDS * 2 * self.word_bytes // 1024
            raise CnnaError(
                f"activation_kib={self.activation_kib} is impossible with in_lanes="
                f"{self.in_lanes} at {self.word_bits} bits. Use 1 to {most}, or with fusion=1 "
                f"to {min(4 * most, _WHOLE_RANGES['activation_kib'][1])}."
            )

    def _check_each(self) -> None:
        for key, choices in _CHOICES.items():
            value = getattr(self, key)
            if type(value) is not int or value not in choices:
                allowed = ", ".join(map(str, choices))
                raise CnnaError(f"{key}={value!r} is impossible. Use one of {allowed}.")
        if self.protection not in PROTECTIONS:
            levels = ", ".join(PROTECTIONS)
            raise CnnaError(f"protection={self.protection!r} is impossible. Use one of {levels}.")
        for key, (least, most) in _WHOLE_RANGES.items():
            value = getattr(self, key)
            if type(value) is not int or not least <= value <= most:
                raise CnnaError(
                    f"{key}={value!r} is impossible. Use a whole number from {least} to {most}."
                )
        for key, (low, high) in _REAL_RANGES.items():
            value = getattr(self, key)
            if type(value) is bool or not (isinstance(value, int | float) and low <= value <= high):
                raise CnnaError(
                    f"{key}={value!r} is impossible. Use a number from {low:g} to {high:g}."
                )

    @property
    def doublings(self) -> list[str]:
        """As people say them."""
        return ["paired"] * self.pairing + ["pumped"] * self.pumping

    @property
    def protected(self) -> list[str]:
        """As people say it, if it is."""
        return [f"{self.protection} protection"] if self.protection_level else []

    @property
    def protection_level(self) -> int:
        return PROTECTIONS.index(self.protection)

    @property
    def pixels_per_cycle(self) -> int:
        return 1 + self.pumping

    @property
    def multipliers(self) -> int:
        """The array's multiply-accumulates in one cycle of the bus clock."""
        return self.pixels_per_cycle * self.in_lanes * self.out_lanes

    def accumulators_for(self, pixels: _Count) -> _Count:
        """How many a group of this many pixels takes up: a whole number of cycles' worth."""
        return pixels + -pixels % self.pixels_per_cycle

    @property
    def word_bytes(self) -> int:
        return self.in_lanes * self.word_bits // 8

    @property
    def slot_words(self) -> int:
        """The size of each of the activation buffer's two slots.

        Beside a scratchpad, each has an eighth of the memory, or up to three if that is small.
        """
        words = self.activation_kib * 1024 // self.word_bytes
        if not self.fusion:
            return words // 2
        return max(words // 8, min(3 * words // 8, depths.ROOMY_SLOT_WORDS))

    @property
    def scratchpad_words(self) -> int:
        """The room for maps that stay on chip."""
        return self.activation_kib * 1024 // self.word_bytes - 2 * self.slot_words

    @property
    def block_taps(self) -> int:
        """The most taps in a block of lane-wise work. Each takes two rows of the array."""
        return min(self.depthwise_taps, self.in_lanes // 2)

    @property
    def window_pixels(self) -> int:
        """How many of a camera's pixels the core can put in a word. With none, it reads none."""
        return self.pixel_reader * self.in_lanes // isa.PIXEL_BYTES

    @property
    def lead_pixels(self) -> int:
        """Those of a row that its first word takes, which come in pairs."""
        return self.window_pixels + self.window_pixels % 2

    @property
    def pixel_pace(self) -> int:
        """The most of a camera's pixels that the core takes in a cycle."""
        return 2 if self.map_port_bits >= 2 * 8 * isa.PIXEL_BYTES else 1

    @property
    def map_port_bits(self) -> int:
        """The ports for maps are never wider than a word, so every transfer is aligned."""
        return min(self.axi_bits, self.word_bytes * 8)

    @property
    def weight_port_bits(self) -> int:
        """The widest beat that divides a port's share of a row of the array."""
        return math.gcd(self.axi_bits, self.out_lanes * self.word_bits // self.weight_ports)

    @property
    def strip_bits(self) -> int:
        """The weights that enter the array in a cycle: a beat of each weight port."""
        return self.weight_ports * self.weight_port_bits

    def sweeps(self, weight_bits: int) -> list[int]:
        """The strips that each sweep down the array fills, for weights of this many bits."""
        most = self.word_bits // weight_bits
        whole, rest = divmod(self.out_lanes * self.word_bits // self.strip_bits, most)
        return [most] * whole + [strips for strips in (2, 1) if rest & strips]

    @property
    def dram_bytes_per_cycle(self) -> float:
        return self.dram_gbps * 1000 / self.clock_mhz

    @property
    def dram_latency_cycles(self) -> int:
        return math.ceil(self.dram_latency_ns * self.clock_mhz / 1000)


REQUIRED = [field.name for field in fields(Config) if field.default is MISSING]


def laid_over(defaults: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Pairing and packing exclude each other, so to ask for one turns the other's default off."""
    settings = dict(defaults)
    if changes.get("pairing"):
        settings["products_per_dsp"] = 1
    if changes.get("products_per_dsp") == 2:
        settings["pairing"] = 0
    return {**settings, **changes}
