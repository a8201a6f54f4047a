"""Reading the TOML files that users write: boards and configurations."""

from __future__ import annotations

import difflib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cnna import nesting
from cnna.errors import CnnaError
from cnna.text_files import read_text
from cnna.toolchain.sources import shipped

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_MAX_BYTES = 1 << 16
# The parser's time and memory grow with the square of a dotted key's parts.
_DEEP_KEY = re.compile(rf"""(\.[ \t]*[\w"'-][^.,=\n]*){{{nesting.MAX_DEPTH}}}""")


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    if Path(path).parent == shipped("boards"):  # ours, so a command need not load the decoder
        text = Path(path).read_text(encoding="utf-8")
    else:
        text = read_text(path, _MAX_BYTES, "Name a TOML file of settings.")
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # comes with text pasted from a web page
    if not text.strip():
        raise CnnaError(f"{path} is empty. Write lines of key = value in it.")
    try:
        return _parsed(text)
    except (ValueError, RecursionError) as error:
        raise CnnaError(f"{path} is not valid TOML: {error}. Write lines of key = value.") from None


def _parsed(text: str) -> dict[str, Any]:
    if _DEEP_KEY.search(text):
        raise nesting.too_deep()
    document: dict[str, Any] = tomllib.loads(text)
    if any(isinstance(it, int) and it.bit_length() > 64 for it in nesting.values_in(document)):
        raise ValueError("a whole number in it has more than 64 bits")
    return document


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The mend for a name that is not among `choices`."""
    choices = list(choices)
    closest = difflib.get_close_matches(name.lower(), choices, n=1)
    guess = f"Did you mean {closest[0]}? " if closest else ""
    return f"{guess}The choices are {', '.join(choices)}."
