"""Measures all that docs/performance.md shows. Each slow step is kept in the cache."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import cnna
from bench import defaults, eight_bits, host_time, runs
from bench import performance_cases as cases
from bench.bound import bounds
from bench.performance_cases import ULTRA96, Case
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.report.estimate import estimate_report
from tests.builder import Builder, same


@dataclass(frozen=True)
class Run:
    """`report` is as `cnna run --json` has it, and `bound` is in cycles."""

    report: dict[str, Any]
    bound: float

    @property
    def cycles(self) -> int:
        return self.report["cycles"]

    @property
    def milliseconds(self) -> float:
        return self.report["latency_s"] * 1e3


@dataclass
class Results:
    """`errors` are those of csim's cycles and of the estimate's, against the RTL's."""

    narrow: Run
    single_layers: list[dict[str, Any]]
    standings: list[defaults.Standing]
    accuracy: dict[str, tuple[Run, eight_bits.Accuracy]] = field(default_factory=dict)
    runs: dict[Case, Run] = field(default_factory=dict)
    host_s: dict[Case, float] = field(default_factory=dict)
    errors: dict[Case, tuple[float, float]] = field(default_factory=dict)
    fallbacks: dict[tuple[str, Case], Run] = field(default_factory=dict)
    vgg16: dict[str, Run] = field(default_factory=dict)

    def misses(self) -> Iterator[str]:
        for case, most in cases.ON_RTL.items():
            if self.runs[case].cycles > most:
                yield f"{' '.join(case)} takes more than {most:,.0f} cycles."
            if max(map(abs, self.errors[case])) > cases.TOLERANCE:
                yield f"For {' '.join(case)}, csim or the estimate is too far from the RTL."
        if self.narrow.cycles > cases.NARROW_MOST_CYCLES or self.narrow.report["paging"]:
            yield "VGG16 with narrow weights is too slow, or does not fit the stock pool."
        for each in self.standings:
            if not each.holds:
                bits = each.default.word_bits
                yield f"The {bits}-bit default of {each.boards[0]} is too slow or too large."


def measure(folder: Path, *, all_on_rtl: bool) -> Results:
    usual = "rtl" if all_on_rtl else "csim"
    narrow = runs.exported("vgg16", "q2.14", folder, **cases.NARROW_WIDTHS)
    results = Results(
        narrow=_run(narrow, "rtl", ULTRA96, pool_mib=cases.STOCK_POOL_MIB),
        single_layers=list(map(_single_layer, cases.SINGLE_LAYERS)),
        standings=list(defaults.standings(boards.names(), folder)),
    )
    for network, fmt in product(runs.NETWORKS, runs.FORMATS.values()):
        print(f"Running {runs.NETWORKS[network]} at {fmt}", file=sys.stderr)
        net = runs.exported(network, fmt, folder)
        for case in (Case(network, board, fmt) for board in cases.BOARDS):
            backend = "rtl" if case in cases.ON_RTL else usual
            run = results.runs[case] = _run(net, backend, case.board)
            if case in cases.ON_RTL:
                results.errors[case] = _errors(net, case.board, run)
            results.host_s[case] = _host_s(net, case, run)
        for name, changes in cases.FALLBACKS.items():
            case = Case(network, ULTRA96, fmt)
            results.fallbacks[name, case] = _run(net, usual, ULTRA96, **changes)
        if (network, fmt) == ("vgg16", "q2.14"):
            for title, changes in cases.VGG16_VARIANTS.items():
                results.vgg16[title] = _run(net, usual, ULTRA96, **changes)
    if eight_bits.DATA.exists():
        for network, trial in eight_bits.photo_cases(folder).items():
            run = results.runs.get(Case(network, ULTRA96, "q2.6"))
            run = run or _run(runs.export(trial.model, "q2.6"), "rtl", ULTRA96)
            results.accuracy[network] = run, _accuracy(trial)
    return results


def _run(net: cnna.Network, backend: str, board: str, batch: int = 1, **changes: float) -> Run:
    report = runs.run(net, backend, board, batch, **changes)
    if not report["exact"]:
        sys.exit(f"{backend} differs from the reference, with {report['config']}")
    return Run(report, bounds(net.graph, Config(**report["config"]), batch).weights_only)


def _errors(net: cnna.Network, board: str, rtl: Run) -> tuple[float, float]:
    estimate = estimate_report(net.graph, Config(**rtl.report["config"])).cycles
    assert estimate is not None
    return _run(net, "csim", board).cycles / rtl.cycles - 1, estimate / rtl.cycles - 1


def _host_s(net: cnna.Network, case: Case, run: Run) -> float:
    key = [host_time.processor(), *case, repr(run.report["config"])]
    return runs.kept_for_these_sources(
        key, lambda: host_time.seconds_beside_stand_in(net, case.board)
    )


def _accuracy(trial: eight_bits.Case) -> eight_bits.Accuracy:
    key: list[str | bytes] = [Path(eight_bits.__file__).read_bytes()]
    key += [trial.model.read_bytes(), trial.calibration.tobytes(), trial.tried.tobytes()]
    return eight_bits.Accuracy(
        *runs.kept_for_these_sources(key, lambda: eight_bits.accuracy(trial))
    )


def _single_layer(layer: cases.SingleLayer) -> dict[str, Any]:
    builder = Builder(0, (64, 14, 14), samples=1)
    net, x = builder.finish(builder.conv(builder.input, 64, same(layer.kernel), relu=True))
    with cnna.Accelerator(backend="rtl", overrides={"plain": 1, **layer.lanes}) as accelerator:
        accelerator.load(net)
        if not np.array_equal(accelerator.predict(x), net.predict(x)):
            sys.exit(f"The RTL differs from the reference in {layer}")
        return accelerator.report.as_dict()
