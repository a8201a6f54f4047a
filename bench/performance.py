"""Regenerates every table and the picture of docs/performance.md.

    python -m bench.performance [--folder DIR] [--all-on-rtl]

Each run is kept in the cache, so the command goes on where it was stopped. Exits with status 1 if
an answer differs from the reference's, if a case takes more cycles than its limit, if csim or the
estimate is more than 5% from the RTL, or if a board's default is more than 5% from a sweep's best.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from bench import pretrained
from bench.performance_page import DOCS, write_tables
from bench.performance_plot import plot
from bench.performance_results import measure
from bench.performance_tables import tables


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE, help="of the models")
    parser.add_argument("--all-on-rtl", action="store_true", help="which takes hours")
    options = parser.parse_args()
    results = measure(options.folder, all_on_rtl=options.all_on_rtl)
    write_tables("performance.md", tables(results))
    plot(results, DOCS / "performance.png")
    if not results.accuracy:
        print(f"The table of accuracy is left as it was, for want of {pretrained.PHOTOS}.")
    misses = list(results.misses())
    print(*misses or ["Every answer is exact, and every limit holds."], sep="\n")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
