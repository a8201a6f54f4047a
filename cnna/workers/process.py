"""Runs a task in a process of its own, so that a crash costs that task and no more.

The process, and every tool that it starts, ends as soon as its standard input closes. So none
outlives a command or a Dask worker that is killed.
"""

from __future__ import annotations

import io
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any

from cnna.errors import CnnaError
from cnna.workers.edition import cnna_edition

_START = "import sys; sys.path[:] = sys.argv[1:]; import cnna.workers.process as p; p.serve()"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_running: set[subprocess.Popen[bytes]] = set()


class Crash(Exception):
    """A task's process ended without an answer."""


def run_apart(task: bytes, shared: bytes, edition: str) -> Any:
    """The first two are pickles: a function, and the argument that it shares with other tasks.

    The process reads cnna's sources anew, and must find them to be of this `edition`.
    """
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,
        )
        _running.add(process)
        with suppress(BrokenPipeError), process:
            assert process.stdin and process.stdout
            answer = b""
            process.stdin.writelines([task, shared])
            process.stdin.flush()
            answer = process.stdout.read()
        _running.discard(process)
        with suppress(EOFError, pickle.UnpicklingError):
            answers = io.BytesIO(answer)
            found = pickle.load(answers)  # apart, since another cnna's results may not load
            if found != edition:
                raise CnnaError(
                    f"the work began with cnna {edition}, but a job ran on {found}: cnna was "
                    "changed meanwhile, or a worker has another. Give the command again, with "
                    "the same cnna everywhere."
                )
            result = pickle.load(answers)
            if isinstance(result, CnnaError):
                raise result
            return result
        log.seek(0)
        said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    status = process.wait()
    ending = f"by signal {-status}" if status < 0 else f"with status {status}"
    raise Crash(f"its process ended {ending}." + (f" Its last words were: {said}" if said else ""))


def stop_all() -> None:
    for process in list(_running):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # simulators print
    task, shared = pickle.load(sys.stdin.buffer), pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with answers:
        try:
            result = task(shared)
        except CnnaError as error:
            result = error
        answers.writelines(map(pickle.dumps, (cnna_edition(), result)))


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)
