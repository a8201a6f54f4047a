"""A whole sweep, from the user's files to the results in its folder."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cnna.dse import folder, space, workers
from cnna.dse.funnel import Funnel
from cnna.dse.measure import Measurer
from cnna.dse.plan import Plan
from cnna.dse.points import Judge
from cnna.dse.report import files
from cnna.dse.summary import Summary, summarize
from cnna.dse.workload import load_nets, workloads
from cnna.hardware import boards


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
    points = space.make_points(board, plan, list(by_word_size))
    names = files.to_write(points, plan.board, Path(output))
    folder.claim(Path(output), names)
    judge = Judge(board.chip, plan)
    if scheduler is None:
        place = workers.local(jobs, plan.until)
    else:
        place = workers.cluster(scheduler, plan.until)
    with place as team, folder.opened(output, board, nets, team.edition) as journal:
        if why_plain and not {"pairing", "pumping"} & plan.values.keys():
            print(
                f"This sweep keeps the plain core's pairing and pumping, since {why_plain}. "
                "To search those too, add --set plain=0.",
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
    if folder.predates_fast_cores(output):
        return "its folder was begun without them"
    return None
