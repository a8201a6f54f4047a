"""Synthesise the core with Yosys, and hold its resources against the board's."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from cnna.cli import options, text
from cnna.flows.synthesis import synthesize
from cnna.hardware.boards import Board
from cnna.hardware.config import Config
from cnna.hardware.resources import (
    INTERCONNECT,
    FastPaths,
    Synthesis,
    available,
    describe_lack,
)


@dataclass(frozen=True)
class Synthesized:
    board: Board
    config: Config
    found: Synthesis

    def as_dict(self) -> dict[str, Any]:
        lacking, fast = self.found.lacking(self.board.chip), self.found.fast_paths
        return {
            "source": "yosys",
            "yosys": self.found.yosys,
            "family": self.found.family,
            "board": self.board.name,
            "config": asdict(self.config),
            **self.found.total,
            "fits": not lacking,
            "lacking": lacking,
            "available": available(self.board.chip),
            "interconnect": INTERCONNECT,
            "units": self.found.units,
            "longest_path_ns": self.found.longest_path_ns,
            "fast_paths": asdict(fast) if fast else None,
        }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_word_size(parser)
    options.add_hardware(parser)


def execute(args: argparse.Namespace) -> Synthesized:
    board, config = options.core_to_make(args)
    return Synthesized(board, config, synthesize(config))


def render(result: Synthesized) -> Iterator[str]:
    found = result.found
    rows: dict[str, Mapping[str, float]] = {
        **found.units,
        "total": found.total,
        "interconnect (allowance)": INTERCONNECT,
        result.board.name: available(result.board.chip),
    }
    yield from text.resources("unit", rows)
    lack = describe_lack(found.lacking(result.board.chip))
    yield ""
    yield f"It does not fit: the chip {lack}." if lack else "It fits."
    yield f"Source: Yosys {found.yosys} for {found.family}, not Vivado."
    yield (
        f"The bus clock's longest path has {found.longest_path_ns:.2f} ns of cell delay. "
        "That leaves out all routing, so it gives no clock frequency."
    )
    if found.fast_paths:
        yield from _fast_paths(found.fast_paths)


def _fast_paths(fast: FastPaths) -> Iterator[str]:
    if fast.faults:
        yield "The fast clock is unlikely to close, so consider --set pumping=0. Its paths have:"
        yield from (f"  {fault}" for fault in fast.faults)
    else:
        adder = f" or an adder of {fast.adder_bits} bits" if fast.adder_bits else ""
        yield f"The fast clock's paths have at most one LUT{adder}, and {fast.fan_out} loads a net."
