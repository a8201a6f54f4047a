"""A process that makes inputs and judges them, under caps on memory and time."""

import faulthandler
import importlib
import os
import random
import re
import resource
import shutil
import signal
import traceback
from dataclasses import dataclass
from pathlib import Path

from cnna.errors import CheckError, CnnaError
from tests.fuzz.verdicts import check_refusal

LOG = "log.txt"
_OF_NO_NOTE = re.compile(r"/lib/python|^[^/]|verdicts\.py")  # frames that do not tell faults apart


@dataclass(frozen=True)
class Caps:
    """For one input. `wall_s` is for a process that waits, and so takes no time of the CPU."""

    memory_mib: int = 4096
    cpu_s: float = 20
    wall_s: float = 300


def serve(pipe, module, caps, scratch):
    """Answers a seed with the files that it makes, and files with the verdict on them."""
    os.setpgrp()
    log = os.open(scratch / LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (caps.memory_mib << 20,) * 2)
    faulthandler.enable()
    # The signal then kills the process, even in the midst of a library's C code.
    faulthandler.register(signal.SIGPROF, chain=True)
    target = importlib.import_module(module)
    while True:
        started, asked = _cpu_seconds(), pipe.recv()
        if isinstance(asked, str):
            answer = target.make(random.Random(asked))
        else:
            os.ftruncate(log, 0)
            os.chdir(scratch)
            shutil.rmtree("input", ignore_errors=True)
            write_files(Path("input"), asked)
            os.chdir("input")
            signal.setitimer(signal.ITIMER_PROF, caps.cpu_s)
            answer = _verdict(target)
            signal.setitimer(signal.ITIMER_PROF, 0)
        pipe.send((answer, _cpu_seconds() - started))


def write_files(folder, files):
    folder.mkdir(parents=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _verdict(target):
    try:
        try:
            target.judge()
        except CheckError:
            raise
        except CnnaError as refusal:
            check_refusal(str(refusal))
            return "refused", str(refusal)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if not _OF_NO_NOTE.search(frame.filename)][-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return "fault", f"{type(error).__name__} at {where}\n{traceback.format_exc()}"
    return "accepted", ""


def _cpu_seconds():
    return sum(os.times()[:4])
