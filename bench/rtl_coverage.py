"""The share of the RTL's lines that the cocotb benches run, by Verilator's count.

    python -m bench.rtl_coverage

A line is covered if every block and branch on it ran, in some instance. Exits with status 1
if any line is not.
"""

from __future__ import annotations

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cnna.hardware import rtl
from tests.sim.cases import CASES

# Branches that no program can take, by file, line and kind, and why.
WAIVED = {
    ("cnna_store.sv", "if (has_place) begin", "else"): "a report finds the FIFO empty",
}
Point = tuple[str, str, str, str]  # file, lines, column, and kind: a block, an if, an else...


def read_points(path: Path) -> Counter[Point]:
    """Each record of Verilator's file is \\x01key\\x02value pairs, and a count."""
    counts: Counter[Point] = Counter()
    for record, count in re.findall(r"^C '(.*)' (\d+)$", path.read_text(), re.M):
        fields = dict(pair.split("\x02") for pair in record.split("\x01")[1:])
        counts[fields["f"], fields.get("S", fields["l"]), fields["n"], fields["o"]] += int(count)
    return counts


def line_numbers(spans: str) -> list[int]:
    """From the likes of "3,7-9"."""
    ends = [span.split("-") for span in spans.split(",")]
    return [line for span in ends for line in range(int(span[0]), int(span[-1]) + 1)]


def main() -> int:
    counts: Counter[Point] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            print(case, file=sys.stderr)
            path = Path(folder, f"{case}.dat")
            case.run(coverage=path)
            counts.update(read_points(path))

    sources = {path.name: path.read_text().splitlines() for path in rtl.sources()}
    points = {point: count for point, count in counts.items() if point[0] in sources}
    for point in [*points]:
        name, spans, _, kind = point
        if why := WAIVED.get((name, sources[name][line_numbers(spans)[0] - 1].strip(), kind)):
            print(f"Waived: the {kind} of {name}:{spans}, run {points.pop(point)} times: {why}")
    lines, missed = set(), set()
    for (name, spans, _, _), count in points.items():
        places = {(name, line) for line in line_numbers(spans)}
        lines |= places
        if not count:
            missed |= places
    for name, line in sorted(missed):
        print(f"{name}:{line}: {sources[name][line - 1].strip()}")
    share = 1 - len(missed) / len(lines)
    print(
        f"\nLines: {len(lines) - len(missed)} of {len(lines)}, {share:.1%}. "
        f"Blocks and branches: {sum(map(bool, points.values()))} of {len(points)}."
    )
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
