"""What a sweep found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from cnna.dse import folder
from cnna.dse.plan import Plan
from cnna.dse.points import Judge, Point, describe
from cnna.dse.workload import Net
from cnna.hardware.boards import Board
from cnna.hardware.config import Config
from cnna.hardware.resources import RESOURCES, describe_lack
from cnna.report.estimate import estimate_report
from cnna.workers.edition import Edition


@dataclass(frozen=True, eq=False, slots=True)
class Standing:
    """A point as it was judged. Its three times are None if even the estimate failed."""

    config: Config
    source: str
    cycles: int | None
    latency_s: float | None
    dram_bytes: int | None
    resources: Mapping[str, float]
    share: float  # of the chip's scarcest resource
    resources_source: str
    fits: bool
    pareto: bool
    default: bool
    plain: bool
    in_ranges: bool
    cosim_values: int | None
    error: str | None
    lacking: Mapping[str, float]
    cycles_by_source: Mapping[str, int]
    estimated_resources: Mapping[str, float]

    @property
    def latency_ms(self) -> float:
        assert self.latency_s is not None
        return self.latency_s * 1e3

    def as_dict(self) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for key, value in asdict(self).items():
            flat |= value if key == "resources" else {key: value}
        return flat


@dataclass(frozen=True)
class WinnersLayer:
    name: str
    op: str
    on: str
    macs: int
    dram_bytes: int
    cycles: int
    estimated_cycles: int
    bound: str | None


@dataclass(frozen=True)
class WinnersNetwork:
    """A network on the best point. `source` is that of its layers' `cycles`."""

    network: str
    format: str
    source: str
    layers: list[WinnersLayer]


@dataclass(frozen=True)
class Summary:
    """`networks` has their names for each word size. With no `best`, `failure` says why."""

    edition: Edition
    board: Board
    plan: Plan
    networks: Mapping[int, list[str]]
    points: Sequence[Standing]
    best: Standing | None
    winner: Sequence[WinnersNetwork]
    failure: str | None

    @property
    def start(self) -> str:
        """What to call the core that the winner is held against."""
        fast = self.board.defaults != self.board.plain
        return "plain core" if self.plan.plain and fast else "default"

    @property
    def timed(self) -> list[Standing]:
        return [point for point in self.points if point.cycles]

    @property
    def failed(self) -> list[Standing]:
        return [point for point in self.points if point.error]

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": folder.FORMAT_VERSION,
            **asdict(self.edition),
            "board": self.board.name,
            "available": {key: getattr(self.board.chip, key) for key in RESOURCES},
            "networks": {str(bits): names for bits, names in self.networks.items()},
            "objective": self.plan.objective,
            "limits": dict(self.plan.limits),
            "points": [point.as_dict() for point in self.points],
            "best": self.best and self.best.as_dict(),
            "winner": list(map(asdict, self.winner)) or None,
            "failure": self.failure,
        }


def summarize(
    points: Sequence[Point],
    workloads: Mapping[int, Sequence[Net]],
    board: Board,
    judge: Judge,
    edition: Edition,
) -> Summary:
    plan, viable = judge.plan, judge.viable(points)
    # An estimate and a simulation differ by more than neighbouring points do.
    comparable = [p for p in viable if p.source != "estimate" or plan.until == "estimate"]
    # Each word size has its own front: they answer with different accuracy.
    front = {
        point
        for bits in workloads
        for point in judge.front(p for p in comparable if p.config.word_bits == bits)
    }
    best = min((p for p in viable if p.source == plan.until), key=judge.rank, default=None)
    standings = {point: _standing(point, judge, point in front) for point in points}
    return Summary(
        edition,
        board,
        plan,
        networks={bits: [net.name for net in nets] for bits, nets in workloads.items()},
        points=list(standings.values()),
        best=standings[best] if best else None,
        winner=_winner(best, workloads[best.config.word_bits]) if best else [],
        failure=None if best else _why_none(points, judge),
    )


def _standing(point: Point, judge: Judge, pareto: bool) -> Standing:
    timings, lacking = point.timings.get(point.source), judge.lacking(point)
    return Standing(
        config=point.config,
        source=point.source,
        cycles=point.cycles(point.source) if timings else None,
        latency_s=point.latency_s if timings else None,
        dram_bytes=sum(timing.dram_bytes for timing in timings) if timings else None,
        resources=point.resources,
        share=max(judge.shares(point.resources)),
        resources_source="yosys" if point.synthesized else "estimate",
        fits=not lacking,
        pareto=pareto,
        default=point.default,
        plain=point.plain,
        in_ranges=point.candidate,
        cosim_values=point.cosimulated,
        error=point.error,
        lacking=lacking,
        cycles_by_source={level: point.cycles(level) for level in point.timings},
        estimated_resources=point.estimated,
    )


def _winner(best: Point, nets: Sequence[Net]) -> list[WinnersNetwork]:
    networks = []
    for net, timing in zip(nets, best.timings[best.source], strict=True):
        layers = [
            WinnersLayer(
                layer.name,
                layer.op,
                layer.on,
                layer.macs,
                dram_bytes=layer.dram_bytes or 0,
                cycles=timing.layers[number] if timing.layers else layer.cycles or 0,
                estimated_cycles=layer.cycles or 0,
                bound=layer.bound,
            )
            for number, layer in enumerate(estimate_report(net.graph, best.config).layers)
        ]
        source = "rtl" if timing.layers else "estimate"
        networks.append(WinnersNetwork(net.name, str(net.graph.format), source, layers))
    return networks


def _why_none(points: Sequence[Point], judge: Judge) -> str:
    candidates = [point for point in points if point.candidate]
    failed = [point for point in candidates if point.error]
    sound = [point for point in candidates if not point.error]
    too_big = [point for point in sound if judge.lacking(point)]
    if not too_big or any(not judge.lacking(point) for point in failed):
        first = min(failed, key=judge.rank)
        return (
            f"no point came through, and {len(failed):,} failed. The best of them, "
            f"{describe(first.config)}, failed in {first.error}"
        )
    nearest = judge.nearest(too_big)
    lead = "no finalist fits" if judge.viable(sound) else "nothing fits"
    return (
        f"{lead}. The nearest point is {describe(nearest.config)}: it "
        f"{describe_lack(judge.lacking(nearest))}. Loosen the limits or widen the ranges."
    )
