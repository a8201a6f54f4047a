"""Fuzzes cnna's parsers with changed copies of the project's own samples.

    python -m bench.fuzz [TARGET ...] [--minutes 10] [--seed N]

Each target of tests/fuzz/targets gets that many minutes of the CPU. An input must give a right
result, or be refused with its cause. Any other is saved, and `--replay` judges those again.
Exits with status 1 on any fault.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path

from cnna.toolchain import cache
from tests.fuzz.hunt import Tally, hunt, replay
from tests.fuzz.targets import TARGETS


def run(target: str, args: argparse.Namespace) -> Tally:
    module, folder = f"tests.fuzz.targets.{target}", args.output / target
    if args.replay:
        tally = replay(module, sorted(path for path in folder.glob("*") if path.is_dir()))
    else:
        tally = hunt(module, args.seed, cpu_s=60 * args.minutes)
    for fault in tally.faults:
        shutil.rmtree(folder / fault.name, ignore_errors=True)
        fault.save(folder)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("targets", metavar="TARGET", nargs="*", help=", ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=10, help="of the CPU, for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--replay", action="store_true", help="judge the saved inputs again")
    parser.add_argument(
        "-o", "--output", type=Path, default=cache.root() / "fuzz", help="for the failing inputs"
    )
    args = parser.parse_args()
    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}. Use {', '.join(TARGETS)}.")

    print("| target | CPU minutes | inputs | accepted | refused | faults |")
    print("| --- | --- | --- | --- | --- | --- |")
    faults = []
    for target in args.targets or TARGETS:
        tally = run(target, args)
        counts = (tally.tried, *(tally.verdicts[key] for key in ("accepted", "refused", "fault")))
        cells = " | ".join(f"{count:,}" for count in counts)
        print(f"| {target} | {tally.cpu_s / 60:.1f} | {cells} |", flush=True)
        faults += [(target, each.symptom.partition("\n")[0], each.name) for each in tally.faults]
    for (target, kind), count in Counter(fault[:2] for fault in faults).items():
        first = next(name for *alike, name in faults if alike == [target, kind])
        print(f"{count:,} of {kind}, such as {args.output / target / first}.txt")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
