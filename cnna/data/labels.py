"""Files of class names, in the forms that they are published in."""

from __future__ import annotations

import ast
import csv
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Any

from cnna import nesting
from cnna.errors import CnnaError
from cnna.text_files import read_text

MAX_LABEL_BYTES = 4 << 20

_NUMBER = r'(?P<quote>"?)(?P<number>[0-9]{1,9})(\.0*)?(?P=quote)'
_SPACE = r"(?!.*[,;\t|][0-9]+$)[.)]?\s+"  # it yields to a column, as in "1 euro;0"
_NUMBER_FIRST = re.compile(_NUMBER + rf"(?P<gap>\s*[:,;\t|=]\s*| - |{_SPACE})(?P<name>\S.*)")
_NUMBER_LAST = re.compile(r"(?P<name>.*?[^\s:,;|=])(?P<gap> - |[\s:,;|=]+)" + _NUMBER)
_COLUMN_GAP = re.compile(r"[;\t|]")  # no name holds these
_WORDNET_ID = re.compile(r"n[0-9]{8}[\s:,;]+(\S.*)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# A label such as [unknown] starts no list.
_LITERAL = re.compile(r"""\{|\[\s*(["'\[\]{0-9]|$)|\[[^\]\n]*,\s*["'\[{]""")
_COMMENT = re.compile(r"^[ \t]*(# |// |```).*", re.MULTILINE)
# A spreadsheet's empty cells follow a name and its number. In "3;," the comma is the name.
_PADDED = re.compile(r"^(?![0-9]+[;,]+$)(.*[^\s:;,])[;,]+$")
_HEADINGS = (
    re.compile(r"\s*(class|label)?[ _]?(id|idx|index|number)\s*", re.IGNORECASE),
    re.compile(r"\s*([a-z]*[ _]?name|label|class)\s*", re.IGNORECASE),
)
_HEADING_LINES = 5  # a table may have a title above its headings
_WRAPPERS = ("id2label", "labels", "classes", "names", "class_names")


def read_labels(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """Class names in order.

    Text has one a line, perhaps with its number or WordNet id, or is a CSV with headings.
    JSON, or a Python literal, is a list of names, or maps numbers to names or names to numbers.
    """
    mend = "Give one name a line, or a JSON list."
    text = read_text(path, MAX_LABEL_BYTES, mend)
    text = _COMMENT.sub("", text.replace("\ufeff", "").rstrip("\x1a")).strip()
    try:
        _check_plain(text)
        labels = _from_literal(_parse(text)) if _LITERAL.match(text) else _from_lines(text)
        if not labels:
            raise ValueError("it is empty")
        _check_plain("".join(labels))  # JSON can spell control characters as escapes
    except (ValueError, csv.Error) as error:
        raise CnnaError(f"cannot read labels from {path}: {error}. {mend}") from None
    return tuple(" ".join(label.split()) for label in labels)


def label_names(labels: str | os.PathLike[str] | Sequence[str] | None) -> tuple[str, ...] | None:
    """A user's labels, which are names or the path of a file of them."""
    if isinstance(labels, str | os.PathLike):
        return read_labels(labels)
    return None if labels is None else tuple(map(str, labels))


def _check_plain(text: str) -> None:
    if _CONTROL.search(text):
        raise ValueError("it is not plain text")


def _parse(text: str) -> Any:
    """Both parsers would keep just the last entry of a key, and so shift the classes after it."""
    keys: list[list[Any]] = []

    def noted(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys.append([key for key, _ in pairs])
        return dict(pairs)

    try:
        value = json.loads(text, object_pairs_hook=noted)
    except (ValueError, RecursionError) as error:
        try:
            tree = ast.parse(text, mode="eval")
            value = ast.literal_eval(tree)
        except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            raise ValueError(f"it is not valid JSON ({error})") from None
        mappings = (node for node in ast.walk(tree) if isinstance(node, ast.Dict))
        keys = [[key and ast.literal_eval(key) for key in node.keys] for node in mappings]
    if repeated := [key for own in keys for key, count in Counter(own).items() if count > 1]:
        raise ValueError(f"it has the key {repeated[0]!r:.40} twice")
    nesting.check_depth(value)
    return value


def _from_literal(value: Any) -> list[str]:
    if isinstance(value, list):
        return list(map(_name, value))
    if not isinstance(value, dict):
        raise ValueError("it is neither a list nor a mapping")
    for key in _WRAPPERS:
        if isinstance(value.get(key), list | dict):
            return _from_literal(value[key])
    if all(type(number) is int for number in value.values()):
        return _in_order([(number, str(name)) for name, number in value.items()])
    if all(str(key).strip().isdecimal() for key in value):
        return _in_order([(int(key), _name(name)) for key, name in value.items()])
    raise ValueError("its names have no class numbers")


def _name(entry: Any) -> str:
    """Keras's ImageNet index gives each class as [WordNet id, name]."""
    if isinstance(entry, list | tuple) and len(entry) == 2:
        entry = entry[1]
    if type(entry) not in (str, int):
        raise ValueError(f"{str(entry)[:40]} is not a name")
    return str(entry)


def _in_order(numbered: list[tuple[int, str]], doubt: str = "") -> list[str]:
    numbered = sorted(numbered)
    first = 1 if numbered and numbered[0][0] == 1 else 0
    for expected, (number, _) in enumerate(numbered, first):
        if number != expected:
            fault = f"skip {expected}" if number > expected else f"repeat {number}"
            raise ValueError(f"its class numbers {fault}{doubt}")
    return [name for _, name in numbered]


def _from_lines(text: str) -> list[str]:
    lines = list(filter(None, map(str.strip, text.split("\n"))))
    if (table := _from_table(lines)) is not None:
        return table
    rows = [_PADDED.sub(r"\1", line) for line in lines if line.strip(";,")]
    if numbered := _from_pairs(rows, _NUMBER_FIRST) or _from_pairs(rows, _NUMBER_LAST):
        lines = numbered
    else:
        _check_for_lost_numbers(rows)
    named = [match[1] for match in map(_WORDNET_ID.fullmatch, lines) if match]
    names = named if len(named) == len(lines) else lines
    return [re.sub(r'^"(.+)",?$', lambda inner: inner[1].replace('""', '"'), n) for n in names]


def _from_pairs(lines: list[str], form: re.Pattern[str]) -> list[str] | None:
    """The names if each line has a class number; None if the numbers are parts of the names."""
    body = lines[1:] if len(lines) > 2 and not form.fullmatch(lines[0]) else lines  # past a title
    found = [match for match in map(form.fullmatch, body) if match]
    if not found or len(found) < len(body):
        return None
    pairs = [(int(match["number"]), match["name"]) for match in found]
    numbers = {number for number, _ in pairs}
    nouns = {name.lower().removesuffix("s") for _, name in pairs}
    plurals = [match["name"] for match in found if match["number"] != "1" and match["gap"] == " "]
    if len(pairs) > 2 and len(plurals) == len(pairs) - 1 and len(set(plurals)) == 1:
        return None  # whatever the singular is, as in "1 person", "2 people" and "3 people"
    # Class numbers count the lines, and amounts repeat a noun, as "1 star" and "2 stars" do.
    counts = len(nouns) > 1 and {*range(len(pairs))} in (numbers, {n - 1 for n in numbers})
    near = len(nouns) == len(pairs) > 1 and min(numbers) < 2 and max(numbers) <= 1.5 * len(pairs)
    columns = all(_COLUMN_GAP.search(match["gap"]) for match in found)
    if form is _NUMBER_FIRST and not counts and all(map(str.isdecimal, nouns)):
        return None  # as in "30;0" and "50;1", where the second column counts
    suffixed = form is _NUMBER_LAST and found[0]["gap"] == " "  # as in "Apollo 1"
    doubt = f", unless {body[-1][:40]!r} is a whole name: then put each in quotes"
    return _in_order(pairs, doubt) if counts or columns or (near and not suffixed) else None


def _check_for_lost_numbers(lines: list[str]) -> None:
    """Refuse a column of class numbers that only most of the lines have."""
    for form in (_NUMBER_FIRST, _NUMBER_LAST):
        bare = [s for s in lines if not ((m := form.fullmatch(s)) and _COLUMN_GAP.search(m["gap"]))]
        if 0 < len(bare) < len(lines) / 2:
            raise ValueError(f"most lines have a class number, but {bare[0][:40]!r} has none")


def _from_table(lines: list[str]) -> list[str] | None:
    """A CSV whose headings name a column of class numbers and one of names; else None."""
    for start, delimiter in product(range(min(_HEADING_LINES, len(lines))), ",;\t|"):
        rows = csv.DictReader((f"{line}\n" for line in lines[start:]), delimiter=delimiter)
        numbers, names = ([*filter(kind.fullmatch, rows.fieldnames or ())] for kind in _HEADINGS)
        if numbers and names:
            cells = [[(row[key] or "").strip() for key in (numbers[0], names[-1])] for row in rows]
            return _in_order([_table_entry(*pair) for pair in cells if any(pair)])
        if numbers and _holds_only_numbers(lines[start + 1 :], delimiter):
            raise ValueError(f"it has the column {numbers[0].strip()!r}, but none of names")
    return None


def _holds_only_numbers(lines: list[str], delimiter: str) -> bool:
    cells = [line.strip(f"{delimiter} ") for line in lines]
    return any(cells) and all(re.fullmatch(_NUMBER, cell) for cell in cells if cell)


def _table_entry(number: str, name: str) -> tuple[int, str]:
    if not (name and (match := re.fullmatch(_NUMBER, number))):
        raise ValueError(f"the row {[number, name]} lacks a class number or a name")
    return int(match["number"]), name
