"""Reports and benchmarks in words and tables, for the terminal and for Jupyter alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cnna.hardware.config import Config
from cnna.render.tables import Table

if TYPE_CHECKING:  # both show themselves through this module
    from cnna.report.benchmark import Benchmark
    from cnna.report.run import LayerReport, Paging, Report

MIB = 1 << 20


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.0f} MiB" if size >= 10 * MIB else f"{size / MIB:.2f} MiB"


def core_in_words(config: Config) -> str:
    words = f"{config.in_lanes}x{config.out_lanes} multipliers of {config.word_bits} bits"
    protected = [f"with {level}" for level in config.protected]
    return ", ".join(filter(None, [words, " and ".join(config.doublings), *protected]))


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:,.3f} ms"


def report_table(run: Report) -> Table:
    """With timing only if there is any, and for an estimate with what bounds each layer."""

    def figures(part: LayerReport | Report, fused_into: str | None = None) -> list[str]:
        cycles = f"in {fused_into}" if fused_into else _cell(part.cycles, ",")
        share = _cell(run.share(part), ".1%")
        return [_cell(part.macs, ","), cycles, share, _cell(part.dram_bytes, ",")]

    headings = ["layer", "op", "on", ">MACs", ">cycles", ">of peak", ">DRAM bytes", "bound by"]
    last = "bound by" if run.source == "estimate" else ">DRAM bytes" if run.timed else ">MACs"
    columns = headings.index(last) + 1
    rows = [
        [layer.name, layer.op, layer.on, *figures(layer, layer.fused_into), layer.bound or ""]
        for layer in run.layers
    ]
    rows.append(["total", "", "", *figures(run), ""])
    bars = [(layer.cycles or 0) if run.cycles else layer.macs for layer in run.layers]
    return Table(headings[:columns], [row[:columns] for row in rows], bars)


def _cell(figure: float | None, form: str) -> str:
    return format(figure, form) if figure else "-"


def report_notes(run: Report) -> Iterator[str]:
    if not (run.timed or run.elapsed_s):
        yield f"Source: {run.source}, which has no timing. Add --backend rtl to count cycles."
        return
    yield _source(run)
    if not run.timed:
        yield "This core has no counters, so there are no cycles, and no times for its layers."
    elif run.latency_s:
        yield (
            f"Per sample: {run.cycles:,} cycles, which at {run.config.clock_mhz:g} MHz is "
            f"{_ms(run.latency_s)} and {run.gops:.1f} GOPS."
        )
    if (run.starts or 0) > 1:
        yield f"With the host's layers between, a batch starts the core {run.starts:,} times."
    on_host = sum(layer.on == "host" for layer in run.layers)
    if run.elapsed_s:
        took, gops = _ms(run.elapsed_s), 2 * run.macs / run.elapsed_s / 1e9
        yield f"With the host's work, a sample took {took}, which is {gops:.1f} GOPS."
    elif on_host:
        yield f"That leaves out the time of {on_host:,} layer{'s' * (on_host > 1)} on the host."
    yield from _paging(run.paging)
    yield from _soft_errors(run)


def _soft_errors(run: Report) -> Iterator[str]:
    if run.soft_errors:
        yield f"Batches run again for a soft error, since loading: {run.soft_errors:,}."


def _source(run: Report) -> str:
    config = run.config
    memory = f"DRAM of {config.dram_gbps:g} GB/s and {config.dram_latency_ns:g} ns"
    setting = f"a clock of {config.clock_mhz:g} MHz" if run.source == "board" else memory
    return f"Source: {run.source}; {core_in_words(config)}; {setting}."


def _paging(paging: Paging | None) -> Iterator[str]:
    if paging is None:
        return
    yield (
        f"Paging: the network needs {mebibytes(paging.needed_bytes)} of contiguous memory, and "
        f"has {mebibytes(paging.used_bytes)} of a pool of {mebibytes(paging.pool_bytes)}. "
        f"For each batch the host copies {mebibytes(paging.copied_bytes)} of weights, "
        + (f"in {_ms(paging.copy_s)}, " if paging.copy_s else "in no simulated time, ")
        + f"and starts the core {paging.starts:,} times."
    )
    yield paging.mend


def benchmark_table(result: Benchmark) -> Table:
    spread = ", ".join(f"{name} {s * 1e3:,.3f}" for name, s in result.percentiles_s.items())
    rows = [
        ["latency", f"{_ms(result.latency_s)} a sample ({spread})"],
        ["frames a second", f"{result.fps:,.2f}"],
        ["GOPS", f"{result.gops:,.4g}"],
        ["host's work", f"{_ms(result.host_s)} a sample"],
    ]
    if result.power_w is None:
        rows += [["power", "not measured"], ["GOPS/W", "not measured"]]
    else:
        idle = "not measured" if result.idle_w is None else f"{result.idle_w:.3f} W"
        rows += [
            ["power", f"{result.power_w:.3f} W (idle: {idle})"],
            ["energy", f"{result.joules_per_sample:.4g} J a sample"],
            ["GOPS/W", f"{result.gops_per_w:,.4g}"],
        ]
    return Table(["", ""], rows)


def benchmark_notes(result: Benchmark) -> Iterator[str]:
    run = result.report
    work = f"{result.samples:,} sample{'s' * (result.samples > 1)}"
    work += f", in batches of {result.batch}" * (result.batch > 1)
    if result.source == "ref":
        yield f"Source: ref. These are NumPy's times on this machine's CPU, for {work}."
    elif result.source == "board":
        yield (
            f"{_source(run)} Timed by the host, with its own work: the rates for a stream of "
            f"{work}, and the latency for batches that ran alone."
        )
    else:
        yield (
            f"{_source(run)} This is a simulation of {work}: the latency is cycles at "
            f"{run.config.clock_mhz:g} MHz, and leaves out the host's work, which is this "
            "machine's."
        )
    if result.power_w is not None:
        yield (
            f"Power is that of {' + '.join(result.rails or ())}: {result.power_scope}. "
            f"Of {result.readings:,} readings, {result.failed_readings or 'none'} failed."
        )
    yield from result.notes
    yield from _paging(run.paging)
    yield from _soft_errors(run)
    if written := [path for path in (result.log, result.plot) if path]:
        yield f"Wrote {' and '.join(written)}."
