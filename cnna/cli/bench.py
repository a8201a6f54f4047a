"""Measure latency, frames a second and GOPS and, on a board, watts and GOPS/W."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from cnna.cli import options, text
from cnna.guard import check_output
from cnna.network import load
from cnna.power import benchmark, meters
from cnna.report import display
from cnna.report.benchmark import Benchmark


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("net", metavar="NET", help="a .cnna file")
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="*",
        help="samples, as for `cnna run` (default: random ones; power depends on the data)",
    )
    parser.add_argument(
        "--seconds",
        metavar="S",
        type=float,
        default=benchmark.SECONDS,
        help="how long to run (default: %(default)g); a simulator times one batch",
    )
    parser.add_argument("--log", metavar="FILE.csv", help="write each reading as it comes")
    parser.add_argument("--plot", metavar="FILE.png", help="the plot (default: beside the log)")
    power = parser.add_mutually_exclusive_group()
    power.add_argument(
        "--meter",
        metavar="COMMAND",
        help="an external meter: a command that prints the watts, and is run for each reading",
    )
    power.add_argument(
        "--sensor", metavar="FILE", help="a hwmon file of microwatts, in place of the board's rails"
    )
    options.add_backend(parser)
    options.add_hardware(parser)


def execute(args: argparse.Namespace) -> Benchmark:
    net = load(args.net)
    if picture := benchmark.plot_path(args.log, args.plot):
        check_output(picture, flag="--plot")
    meter = args.sensor if args.meter is None else meters.command(args.meter)
    with options.accelerator(args, net) as accelerator:
        return accelerator.benchmark(
            args.inputs or None, seconds=args.seconds, log=args.log, plot=args.plot, meter=meter
        )


def render(result: Benchmark) -> Iterator[str]:
    yield from display.benchmark_table(result).lines()
    yield ""
    yield from map(text.printable, display.benchmark_notes(result))
