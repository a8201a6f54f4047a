"""Reading the text files that users write, however their editors saved them."""

from __future__ import annotations

import codecs
import io

from cnna.atomic import Place
from cnna.errors import CnnaError

# For a file with no byte-order mark. A statistical guess would misread short files of UTF-8.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_text(path: Place, most_bytes: int, mend: str) -> str:
    """The text, with plain line ends. `mend` says what kind of file to name instead."""
    from bs4.dammit import UnicodeDammit  # slow to import, and most commands need none

    try:
        with open(path, "rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise CnnaError(f"cannot read {path}: {error.strerror}. {mend}") from None
    if len(data) > most_bytes:
        raise CnnaError(f"{path} is over {most_bytes >> 10:,} KiB, and so past the limit. {mend}")
    if not data:
        raise CnnaError(f"{path} is empty. {mend}")
    if data in _WIDE_MARKS:  # too short for the decoder to tell
        return ""
    decoded = UnicodeDammit(data, user_encodings=_ENCODINGS)
    if data.startswith(_WIDE_MARKS) and decoded.original_encoding in _ENCODINGS:
        raise CnnaError(f"{path} starts as UTF-16 or UTF-32, but is not plain text. {mend}")
    return io.StringIO(decoded.unicode_markup, newline=None).read()
