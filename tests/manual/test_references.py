"""The links, paths and flags in the manual's prose lead somewhere."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

import pytest

from cnna import cli
from tests.manual.pages import PAGES, ROOT, tokens

pytestmark = pytest.mark.parametrize("page", [*PAGES, "models/demo/README.md"])


def spans(page):
    return [span for token in tokens(page) for span in token.children or ()]


def code(page):
    return [span.content for span in spans(page) if span.type == "code_inline"]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = (
        text.content for mark, text in pairwise(tokens(page)) if mark.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links(page):
    for link in (span.attrs.get("href") or span.attrs.get("src") for span in spans(page)):
        if link and not (url := urlsplit(link)).scheme:
            target = (ROOT / page).parent / url.path if url.path else ROOT / page
            assert target.exists(), link
            assert not url.fragment or url.fragment in anchors(target), link


def test_paths_in_the_repository(page):
    for text in code(page):
        if re.fullmatch(
            r"(bench|boards|cnna|docs|formal|hls|models|overlays|sim|tests)/[\w./-]*", text
        ):
            assert (ROOT / text).exists(), text
        if module := re.match(r"python -m ([\w.]+)", text):
            path = ROOT.joinpath(*module[1].split("."))
            assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), text


def test_commands_and_flags(page, capsys):
    def flags_of(command):
        with pytest.raises(SystemExit):
            cli.main([command, "--help"])
        return set(re.findall(r"--[\w-]+", capsys.readouterr().out))

    flags = {command: flags_of(command) for command in cli._COMMANDS}
    for text in code(page):
        named = set(re.findall(r"--[\w-]+", text))
        if text.startswith("cnna "):
            assert named <= flags[text.split()[1]], text
        elif text.startswith("--"):
            assert named <= set().union(*flags.values()), text
