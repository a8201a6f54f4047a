"""Estimate cycles, DRAM traffic and resources, with no simulator and no synthesis."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from cnna.cli import options, text
from cnna.costs.resources import estimate_resources
from cnna.hardware.resources import available, describe_lack
from cnna.network import load
from cnna.report.estimate import Estimate, estimate_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_compiling(parser)


def execute(args: argparse.Namespace) -> Estimate:
    batch, graph = options.batch(args), load(args.net).graph
    board, config = options.board_and_config(args, graph.format.word_bits)
    return Estimate(estimate_report(graph, config, batch), estimate_resources(config), board)


def render(result: Estimate) -> Iterator[str]:
    yield from text.report(result.report)
    yield ""
    rows = {
        "this core (estimate)": result.resources.total,
        result.board.name: available(result.board.chip),
    }
    yield from text.resources("", rows)
    yield ""
    lack = describe_lack(result.lacking)
    yield f"It does not fit: the chip {lack}." if lack else "It fits, with the interconnect."
