"""Checking an imported graph, before any quantizing, against the model in its own framework."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from cnna.errors import CheckError, CnnaError
from cnna.graph import Graph, Port
from cnna.importers.imported import Imported, SourceUnavailable
from cnna.quantize import emulation
from cnna.quantize.inputs import Samples
from cnna.quantize.quality import EXACT_DB, agreement, least_agreement, signal_to_noise

_CHECKED_SAMPLES = 4
_CHECKED_VALUES = 1 << 26  # of the largest tensor, over all the samples checked
_TELLING_DB = 10.0  # an agreement that no unrelated answers have


class Inconclusive(Exception):
    """The check can tell no wrong import from a right one."""


def check_import(imported: Imported, samples: Samples, notes: list[str]) -> dict[str, Any] | None:
    """The check as the provenance keeps it. If it cannot be made, that is added to `notes`."""
    if imported.run_source is None:
        return None
    most = max(min(_CHECKED_SAMPLES, _CHECKED_VALUES // imported.graph.largest_tensor), 1)
    try:
        reached = check_against_source(imported, samples.some(most).arrays)
    except (SourceUnavailable, Inconclusive) as reason:
        notes.append(f"The import was not checked against {imported.framework}: {reason}.")
        return None
    return {"against": imported.framework, "snr_db": reached}


def check_against_source(imported: Imported, samples: Sequence[np.ndarray]) -> float:
    """The agreement of the worst output in dB. Raises CheckError on a mismatch."""
    assert imported.run_source is not None
    graph, worst = imported.graph, EXACT_DB
    theirs, ours = imported.run_source(samples), emulation.predict(graph, samples)
    least = cache(partial(least_agreement, graph, samples))
    for number, (port, expected, found) in enumerate(zip(graph.outputs, theirs, ours, strict=True)):
        if expected.size != found.size:
            raise _mismatch(imported, port, "it has another size")
        expected, needed = expected.reshape(found.shape), imported.agreement_db
        reached = agreement(graph, port, expected, found)
        worst = min(worst, reached)
        if reached < needed and graph.grids:
            needed = min(needed, least()[number])
            reached = agreement(graph, port, expected, _a_step_closer(graph, port, found, expected))
            if needed <= 0 and needed <= reached < _TELLING_DB:
                raise Inconclusive("on these samples, rounding alone changes its answers too much")
        if reached >= needed:
            continue
        # Before the import is blamed, rule out that the model gives nothing to compare with.
        if not np.isfinite(expected).all():
            raise CnnaError(
                f"the model's output {port.name!r} holds NaN or infinity in {imported.framework} "
                "itself. Check its weights, its constants and the calibration data."
            )
        if _is_rounding_noise(imported, samples, number, expected):
            raise Inconclusive(f"its output {port.name!r} is nothing but rounding noise")
        fault = f"they agree to {reached:.1f} dB, and {needed:.0f} are needed"
        raise _mismatch(imported, port, fault)
    return round(worst, 1)


def _is_rounding_noise(
    imported: Imported, samples: Sequence[np.ndarray], number: int, expected: np.ndarray
) -> bool:
    """The source repeats this output, but gives quite another if its inputs' last bits change."""
    assert imported.run_source is not None
    again, moved = (
        imported.run_source([x * gain for x in samples])[number].reshape(expected.shape)
        for gain in (1, 1 + 2.0**-20)
    )
    return np.array_equal(again, expected) and signal_to_noise(expected, moved) < _TELLING_DB


def _a_step_closer(graph: Graph, port: Port, found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Runtimes take a last softmax or sigmoid from tables, which may be off by one step."""
    grid = graph.grids.get(port.tensor)
    step = float(grid.steps.max()) if grid else 0.0
    return found + np.clip(np.nan_to_num(expected - found), -step, step)


def _mismatch(imported: Imported, port: Port, fault: str) -> CnnaError:
    """A flaw that the importer knows in the model is bad input. Anything else fails the check."""
    if flaw := imported.flaw and imported.flaw():
        return CnnaError(flaw)
    return CheckError(
        f"before any quantizing, cnna's output {port.name!r} differs from "
        f"{imported.framework}'s: {fault}. Export the model in inference mode, with a batch "
        "of 1 as its first axis. If it is so already, please report this as a bug."
    )
