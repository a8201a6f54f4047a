"""A sweep's folder. A sweep that resumes must end as one that never stopped, and lose nothing.

Stand-ins give the figures of the simulators and of Yosys, which would take minutes for each input.
"""

import json
import pickle
import shutil
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from cnna.costs.resources import estimate_resources
from cnna.dse import folder
from cnna.dse.measurements import Agreement, Timing, Usage
from cnna.report.estimate import estimate_report
from cnna.workers.edition import Edition
from tests.fuzz import mutate
from tests.fuzz.toml import STORED
from tests.fuzz.verdicts import expect, expect_equal, json_of, strict_json

_EDITION = Edition("0.1.0+fuzz", "0.69")
_MANIFEST, _JOURNAL = "sweep.json", "journal.jsonl"
_WORDS = [_EDITION.cnna, "board", "core", "error", "cycles", "layers", "values", "resources", "lut"]


def make(rng):
    files = dict(rng.choice([_files(STORED / "sweep"), *[_finished()[0]] * 3]))
    name = rng.choice([*[_JOURNAL] * 8, *[_MANIFEST] * 6, *folder.RESULTS])
    data, roll = files.pop(name), rng.random()
    if roll < 0.04:
        files |= rng.choice([{}, {name: b""}, {f"{name}/inside": data}])
    elif name == _JOURNAL:
        lines = [json.loads(line) for line in data.splitlines() if line]
        files[name] = mutate.document(rng, lines, _as_lines, _WORDS)
    elif name == _MANIFEST:
        files[name] = mutate.document(rng, json.loads(data), words=_WORDS)
    else:
        files[name] = mutate.in_bytes(rng, data)
    return {f"sweep/{name}": data for name, data in files.items()}


def judge():
    place, wanted = Path("sweep"), _finished()[1]
    before = _files(place)
    found = _sweep(place)
    after = _files(place)
    expect_equal(found["points"], wanted["points"], "the points")
    expect_equal(found["winner"], wanted["winner"], "the winner")
    expect_equal(strict_json(after[folder.JSON])["best"], wanted["best"], "the stored best point")
    expect_equal(after[folder.PAGE], _finished()[0][folder.PAGE], "the report")
    expect(after[_JOURNAL].startswith(before.get(_JOURNAL, b"")), "the journal lost lines")
    if json.loads(before[_MANIFEST]).get("cnna") != _EDITION.cnna:
        lost = [name for name in folder.RESULTS if before.get(name) not in (None, *after.values())]
        expect(not lost, f"another edition's {lost} are lost")


def _files(place):
    return {path.name: path.read_bytes() for path in sorted(place.iterdir()) if path.is_file()}


def _as_lines(tree):
    return "\n".join(map(json.dumps, tree if isinstance(tree, list) else [tree]))


@cache
def _finished():
    """The folder of a sweep that ran to its end, and its results."""
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(scratch, "sweep")
        results = _sweep(place)
        return _files(place), results


def _sweep(place):
    for name in ("space.toml", "board.toml"):
        shutil.copy(STORED / name, place.parent)
    with (
        patch("cnna.dse.sweep.check_tools", lambda until: _EDITION),
        patch("cnna.workers.process.run_apart", _measure),
    ):
        space = place.parent / "space.toml"
        return json_of("dse", STORED / "version1.cnna", "--config", space, "-o", place, "--jobs", 1)


def _measure(task, graph, edition):
    (jobs,) = pickle.loads(task).args
    return [_stand_in(job, graph) for job in jobs]


@cache
def _stand_in(job, graph):
    if job.step == "yosys":
        return Usage(estimate_resources(job.config).total)
    if job.step == "cosim":
        return Agreement(100)
    report = estimate_report(pickle.loads(graph), job.config)
    layers = [layer.cycles or 0 for layer in report.layers] if job.step == "rtl" else None
    return Timing(report.cycles, report.dram_bytes, layers)
