"""The manual quotes messages that cnna has, and cnna names pages that the manual has."""

import ast
import re
from functools import cache

from tests.manual.pages import ROOT


def _as_text(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(
            part.value if isinstance(part, ast.Constant) else "…" for part in node.values
        )
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


@cache
def strings():
    """Those of the package, with … for each value in them, and the lines of the build scripts."""
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.glob("cnna/**/*.py"))
    found = [text for tree in trees for node in ast.walk(tree) if (text := _as_text(node))]
    for script in ROOT.glob("overlays/vivado/**/*.tcl"):
        found += script.read_text(encoding="utf-8").splitlines()
    return found


def exists(message):
    pattern = re.compile(".*".join(re.escape(part.strip()) for part in message.split("…")))
    return any(map(pattern.search, strings()))


def test_every_message_of_the_troubleshooting_page_is_in_the_code():
    page = (ROOT / "docs/reference/troubleshooting.md").read_text(encoding="utf-8")
    messages = re.findall(r"^### (.*)", page, re.MULTILINE)
    assert messages and [message for message in messages if not exists(message)] == []
    assert not exists("the core fails its self-test at … volts")


def test_every_page_that_the_package_names_exists():
    named = {page for text in strings() for page in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named and [page for page in named if not (ROOT / page).exists()] == []
