"""Runs cases in a process of their own, since a simulator that spins or aborts takes it along."""

import multiprocessing
import signal
from contextlib import suppress
from functools import partial

from tests.soak import trial
from tests.soak.trial import HANG, Outcome

SECONDS = 120  # for one case, without its simulator's build; most take under a second


class Worker:
    """As `trial.run`. A process that has ended is replaced at the next call."""

    def __init__(self, seconds=SECONDS, libraries=trial.LIBRARIES):
        self._seconds, self._libraries = seconds, libraries
        self._process = self._pipe = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self._process:
            self._process.kill()
            self._end()

    def __call__(self, case):
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            arguments = theirs, self._seconds, self._libraries
            self._process = context.Process(target=_serve, args=arguments, daemon=True)
            self._process.start()
            theirs.close()
        self._pipe.send(case)
        try:
            answer = self._pipe.recv()
        except EOFError:
            status = self._end()
            if status == -signal.SIGALRM:
                return Outcome(HANG, f"it had not finished after {self._seconds:g} seconds")
            return Outcome("crash", f"its process ended with the status {status}")
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _end(self):
        process, self._process = self._process, None
        process.join()
        self._pipe.close()
        return process.exitcode


def _serve(pipe, seconds, libraries):
    """The alarm has no handler, so it ends the process even in the midst of a simulator's call."""
    untimed = {name: partial(_untimed, library) for name, library in libraries.items()}
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            case = pipe.recv()
            signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                answer = trial.run(case, untimed)
            except Exception as error:
                answer = error
            signal.setitimer(signal.ITIMER_REAL, 0)
            pipe.send(answer)


def _untimed(library, config):
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    path = library(config)
    signal.setitimer(signal.ITIMER_REAL, left)
    return path
