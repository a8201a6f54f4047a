"""Build the overlay with Vivado: a bitstream that met timing, its .hwh and a manifest."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from cnna.cli import options, text
from cnna.flows import overlay
from cnna.hardware.boards import Board
from cnna.hardware.config import Config
from cnna.hardware.values import PLAIN

_LOWEST_PUMPED_MHZ = 21  # the MMCM's floor in clocks.tcl, and a step of the processor's divider


@dataclass(frozen=True)
class Written:
    """A folder of scripts, and the `command` that builds it."""

    output: str
    core: str
    board: str
    config: Config
    command: str

    def as_dict(self) -> dict[str, Any]:
        return {"built": False, **asdict(self)}


@dataclass(frozen=True)
class Built:
    output: str
    manifest: overlay.Manifest

    def as_dict(self) -> dict[str, Any]:
        return {"built": True, "output": self.output, **self.manifest.document}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", required=True, help="the folder to build in")
    add(
        "--core",
        type=str.lower,
        choices=list(overlay.CORES),
        default="rtl",
        help="the SystemVerilog core, or the C++ one through Vitis HLS (default: %(default)s)",
    )
    options.add_word_size(parser)
    add(
        "--scripts-only",
        action="store_true",
        help="only write the folder, which then builds on any machine that has Vivado",
    )
    options.add_hardware(parser)


def execute(args: argparse.Namespace) -> Written | Built:
    board, config = _hardware(args)
    if not args.scripts_only:
        manifest = overlay.build(args.output, board, config, args.core, progress=_show)
        return Built(args.output, manifest)
    overlay.write_scripts(args.output, board, config, args.core)
    if os.path.exists(os.path.join(args.output, "cnna.bit")):
        text.warn([f"the cnna.bit in {args.output} is that of an earlier build."])
    return Written(args.output, args.core, board.name, config, " ".join(overlay.COMMAND))


def _hardware(args: argparse.Namespace) -> tuple[Board, Config]:
    """The board's defaults yield to what can be built. The user's own settings do not."""
    if args.core == "hls":
        return options.core_to_make(args, **{PLAIN: 1})
    board, config = options.core_to_make(args)
    if config.pumping and config.clock_mhz < _LOWEST_PUMPED_MHZ:
        board, config = options.core_to_make(args, pumping=0)
        if not config.pumping:
            text.warn([f"{config.clock_mhz:g} MHz is too low for an MMCM, so pumping is off."])
    return board, config


def render(result: Written | Built) -> Iterator[str]:
    folder = text.printable(result.output)
    if isinstance(result, Written):
        yield f"Wrote {folder}: {_core(result)}, with a target of {_clocks(result.config)}."
        yield "On a machine that has Vivado, run in that folder:"
        yield f"\n    {result.command}"
        return
    built = result.manifest
    yield from text.table(
        ["resource", ">used", ">of"],
        (
            [key.upper(), f"{used:,}", f"{getattr(built.chip, key):,}"]
            for key, used in built.utilization.items()
        ),
    )
    yield (
        f"\nSource: Vivado {built.vivado}. Timing is met at {_clocks(built.config)} with "
        f"{built.setup_slack_ns:.3f} ns to spare; the target was {built.target_clock_mhz:g} MHz."
    )
    yield f"Wrote cnna.bit, cnna.hwh and cnna.json in {folder}: {_core(built)}."


def _core(made: Written | overlay.Manifest) -> str:
    config = made.config
    array = f"{config.in_lanes}x{config.out_lanes} at {config.word_bits} bits"
    parts = [f"the {made.core.upper()} core", array, *config.doublings, *config.protected]
    return f"{', '.join(parts)}, for {text.printable(made.board)}"


def _clocks(config: Config) -> str:
    fast = f" ({2 * config.clock_mhz:g} in the DSPs)" if config.pumping else ""
    return f"{config.clock_mhz:g} MHz{fast}"


def _show(step: str) -> None:
    print(text.printable(step), file=sys.stderr, flush=True)
