"""Run the RTL under cocotb with random bus stalls, and compare each layer with the C core."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from cnna.cli import options, text
from cnna.errors import CnnaError
from cnna.hardware.settings import resolve
from cnna.network import load
from cnna.report.comparison import Cosimulation
from cnna.verify.cosim import MAX_SEED, cosimulate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("net", metavar="NET", help="a .cnna file")
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="the samples, as for `cnna run`")
    parser.add_argument(
        "--samples",
        metavar="N",
        type=int,
        help="run at most N samples, evenly spread (default: all)",
    )
    parser.add_argument(
        "--seed",
        metavar="N",
        type=int,
        default=0,
        help="the seed of the random stalls (default: %(default)s)",
    )
    parser.add_argument("--waves", metavar="FILE.vcd", help="write a waveform of the whole run")
    options.add_hardware(parser)


def execute(args: argparse.Namespace) -> Cosimulation:
    if not 0 <= args.seed <= MAX_SEED:
        raise CnnaError(f"--seed {args.seed} is not possible. Use 0 to {MAX_SEED}.")
    net = load(args.net)
    if args.waves is not None and not args.waves.lower().endswith(".vcd"):
        raise CnnaError(f"{args.waves!r} is no name for a waveform. End it in .vcd.")
    config = resolve(net.graph.format.word_bits, **options.hardware(args))
    feeds = options.samples(args, net)
    comparison = cosimulate(net.graph, feeds, config, seed=args.seed, waves=args.waves)
    return Cosimulation(comparison, config, args.seed, args.waves)


def render(result: Cosimulation) -> Iterator[str]:
    found = result.comparison
    yield from text.table(
        ["layer", "op", ">values", ">differ"],
        ([each.name, each.op, f"{each.values:,}", f"{each.mismatches:,}"] for each in found.layers),
    )
    verdict = "differ" if found.difference else "agree bit for bit"
    yield (
        f"\nThe RTL and the C core {verdict}: {text.counted(found.samples, 'sample')} in "
        f"{found.cycles:,} cycles, with the stalls of seed {result.seed}."
    )
    if result.waves:
        yield f"Wrote the waveform to {result.waves}."
