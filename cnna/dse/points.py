"""A point of the design space, what is known of it, and how points compare."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import inf

from cnna.costs.resources import estimate_resources
from cnna.dse.measurements import Timing
from cnna.dse.plan import LEVELS, Plan
from cnna.hardware.boards import Chip
from cnna.hardware.config import Config
from cnna.hardware.resources import RESOURCES, shortfall


@dataclass(eq=False, slots=True)
class Point:
    """`timings` has each network's result at each level that the point has reached.

    The `default` is the core that the sweep starts from, and `plain` the board's plain core. A
    default that the user's ranges rule out is measured too, but is no `candidate`.
    """

    config: Config
    default: bool = False
    plain: bool = False
    candidate: bool = True
    timings: dict[str, list[Timing]] = field(default_factory=dict)
    estimated: dict[str, float] = field(init=False)
    synthesized: dict[str, float] | None = None
    cosimulated: int | None = None  # how many values agreed
    error: str | None = None

    def __post_init__(self) -> None:
        self.estimated = estimate_resources(self.config).total

    @property
    def source(self) -> str:
        return next((level for level in reversed(LEVELS) if level in self.timings), LEVELS[0])

    @property
    def resources(self) -> dict[str, float]:
        return self.synthesized or self.estimated

    @property
    def latency_s(self) -> float:
        """Of one sample of each network. Infinite if even the estimate failed."""
        return self.cycles(self.source) / (self.config.clock_mhz * 1e6) if self.timings else inf

    def cycles(self, level: str) -> int:
        return sum(timing.cycles for timing in self.timings[level])


@dataclass(frozen=True)
class Judge:
    """Holds points against the chip and the plan."""

    chip: Chip
    plan: Plan

    def shares(self, used: Mapping[str, float]) -> list[float]:
        """Of each resource that the chip has."""
        return [used[key] / whole for key in RESOURCES if (whole := getattr(self.chip, key))]

    def size(self, point: Point) -> float:
        key = self.plan.size_key
        return max(self.shares(point.resources)) if key == "share" else point.resources[key]

    def rank(self, point: Point) -> tuple[float, ...]:
        """Less is better."""
        aims = (point.latency_s, self.size(point))
        ordered = aims if self.plan.objective == "latency" else aims[::-1]
        return *ordered, sum(self.shares(point.resources))

    def leanest(self, points: Iterable[Point]) -> Point:
        """Of points that are not yet timed, the smallest of those that fit, or else of all."""
        return min(points, key=lambda point: (bool(self.lacking(point)), self.rank(point)))

    def lacking(self, point: Point) -> dict[str, float]:
        """By how much it exceeds the chip or a limit, whichever is tighter."""
        timed = {"latency_ms": point.latency_s * 1e3} if point.timings else {}
        return self.excess(point.resources | timed)

    def excess(self, used: Mapping[str, float]) -> dict[str, float]:
        over = shortfall(used, self.chip)
        for key, limit in self.plan.limits.items():
            if used.get(key, 0) > limit:
                over[key] = max(used[key] - limit, over.get(key, 0))
        return over

    def viable(self, points: Iterable[Point]) -> list[Point]:
        return [p for p in points if p.candidate and not p.error and not self.lacking(p)]

    def front(self, points: Iterable[Point], margin: float = 0.0) -> list[Point]:
        """Smallest first, the points that are faster than all smaller ones.

        A point with only an estimate must be faster by `margin`.
        """

        def doubted(point: Point) -> float:
            return point.latency_s * (1 + margin * (point.source == "estimate"))

        front: list[Point] = []
        for point in sorted(points, key=lambda p: (self.size(p), doubted(p), self.rank(p))):
            if not front or doubted(point) < front[-1].latency_s:
                front.append(point)
        return front

    def nearest(self, points: Iterable[Point]) -> Point:
        """The one whose excesses are the smallest part of what it uses."""

        def distance(point: Point) -> tuple[float, ...]:
            used = point.resources | {"latency_ms": point.latency_s * 1e3}
            return sum(n / used[key] for key, n in self.lacking(point).items()), *self.rank(point)

        return min(points, key=distance)


def fusing(config: Config) -> list[str]:
    """As people say `fusion` and `depthwise_taps`."""
    return ["scratchpad"] * config.fusion + [f"{config.block_taps} taps"] * (config.block_taps > 1)


def describe(config: Config) -> str:
    parts = [
        f"{config.in_lanes}x{config.out_lanes} at {config.word_bits} bits",
        *config.doublings,
        *fusing(config),
        *["pixel reader"] * bool(config.window_pixels),
        *config.protected,
        f"{config.activation_kib} KiB{' of UltraRAM' * config.activation_uram}",
        f"{config.accumulator_pixels} pixels",
        f"{config.axi_bits}-bit bus{' with two ports for weights' * (config.weight_ports - 1)}",
        f"{config.clock_mhz:g} MHz",
    ]
    return ", ".join(parts)
