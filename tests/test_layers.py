"""Imports point down the layers of docs/architecture.md, and heavy packages stay at the top."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SOURCES = sorted((ROOT / "cnna").rglob("*.py"))

# Lowest first. A part may import from its own layer and from those before it.
LAYERS = [
    {"errors", "integers", "nesting", "guard", "atomic", "progress", "text_files", "render"},
    {"toolchain"},
    {"workers"},
    {"graph", "ops"},
    {"network"},
    {"data"},
    {"vision"},
    {"hardware"},
    {"costs"},
    {"compiler"},
    {"report"},
    {"power"},
    {"runtime"},
    {"verify"},
    {"importers", "quantize"},
    {"train"},
    {"demo", "flows"},
    {"dse", "faults"},
    {"cli", "__init__", "__main__"},
]
RANKS = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}

SLOW_TO_IMPORT = {"bs4", "jinja2", "pygal", "tabulate", "tqdm"}
PLAIN = {"numpy", "PIL", "filelock", "tomli", "tomllib", "markupsafe", "cnna"}
PLAIN |= SLOW_TO_IMPORT | sys.stdlib_module_names
EXTRAS_ALLOWED = {
    "toolchain": {"rattler"},
    "vision": {"pycocotools"},
    "report": {"matplotlib"},
    "runtime": {"pynq"},
    "verify": {"cocotb_tools"},
    "workers": {"distributed"},
}
PARTS_WITH_ANY_EXTRA = {*LAYERS[RANKS["importers"]], "train"}


def part_of(source):
    if source == ROOT / "cnna" / "hardware" / "settings.py":
        return "costs"  # it asks the resource model whether the user's changes fit the chip
    return source.relative_to(ROOT / "cnna").parts[0].removesuffix(".py")


def imported(source):
    """Dotted names as lists, those imported inside functions too."""
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{source} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_part_has_a_layer():
    assert {part_of(source) for source in SOURCES} == set(RANKS)


def test_imports_point_down():
    upward = [
        f"{source.relative_to(ROOT)} imports {'.'.join(name)}"
        for source in SOURCES
        for name in imported(source)
        if name[0] == "cnna"
        and name[1:] != ["__version__"]
        and RANKS.get([*name, ""][1], RANKS["__init__"]) > RANKS[part_of(source)]
    ]
    assert not upward


def test_only_the_model_side_uses_heavy_packages():
    heavy = [
        f"{source.relative_to(ROOT)} imports {name[0]}"
        for source in SOURCES
        if part_of(source) not in PARTS_WITH_ANY_EXTRA
        for name in imported(source)
        if name[0] not in PLAIN | EXTRAS_ALLOWED.get(part_of(source), set())
    ]
    assert not heavy


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import cnna", {"numpy"}),
        ("import cnna; cnna.load, cnna.Accelerator", {"cnna.quantize", "cnna.importers"}),
        ("from cnna import *; import cnna.cli, cnna.demo", set()),
        ("import cnna.cli; cnna.cli._parser(); cnna.Accelerator(backend='ref')", SLOW_TO_IMPORT),
    ],
)
def test_importing_loads_no_extra(code, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], cwd=ROOT, text=True
    ).split()
    extras = {"onnx", "onnxruntime", "h5py", "keras", "tensorflow", "hls4ml", "ai_edge_litert"}
    extras = extras.union(*EXTRAS_ALLOWED.values())
    assert "cnna" in loaded
    assert not (extras | absent) & set(loaded)


def test_the_folders_of_tests_mirror_the_package():
    def folders(top):
        return {path.parent.relative_to(ROOT / top) for path in (ROOT / top).rglob("test_*.py")}

    outside_the_package = {"board", "hls", "manual", "rtl", "sim", "stored"}
    outside_the_package |= {"formal", "fuzz", "soak"}
    mirrors = {path for path in folders("tests") if not outside_the_package & {*path.parts[:1]}}
    assert not [path for path in mirrors if not (ROOT / "cnna" / path / "__init__.py").exists()]
    parts = {Path(path.parent.name) for path in (ROOT / "cnna").glob("*/__init__.py")}
    assert parts <= mirrors
