"""How Sphinx makes the manual's site. `make docs` runs it."""

import re
from typing import Any

project = html_title = "cnna"
extensions = ["myst_parser", "sphinx_copybutton"]
exclude_patterns = ["tools"]
myst_heading_anchors = 4  # the anchors of a git host, so that one link works in both places
highlight_language = "none"
smartquotes = False  # they would turn the two hyphens of a flag into a dash

# Furo brings its scripts along and uses the reader's own fonts, so the site needs no network.
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_use_index = False
html_show_search_summary = False  # excerpts are fetched, which a browser forbids under file://


def _add_navigation(app: Any, name: str, source: list[str]) -> None:
    """The sidebar mirrors the tables of index.md, which so stays plain Markdown."""
    if name != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
        if entries := "".join(f"{title} <{page}>\n" for title, page in links):
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def setup(app: Any) -> None:
    app.connect("source-read", _add_navigation)
