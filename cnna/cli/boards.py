"""List the known boards, or show one with its default configurations."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from typing import Any

from cnna.cli import text
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.hardware.settings import as_resolved


@dataclass(frozen=True)
class Listing:
    boards: list[boards.Board]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("board", metavar="NAME", nargs="?", help="a name, or a board file to check")


def execute(args: argparse.Namespace) -> Listing:
    chosen = boards.names() if args.board is None else [args.board]
    return Listing([as_resolved(boards.load(name)) for name in chosen])


def render(result: Listing) -> Iterator[str]:
    sizes = [">DSP", ">BRAM36", ">URAM", ">DRAM GB/s"]
    yield from text.table(["name", "board", "part", *sizes], map(_row, result.boards))
    yield ""
    if len(result.boards) == 1:
        yield from _settings(result.boards[0])
    else:
        yield from text.table(
            ["default core", *(f"at {bits} bits" for bits in boards.WORD_SIZES)],
            (
                [board.name, *(_core(board.defaults[bits]) for bits in boards.WORD_SIZES)]
                for board in result.boards
            ),
        )
    yield "\nDRAM figures are the simulators' assumptions, and clocks are targets."


def _row(board: boards.Board) -> list[object]:
    chip, gbps = board.chip, f"{board.dram.gbps:.2f}"
    return [board.name, board.title, chip.part, chip.dsp, chip.bram36, chip.uram, gbps]


def _core(core: Config) -> str:
    array, clock = f"{core.in_lanes}x{core.out_lanes}", f"{core.clock_mhz:g} MHz"
    return ", ".join([array, *core.doublings, *core.protected, clock])


def _value(setting: float | str) -> str:
    return setting if isinstance(setting, str) else f"{setting:g}"


def _settings(board: boards.Board) -> Iterator[str]:
    has_fast = board.plain != board.defaults
    columns = {f">at {bits} bits": asdict(core) for bits, core in board.defaults.items()}
    if has_fast:
        columns |= {f">plain, at {bits}": asdict(core) for bits, core in board.plain.items()}
    keys = [field.name for field in fields(Config) if field.name != "word_bits"]
    yield from text.table(
        ["setting", *columns],
        ([key, *(_value(core[key]) for core in columns.values())] for key in keys),
    )
    if has_fast:
        yield "\nA --config file starts from the plain core, and so does --set plain=1."
