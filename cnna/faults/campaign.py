"""A whole campaign, from a network and its samples to the results in its folder."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from functools import partial
from pathlib import Path
from typing import TypeVar

from cnna.errors import CheckError
from cnna.faults import folder, injector, report, tasks
from cnna.faults.outcomes import Injection, Survey
from cnna.faults.tally import Campaign
from cnna.faults.tasks import Subject
from cnna.integers import ceil_div
from cnna.progress import Progress
from cnna.workers.journal import Journal
from cnna.workers.process import Crash
from cnna.workers.team import Team, answer, gathered

Answer = TypeVar("Answer")

# A task makes the good run again, and so must not be too short. An interrupt loses the tasks that
# are running, so it must not be too long.
_LEAST_INJECTIONS, _MOST_INJECTIONS, _TASK_CYCLES = 10, 250, 10_000_000


def run(
    name: str,
    sha256: str,
    subject: Subject,
    injections: int,
    output: str,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Campaign:
    """`name` and `sha256` are of the network's file. Injections that `output` holds are kept."""
    config, manifest = subject.program.config, folder.describe(sha256, subject)
    folder.check(output, manifest)
    with (
        gathered(jobs, scheduler, tasks.check_tools) as team,
        folder.opened(output, manifest, team.edition.cnna) as journal,
    ):
        if scheduler is None:
            injector.build(config)  # here, where the user sees why it takes a while
        survey, done = _completed(team, journal, subject, injections)
        samples = len({each.sample for each in done})
        edition = team.edition.cnna
        campaign = Campaign(name, config, subject.seed, samples, edition, survey, done, output)
        report.write(campaign, Path(output))
    return campaign


def _completed(
    team: Team, journal: Journal[Survey | Injection], subject: Subject, count: int
) -> tuple[Survey, list[Injection]]:
    def submit(task: Callable[[Subject], Answer]) -> Future[Answer]:
        return team.submit(task, "subject", partial(pickle.dumps, subject))

    known = journal.results
    if folder.SURVEY not in known:
        journal.record({folder.SURVEY: _answer(submit(tasks.survey))})
    survey = known[folder.SURVEY]
    assert isinstance(survey, Survey)
    missing = [number for number in range(count) if str(number) not in known]
    if kept := count - len(missing):
        print(f"{kept:,} of the {count:,} injections are kept from before.", file=sys.stderr)
    size = min(_TASK_CYCLES // survey.cycles, _MOST_INJECTIONS, ceil_div(len(missing), team.slots))
    size = max(size, _LEAST_INJECTIONS)
    shares = (missing[first : first + size] for first in range(0, len(missing), size))
    pending = {submit(partial(tasks.inject, numbers)): numbers for numbers in shares}
    with Progress("faults", len(missing), "injections") as progress:
        done = 0
        for future in as_completed(pending):
            journal.record(dict(zip(map(str, pending[future]), _answer(future), strict=True)))
            progress.update(done := done + len(pending[future]))
    found = (known[str(number)] for number in range(count))
    return survey, [each for each in found if isinstance(each, Injection)]


def _answer(future: Future[Answer]) -> Answer:
    try:
        return answer(future)
    except Crash as crash:
        raise CheckError(f"a worker failed: {crash} Give the same command to resume.") from None
