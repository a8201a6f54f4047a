"""The tables of docs/performance.md, from its results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from bench import host_time
from bench import performance_cases as cases
from bench.performance_cases import BOARDS, ULTRA96, Case
from bench.performance_page import milliseconds, table
from bench.performance_results import Results, Run
from bench.runs import NETWORKS
from cnna.hardware.config import Config

BITS = {"q2.6": "8", "q2.14": "16"}
_WAITS = ("weights", "activations", "accumulators")
# The settings in which a sweep's winner may differ from the default.
_SETTINGS = (
    *("in_lanes", "out_lanes", "pairing", "pumping", "activation_kib", "activation_uram"),
    *("fusion", "depthwise_taps", "pixel_reader", "accumulator_pixels", "axi_bits", "weight_ports"),
)

Row = dict[str, str]  # cells by their headings


def tables(results: Results) -> dict[str, str]:
    """By the names of their places on the page."""
    rows = {
        "headline": _headline(results),
        "peers": _peers(results),
        "layers": _single_layers(results),
        "accuracy": _accuracy(results),
        "cores": _cores(results),
        **{board: _board(results, board) for board in BOARDS},
        **{name: _fallback(results, name) for name in cases.FALLBACKS},
        "vgg16": _vgg16(results),
        "paging": _paging(results.vgg16[cases.PAGED].report),
        "losses": _losses(results),
        "defaults": _defaults(results),
        "agreement": _agreement(results),
    }
    filled = {name: list(each) for name, each in rows.items()}
    return {
        name: table(each[0], (row.values() for row in each))
        for name, each in filled.items()
        if each
    }


def latency(run: Run) -> str:
    """Where a table has no column for the source."""
    source = run.report["source"]
    return milliseconds(run.milliseconds) + ("" if source == "rtl" else f" ({source})")


def _on(board: str) -> list[Case]:
    return [Case(network, board, fmt) for fmt in BITS for network in NETWORKS]


def _named(case: Case) -> Row:
    return {"network": NETWORKS[case.network], "board": BOARDS[case.board], "bits": BITS[case.fmt]}


def _figures(run: Run, host_s: float | None = None) -> Row:
    report, paging = run.report, run.report["paging"]
    host = {f"host's time ({host_time.processor()})": milliseconds(host_s * 1e3)} if host_s else {}
    return {
        "cycles": f"{run.cycles:,}",
        "latency": milliseconds(run.milliseconds),
        "starts": str((paging or report)["starts"]),
        **host,
        "GOPS": f"{report['gops']:,.0f}",
        "of peak": f"{report['share_of_peak']:.0%}",
        "over the bound": f"{run.cycles / run.bound - 1:+.1%}",
        "source": report["source"],
    }


def _headline(results: Results) -> Iterator[Row]:
    columns = [(ULTRA96, "q2.14"), *((board, "q2.6") for board in BOARDS)]
    for network, title in NETWORKS.items():
        yield {
            "network": title,
            "weights": "trained" if network in cases.TRAINED else "random",
            **{
                f"{BOARDS[board]}, {BITS[fmt]} bits": latency(
                    results.runs[Case(network, board, fmt)]
                )
                for board, fmt in columns
            },
        }


def _peers(results: Results) -> Iterator[Row]:
    for peer in cases.PEERS:
        yield {
            **_named(peer.case),
            "cnna, simulated": latency(results.runs[peer.case]),
            "the other": peer.name,
            "theirs, on a board": peer_time(peer.one_thread),
            "with many threads": peer_time(peer.many_threads) if peer.many_threads else "",
        }


def peer_time(time: float) -> str:
    """With no published digit lost."""
    return max(f"{time:,g} ms", milliseconds(time), key=len)


def _single_layers(results: Results) -> Iterator[Row]:
    for layer, report in zip(cases.SINGLE_LAYERS, results.single_layers, strict=True):
        yield {
            "kernel": f"{layer.kernel}x{layer.kernel}",
            "cnna's cycles": f"{report['cycles']:,}",
            "cnna uses": f"{report['share_of_peak']:.1%} of {report['multipliers']}",
            "NNgen uses": layer.nngen,
        }


def _accuracy(results: Results) -> Iterator[Row]:
    for network, (run, found) in results.accuracy.items():
        right = found.right
        yield {
            "network": NETWORKS.get(network, "YOLOX-nano"),
            "latency": latency(run),
            "top-1 accuracy, float": f"{right[0]:.0%}" if right else "",
            "at 8 bits": f"{right[1]:.0%}" if right else "",
            "answers kept": "{:.0%} ({:.0%})".format(*found.kept),
            "signal-to-noise": "{:.1f} dB ({:.1f} dB)".format(*found.decibels),
        }


def _cores(results: Results) -> Iterator[Row]:
    for board, title in BOARDS.items():
        for fmt, bits in BITS.items():
            core = Config(**results.runs[Case("vgg16", board, fmt)].report["config"])
            yield {
                "board": title,
                "bits": bits,
                "array": f"{core.in_lanes}x{core.out_lanes}",
                "products a cycle": f"{core.multipliers:,}",
                "memory for maps": f"{core.activation_kib:,} KiB",
                "clocks": f"{core.clock_mhz:g}/{core.clock_mhz * core.pixels_per_cycle:g} MHz",
                "DRAM": f"{core.dram_gbps} GB/s, {core.dram_latency_ns:g} ns",
            }


def _board(results: Results, board: str) -> Iterator[Row]:
    for case in _on(board):
        figures = _figures(results.runs[case], results.host_s[case])
        yield {"network": NETWORKS[case.network], "bits": BITS[case.fmt], **figures}


def _fallback(results: Results, name: str) -> Iterator[Row]:
    for case in _on(ULTRA96):
        figures = _figures(results.fallbacks[name, case])
        yield {"network": NETWORKS[case.network], "bits": BITS[case.fmt], **figures}


def _vgg16(results: Results) -> Iterator[Row]:
    narrow = "{weight_bits}-bit weights, and {dense_bits}-bit ones in the dense layers"
    for title, run in {
        **results.vgg16,
        narrow.format(**cases.NARROW_WIDTHS): results.narrow,
    }.items():
        yield {"with": title, **_figures(run)}


def _paging(report: dict[str, Any]) -> Iterator[Row]:
    sizes = {"needed": "needed_bytes", "in the pool": "used_bytes", "copied": "copied_bytes"}
    yield {
        **{title: f"{report['paging'][key] >> 20} MiB" for title, key in sizes.items()},
        **{f"at {gbps:g} GB/s": milliseconds(s * 1e3) for gbps, s in report["latencies_s"].items()},
    }


def _losses(results: Results) -> Iterator[Row]:
    """Shares of all cycles: the array at work with every multiplier, with some, and idle."""
    for case in cases.ON_RTL:
        run = results.runs[case]
        waits = sum((Counter(layer["waits"]) for layer in run.report["layers"]), Counter[str]())
        idle = {cause: waits[cause] / run.cycles for cause in _WAITS}
        useful = run.report["share_of_peak"]
        shares = {"useful": useful, "unused lanes": 1 - useful - sum(idle.values()), **idle}
        yield _named(case) | {title: f"{share:.0%}" for title, share in shares.items()}


def _defaults(results: Results) -> Iterator[Row]:
    for each in sorted(results.standings, key=lambda it: (it.boards, it.default.word_bits)):
        changes = [
            f"`{key}={getattr(each.winner, key)}`"
            for key in _SETTINGS
            if getattr(each.winner, key) != getattr(each.default, key)
        ]
        yield {
            "boards": ", ".join(each.boards),
            "bits": str(each.default.word_bits),
            "default": milliseconds(each.default_s * 1e3),
            "winner": milliseconds(each.winner_s * 1e3),
            "default is slower by": f"{each.slower:.1%}",
            "the winner differs in": ", ".join(changes) or "nothing",
        }


def _agreement(results: Results) -> Iterator[Row]:
    for index, source in enumerate(("csim", "estimate")):
        errors = [pair[index] for pair in results.errors.values()]
        yield {
            "source": source,
            "runs": str(len(errors)),
            "lowest error": f"{min(errors):+.2%}",
            "highest error": f"{max(errors):+.2%}",
        }
