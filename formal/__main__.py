"""Runs the proofs, reaches their covers and finds their planted faults.

    python -m formal [WORD ...] [--jobs N]

Words pick the proofs whose names hold one. Exits with status 1 if anything fails.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from cnna.errors import CheckError
from formal import plan, solvers
from formal.proof import Proof


def _checked(proof: Proof) -> tuple[bool, str]:
    """Whether all is well, and the proof's row of the table."""
    started = time.monotonic()
    try:
        cells = [solvers.prove(proof), solvers.reach_covers(proof), solvers.find_fault(proof)]
    except CheckError as error:
        return False, f"| {proof} | FAILED: {error} | | | |"
    return True, f"| {' | '.join(map(str, [proof, *cells]))} | {time.monotonic() - started:.0f} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m formal", description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    proofs = [one for one in plan.PROOFS if any(w in str(one) for w in options.words or [""])]
    if not proofs:
        parser.error(f"no proof has such a name. They are: {', '.join(map(str, plan.PROOFS))}")
    if gaps := list(plan.gaps(plan.PROOFS)):
        sys.exit("\n".join(gaps))

    held = 0
    print("| proof | holds by | covers reached by step | with its planted fault | seconds |")
    print("| --- | --- | --- | --- | --- |")
    with ThreadPoolExecutor(options.jobs) as pool:
        for holds, row in pool.map(_checked, proofs):
            held += holds
            print(row, flush=True)
    print(f"\n{held} of {len(proofs)} proofs hold.")
    return int(held < len(proofs))


if __name__ == "__main__":
    sys.exit(main())
