"""What every target asks of cnna: a right result, or one message that names a cause."""

import codecs
import io
import json
import re
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from cnna.cli import main
from cnna.errors import CheckError, CnnaError

# What the command line says of an error that nothing expected, and what cnna says of its own bugs.
_NO_CAUSE = re.compile(r"^out of memory|^\[Errno|Traceback \(|MemoryError|please report it")


class Wrong(Exception):
    """cnna's answer is not the oracle's."""


def expect(holds, what):
    if not holds:
        raise Wrong(what)


def expect_equal(found, wanted, what):
    expect(found == wanted, f"{what} is {found!r:.300}, and not {wanted!r:.300}")


@contextmanager
def no_refusal(what):
    """For a step that must work, since cnna has accepted the input."""
    try:
        yield
    except CnnaError as error:
        raise Wrong(f"{what} is refused: {error}") from error


def check_refusal(message):
    expect(not _NO_CAUSE.search(message), f"the refusal names no cause: {message}")
    expect(len(message.split()) > 5, f"the refusal says too little: {message}")


def command(*words):
    """Runs `cnna` here, and gives what it printed. Exit 2 raises CnnaError, and exit 1 CheckError.

    The streams encode as a terminal's do, so text that cannot be printed shows.
    """
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    err = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", write_through=True)
    with redirect_stdout(out), redirect_stderr(err):
        status = main(list(map(str, words)))
    printed, said = (stream.buffer.getvalue().decode() for stream in (out, err))
    if status == 0:
        return printed
    _, *messages = re.split(r"^cnna: ", said, flags=re.MULTILINE)
    expect(len(messages) == 1, f"exit {status} came with {len(messages)} messages: {said}")
    if status != 2:
        raise CheckError(messages[0])
    expect(not printed, f"a refusal came after a result: {printed}")
    raise CnnaError(messages[0])


def json_of(*words):
    return strict_json(command(*words, "--json"))


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: expect(False, f"the JSON holds {word}"))


def text_of(data):
    """An oracle's own reading of a text file."""
    marks = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", b"\xfe\xff": "utf-16"}
    marked = [encoding for mark, encoding in marks.items() if data.startswith(mark)]
    for encoding in (*marked, "utf-8", "windows-1252", "latin-1"):
        try:
            text = data.removeprefix(codecs.BOM_UTF8).decode(encoding)
        except UnicodeError:
            continue
        return re.sub(r"\r\n?", "\n", text)
