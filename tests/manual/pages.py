"""The manual's pages, and the examples in them."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]


class Block(NamedTuple):
    language: str
    text: str

    @property
    def commands(self):
        """A shell's, each on one line and without its comment. Any other block is one command."""
        if self.language != "sh":
            return [self.text]
        lines = re.sub(r"\s*\\\n\s*", " ", self.text).splitlines()
        return [command for line in lines if (command := re.sub(r"(^|\s+)#.*", "", line))]


def tokens(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return MarkdownIt().enable("table").parse(text)


def blocks(page):
    """A block without a language is a picture or some output."""
    fences = (token for token in tokens(page) if token.type == "fence" and token.info)
    return [Block(fence.info, fence.content) for fence in fences]
