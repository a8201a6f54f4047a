"""public.txt lists what programs may rely on. A line is never taken out of it."""

import argparse
import inspect
from operator import attrgetter
from pathlib import Path

import pytest
from PIL import Image

import cnna
from cnna import cli as commands
from tests.detectors import picture
from tests.dse.sweeps import FEW, small_network
from tests.vision.conftest import detector, segmenter
from tests.vision.test_eval import write

LISTED = set(Path(__file__).with_name("public.txt").read_text().splitlines())
DEMO = cnna.demo_folder()
METHODS = {
    "Accelerator": ("load", "add", "predict", "stream", "detect", "segment", "benchmark", "close"),
    "Network": ("predict", "save"),
}
ATTRIBUTES = {
    "Accelerator": "backend report",
    "Network": "labels preprocessing provenance",
    "train.QuantizedModel": "integers to_network",
}
# Their keys are users' words, or differ with the input.
OPEN_TABLES = ("provenance", "limits", "networks", "lacking", "cycles_by_source", "fields")
RUNS = [
    (
        *("export", DEMO / "fashion_vgg.onnx", "-o", "demo.cnna"),
        *("--preprocess", "unit", "--labels", DEMO / "labels.txt"),
    ),
    ("info", "demo.cnna"),
    ("run", "demo.cnna", DEMO / "images/bag"),
    ("eval", "demo.cnna", DEMO / "images"),
    ("run", "detector.cnna", "set/images"),
    ("eval", "detector.cnna", "set"),
    ("eval", "segmenter.cnna", "set"),
    ("bench", "net.cnna", "--seconds", 0.01),
    ("estimate", "net.cnna"),
    ("compile", "demo.cnna", "--listing"),
    ("dse", "net.cnna", *FEW, "-o", "sweep"),
    ("build", "--scripts-only", "-o", "overlay"),
    ("boards", "ultra96v2"),
    ("notebooks",),
    ("doctor",),
]


def arguments(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            position = "" if each.kind == each.KEYWORD_ONLY else f", number {place}"
            needed = ", required" * (each.default is each.empty and each.kind != each.VAR_KEYWORD)
            yield f"{name} takes {each.name}{position}{needed}"


def python_names():
    yield from (f"cnna.{name}" for name in cnna.__all__)
    yield from (f"cnna.train.{name}" for name in cnna.train.__all__)
    for name in ("Accelerator", "export", "load"):
        yield from arguments(f"cnna.{name}", getattr(cnna, name))
    for name in ("fit", "prepare"):
        yield from arguments(f"cnna.train.{name}", getattr(cnna.train, name))
    for kind, names in METHODS.items():
        for name in names:
            yield from arguments(f"cnna.{kind}.{name}", getattr(getattr(cnna, kind), name))
    for kind, names in ATTRIBUTES.items():
        found = attrgetter(kind)(cnna)
        has = {*dir(found), *getattr(found, "__annotations__", ())}
        yield from (f"cnna.{kind}.{name}" for name in names.split() if name in has)


def flags():
    (choice,) = (
        a for a in commands._parser()._actions if isinstance(a, argparse._SubParsersAction)
    )
    for name, parser in choice.choices.items():
        for action in parser._actions:
            yield from (f"$ {name} {flag}" for flag in action.option_strings)


def keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path} {key}"
            if key not in OPEN_TABLES:
                yield from keys(item, f"{path} {key}")


def assert_listed(found, start):
    listed = {line for line in LISTED if line.startswith(start)}
    gone, new = sorted(listed - set(found)), sorted(set(found) - listed)
    assert not gone, f"programs rely on {gone}"
    assert not new, f"add {new} to public.txt, if they are to stay for good"


@pytest.mark.slow
def test_python_names():
    assert_listed([*python_names()], "cnna.")


def test_flags():
    assert_listed([*flags()], "$ ")


@pytest.mark.slow
def test_json_keys(cli, tmp_path, monkeypatch):
    """Of the commands that need no hardware tool. The others' tests read their keys."""
    monkeypatch.chdir(tmp_path)
    small_network(Path("net.cnna"))
    detector("ssd").save("detector.cnna")
    segmenter().save("segmenter.cnna")
    write("set/images/a.png", picture(8, 8))
    write("set/masks/a.png", Image.new("L", (8, 8)))
    write("set/labels/a.txt", "0 .5 .5 1 1")
    found = [key for run in RUNS for key in keys(cli(*run, "--json").json, f"json {run[0]}")]
    assert_listed(found, "json ")
