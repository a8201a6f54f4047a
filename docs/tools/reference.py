"""Writes the manual's pages on the commands and the Python API, from the code.

    python -m docs.tools.reference

The pages are checked in, so that they can be read on a git host too.
"""

from __future__ import annotations

import argparse
import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import docstring_parser

import cnna
from cnna import cli
from cnna.report.benchmark import Benchmark
from cnna.report.run import Report
from cnna.runtime.loaded import Loaded
from cnna.vision.results import Detection, Detections, Mask

FOLDER = Path(__file__).resolve().parents[1] / "reference"
_NOTICE = "<!-- Generated from the code by `python -m docs.tools.reference`. Do not edit. -->"
_WIDTH = 100
_SHARED_BY = 3  # an option that so many commands have is described only once

# Each section's public names, with the members that are shown of a class.
_API = {
    "Exporting": {
        "export": "",
        "load": "",
        "Network": "predict save",
    },
    "Running": {
        "Accelerator": "load predict detect segment stream add benchmark report backend close",
        "on_board": "",
        "demo_folder": "",
    },
    "Training": {
        "train.fit": "",
        "train.prepare": "",
        "train.QuantizedModel": "to_network integers",
    },
    "Errors and warnings": {"CnnaError": "", "ExportWarning": "", "RunWarning": ""},
}
# Classes that calls return, and that a program never needs to import.
_RESULTS = {Detections: "draw", Detection: "", Mask: "draw", Report: "", Benchmark: "", Loaded: ""}


def _wrapped(text: str) -> str:
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    return "\n\n".join(
        textwrap.fill(paragraph, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for paragraph in paragraphs
    )


def _table(headings: tuple[str, str], rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    if rows := list(rows):
        cells = [headings, ("---", "---"), *rows]
        lines = (" | ".join(" ".join(c.split()).replace("|", r"\|") for c in row) for row in cells)
        yield "\n".join(f"| {line} |" for line in lines)


def _as_markdown(help_text: str) -> str:
    """Flags, variables and patterns become code, where no character of theirs is markup."""
    bare = r"(`[^`]*`)|((?<![\w-])--[\w-]+|\$\w+|'[^' ]*\*[^' ]*')"
    return re.sub(bare, lambda found: found[1] or f"`{found[2]}`", help_text)


def _argument(action: argparse.Action) -> tuple[str, str]:
    """How it is typed, and its help."""
    value = action.metavar or "|".join(action.choices or ()) or action.dest.upper()
    forms = {0: "", "?": "[{}]", "*": "[{}...]", "+": "{}..."}
    typed = f"{', '.join(action.option_strings)} {forms.get(action.nargs, '{}').format(value)}"
    return f"`{typed.strip()}`", _as_markdown((action.help or "") % vars(action))


def _usage(name: str, actions: list[argparse.Action]) -> str:
    words = [_argument(action)[0].strip("`") for action in actions if not action.option_strings]
    needed = [action for action in actions if action.option_strings and action.required]
    words += [f"{action.option_strings[0]} {action.metavar}" for action in needed]
    return f"```\n{' '.join(['cnna', name, *words, '[options]'])}\n```"


def commands() -> Iterator[str]:
    parser = cli._parser()
    (subcommands,) = (a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
    parsers = subcommands.choices
    actions = {name: [a for a in p._actions if a.dest != "help"] for name, p in parsers.items()}
    uses = Counter(_argument(a) for own in actions.values() for a in own if a.option_strings)
    shared = [option for option, count in uses.items() if count >= _SHARED_BY]

    yield "# Commands"
    yield _wrapped(
        f"Every command explains itself with `--help`. {parser.epilog} "
        "The page on [results](results.md) explains the keys that `--json` prints."
    )
    summaries = ((f"[`{n}`](#cnna-{n})", _as_markdown(p.description)) for n, p in parsers.items())
    yield from _table(("command", "what it does"), summaries)
    yield "## Shared options"
    yield from _table(("option", "meaning"), shared)
    for name, own in actions.items():
        arguments = list(map(_argument, own))
        yield f"## cnna {name}"
        yield _wrapped(_as_markdown(parsers[name].description))
        yield _usage(name, own)
        yield from _table(("argument", "meaning"), (a for a in arguments if a not in shared))
        flags = [f"`{a.option_strings[-1]}`" for a in own if _argument(a) in shared]
        yield _wrapped(f"[Shared options](#shared-options): {', '.join(flags)}.")


def _signature(name: str, function: Any) -> str:
    """Without annotations: the descriptions say more than `Any` would."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    call = f"{name}{inspect.Signature(parameters)}".replace("'", '"')
    return f"```\n{textwrap.fill(call, 80, subsequent_indent='    ')}\n```"


def _entry(level: int, name: str, thing: Any, members: str = "") -> Iterator[str]:
    if not thing.__doc__:
        raise SystemExit(f"{name} is public, so it needs a docstring.")
    doc = docstring_parser.parse(inspect.cleandoc(thing.__doc__), docstring_parser.Style.GOOGLE)
    fields: dict[str, list[tuple[str, str]]] = {"param": [], "attribute": []}
    for field in doc.params:
        fields[field.args[0]].append((f"`{field.arg_name}`", field.description or ""))

    yield f"{'#' * level} {name}"
    if inspect.isfunction(thing) or fields["param"]:
        yield _signature(name, thing)
    yield _wrapped(doc.description.strip())
    yield from _table(("argument", "meaning"), fields["param"])
    yield from _table(("attribute", "meaning"), fields["attribute"])
    if doc.returns:
        yield _wrapped(f"**Returns:** {doc.returns.description}")
    for error in doc.raises:
        yield _wrapped(f"**Raises `{error.type_name}`:** {error.description}")
    for member in members.split():
        yield from _entry(level + 1, f"{thing.__name__}.{member}", getattr(thing, member))


def python_api() -> Iterator[str]:
    yield "# Python API"
    yield _wrapped(
        "Everything here needs only `import cnna`. These names [stay stable]"
        "(../guides/upgrade.md#what-stays-stable), and all other modules are private."
    )
    for section, names in _API.items():
        yield f"## {section}"
        for name, members in names.items():
            *package, last = name.split(".")
            home = getattr(cnna, package[0]) if package else cnna
            yield from _entry(3, f"cnna.{name}", getattr(home, last), members)
    yield "## What the calls return"
    for kind, members in _RESULTS.items():
        yield from _entry(3, kind.__name__, kind, members)


PAGES = {"commands.md": commands, "python.md": python_api}


def text(page: str) -> str:
    return "\n\n".join([_NOTICE, *PAGES[page]()]) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (FOLDER / page).write_text(text(page), encoding="utf-8")
