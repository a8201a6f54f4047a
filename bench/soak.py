"""Holds both cores to the reference, on seeded random networks and configurations.

    python -m bench.soak [--csim 5000] [--rtl 500] [--seed 0] [--configs 16] [--processes 1]
    python -m bench.soak --replay CASE.json ...

A failure is shrunk and saved as a case, which a test replays by `trial.run(Case.from_json(text))`.
Exits with status 1 if a case fails, or if some operator, format or schedule never occurred.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

from cnna.progress import Progress
from tests.soak import tally, trial
from tests.soak.case import Case
from tests.soak.configs import CIRCUIT, Core, random_cores
from tests.soak.draw import random_case
from tests.soak.shrink import CIRCUITS, shrunk
from tests.soak.trial import Outcome
from tests.soak.worker import SECONDS, Worker

NETWORKS = {"csim": 5000, "rtl": 500}
MOST_SHRUNK = 3  # of one symptom on one backend, since one fault may fail hundreds of cases


def outcomes(
    cases: Iterable[tuple[int, Case]], workers: Sequence[Worker]
) -> Iterator[tuple[int, Case, Outcome]]:
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(numbered: tuple[int, Case]) -> tuple[int, Case, Outcome]:
        worker = idle.get()
        try:
            return *numbered, worker(numbered[1])
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(len(workers)) as threads:
        yield from threads.map(run, cases)


def soak(
    backend: str, cores: Sequence[Core], workers: Sequence[Worker], options: argparse.Namespace
) -> tuple[Counter[str], int]:
    """How many of the cases that passed had each feature, and how many failed."""
    count, seen = getattr(options, backend), Counter[str]()
    symptoms, done, cycles = Counter[str](), 0, 0
    with Progress(backend, count, "networks") as progress:
        for first, core in enumerate(cores):
            numbers = range(first, count, len(cores))
            cases = ((n, random_case(options.seed, n, core, backend)) for n in numbers)
            failures = []
            for number, case, outcome in outcomes(cases, workers):
                progress.update(done := done + 1)
                cycles += outcome.cycles
                if outcome.symptom:
                    failures.append((number, case, outcome))
                else:
                    seen.update(outcome.features)
            for number, case, outcome in failures:
                print(f"{backend} {number}: {outcome.symptom}: {outcome.detail}", flush=True)
                symptoms[outcome.symptom] += 1
                path = options.folder / f"{backend}-{options.seed}-{number}.json"
                save(case, path)
                if symptoms[outcome.symptom] <= MOST_SHRUNK:
                    shrink(case, outcome, workers[0], path, options.builds)
    print(f"{backend}: {symptoms.total()} of {count:,} networks failed, in {cycles:,} cycles.")
    return seen, symptoms.total()


def shrink(case: Case, outcome: Outcome, worker: Worker, path: Path, builds: int) -> None:
    small = shrunk(case, lambda other: worker(other).symptom == outcome.symptom, circuits=builds)
    save(small, path)
    print(f"Shrunk to {path}: {worker(small).detail}\n{small.as_json()}", flush=True)


def save(case: Case, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(case.as_json())


def replay(path: Path, worker: Worker) -> bool:
    outcome = worker(Case.from_json(path.read_text()))
    print(f"{path}: {f'{outcome.symptom}: {outcome.detail}' if outcome.symptom else 'exact'}")
    return not outcome.symptom


def print_table(heads: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    heads = list(heads)
    for row in (heads, ["---"] * len(heads), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


def soak_all(workers: Sequence[Worker], options: argparse.Namespace) -> bool:
    cores = random_cores(options.seed, options.configs)
    keys = [*CIRCUIT, "protection"]
    rows = ([core.board.name, *(getattr(core.config, key) for key in keys)] for core in cores)
    print_table(["board", *keys], rows)
    backends = [backend for backend in trial.LIBRARIES if getattr(options, backend)]
    seen, failures = {}, 0
    for backend in backends:
        seen[backend], failed = soak(backend, cores, workers, options)
        failures += failed
    print()
    for group, names in tally.FEATURES.items():
        counts = ([name, *(f"{seen[backend][name]:,}" for backend in backends)] for name in names)
        print_table([group, *backends], counts)
    missing = [(each, name) for each in backends for name in tally.NAMES if not seen[each][name]]
    for backend, name in missing:
        print(f"No network on {backend} had: {name}.")
    return not failures and not missing


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for backend, count in NETWORKS.items():
        parser.add_argument(f"--{backend}", type=int, default=count, help="networks")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--configs", type=int, default=16, help="each takes two builds")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=SECONDS, help="after which a case hangs")
    parser.add_argument("--builds", type=int, default=CIRCUITS, help="to shrink a configuration")
    parser.add_argument("--folder", type=Path, default=Path("build/soak"), help="for failures")
    parser.add_argument("--replay", type=Path, nargs="+", metavar="CASE")
    options = parser.parse_args(arguments)
    if min(options.configs, options.processes, options.seconds) <= 0:
        parser.error("--configs, --processes and --seconds must be above 0")
    if min(options.csim, options.rtl, options.seed) < 0:
        parser.error("--csim, --rtl and --seed cannot be negative")
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(options.seconds)) for _ in range(options.processes)]
        if options.replay:
            return max(int(not replay(path, workers[0])) for path in options.replay)
        passed = soak_all(workers, options)
    print(f"It took {sum(os.times()[:4]) / 60:.1f} minutes of CPU time, with any builds.")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
