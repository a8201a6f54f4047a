"""Gives a target one input after another, and lays each fault at the door of its input."""

import itertools
import math
import multiprocessing
import os
import signal
import tempfile
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tests.fuzz.worker import LOG, Caps, serve, write_files

CAPS = Caps()


@dataclass(frozen=True)
class Fault:
    """The first line of the `symptom` is the same for faults of one kind."""

    name: str
    files: dict[str, bytes] = field(repr=False)
    symptom: str

    def save(self, folder):
        write_files(folder / self.name, self.files)
        (folder / f"{self.name}.txt").write_text(self.symptom, errors="backslashreplace")


@dataclass
class Tally:
    verdicts: Counter = field(default_factory=Counter)
    faults: list[Fault] = field(default_factory=list)
    cpu_s: float = 0.0

    @property
    def tried(self):
        return self.verdicts.total()


def hunt(module, seed=0, *, inputs=None, cpu_s=math.inf, caps=CAPS):
    """An input depends on nothing but the target, the seed and its own number."""
    with closing(_Judge(module, caps)) as judge:
        for number in itertools.islice(itertools.count(), inputs):
            if judge.tally.cpu_s >= cpu_s:
                break
            judge.judge(f"{seed}-{number}")
        return judge.tally


def replay(module, folders, caps=CAPS):
    """Judges inputs that `Fault.save` wrote."""
    with closing(_Judge(module, caps)) as judge:
        for folder in folders:
            files = (path for path in folder.rglob("*") if path.is_file())
            judge.judge(folder.name, {str(it.relative_to(folder)): it.read_bytes() for it in files})
        return judge.tally


class _Lost(Exception):
    """The worker died, or gave no answer."""


class _Judge:
    """Keeps one worker for as long as it lives, and then starts another."""

    def __init__(self, module, caps):
        self.tally, self._module, self._caps = Tally(), module, caps
        self._scratch = tempfile.TemporaryDirectory(prefix="cnna-fuzz-")
        self._process = None

    def judge(self, name, files=None):
        """Without `files`, the target makes them from the name."""
        try:
            files = self._ask(name, CAPS.wall_s) if files is None else files
            verdict, symptom = self._ask(files, self._caps.wall_s)
        except _Lost as lost:
            verdict, symptom = "fault", str(lost)
        self.tally.verdicts[verdict] += 1
        if verdict == "fault":
            self.tally.faults.append(Fault(name, files or {}, symptom))

    def close(self):
        self._stop()
        self._scratch.cleanup()

    def _ask(self, question, wall_s):
        scratch = Path(self._scratch.name)
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            arguments = (theirs, self._module, self._caps, scratch)
            self._process = context.Process(target=serve, args=arguments, daemon=True)
            self._process.start()
            theirs.close()
            self._counted_s = 0.0
        try:
            self._pipe.send(question)
            if self._pipe.poll(wall_s):
                answer, seconds = self._pipe.recv()
                self.tally.cpu_s += seconds
                self._counted_s += seconds
                return answer
            what = f"a hang, with no answer in {wall_s:g} s"
        except (EOFError, ConnectionError):
            what = None
        status = self._stop(wait_s=0 if what else CAPS.cpu_s)
        log = (scratch / LOG).read_text(errors="replace")[-4000:]
        raise _Lost(f"{what or self._death(status)}\n{log}")

    def _death(self, status):
        if status == -signal.SIGPROF:
            return f"a hang, past {self._caps.cpu_s:g} s of the CPU"
        return f"a crash, by {signal.Signals(-status).name}" if status < 0 else f"exit {status}"

    def _stop(self, wait_s=0):
        process, self._process = self._process, None
        if process is None:
            return None
        before = sum(os.times()[2:4])
        process.join(wait_s)
        process.kill()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # whatever it has started
        process.join()
        self.tally.cpu_s += max(sum(os.times()[2:4]) - before - self._counted_s, 0)
        return process.exitcode
