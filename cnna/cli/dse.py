"""Find the best core for some networks on a board, and prove it in simulation."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cnna.cli import options, text
from cnna.dse import folder
from cnna.dse.plan import LEVELS, LIMITS, OBJECTIVES, Plan, read_plan
from cnna.dse.points import describe
from cnna.dse.report import tables
from cnna.dse.summary import Summary
from cnna.dse.sweep import sweep

_FAILURES_SHOWN = 3


@dataclass(frozen=True)
class Swept:
    summary: Summary
    output: str

    def as_dict(self) -> dict[str, Any]:
        return {**self.summary.as_dict(), "output": self.output}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "nets",
        metavar="NET",
        nargs="+",
        help=".cnna files: networks that share the core, or one model in several formats",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        required=True,
        help="for the results; give it again to resume or widen the sweep",
    )
    what = parser.add_argument_group("what to look for")
    what.add_argument("--config", metavar="FILE.toml", help="any of the next six, from a file")
    options.add_board(what)
    for flag, form, meaning in (
        ("--set", "KEY=VALUES", "pumping=0, axi_bits=32,64 or clock_mhz=100..125:5"),
        ("--limit", "KEY=MOST", f"dsp=100; the keys are {', '.join(LIMITS)}"),
    ):
        what.add_argument(
            flag,
            metavar=form,
            type=options.key_and_value,
            action="append",
            default=[],
            help=f"repeatable; such as {meaning}",
        )
    what.add_argument(
        "--objective",
        metavar="WHAT",
        help=f"what to minimise: {', '.join(OBJECTIVES)} (default: {Plan.objective})",
    )
    what.add_argument(
        "--finalists",
        metavar="N",
        help=f"points to prove beside the board's default (default: {Plan.finalists})",
    )
    what.add_argument(
        "--until",
        metavar="LEVEL",
        help=f"the last level to run: {', '.join(LEVELS)} (default: {Plan.until})",
    )
    options.add_workers(parser)


def execute(args: argparse.Namespace) -> Swept:
    jobs = options.jobs(args)
    plan = read_plan(
        args.config,
        args.set,
        args.limit,
        board=args.board,
        objective=args.objective,
        finalists=args.finalists,
        until=args.until,
    )
    summary = sweep(args.nets, plan, args.output, jobs=jobs, scheduler=args.scheduler)
    return Swept(summary, args.output)


def render(result: Swept) -> Iterator[str]:
    summary = result.summary
    for heading, table in (
        (f"The Pareto front, the finalists and the {summary.start}:", tables.leaders(summary)),
        ("Memory against lanes, in ms (estimate):", tables.memory_against_lanes(summary)),
        ("Errors of the predictions, against the RTL and Yosys:", tables.errors(summary)),
    ):
        if table.rows:
            yield from (heading, *table.lines(), "")
    yield tables.census(summary)
    for point in summary.failed[:_FAILURES_SHOWN]:
        reason = str(point.error).partition("\n")[0]
        yield text.printable(f"{describe(point.config)} failed in {reason}")
    if summary.best:
        yield tables.verdict(summary, summary.best)
        best = shlex.quote(os.path.join(result.output, folder.BEST))
        yield f"To build it: cnna build --config {text.printable(best)} -o overlay"
    yield f"The report is {text.printable(os.path.join(result.output, folder.PAGE))}."
