"""public.txt lists what programs may rely on. A line is never taken out of it.

A test fails if a listed name has gone, and also if a new one is not listed: it then prints the
lines to add. A new command needs a run in `RUNS`, or a result in `results_of_other_commands`.
"""

import argparse
import inspect
import re
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cnna
from cnna import cli as commands
from cnna import demo
from cnna.cli import setup, synth
from cnna.costs.resources import estimate_resources
from cnna.dse import plan
from cnna.faults.outcomes import Survey
from cnna.faults.tally import Campaign
from cnna.hardware import boards, rtl
from cnna.hardware.config import PROTECTIONS, Config
from cnna.hardware.resources import FastPaths
from cnna.importers import zoo
from cnna.network import Preprocessing, detector, preprocessing
from cnna.report.benchmark import Benchmark
from cnna.report.comparison import Comparison, Cosimulation, Difference, LayerComparison
from cnna.report.estimate import estimate_report
from cnna.report.measurement import DramFigures, Measurement, Trial
from cnna.report.run import LayerReport, Paging, Report
from cnna.runtime import accelerator
from cnna.runtime.loaded import Loaded
from cnna.vision.results import Detection, Detections, Mask
from tests.builder import Builder, same
from tests.cores import CONFIGS
from tests.detectors import picture
from tests.dse.sweeps import FEW, small_network
from tests.flows.overlay.amd import amd
from tests.stored.make_samples import RELEASE
from tests.vision.test_eval import write

__all__ = ["amd"]

LISTED = set(Path(__file__).with_name("public.txt").read_text().splitlines())
DEMO, NETWORKS = cnna.demo_folder(), RELEASE / "networks"
# What the public functions give back. Their names cannot be imported from `cnna`.
RESULTS = (Loaded, Report, LayerReport, Paging, Benchmark, Detections, Detection, Mask)
# Of these only the fields are public.
RECORDS = (Config, Preprocessing)
# Members that cnna's own modules use, and that programs may not rely on.
PRIVATE = {
    "Network": "graph detector encode decode",
    "QuantizedModel": "call float_graph training_pass get_config from_config",
    "Report": "timed untimed without_counters measured share",
    "Detections": "table",
}
# Their keys are users' words, or differ with the input.
OPEN_TABLES = ("provenance", "limits", "networks", "lacking", "cycles_by_source", "fields")
RUNS = [
    (
        *("export", DEMO / "fashion_vgg.onnx", "-o", "demo.cnna"),
        *("--preprocess", "unit", "--labels", DEMO / "labels.txt"),
    ),
    (
        *("train", RELEASE / "training/source.onnx", "--data", RELEASE / "training/data.npz"),
        *("-o", "trained.cnna", "--epochs", 1),
    ),
    ("info", "demo.cnna"),
    ("run", "demo.cnna", DEMO / "images/bag"),
    ("run", "paged.cnna", "x.npy", "--backend", "csim", "--pool", 0.5),
    ("eval", "demo.cnna", DEMO / "images"),
    ("run", NETWORKS / "ssd.cnna", "set/images"),
    ("eval", NETWORKS / "ssd.cnna", "set"),
    ("eval", NETWORKS / "segmenter.cnna", "set"),
    ("bench", "net.cnna", "--seconds", 0.01),
    ("bench", "paged.cnna", "--backend", "csim", "--pool", 0.5),
    ("estimate", "net.cnna"),
    ("compile", "demo.cnna", "--listing"),
    ("compile", "chain.cnna", "--set", "activation_kib=64"),
    ("dse", "net.cnna", *FEW, "-o", "sweep"),
    ("build", "--scripts-only", "-o", "overlay"),
    ("boards", "ultra96v2"),
    ("notebooks",),
    ("doctor",),
]


def results_of_other_commands():
    """Of those that need a board or a slow tool. Only the keys matter, so any figure will do."""
    config, board = CONFIGS["default"], boards.load("ultra96v2")
    report = estimate_report(cnna.load(NETWORKS / "narrow_weights.cnna").graph, config)
    timed = replace(report, source="rtl")
    compared = Comparison(1, 1, [LayerComparison("a", "conv")], Difference(0, "a", 0, 0, 0, 0, 1))
    synthesis = replace(estimate_resources(config), fast_paths=FastPaths(1, 1, 1, 1, ()))
    survey = Survey(1, dict.fromkeys(rtl.UNITS, 1))
    trial = Trial("a", 1, 0, 1, 1, 1)
    return {
        "demo": demo.Outcome(True, "q2.14", 1, [demo.Answer("a", "a", 1, True)], 0, timed),
        "cosim": Cosimulation(compared, config, 0, None),
        "faults": Campaign("a", config, 0, 1, "1", survey, (), "a"),
        "synth": synth.Synthesized(board, config, synthesis),
        "measure": Measurement(board.name, config, (trial,), DramFigures(1, 1, True)),
        "setup": setup.Toolbox([setup.ReadyTool("yosys", "1", "a", False)]),
    }


def arguments(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            position = "" if each.kind == each.KEYWORD_ONLY else f", number {place}"
            needed = ", required" * (each.default is each.empty and each.kind != each.VAR_KEYWORD)
            yield f"{name} takes {each.name}{position}{needed}"


def members(name, kind):
    own = {*vars(kind), *(field.name for field in (fields(kind) if is_dataclass(kind) else ()))}
    for member in own - set(PRIVATE.get(kind.__name__, "").split()):
        if not member.startswith("_"):
            value, path = getattr(kind, member, None), f"{name}.{member}"
            yield from arguments(path, value) if inspect.isroutine(value) else [path]


def python_names():
    for package in (cnna, cnna.train):
        for name in package.__all__:
            value, path = getattr(package, name), f"{package.__name__}.{name}"
            is_called = inspect.isfunction(value) or value is cnna.Accelerator
            yield from arguments(path, value) if is_called else [path]
            yield from members(path, value) if inspect.isclass(value) else ()
    for kind in RESULTS:
        yield from members(f"cnna: {kind.__name__}", kind)
    for kind in RECORDS:
        yield from (f"cnna: {kind.__name__}.{field.name}" for field in fields(kind))


def parsers():
    (choice,) = (
        a for a in commands._parser()._actions if isinstance(a, argparse._SubParsersAction)
    )
    return choice.choices


def flags():
    for name, parser in parsers().items():
        operands = (action for action in parser._actions if not action.option_strings)
        spellings = [(f"operand {place}", action) for place, action in enumerate(operands)]
        spellings += [(flag, each) for each in parser._actions for flag in each.option_strings]
        for spelling, action in spellings:
            yield f"$ {name} {spelling}"
            yield from (f"$ {name} {spelling} {value}" for value in action.choices or ())


def words():
    """What users type as the values of arguments, and the variables that they set."""
    sources = "".join(path.read_text() for path in Path(cnna.__file__).parent.rglob("*.py"))
    kinds = {
        "backend": accelerator._BACKENDS,
        "board": boards.names(),
        "model": [f"zoo:{name}" for name in zoo.names()],
        "detector": detector.FAMILIES,
        "preset": [*preprocessing.PRESETS, *preprocessing._ALIASES],
        "interpolation": preprocessing.INTERPOLATIONS,
        "channels": preprocessing.CHANNEL_ORDERS,
        "layout": preprocessing.LAYOUTS,
        "protection": PROTECTIONS,
        "objective": plan.OBJECTIVES,
        "limit": plan.LIMITS,
        "level": plan.LEVELS,
        "variable": re.findall(r'"(CNNA_[A-Z_]+)"', sources),
    }
    return [f"word {kind} {word}" for kind, known in kinds.items() for word in known]


def keys(value, path):
    if isinstance(value, list | tuple):
        for item in value:
            yield from keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path} {key}"
            if key not in OPEN_TABLES:
                yield from keys(item, f"{path} {key}")


def assert_listed(found, start):
    found, listed = set(found), {line for line in LISTED if line.startswith(start)}
    gone, new = ("\n".join(sorted(lines)) for lines in (listed - found, found - listed))
    if gone:
        pytest.fail(f"programs rely on these, which have gone:\n{gone}", pytrace=False)
    if new:
        pytest.fail(f"add these to public.txt, if they are to stay for good:\n{new}", pytrace=False)


def test_every_line_is_of_a_kind_that_is_checked():
    assert all(line.startswith(("cnna", "$ ", "word ", "json ")) for line in LISTED)
    with_keys = {run[0] for run in RUNS} | results_of_other_commands().keys()
    assert with_keys == parsers().keys() == {s.split()[1] for s in LISTED if s.startswith("json ")}


@pytest.mark.slow
def test_python_names():
    assert_listed(python_names(), "cnna")


def test_flags():
    assert_listed(flags(), "$ ")


def test_words():
    assert_listed(words(), "word ")


@pytest.mark.slow
def test_json_keys(cli, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    small_network(Path("net.cnna"))
    b = Builder(0, (16, 48, 48), samples=1)
    b.finish(b.conv(b.conv(b.input, 64, same(3)), 16))[0].save("chain.cnna")
    b = Builder(0, (16, 4, 4), samples=1)
    b.finish(b.dense(b.input, 2048))[0].save("paged.cnna")
    np.save("x.npy", b.x)
    write("set/images/a.png", picture(8, 8))
    write("set/masks/a.png", Image.new("L", (8, 8)))
    write("set/labels/a.txt", "0 .5 .5 1 1")
    printed = [(run[0], cli(*run, "--json").json) for run in RUNS]
    printed += [(name, result.as_dict()) for name, result in results_of_other_commands().items()]
    request.getfixturevalue("amd")  # only now, since it leaves nothing else on PATH
    printed.append(("build", cli("build", "-o", "overlay", "--json").json))
    assert_listed((key for name, whole in printed for key in keys(whole, f"json {name}")), "json ")
