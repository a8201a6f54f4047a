"""Gets the results of jobs: from the journal, or else from the workers, with progress."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import groupby, islice
from queue import Empty, SimpleQueue
from time import monotonic

from cnna.dse.jobs import Job, perform_all
from cnna.dse.journal import Journal
from cnna.dse.measurements import Failure, Result
from cnna.dse.workload import Net
from cnna.errors import CnnaError
from cnna.progress import Progress
from cnna.workers.process import Crash
from cnna.workers.team import Team, answer

_ESTIMATES_TOGETHER = 40  # a process takes as long to start as a few of them
_POLL_S = 0.5
_MOST_ASSUMED = 0.8  # of a running job, so that one that is late still has time left


class Measurer:
    def __init__(self, journal: Journal, workers: Team, nets: Sequence[Net]) -> None:
        self._journal, self._workers = journal, workers
        self._nets = {net.sha256: net for net in nets}

    def __call__(self, heading: str, seconds: Mapping[Job, float]) -> Mapping[str, Result]:
        """Results by their jobs' keys. `seconds` is about how long each job takes."""
        known = self._journal.results
        # The longest go first, so that the workers finish together.
        missing = sorted((j for j in seconds if j.key not in known), key=lambda j: -seconds[j])
        if kept := len(seconds) - len(missing):
            note = f"{kept:,} of its {len(seconds):,} results are kept from before"
            print(f"{heading}; {note}.", file=sys.stderr, flush=True)
        batches = _batches(missing)
        self._run(heading, batches, [sum(seconds[job] for job in batch) for batch in batches])
        return known

    def _submit(self, jobs: Sequence[Job]) -> Future[list[Result]]:
        """The jobs are of one step and one network, if they have any."""
        net, weights = self._nets.get(jobs[0].net), jobs[0].step != "estimate"
        graph = partial(net.pickled, weights=weights) if net else partial(pickle.dumps, None)
        return self._workers.submit(partial(perform_all, jobs), (jobs[0].net, weights), graph)

    def _run(
        self, heading: str, batches: Sequence[Sequence[Job]], seconds: Sequence[float]
    ) -> None:
        finished: SimpleQueue[Future[list[Result]]] = SimpleQueue()
        pending = {}
        for batch, cost in zip(batches, seconds, strict=True):
            future = self._submit(batch)
            future.add_done_callback(finished.put)
            pending[future] = (batch, cost)
        slots, done, started = self._workers.slots, 0.0, monotonic()
        with Progress(heading, round(sum(seconds)), "seconds of work") as progress:
            while pending:
                # Jobs do not say how far they are, so take them to be on time.
                running = sum(cost for _, cost in islice(pending.values(), slots))
                on_time = (monotonic() - started) * slots
                progress.update(int(min(max(on_time, done), done + _MOST_ASSUMED * running)))
                try:
                    future = finished.get(timeout=_POLL_S)
                except Empty:
                    continue
                batch, cost = pending.pop(future)
                results = _results(future, len(batch))
                self._journal.record({j.key: r for j, r in zip(batch, results, strict=True)})
                done += cost


def _batches(jobs: Sequence[Job]) -> list[list[Job]]:
    batches = [[job] for job in jobs if job.step != "estimate"]
    estimates = sorted((job for job in jobs if job.step == "estimate"), key=lambda job: job.net)
    for _, alike in groupby(estimates, lambda job: job.net):
        while batch := list(islice(alike, _ESTIMATES_TOGETHER)):
            batches.append(batch)
    return batches


def _results(future: Future[list[Result]], count: int) -> list[Result]:
    try:
        return answer(future)
    except CnnaError:  # no fault of these jobs, so the others would fail alike
        raise
    except Crash as crash:
        return [Failure(str(crash))] * count
    except Exception as error:
        return [Failure(f"{type(error).__name__}: {error}")] * count
