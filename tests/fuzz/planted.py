"""A target with a fault of each kind. An input names what it does."""

import os
import signal
import time
from pathlib import Path
from unittest.mock import patch

from cnna.errors import CheckError, CnnaError
from tests.fuzz.verdicts import command, expect_equal


def _failing_command(error):
    with patch("cnna.cli.boards.execute", side_effect=error):
        command("boards")


DEEDS = {
    "right": lambda: expect_equal(1, 1, "the answer"),
    "wrong": lambda: expect_equal(1, 2, "the answer"),
    "refusal": lambda: _failing_command(CnnaError("the file is empty. Write something in it.")),
    "traceback": lambda: _failing_command(KeyError()),
    "exit 1": lambda: _failing_command(CheckError("the answers differ from the framework's.")),
    "no cause": lambda: _failing_command(MemoryError()),
    "memory": lambda: bytearray(1 << 32),
    "signal": lambda: os.kill(os.getpid(), signal.SIGSEGV),
    "loop": lambda: sum(range(1 << 62)),
    "wait": lambda: time.sleep(1000),
}


def make(rng):
    return {"deed": rng.choice(["right", "refusal", "wrong"]).encode()}


def judge():
    DEEDS[Path("deed").read_text()]()
