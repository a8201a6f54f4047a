import re
from pathlib import Path

from cnna.ops import KINDS, host
from cnna.report import operators

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / operators.PAGE).read_text(encoding="utf-8")


def test_the_manuals_tables_are_current():
    assert operators.updated(PAGE) == PAGE, "run: python -m cnna.report.operators"


def test_a_new_operator_enters_them(monkeypatch):
    monkeypatch.setitem(host.OPS, "logistic", host.OPS["sigmoid"])
    assert "| `logistic`, `sigmoid` | 1 / (1 + exp(-x)) |" in operators.updated(PAGE)


def test_the_file_format_gives_every_kind_its_stored_fields():
    page = (ROOT / "docs/reference/file-format.md").read_text(encoding="utf-8")
    for kind, layer in KINDS.items():
        (fields,) = re.findall(rf"^\| `{kind}` \| (.*?) \|", page, re.MULTILINE)
        assert re.findall(r"\w+", fields) == list(layer.stored)
