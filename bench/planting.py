"""A copy of the project in whose RTL a benchmark plants faults, and then runs the tests."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cnna.toolchain import cache

_ROOT = Path(__file__).resolve().parent.parent
_COPIED = ("bench", "boards", "cnna", "formal", "hls", "models", "rtl", "sim", "tests")
_BUILT_FROM_RTL = ("cocotb", "rtl")


class Failure(NamedTuple):
    test: str  # as pytest names it
    said: str

    @property
    def case(self) -> str:
        return self.test.partition("[")[2].rstrip("]") or self.test


@dataclass(frozen=True)
class Copy:
    folder: Path
    passed: set[str] = field(default_factory=set)

    def source(self, unit: str) -> Path:
        return self.folder / "rtl" / f"{unit}.sv"

    @contextmanager
    def edited(self, unit: str, code: str) -> Iterator[None]:
        right = self.source(unit).read_text()
        self.source(unit).write_text(code)
        try:
            yield
        finally:
            self.source(unit).write_text(right)

    def first_failure(self, *arguments: str) -> Failure | None:
        """Of the tests that pytest's arguments pick. A build that fails has caught nothing."""
        own = {"CNNA_CACHE": str(self.folder / "cache"), "PYTHONPATH": "", "COLUMNS": "400"}
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-qx", "--tb=no", *arguments],
            cwd=self.folder,
            env=os.environ | own,
            capture_output=True,
            text=True,
        )
        if done.returncode == 0:
            return None
        verdict = r"^FAILED (.*?) - (?:\S*CheckError: |AssertionError: |(?=assert ))(.*)"
        found = re.search(verdict, done.stdout, re.M)
        if not found or "no proof was found" in found[2]:
            sys.exit(f"the tests gave no verdict:\n{done.stdout}{done.stderr}")
        return Failure(found[1], found[2])

    def require_to_pass(self, test: str) -> None:
        """A test that fails on the right RTL too has caught nothing."""
        if test not in self.passed and (failure := self.first_failure(test)):
            sys.exit(f"{failure.case} fails with no fault planted: {failure.said}")
        self.passed.add(test)


@contextmanager
def project_copy() -> Iterator[Copy]:
    """With a cache that shares all but the builds of the RTL, so the faulty ones are not kept."""
    with tempfile.TemporaryDirectory(prefix="cnna-faults-") as name:
        folder = Path(name)
        for part in _COPIED:
            shutil.copytree(_ROOT / part, folder / part)
        shutil.copy(_ROOT / "pyproject.toml", folder)
        (folder / "cache").mkdir()
        for kind in cache.root().glob("*"):
            if kind.name not in _BUILT_FROM_RTL:
                (folder / "cache" / kind.name).symlink_to(kind)
        yield Copy(folder)
