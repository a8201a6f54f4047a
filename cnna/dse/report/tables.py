"""The tables and sentences that the terminal and the page both show."""

from __future__ import annotations

from cnna.dse.points import describe, fusing
from cnna.dse.summary import Standing, Summary
from cnna.hardware.config import Config
from cnna.hardware.resources import describe_lack
from cnna.render.tables import Table

_MOST_ROWS = 40
_MOST_ARRAYS = 8


def leaders(summary: Summary) -> Table:
    """The front, the finalists and the board's own cores, fastest first."""
    shown = [p for p in summary.timed if p.pareto or p.default or p.plain or p.source == "rtl"]
    every, keys = len(shown) // _MOST_ROWS + 1, _shown_resources(summary)
    headings = [">bits", ">lanes", "", ">KiB", ">pixels", ">bus", ">MHz", ">ms", "source"]
    rows = [
        [*_settings(p.config), f"{p.latency_ms:,.3f}", p.source, *_size(p, keys), remark]
        for n, p in enumerate(_fastest_first(shown))
        if (remark := _remark(p, summary)) or n % every == 0
    ]
    return Table([*headings, *_resource_headings(keys), ">of chip", "source", ""], rows)


def memory_against_lanes(summary: Summary) -> Table:
    """For the fastest array of each size, its best estimate in ms with each amount of memory.

    It has no rows if the sweep tried only one amount.
    """
    times: dict[tuple[int, int, int, int], dict[int, float]] = {}
    for point in summary.timed:
        if point.fits and point.in_ranges and not point.error:
            config = point.config
            array = config.word_bits, config.in_lanes, config.out_lanes, config.pumping
            row, kib = times.setdefault(array, {}), 1 << (config.activation_kib - 1).bit_length()
            ms = point.cycles_by_source["estimate"] / config.clock_mhz / 1e3
            row[kib] = min(row.get(kib, ms), ms)
    fastest: dict[tuple[int, int], tuple[int, int, int, int]] = {}
    for array in sorted(times, key=lambda array: min(times[array].values())):
        bits, rows, columns, pumping = array
        fastest.setdefault((bits, rows * columns << pumping), array)
    arrays = list(fastest.values())[:_MOST_ARRAYS]
    sizes = sorted({kib for array in arrays for kib in times[array]})
    cells = [
        [str(array[0]), "{1}x{2}".format(*array), "pumped" * array[3]]
        + [f"{times[array][kib]:,.3f}" if kib in times[array] else "-" for kib in sizes]
        for array in arrays
    ]
    headings = [">bits", ">lanes", "", *(f">to {kib} KiB" for kib in sizes)]
    return Table(headings, cells if len(sizes) > 1 else [])


def errors(summary: Summary) -> Table:
    """Each level against the RTL, and the resource model against Yosys."""

    def error(ours: float | None, true: float | None) -> str:
        return (
            "-" if not (ours and true) else "exact" if ours == true else f"{ours / true - 1:+.2%}"
        )

    headings, keys = ["finalist", ">RTL cycles", ">estimate", ">csim"], _shown_resources(summary)
    rows = [
        [
            describe(p.config),
            f"{p.cycles:,}",
            *(error(p.cycles_by_source.get(level), p.cycles) for level in ("estimate", "csim")),
            *(
                error(
                    p.estimated_resources[key], p.resources_source == "yosys" and p.resources[key]
                )
                for key in keys
            ),
            f"{p.cosim_values:,}" if p.cosim_values else "-",
        ]
        for p in _fastest_first([p for p in summary.timed if p.source == "rtl"])
    ]
    return Table([*headings, *_resource_headings(keys), ">cosim values"], rows)


def verdict(summary: Summary, best: Standing) -> str:
    said = f"Best: {describe(best.config)}. It takes {best.latency_ms:,.3f} ms ({best.source})"
    for point in summary.timed:
        alike = point.config.word_bits == best.config.word_bits
        if point.default and alike and point.source == best.source:
            if point.config == best.config:
                return f"{said}, and is the board's {summary.start}."
            change = best.latency_ms / point.latency_ms - 1
            if abs(change) < 0.0005:
                return f"{said}, as the board's {summary.start} does."
            side = "more" if change > 0 else "less"
            said += f", {abs(change):.1%} {side} than the {summary.start}"
    return f"{said}."


def census(summary: Summary) -> str:
    points = summary.points
    counts = {
        "fit": sum(p.fits for p in points),
        "ran in csim": sum("csim" in p.cycles_by_source for p in points),
        "on the RTL": sum(p.source == "rtl" for p in points),
        "failed": len(summary.failed),
    }
    return f"Of {len(points):,} points, " + ", ".join(f"{n:,} {k}" for k, n in counts.items()) + "."


def _fastest_first(points: list[Standing]) -> list[Standing]:
    return sorted(points, key=lambda point: point.latency_ms)


def _shown_resources(summary: Summary) -> list[str]:
    return [key for key in ("dsp", "bram36", "uram", "lut") if getattr(summary.board.chip, key)]


def _resource_headings(keys: list[str]) -> list[str]:
    return [f">{key.upper()}" for key in keys]


def _settings(config: Config) -> list[str]:
    sizes = (config.activation_kib, config.accumulator_pixels, config.axi_bits, config.clock_mhz)
    lanes = f"{config.in_lanes}x{config.out_lanes}"
    extras = config.doublings + ["2 ports"] * (config.weight_ports - 1) + fusing(config)
    return [str(config.word_bits), lanes, ", ".join(extras), *(f"{size:g}" for size in sizes)]


def _size(point: Standing, keys: list[str]) -> list[str]:
    counts = (f"{point.resources[key]:,.10g}" for key in keys)
    return [*counts, f"{point.share:.0%}", point.resources_source]


def _remark(point: Standing, summary: Summary) -> str:
    remarks = {
        "best": point is summary.best,
        summary.start: point.default,
        "plain": point.plain and not point.default,
        "outside the ranges": not point.in_ranges,
        describe_lack(point.lacking): not point.fits,
        "failed": point.error,
    }
    return ", ".join(remark for remark, holds in remarks.items() if holds)
