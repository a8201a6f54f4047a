"""A run's state after an epoch, as one .npz file without pickles."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cnna import guard
from cnna.atomic import replacing
from cnna.errors import CnnaError
from cnna.network.npy import NUMPY_ERRORS
from cnna.train.plan import Plan

FORMAT_VERSION = 3
FIRST_RELEASE = 1  # its variables belong to another graph: see cnna/quantize/first_release.py
_DAMAGE = (*NUMPY_ERRORS, AttributeError, LookupError, TypeError)
_MEND = "Add --restart to discard it, or give -o another name."


@dataclass(eq=False)
class Checkpoint:
    """`run` holds what must be the same for another run to go on from here.

    The `plan` gives the variables their meaning. Versions 1 and 2 left it to be calibrated again.
    """

    run: dict[str, Any]
    history: list[dict[str, Any]]
    variables: list[np.ndarray]  # of the model and the optimizer
    best_weights: list[np.ndarray]
    plan: Plan | None
    version: int = FORMAT_VERSION

    def save(self, path: Path) -> None:
        counts = [len(self.variables), len(self.best_weights)]
        header = json.dumps(
            {
                "format_version": self.version,
                "run": self.run,
                "history": self.history,
                "counts": counts,
                "plan": self.plan and self.plan.to_json(),
            }
        )
        with replacing(path) as file:
            np.savez(file, *self.variables, *self.best_weights, header=np.array(header))

    @staticmethod
    def is_of_first_release(path: Path) -> bool:
        with suppress(CnnaError), _opened(path) as (header, _):  # `load` will name any fault
            return bool(header["format_version"] == FIRST_RELEASE)
        return False

    @classmethod
    def load(cls, path: Path, run: dict[str, Any]) -> Checkpoint:
        with _opened(path) as (header, stored):
            if changed := [key for key in run if header["run"].get(key) != run[key]]:
                raise CnnaError(
                    f"the checkpoint {path} is of a run that differs in its {changed[0]}. {_MEND}"
                )
            if stored.zip.testzip():  # NumPy may stop short of a member's end, and its checksum
                raise ValueError("a checksum differs")
            first, second = header["counts"]
            arrays = [stored[f"arr_{number}"] for number in range(first + second)]
            plan = Plan.from_json(header["plan"]) if header.get("plan") else None
            version = header["format_version"]
            return cls(run, header["history"], arrays[:first], arrays[first:], plan, version)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """Its header and its arrays."""
    try:
        with (
            guard.own_state(),
            open(path, "rb") as file,
            np.load(file, allow_pickle=False) as stored,
        ):
            header = json.loads(stored["header"].item())
            if header["format_version"] > FORMAT_VERSION:
                raise CnnaError(f"the checkpoint {path} is from a newer cnna. {_MEND}")
            yield header, stored
    except _DAMAGE:
        raise CnnaError(f"the checkpoint {path} is damaged or unreadable. {_MEND}") from None
