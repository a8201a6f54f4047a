"""An operator has one home with all of its rules, and little else knows of it."""

import ast
import inspect
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import cnna
from cnna.compiler.lowering import LOWERINGS
from cnna.compiler.partition import partition
from cnna.graph import Format, Layer
from cnna.graph.layer import operator
from cnna.importers.sources import import_model
from cnna.network import Network, manifest
from cnna.ops import KINDS, Host, Upsample, host, specimen
from cnna.ops.host.layer import each_value, function
from cnna.quantize.calibrate import calibrate
from tests.onnx_models import Model

PACKAGE = Path(cnna.__file__).parent
MAY_NAME_ANY = (
    # The importers' tables, and the functions in which those are written.
    "importers/from_",
    "importers/builder.py",
    "importers/operations.py",
    "importers/windows.py",
    "compiler/lowering.py",
    "train/twins/",
    # The list of operators, their fusions and placement, and a graph to try a core with.
    "ops/__init__.py",
    "ops/fusion.py",
    "ops/placement/",
    "ops/specimen.py",
)
# Between float layers, an elementwise convolution becomes a host layer. The manual lists those.
ALSO = {Host: ("ops/conv/", "report/operators.py")}
RULES = sorted({"kind", "summary", "stored", "is_integer", *Layer.__abstractmethods__})


def home(cls):
    return cls.__module__.split(".")[2]


def mentions(source, cls):
    """The lines that name the class, or import from its home."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) if name == cls.__name__:
                yield node.lineno
            case ast.Import() | ast.ImportFrom():
                dotted = [f"{getattr(node, 'module', '')}.{each.name}." for each in node.names]
                pattern = rf"cnna\.ops\.({home(cls)}|{cls.__name__})\."
                yield from (node.lineno for name in dotted if re.search(pattern, name))


def switches(source):
    """The lines that decide by a layer's `op`, or that spell out a `kind`."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare():
                parts = [node.left, *node.comparators]
            case ast.Subscript():
                parts = [node.slice]
            case ast.Match():
                parts = [node.subject, *(case.pattern for case in node.cases)]
            case _:
                continue
        fields = {part.attr for part in parts if isinstance(part, ast.Attribute)}
        words = {n.value for part in parts for n in ast.walk(part) if isinstance(n, ast.Constant)}
        if "op" in fields or ("kind" in fields and words & KINDS.keys()):
            yield node.lineno


def found_outside(allowed, find):
    return [
        f"{name}:{line}"
        for path in PACKAGE.rglob("*.py")
        if not (name := path.relative_to(PACKAGE).as_posix()).startswith(allowed)
        for line in find(path.read_text(encoding="utf-8"))
    ]


@pytest.mark.parametrize("cls", KINDS.values())
def test_few_files_name_an_operator(cls):
    assert cls.__module__.startswith("cnna.ops.")
    own = (f"ops/{home(cls)}.py", f"ops/{home(cls)}/", *ALSO.get(cls, ()))
    assert not found_outside((*own, *MAY_NAME_ANY), lambda source: mentions(source, cls))


def test_no_other_file_switches_on_a_kind():
    assert not found_outside(("ops/", *MAY_NAME_ANY), switches)


@pytest.mark.parametrize(
    "line",
    [
        "from cnna.ops import Upsample as Other",
        "import cnna.ops.upsample",
        "isinstance(layer, ops.Upsample)",
        "layer.kind in ('upsample', 'other')",
        "layer.op == 'softmax'",
        "COSTS[layer.op]",
        "match layer.kind:\n case 'upsample': pass",
    ],
)
def test_the_scan_finds(line):
    assert [*mentions(line, Upsample), *switches(line)]


def like_upsample(without=None, **rules):
    rules = {name: inspect.getattr_static(Upsample, name) for name in RULES} | rules
    rules = {name: rule for name, rule in rules.items() if name != without}
    namespace = {"__annotations__": {"factor": tuple}, **rules}
    return dataclass(frozen=True, eq=False)(type("New", (Layer,), namespace))


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr("cnna.graph.layer.KINDS", kinds := dict(KINDS))
    return kinds


def test_a_whole_operator_registers(register):
    assert operator(like_upsample(kind="new")) is register["new"]


@pytest.mark.parametrize("rule", RULES)
def test_one_that_lacks_a_rule_does_not(register, rule):
    with pytest.raises(TypeError, match=f"New lacks {rule}$"):
        operator(like_upsample(without=rule, kind="new"))
    assert register == KINDS


def test_nor_one_with_a_taken_kind_or_a_stray_field(register):
    with pytest.raises(TypeError, match="second time"):
        operator(like_upsample())
    with pytest.raises(TypeError, match="stores size"):
        operator(like_upsample(kind="new", stored={"size": None}))


@pytest.mark.parametrize("rule", ["summary", "span", "bound"])
def test_nor_a_host_operator_that_lacks_a_rule(rule):
    rules = {"summary": "the sine", "span": each_value, "bound": 1.0}
    del rules[rule]
    with pytest.raises(TypeError, match=rule):
        function("sine", **rules)(np.sin)
    assert "sine" not in host.OPS


def test_every_integer_operator_has_a_row_in_the_compiler():
    assert set(LOWERINGS) == {cls for cls in KINDS.values() if cls.is_integer}


def ending_in(graph, cls):
    last = graph.layers[-1]
    new = cls(last.name, "new", last.inputs, last.output, (1, 1))
    return replace(graph, layers=(*graph.layers[:-1], new))


def test_an_unknown_kind_passes_no_stage():
    known = specimen.random_graph(16, np.random.default_rng(0), 2, 3)
    graph = ending_in(known, like_upsample(kind="new"))
    with pytest.raises(cnna.CnnaError, match="no known kind"):
        Network(graph)
    with pytest.raises(TypeError, match="New has no row"):
        partition(graph)
    with pytest.raises(cnna.CnnaError, match="no operator 'new'. Update cnna"):
        manifest.rebuild(*manifest.describe(graph, None, None, {}))


def test_nor_does_an_unknown_rule_for_scales():
    m = Model()
    graph = import_model(m.finish(m.conv(m.input(2, 3, 3), 2, 2))).graph
    graph = ending_in(graph, like_upsample(scale_rule=None))
    with pytest.raises(TypeError, match="None as its rule for scales"):
        calibrate(graph, m.samples(), Format(2, 14))
