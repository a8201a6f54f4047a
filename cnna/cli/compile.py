"""Show what the compiler makes of a network: places, tiles, chains, traffic and instructions."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from cnna.cli import options, text
from cnna.compiler import Compilation
from cnna.hardware.instructions import Command
from cnna.network import load
from cnna.render.tables import printable
from cnna.report.compilation import Compiled, CompiledChain, CompiledLayer, CompiledSegment, name_of
from cnna.report.display import core_in_words, mebibytes

_OUTPUTS: dict[str | None, str] = {"whole": "; stays on chip", "ring": "; its rows stay on chip"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_compiling(parser)
    parser.add_argument(
        "--listing", action="store_true", help="add every instruction, with its fields"
    )


def execute(args: argparse.Namespace) -> Compiled:
    batch, graph = options.batch(args), load(args.net).graph
    board, config = options.board_and_config(args, graph.format.word_bits)
    compilation = Compilation(graph, config, batch=batch)
    return Compiled.of(compilation, board.name, with_listing=args.listing)


def render(result: Compiled) -> Iterator[str]:
    program = result.compilation.program
    config, totals = program.config, [f"{result.instructions:,}", f"{result.dram_bytes:,}"]
    yield from text.table(
        ["layer", "op", "on", ">start", "tile", ">tiles", ">instructions", ">DRAM bytes", "why"],
        [*map(_layer_row, result.layers), ["total", "", "", "", "", "", *totals, ""]],
    )
    yield "\nA tile is rows x columns of results, for g groups of outputs and p planes of inputs.\n"
    if config.fusion:
        yield from _on_chip(result)
    yield from text.table(
        [">segment", ">bytes", "holds"],
        ([n, f"{each.size:,}", _contents(each)] for n, each in enumerate(result.segments)),
    )
    yield (
        f"\nSource: the compiler, for {printable(result.board)} with {core_in_words(config)}.\n"
        "A batch of "
        f"{text.counted(program.batch, 'sample')} takes {text.counted(program.starts, 'start')} of "
        f"the core, and {mebibytes(program.footprint)} of contiguous memory with the instructions."
    )
    if result.with_listing:
        yield from _listing(result)


def _layer_row(each: CompiledLayer) -> list[str]:
    tile, tiles = "-", each.tiles
    if tiles:
        tiling = max(tiles, key=lambda one: one.cycles).tiling
        tile = f"{tiling.rows}x{tiling.columns} g{tiling.groups} p{tiling.planes}"
    why = each.reason + (f", in {len(tiles):,} passes" if len(tiles) > 1 else "")
    why += _OUTPUTS.get(each.output, "")
    counts = (sum(tiles.values()), each.instructions, each.dram_bytes)
    cells = [f"{count:,}" if count else "-" for count in counts]
    return [each.layer.name, each.layer.op, each.on, str(each.start or "-"), tile, *cells, why]


def _on_chip(result: Compiled) -> Iterator[str]:
    if result.chains:
        yield from text.table(
            [">chain", "from", "to", ">layers", ">bands", ">rows", ">ring bytes", ">bytes saved"],
            (_chain_row(number, chain) for number, chain in enumerate(result.chains, 1)),
        )
        yield (
            "\nA chain's layers take turns on bands of rows. The rows of a band are given for its "
            "last layer."
        )
    whole, rings = (sum(each.output == kind for each in result.layers) for kind in _OUTPUTS)
    yield (
        f"The results of {text.counted(whole + rings, 'layer')} stay on chip, {whole:,} of them "
        f"whole. That saves {result.saved_bytes:,} bytes of DRAM traffic, against this core with "
        "every map in DRAM.\n"
    )


def _chain_row(number: int, chain: CompiledChain) -> list[str]:
    counts = len(chain.layers), chain.bands, chain.rows[-1], chain.ring_bytes, chain.saved_bytes
    return [str(number), chain.layers[0], chain.layers[-1], *(f"{count:,}" for count in counts)]


def _contents(segment: CompiledSegment) -> str:
    first, *others = segment.symbols
    return f"{segment.holds}: {first.name}" + (f" and {len(others):,} more" if others else "")


def _listing(result: Compiled) -> Iterator[str]:
    """Instructions are numbered within their start, as the core fetches them."""
    for turn, start, commands, _ in result.turns:
        layer, band = turn.tiled.job.layer, ""
        if turn.rows:
            band = f", rows {turn.rows[0]} to {turn.rows[-1]} of sample {turn.sample}"
        if commands:
            yield printable(f"{layer.name} ({layer.op}){band}, in start {start}:")
        for position, command in commands.items():
            yield printable(f"{position:8}  {name_of(command):8}{_fields(command)}")


def _fields(command: Command) -> str:
    return " ".join(
        f"{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in command._asdict().items()
        if value is not None
    )
