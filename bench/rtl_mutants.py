"""Draws mutants of the RTL by a seeded rule, and sees whether the tests and proofs catch each.

    python -m bench.rtl_mutants [--seed 0] [--first 0] [--count 100] [NAME ...]

bench/mutation.py makes every mutant that its rules allow, and the seed puts them in order. Names
pick mutants instead. Those in rtl_mutants.toml change no behaviour, and are not run. Exits with
status 1 if any other survives.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from pathlib import Path

from bench import mutation, planting
from cnna.hardware import toml_files
from tests.sim.cases import CASES, Core, Unit

_BENCH = "tests/sim/test_benches.py::test_bench[{}]"
_AFTER_THE_BENCHES = (
    "tests/formal/test_proofs.py::test_a_proof_holds_and_reaches_its_covers",
    "tests/rtl/test_speed.py",
)


def likeliest_first(mutant: mutation.Mutant, designs: dict[str, mutation.Design]) -> list[str]:
    """The benches whose design holds the mutant. Their order saves time, and changes no verdict."""
    control = mutant.unit == "cnna_control"
    bench, config = ("registers.", "4x8") if control else ("core.random_programs", "4x8-second")

    def rank(case: Core | Unit) -> tuple[int, ...]:
        if not isinstance(case, Core):
            return (0,)
        return 1, not case.bench.startswith(bench), case.config != config

    cases = sorted((case for case in CASES if designs[str(case)].holds(mutant)), key=rank)
    return [_BENCH.format(case) for case in cases]


def _cell(code: str) -> str:
    return "`" + " ".join(code.split())[:60].replace("|", "\\|") + "`"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    everything = mutation.drawn(options.seed)
    mutants = everything[options.first : options.first + options.count]
    equivalent = toml_files.read(Path(__file__).with_suffix(".toml"))
    if unknown := {*options.names, *equivalent} - {one.name for one in everything}:
        sys.exit(f"the RTL has no mutant {min(unknown)}. Correct the name, or rtl_mutants.toml.")
    if options.names:
        mutants = [one for one in everything if one.name in options.names]
    designs = {str(case): mutation.Design(case.top, case.parameters) for case in CASES}

    verdicts: Counter[str] = Counter()
    print("| mutant | place | right | wrong | verdict |\n| --- | --- | --- | --- | --- |")
    with planting.project_copy() as copy:
        for one in mutants:
            verdict, by = "equivalent", ""
            if one.name not in equivalent:
                with copy.edited(one.unit, one.planted_in(copy.source(one.unit).read_text())):
                    failure = copy.first_failure(
                        *likeliest_first(one, designs), *_AFTER_THE_BENCHES
                    )
                if failure:
                    copy.require_to_pass(failure.test)
                verdict, by = ("caught", f" by {failure.case}") if failure else ("SURVIVED", "")
            verdicts[verdict] += 1
            cells = (one.name, f"{one.unit}.sv:{one.line}", _cell(one.right), _cell(one.wrong))
            print(f"| {' | '.join(cells)} | {verdict}{by} |", flush=True)
    print(
        f"\nOf {len(mutants)} mutants, drawn from {len(everything)}: {verdicts['caught']} caught, "
        f"{verdicts['equivalent']} equivalent, {verdicts['SURVIVED']} survived."
    )
    return int(verdicts["SURVIVED"] > 0)


if __name__ == "__main__":
    sys.exit(main())
