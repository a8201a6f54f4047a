"""A sweep's report: one HTML file that needs no script and no network."""

from __future__ import annotations

from collections.abc import Iterable

from cnna.dse.points import describe
from cnna.dse.report import tables
from cnna.dse.summary import Standing, Summary, WinnersNetwork
from cnna.hardware.config import Config
from cnna.hardware.resources import describe_lack
from cnna.render import charts, html
from cnna.render.charts import Dot, Series
from cnna.render.tables import Table

_MOST_FAILURES = 50
_FAINT, _RING = "opacity:.35", "fill:none;stroke-opacity:1;stroke-width:{}px"


def render(summary: Summary) -> str:
    best, failed = summary.best, summary.failed[:_MOST_FAILURES]
    names = dict.fromkeys(name for same in summary.networks.values() for name in same)
    return html.fill(
        "cnna.dse.report",
        "page.html",
        summary=summary,
        title=f"{', '.join(names)} on {summary.board.name}",
        verdict=best and tables.verdict(summary, best),
        census=tables.census(summary),
        front=_front(summary),
        leaders=tables.leaders(summary),
        memory=tables.memory_against_lanes(summary),
        errors=tables.errors(summary),
        peak_gops=best and _peak_gops(best.config),
        roofline=best and _roofline(summary, best),
        layers=[(net, _layers(net, best.config)) for net in summary.winner] if best else [],
        failures=Table(["point", "reason"], [[describe(p.config), p.error] for p in failed]),
    )


def _front(summary: Summary) -> str:
    key, points = summary.plan.size_key, summary.timed

    def dots(chosen: Iterable[Standing], radius: float, label: str = "") -> list[Dot]:
        sized = ((100 * p.share if key == "share" else p.resources[key], p) for p in chosen)
        found = (Dot(size, p.latency_ms, _tip(p), radius, label) for size, p in sized)
        return sorted(found, key=lambda dot: dot.x)

    out = [p for p in points if p.error or not p.fits]
    series = [Series("does not fit", "var(--out)", dots(out, 2.5))]
    for bits in summary.networks:
        sound = [p for p in points if p.fits and not p.error and p.config.word_bits == bits]
        colour = f"var(--bits{bits})"
        estimated = dots((p for p in sound if p.source == "estimate"), 2.5)
        series += [
            Series(None, colour, estimated, dot_style=_FAINT),
            Series(None, colour, dots((p for p in sound if p.source != "estimate"), 4.5)),
            Series(f"{bits}-bit words", colour, dots((p for p in sound if p.pareto), 4.5), True),
        ]
    proven = dots((p for p in points if p.source == "rtl"), 8)
    defaults = dots((p for p in points if p.default and p is not summary.best), 0, summary.start)
    best = dots(filter(None, [summary.best]), 8, "best")
    series += [
        Series(None, "var(--ink)", proven, dot_style=_RING.format(1.5)),
        Series(None, "var(--ink)", defaults),
        Series(None, "var(--best)", best, dot_style=_RING.format(3)),
    ]
    size_title = "% of the chip's scarcest resource" if key == "share" else key.upper()
    return charts.scatter("front", size_title, "latency, ms", series)


def _tip(point: Standing) -> str:
    return (
        f"{describe(point.config)}\n{point.latency_ms:,.3f} ms ({point.source}); "
        + "{dsp} DSP, {bram36:g} BRAM36, ".format(**point.resources)
        + ("{uram} URAM, " * point.config.activation_uram + "{lut:,} LUT\n").format(
            **point.resources
        )
        + (point.error or describe_lack(point.lacking))
    ).strip()


def _peak_gops(config: Config) -> float:
    return 2 * config.multipliers * config.clock_mhz / 1e3


def _roofline(summary: Summary, best: Standing) -> str | None:
    config, dots = best.config, []
    for net in summary.winner:
        for layer in net.layers:
            if layer.macs and layer.cycles and layer.dram_bytes and best.cycles:
                gops = 2 * layer.macs / layer.cycles * config.clock_mhz / 1e3
                share = layer.cycles / best.cycles
                tip = f"{layer.name} of {net.network}, bound by {layer.bound}: "
                tip += f"{gops:.1f} GOPS, {share:.1%} of the time"
                radius = round(3 + 14 * share**0.5, 1)
                dots.append(Dot(2 * layer.macs / layer.dram_bytes, gops, tip, radius))
    if not dots:
        return None
    peak = _peak_gops(config)
    ridge = peak / config.dram_gbps
    left, right = charts.span([ridge, *(dot.x for dot in dots)])
    roof = [Dot(left, left * config.dram_gbps), Dot(ridge, peak), Dot(right, peak)]
    dots.sort(key=lambda dot: -dot.radius)
    series = [
        Series(None, "var(--ink)", roof, joined=True),
        Series(None, f"var(--bits{config.word_bits})", dots, dot_style="opacity:.65"),
    ]
    return charts.scatter("roofline", "operations for each byte of DRAM traffic", "GOPS", series)


def _layers(net: WinnersNetwork, config: Config) -> Table:
    layers = [layer for layer in net.layers if layer.cycles]
    headings = ["layer", "op", f">cycles ({net.source})", ">estimate", ">of peak", ">DRAM bytes"]
    rows = [
        [
            layer.name,
            layer.op,
            f"{layer.cycles:,}",
            f"{layer.estimated_cycles / layer.cycles - 1:+.2%}" if net.source == "rtl" else "-",
            f"{layer.macs / layer.cycles / config.multipliers:.1%}" if layer.macs else "-",
            f"{layer.dram_bytes:,}",
            layer.bound or "",
        ]
        for layer in layers
    ]
    return Table([*headings, "bound by"], rows, [layer.cycles for layer in layers])
