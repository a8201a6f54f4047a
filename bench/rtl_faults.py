"""Plants the faults of rtl_faults.toml one at a time, and sees whether tests/sim catches each.

    python -m bench.rtl_faults [WORD ...]

Words pick the faults whose names hold one. It works on a copy of the project.
Exits with status 1 if a fault survives.
"""

from __future__ import annotations

import sys
from pathlib import Path

from bench import planting
from cnna.hardware import toml_files


def main(words: list[str]) -> int:
    faults = toml_files.read(Path(__file__).with_suffix(".toml"))["fault"]
    faults = [one for one in faults if not words or any(word in one["name"] for word in words)]
    with planting.project_copy() as copy:
        units = [f"cnna_{fault['unit']}" for fault in faults]
        for fault, unit in zip(faults, units, strict=True):
            if copy.source(unit).read_text().count(fault["right"]) != 1:
                sys.exit(f"{unit}.sv must hold {fault['right']!r} once. Update rtl_faults.toml.")

        caught = 0
        print("| fault | unit | caught by | which says |\n| --- | --- | --- | --- |")
        for fault, unit in zip(faults, units, strict=True):
            code = copy.source(unit).read_text().replace(fault["right"], fault["wrong"])
            with copy.edited(unit, code):
                failure = copy.first_failure("-k", fault["first"], "tests/sim")
                failure = failure or copy.first_failure("-k", f"not {fault['first']}", "tests/sim")
            if failure:
                copy.require_to_pass(failure.test)
            caught += failure is not None
            case, said = (failure.case, failure.said) if failure else ("SURVIVED", "")
            print(f"| {fault['name']} | {fault['unit']} | {case} | {said[:120]} |", flush=True)
    print(f"\n{caught} of {len(faults)} faults caught.")
    return int(caught < len(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
