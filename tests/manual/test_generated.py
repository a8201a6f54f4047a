"""The reference says what the code does."""

import re
from dataclasses import fields

import pytest

from cnna.hardware.config import Config
from docs.tools import reference
from tests.manual.pages import ROOT


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_generated_page_is_current(page):
    stored = (reference.FOLDER / page).read_text(encoding="utf-8")
    assert stored == reference.text(page), "run: python -m docs.tools.reference"


def test_every_public_name_and_argument_is_described():
    page = (reference.FOLDER / "python.md").read_text(encoding="utf-8")
    parts = re.split(r"^#{3,4} (?:cnna\.)?(?:train\.)?(\S+)$", page, flags=re.MULTILINE)
    entries = dict(zip(parts[1::2], parts[2::2], strict=True))
    public = (ROOT / "tests/stored/public.txt").read_text(encoding="utf-8")
    promised = re.findall(r"^cnna\.(?:train\.)?([\w.]+)(?: takes (\w+))?", public, re.MULTILINE)
    for name, argument in promised:
        owner, _, attribute = name.rpartition(".")
        if argument and name != "Accelerator.add":  # which refers to `load`
            assert f"| `{argument}` |" in entries[name], (name, argument)
        elif name not in entries and name != "train":
            assert f"| `{attribute}` |" in entries.get(owner, ""), name


def test_every_setting_is_described():
    page = (reference.FOLDER / "settings.md").read_text(encoding="utf-8")
    table = page.partition("## The settings")[2].partition("\n## ")[0]
    keys = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    assert set(re.findall(r"\w+", keys)) == {field.name for field in fields(Config)}
