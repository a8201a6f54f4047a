"""A whole sweep, from the user's files to the results in its folder."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cnna.dse import folder, memory, space
from cnna.dse.funnel import Funnel
from cnna.dse.jobs import check_tools
from cnna.dse.measure import Measurer
from cnna.dse.plan import Plan
from cnna.dse.points import Judge
from cnna.dse.report import files
from cnna.dse.summary import Summary, summarize
from cnna.dse.workload import load_nets, workloads
from cnna.hardware import boards
from cnna.workers.team import gathered


def sweep(
    paths: Sequence[str],
    plan: Plan,
    output: str,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Nothing is written until all the input has been checked."""
    board = boards.load(plan.board)
    space.check_values(board, plan)
    nets = load_nets(paths)
    by_word_size = workloads(nets, plan.values.get("word_bits"))
    for net in nets:
        if not any(net in used for used in by_word_size.values()):
            print(f"warning: {net.name!r} is left out, for another export of it.", file=sys.stderr)
    folder.check(output, board, nets)
    board = space.with_gating_for(nets, board, plan)
    why_plain = _why_plain(plan, board, output)
    plan = replace(plan, plain=bool(plan.plain or why_plain))
    unfused = _kept_unfused(plan, output)
    plan = replace(plan, values={**unfused, **plan.values})
    taps = max(
        memory.useful_taps((net.graph for net in used), board.plain[bits])
        for bits, used in by_word_size.items()
    )
    points = space.make_points(board, plan, list(by_word_size), taps)
    names = files.to_write(points, plan.board, Path(output))
    folder.claim(Path(output), names)
    judge = Judge(board.chip, plan)
    place = gathered(jobs, scheduler, partial(check_tools, plan.until))
    with place as team, folder.opened(output, board, nets, team.edition) as journal:
        if why_plain and not {"pairing", "pumping"} & plan.values.keys():
            print(
                "This sweep keeps the plain core's pairing, pumping, fusion, taps and pixel "
                f"reader, since {why_plain}. To search those too, add --set plain=0.",
                file=sys.stderr,
            )
        if unfused:
            print(
                "This sweep keeps fusion=0, depthwise_taps=1 and pixel_reader=0, since its folder "
                "was begun without them. To search those too, add --set fusion=0,1 or use a new "
                "folder.",
                file=sys.stderr,
            )
        Funnel(points, by_word_size, judge, Measurer(journal, team, nets)).run()
        summary = summarize(points, by_word_size, board, judge, team.edition)
        folder.set_aside_earlier(Path(output), team.edition)
        files.write(summary, Path(output), names)
    return summary


def _why_plain(plan: Plan, board: boards.Board, output: str) -> str | None:
    """What users have stored is never paired or pumped unasked."""
    if plan.plain is not None:
        return None
    if plan.from_file:
        return "it comes from a file"
    if board.defaults == board.plain:
        return "the board's file has no other"
    if folder.begun_with(output) == folder.PLAIN_CORES:
        return "its folder was begun without them"
    return None


def _kept_unfused(plan: Plan, output: str) -> dict[str, tuple[float, ...]]:
    """The values that a folder's sweep had before there were others, unless the user gives any."""
    kept: dict[str, tuple[float, ...]] = {
        "fusion": (0,),
        "depthwise_taps": (1,),
        "pixel_reader": (0,),
    }
    earlier = folder.begun_with(output) != folder.FUSING_CORES
    return kept if earlier and not plan.plain and not kept.keys() & plan.values.keys() else {}
