"""Flip single bits in the RTL while it runs a network, and count what comes of it."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from cnna.cli import options, text
from cnna.compiler import compile_graph
from cnna.errors import CnnaError
from cnna.faults import campaign, report
from cnna.faults.tally import Campaign
from cnna.faults.tasks import Subject
from cnna.hardware.settings import resolve
from cnna.network import load
from cnna.workers.edition import file_sha256

MAX_INJECTIONS, MAX_SEED = 1_000_000, 2**63 - 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("net", metavar="NET", help="a .cnna file")
    add("inputs", metavar="INPUT", nargs="+", help="the samples, as for `cnna run`")
    add(
        "-o",
        "--output",
        metavar="DIR",
        required=True,
        help="the folder for the results; give it again to resume the campaign, or to extend it",
    )
    for flag, default, meaning in (
        ("--injections", 1000, "how many runs to make, each with one flipped bit"),
        ("--seed", 0, "the seed from which the bits and their cycles are drawn"),
        ("--samples", 20, "take turns among at most N samples, evenly spread"),
    ):
        add(flag, metavar="N", type=int, default=default, help=f"{meaning} (default: %(default)s)")
    options.add_hardware(parser)
    options.add_workers(parser)


def execute(args: argparse.Namespace) -> Campaign:
    if not 1 <= args.injections <= MAX_INJECTIONS:
        raise CnnaError(
            f"--injections {args.injections} is not possible. Use 1 to {MAX_INJECTIONS:,}."
        )
    if not 0 <= args.seed <= MAX_SEED:
        raise CnnaError(f"--seed {args.seed} is not possible. Use 0 to {MAX_SEED}.")
    where = {"jobs": options.jobs(args), "scheduler": args.scheduler}
    net = load(args.net)
    config = resolve(net.graph.format.word_bits, **options.hardware(args))
    feeds = options.samples(args, net)
    program = compile_graph(net.graph, config)
    if not any(len(run.code) for run in program.runs):
        raise CnnaError("every layer of this network runs on the host, so there is no RTL to run.")
    text.warn(program.warnings)
    name, subject = os.path.basename(args.net), Subject(program, feeds, args.seed)
    with options.signals_as_interrupts():
        return campaign.run(
            name, file_sha256(args.net), subject, args.injections, args.output, **where
        )


def render(result: Campaign) -> Iterator[str]:
    yield from report.table(result).lines()
    yield ""
    yield from report.notes(result)
    yield f"The report is {text.printable(os.path.join(result.output, report.PAGE))}."
