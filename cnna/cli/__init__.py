"""The `cnna` command: arguments in, tables out.

Each command is a module named in `_COMMANDS`, whose docstring is its help. It has
`add_arguments(parser)`, `execute(args)`, which returns a typed result, and `render(result)`, which
yields it as text. A result's `as_dict()` is its JSON object. One with a `failure` there is printed
and then exits with 1.
"""

from __future__ import annotations

import argparse
import importlib
import io
import json
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from cnna import __version__, guard
from cnna.cli import files
from cnna.errors import CheckError, CnnaError, RunWarning

_COMMANDS = (
    "demo",
    "export",
    "train",
    "info",
    "run",
    "eval",
    "bench",
    "measure",
    "cosim",
    "synth",
    "estimate",
    "compile",
    "dse",
    "faults",
    "build",
    "boards",
    "notebooks",
    "doctor",
    "setup",
)
# As a shell reports death by SIGINT and by SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CnnaError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # labels and paths are in any script
    try:
        _dispatch(argv)
    except CnnaError as error:
        print(f"cnna: {error}", file=sys.stderr)
        return 1 if isinstance(error, CheckError) else 2
    except MemoryError:
        print("cnna: out of memory. Use fewer samples or a smaller model.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("cnna: interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except OSError as error:  # a full disk, say
        _discard_output()
        print(f"cnna: {error}", file=sys.stderr)
        return 2
    return 0


def _dispatch(argv: Sequence[str] | None) -> None:
    args = _parser().parse_args(argv)
    with guard.watching(), _run_warnings_as_notes():
        files.check_outputs(args.parser, args)
        result = args.module.execute(args)
    plain = result.as_dict()
    shown = _json(plain) if args.json else "\n".join(args.module.render(result))
    print(shown, flush=True)
    if plain.get("failure"):
        raise CheckError(plain["failure"])


def _json(plain: dict[str, Any]) -> str:
    """JSON has no NaN or Infinity, so those become null."""
    return json.dumps(json.loads(json.dumps(plain), parse_constant=lambda _: None), indent=2)


@contextmanager
def _run_warnings_as_notes() -> Iterator[None]:
    from cnna.cli import text  # which loads NumPy

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if issubclass(category, RunWarning):
            text.warn([str(message)])
        else:
            usual(message, category, *where)

    with warnings.catch_warnings():
        warnings.simplefilter("always", RunWarning)
        usual, warnings.showwarning = warnings.showwarning, show  # type: ignore[assignment]
        yield


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="cnna",
        description="Run convolutional networks on an open accelerator for Zynq FPGAs.",
        epilog="Exit status: 0 done; 1 a check failed; 2 bad input or a missing tool.",
    )
    parser.add_argument("--version", action="version", version=f"cnna {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in _COMMANDS:
        # Imported here, so that Ctrl-C while NumPy loads is caught like any other.
        module = importlib.import_module(f"cnna.cli.{name}")
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.set_defaults(module=module, parser=command)
    return parser


def _discard_output() -> None:
    """Python flushes standard output once more at exit, and would complain."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
