"""A sweep's report: one HTML file that needs no script and no network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources

from cnna.dse import tables
from cnna.dse.charts import Axis, Chart
from cnna.dse.points import describe, describe_lack
from cnna.dse.tables import Row

_MOST_FAILURES = 50
_BAR_REM = 9


def render(summary: Row) -> Iterator[str]:
    names = dict.fromkeys(name for same in summary["networks"].values() for name in same)
    title = escape(f"{', '.join(names)} on {summary['board']}")
    style = resources.files("cnna.dse").joinpath("page.css").read_text(encoding="utf-8")
    yield (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>cnna dse: {title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n"
    )
    for section in (_verdict, _front, _errors, _roofline, _layers, _failures):
        yield "\n".join(section(summary)) + "\n"
    yield "</html>\n"


def _verdict(summary: Row) -> Iterator[str]:
    if summary["best"]:
        yield f'<p class="verdict">{escape(tables.verdict(summary))}</p>'
    else:
        yield f'<p class="verdict bad">No winner: {escape(summary["failure"])}</p>'
    config = summary["points"][0]["config"]
    limits = ", ".join(f"{key} at most {value:,g}" for key, value in summary["limits"].items())
    yield _note(
        f"{tables.census(summary)} Objective: least {summary['objective']}"
        f"{limits and ', with '}{limits}."
    )
    yield _note(
        f"Times are for one sample of each network, without the host's. They assume DRAM of "
        f"{config['dram_gbps']:g} GB/s and {config['dram_latency_ns']:g} ns, and a clock that "
        "Vivado has yet to reach. Resources are Yosys's, or estimates of Yosys's."
    )
    yosys = f" and Yosys {summary['yosys']}" if summary["yosys"] else ""
    yield _note(f"Measured with cnna {summary['cnna']}{yosys}.")


def _front(summary: Row) -> Iterator[str]:
    points = [point for point in summary["points"] if point["cycles"]]
    key = "share" if summary["objective"] == "latency" else summary["objective"]
    size_title = "% of the chip's scarcest resource" if key == "share" else key.upper()

    def at(point: Row) -> tuple[float, float]:
        return point[key] * (100 if key == "share" else 1), point["latency_s"] * 1e3

    chart = Chart(
        "Latency against size, for every point",
        Axis.around(size_title, (at(point)[0] for point in points)),
        Axis.around("latency, ms", (at(point)[1] for point in points)),
    )
    for point in sorted(points, key=lambda p: (p["pareto"], p["source"] != "estimate", p["fits"])):
        sound = point["fits"] and not point["error"]
        colour = f"bits{point['config']['word_bits']}" if sound else "out"
        solid = point["pareto"] or point["source"] != "estimate"
        style = colour if solid or not sound else f"{colour} estimate"
        chart.dot(*at(point), style, 4.5 if solid else 2.5, _tip(point))
    for bits in summary["networks"]:
        front = (p for p in points if p["pareto"] and str(p["config"]["word_bits"]) == bits)
        chart.line(sorted(map(at, front)), f"bits{bits}")
    for point in points:
        best = point == summary["best"]
        if best or point["source"] == "rtl":
            chart.dot(*at(point), "ring best" if best else "ring", 8, _tip(point))
        if best or point["default"]:
            chart.label(*at(point), "best" if best else "default", before=best)
    keys = [f'<span class="bits{bits}">●</span> {bits}-bit words' for bits in summary["networks"]]
    yield "<h2>The Pareto front</h2>"
    yield (
        f'<p class="note">{" &ensp; ".join(keys)} &ensp; <span class="out">●</span> does not fit '
        "&ensp; ○ ran on the RTL. Small dots are estimates. Rest on a dot for its settings.</p>"
    )
    yield f'<div class="wide">{chart.svg()}</div>'
    yield _table(*tables.leaders(summary))


def _tip(point: Row) -> str:
    trouble = point["error"] or describe_lack(point["lacking"])
    return (
        f"{describe(point['config'])}\n{point['latency_s'] * 1e3:,.3f} ms ({point['source']}); "
        f"{point['dsp']} DSP, {point['bram36']:g} BRAM36, {point['lut']:,} LUT\n{trouble}"
    ).strip()


def _errors(summary: Row) -> Iterator[str]:
    headings, rows = tables.errors(summary)
    if rows:
        yield "<h2>How good the predictions were</h2>"
        yield _note(
            "Cycles of the estimate and of csim against the RTL's, and estimated resources against "
            "Yosys's. The last column counts the values on which the RTL, under bus stalls, and "
            "the C core agreed."
        )
        yield _table(headings, rows)


def _roofline(summary: Row) -> Iterator[str]:
    if not summary["best"]:
        return
    config = summary["best"]["config"]
    gigahertz, gbps = config["clock_mhz"] / 1e3, config["dram_gbps"]
    peak = 2 * config["in_lanes"] * config["out_lanes"] * gigahertz
    layers = [
        (
            2 * layer["macs"] / layer["dram_bytes"],
            2 * layer["macs"] / layer["cycles"] * gigahertz,
            layer["cycles"] / summary["best"]["cycles"],
            f"{layer['name']} of {net['network']}, bound by {layer['bound']}",
        )
        for net in summary["winner"]
        for layer in net["layers"]
        if layer["macs"] and layer["cycles"]
    ]
    if not layers:
        return
    ridge = peak / gbps
    x = Axis.around("operations for each byte of DRAM traffic", [ridge, *(v[0] for v in layers)])
    left, right = x.ends
    y = Axis.around("GOPS", [1.5 * peak, left * gbps, *(v[1] for v in layers)])
    chart = Chart("The winner's layers under its roofline", x, y)
    chart.line([(left, left * gbps), (ridge, peak), (right, peak)], "roof")
    for intensity, gops, share, name in sorted(layers, key=lambda layer: -layer[2]):
        tip = f"{name}: {gops:.1f} GOPS, {share:.1%} of the time"
        radius = round(3 + 14 * share**0.5, 1)
        chart.dot(intensity, gops, f"bits{config['word_bits']} layer", radius, tip)
    yield "<h2>The winner's roofline</h2>"
    yield _note(
        f"The slope is the DRAM's {gbps:g} GB/s, and the roof the array's {peak:,.1f} GOPS. Each "
        f"dot is a layer, larger for more time. Source: {summary['winner'][0]['source']}."
    )
    yield f'<div class="wide">{chart.svg()}</div>'


def _layers(summary: Row) -> Iterator[str]:
    if not summary["best"]:
        return
    config = summary["best"]["config"]
    multipliers = config["in_lanes"] * config["out_lanes"]
    yield "<h2>The winner's layers</h2>"
    yield _note("Layers that run on the host, or inside another layer, are left out.")
    for net in summary["winner"]:
        layers = [layer for layer in net["layers"] if layer["cycles"]]
        longest = max((layer["cycles"] for layer in layers), default=1)
        yield f"<h3>{escape(net['network'])}, in {escape(net['format'])}</h3>"
        headings = ["layer", "op", f">cycles ({net['source']})", "", ">estimate", ">of peak"]
        yield _table(
            [*headings, ">DRAM bytes", "bound by"],
            [
                [
                    layer["name"],
                    layer["op"],
                    f"{layer['cycles']:,}",
                    layer["cycles"] / longest,
                    f"{layer['estimated_cycles'] / layer['cycles'] - 1:+.2%}"
                    if net["source"] == "rtl"
                    else "-",
                    f"{layer['macs'] / layer['cycles'] / multipliers:.1%}"
                    if layer["macs"]
                    else "-",
                    f"{layer['dram_bytes']:,}",
                    layer["bound"] or "",
                ]
                for layer in layers
            ],
        )


def _failures(summary: Row) -> Iterator[str]:
    failed = [point for point in summary["points"] if point["error"]]
    if failed:
        yield "<h2>Points that failed</h2>"
        yield _note("points.csv has them all. The next run in this folder tries them again.")
        rows = [[describe(p["config"]), p["error"]] for p in failed[:_MOST_FAILURES]]
        yield _table(["point", "reason"], rows)


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _table(headings: Sequence[str], rows: Sequence[Sequence[str | float]]) -> str:
    """A number in place of a cell's text is the length of a bar, from 0 to 1."""

    def cell(tag: str, heading: str, content: str | float) -> str:
        if not isinstance(content, str):
            return f'<td><span class="bar" style="width:{content * _BAR_REM:.2f}rem"></span></td>'
        style = ' class="number"' if heading.startswith(">") else ""
        return f"<{tag}{style}>{escape(content)}</{tag}>"

    lines = ["".join(cell("th", heading, heading.removeprefix(">")) for heading in headings)]
    lines += ["".join(cell("td", *pair) for pair in zip(headings, r, strict=True)) for r in rows]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="wide"><table>\n{body}\n</table></div>'
