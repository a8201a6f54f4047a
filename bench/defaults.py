"""How far each board's default cores are from the best that `cnna dse` finds, by the estimate.

    python -m bench.defaults [BOARD ...] [--folder DIR]

The sweep is `cnna dse --until estimate` of the six networks of docs/performance.md together, with
BUDGETS as its limits. That takes about 40 minutes of CPU for one board and word size. So this
takes the sweep's own points and estimates, but drops a point as soon as its bound shows that it
cannot win. Exits with 1 if a default is past its budget, or more than 5% slower than the winner.
"""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bench import pretrained, runs
from bench.bound import bounds
from cnna.dse import memory, space
from cnna.dse.plan import Plan
from cnna.dse.points import Judge, Point, describe
from cnna.dse.workload import Net, load_nets
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.report.estimate import estimate_report

MOST_SLOWER = 0.05
# By the start of the chip's part number. They leave room for the rest of a user's design. On any
# other chip, a core may take all that fits.
BUDGETS = {
    "xczu3eg": {"lut": 48_000, "bram36": 204},
    "xck26": {"lut": 90_000, "bram36": 136},
    "xczu5eg": {"lut": 90_000, "bram36": 136},
    "xc7z020": {"lut": 36_000, "bram36": 130},
}
# Layers overlap a little, which the bound leaves out. `fastest` checks this on all that it times.
_LEAST_OF_BOUND = 0.98


@dataclass(frozen=True)
class Standing:
    """Of the default core that some boards share. Seconds are for one sample of each network."""

    boards: Sequence[str]
    default: Config
    default_s: float
    winner: Config
    winner_s: float
    within_budget: bool

    @property
    def slower(self) -> float:
        return self.default_s / self.winner_s - 1

    @property
    def holds(self) -> bool:
        return self.within_budget and self.slower <= MOST_SLOWER


def standings(names: Iterable[str], folder: Path) -> Iterator[Standing]:
    for bits, fmt in runs.FORMATS.items():
        nets = load_nets([str(runs.exported_file(name, fmt, folder)) for name in runs.NETWORKS])
        for alike in _alike(map(boards.load, names)):
            yield _standing(alike, bits, nets)


def _alike(every: Iterable[boards.Board]) -> list[list[boards.Board]]:
    """Boards have the same sweep if they have the same resources, ports and default cores. The
    cores hold the DRAM's figures."""
    groups: dict[object, list[boards.Board]] = {}
    for board in every:
        chip = replace(board.chip, part="", board_part="")
        key = (chip, board.ports, *board.defaults.values(), *_budget(board).values())
        groups.setdefault(key, []).append(board)
    return list(groups.values())


def _budget(board: boards.Board) -> dict[str, int]:
    return next((most for chip, most in BUDGETS.items() if board.chip.part.startswith(chip)), {})


def _standing(alike: Sequence[boards.Board], bits: int, nets: Sequence[Net]) -> Standing:
    plan = Plan(limits=_budget(alike[0]), until="estimate", plain=False)
    board = space.with_gating_for(nets, alike[0], plan)
    judge, default = Judge(board.chip, plan), board.defaults[bits]

    def search() -> dict[str, object]:
        taps = memory.useful_taps((net.graph for net in nets), board.plain[bits])
        points = judge.viable(space.make_points(board, plan, [bits], taps))
        winner, seconds = fastest([point.config for point in points], nets)
        default_s = sum(_estimate_s(net, default) for net in nets)
        return {"winner": asdict(winner), "winner_s": seconds, "default_s": default_s}

    key = [repr(judge), repr(board.ports), repr(default)]
    found = runs.kept_for_these_sources([*key, *(net.sha256 for net in nets)], search)
    return Standing(
        [each.name for each in alike],
        default,
        found["default_s"],
        Config(**found["winner"]),
        found["winner_s"],
        within_budget=not judge.lacking(Point(default)),
    )


def fastest(cores: Sequence[Config], nets: Sequence[Net]) -> tuple[Config, float]:
    """Branch and bound: a core's sum starts as its bounds, which give way to estimates in turn."""
    floors = {core: {net: _floor_s(net, core) for net in nets} for core in cores}
    # Of cores with one bound, that with the most memory is likely to be the fastest.
    cores = sorted(cores, key=lambda core: (sum(floors[core].values()), -core.activation_kib))
    winner, least = cores[0], math.inf
    gaps = dict.fromkeys(nets, 0.0)
    for core in cores:
        seconds = dict(floors[core])
        for net in sorted(nets, key=lambda net: -gaps[net]):
            if sum(seconds.values()) >= least:
                break
            seconds[net] = _estimate_s(net, core)
            gaps[net] = seconds[net] - floors[core][net]
            assert gaps[net] >= 0, f"{describe(core)} beats its bound"
        if sum(seconds.values()) < least:
            winner, least = core, sum(seconds.values())
    return winner, least


def _floor_s(net: Net, core: Config) -> float:
    return _LEAST_OF_BOUND * bounds(net.graph, core).weights_only / (core.clock_mhz * 1e6)


def _estimate_s(net: Net, core: Config) -> float:
    seconds = estimate_report(net.graph, core).latency_s
    assert seconds is not None
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("boards", nargs="*", default=boards.names(), metavar="BOARD")
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE, help="of the models")
    args = parser.parse_args()
    held = []
    for each in standings(args.boards, args.folder):
        verdict = f"{each.slower:.1%} slower" + ("" if each.within_budget else ", past its budget")
        print(f"{', '.join(each.boards)}: the default is {verdict}")
        print(f"  default, {each.default_s * 1e3:.1f} ms: {describe(each.default)}")
        print(f"  winner,  {each.winner_s * 1e3:.1f} ms: {describe(each.winner)}", flush=True)
        held.append(each.holds)
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
