"""From a user's --board, --config and --set to one Config, and back to a file.

A file of settings has no version. A key keeps its meaning for good, and an unknown one is refused.
Since a board's default core changes between releases, a file starts from its plain core.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import combinations
from typing import Any

from cnna.atomic import Place
from cnna.costs.resources import estimate_resources
from cnna.errors import CnnaError
from cnna.hardware import boards, toml_files
from cnna.hardware.config import REQUIRED, Config, laid_over
from cnna.hardware.values import PLAIN, settings_from


def resolve(
    word_bits: int | None,
    board: Place | None = None,
    config: Place | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Config:
    """The board's core for this word size, changed by the TOML file and then by `overrides`.

    Those may ask for wider words than `word_bits`, as a core that networks share does. Where there
    is no network, `word_bits` is None: then they decide, and else it is the widest.
    """
    board, changes = gather(board, config, overrides)
    target = boards.load(board)
    bits = changes.get("word_bits", word_bits or max(target.defaults))
    if bits not in target.defaults:
        raise CnnaError(f"there is no core with {bits}-bit words. Use 16 or 8 bits.")
    if word_bits and bits < word_bits:
        raise CnnaError(
            f"word_bits is set to {bits}, but the network's format needs {word_bits}. Leave it out "
            "of --config and --set, or use a network of a narrower format, such as q2.6."
        )
    resolved = _with_gating_if_it_fits(target, bits, changes)
    target.check(resolved)
    return resolved


def as_resolved(board: boards.Board) -> boards.Board:
    """With its default and plain cores as `resolve` gives them."""
    defaults, plain = (
        {bits: _with_gating_if_it_fits(board, bits, {PLAIN: kind}) for bits in board.defaults}
        for kind in (0, 1)
    )
    return replace(board, defaults=defaults, plain=plain)


def _with_gating_if_it_fits(board: boards.Board, word_bits: int, changes: dict[str, Any]) -> Config:
    """Settings that leave the chip no room for gates get a core without, unless they ask for it."""
    core = _changed_core(board, word_bits, dict(changes))
    if "gating" in changes or _fits(core, board):
        return core
    without = _changed_core(board, word_bits, changes | {"gating": 0})
    return without if _fits(without, board) else core


def _fits(core: Config | None, board: boards.Board) -> bool:
    return core is not None and not estimate_resources(core).lacking(board.chip)


def _changed_core(board: boards.Board, word_bits: int, changes: dict[str, Any]) -> Config:
    """The board's default or plain core with these changes, all at once.

    Changes that are possible on the plain core are possible on the default one, and if they fit the
    chip there they fit here: the defaults that are in their way take the plain core's values.
    """
    fits = partial(_fits, board=board)
    plain = board.plain[word_bits]
    default = plain if changes.pop(PLAIN, 0) else board.defaults[word_bits]
    fallback = asdict(plain) | {"weight_ports": 1}
    asked, least = _possible(asdict(default), changes), _possible(fallback, changes)
    must_fit = default != plain and not fits(asked) and fits(least) and fits(default)
    if asked and not must_fit:
        return asked
    cores = [core for core in _yielding(default, fallback, changes) if not must_fit or fits(core)]
    if not cores:
        return Config(**laid_over(fallback, changes))  # which says why it is impossible
    return max(cores, key=lambda core: core.multipliers) if must_fit else cores[0]


def _yielding(
    default: Config, fallback: Mapping[str, Any], changes: Mapping[str, Any]
) -> Iterator[Config]:
    """The possible cores in which some defaults fall back, those with the fewest first."""
    settings = asdict(default)
    others = [(key, value) for key, value in fallback.items() if value != settings[key]]
    for count in range(1, len(others) + 1):
        for yielded in combinations(others, count):
            if core := _possible(settings | dict(yielded), changes):
                yield core


def _possible(defaults: Mapping[str, Any], changes: Mapping[str, Any]) -> Config | None:
    with suppress(CnnaError):
        return Config(**laid_over(defaults, changes))
    return None


def gather(
    board: Place | None, config: Place | None, overrides: Mapping[str, Any] | None
) -> tuple[Place, dict[str, Any]]:
    """Which board is meant, and all the changes to its default."""
    for name, place in (("board", board), ("config", config)):
        if not isinstance(place, str | os.PathLike | None):
            raise CnnaError(
                f"{name} takes a file's name, not a {type(place).__name__}. "
                'Give single settings as overrides={"in_lanes": 8}.'
            )
    if not isinstance(overrides, Mapping | None):
        raise CnnaError(f'overrides is {overrides!r}. Give a dict, such as {{"in_lanes": 8}}.')
    board, document = read_file(config, board)
    try:
        changes = settings_from(document, with_plain=True)
    except CnnaError as error:
        raise CnnaError(f"in {config}: {error}") from None
    changes |= settings_from(overrides or {}, with_plain=True)
    # A whole core, as in a manifest or in results.json, is a stored one too.
    if config is not None or changes.keys() >= set(REQUIRED):
        changes.setdefault(PLAIN, 1)
    return board, changes


def read_file(path: Place | None, board: Place | None) -> tuple[Place, dict[str, Any]]:
    """`board`, else the one that the file names, else the default; and the file's other keys."""
    document = {} if path is None else toml_files.read(path)
    key = next((key for key in document if key.lower() == "board"), None)
    if path is not None and key is not None:
        named = document.pop(key)
        if board is None:
            board = _named_board(named, path)
    return boards.DEFAULT_BOARD if board is None else board, document


def as_toml(board: Place, settings: Mapping[str, float | str], folder: Place) -> str:
    """For a file in `folder`. A board's file is named from there, so the two can move together."""
    named = boards.load(board).name
    if boards.is_path(os.fspath(board)) or named not in boards.names():
        home, name = os.path.split(board)
        way = os.path.relpath(os.path.realpath(home), os.path.realpath(folder))
        named = os.path.join(way, name)
    lines = [f"board = {_quoted(named)}", *(f"{k} = {value!r}" for k, value in settings.items())]
    return "".join(f"{line}\n" for line in lines)


def _named_board(named: object, path: Place) -> str:
    if not isinstance(named, str) or "\0" in named:
        raise CnnaError(f'in {path}: board is {named!r}. Name one, such as board = "pynq-z2".')
    if boards.is_path(named):
        named = os.path.join(os.path.dirname(os.path.realpath(path)), named)
    try:
        boards.load(named)
    except CnnaError as error:
        raise CnnaError(
            f"{path} names a board that cannot be used, so mend its `board` or give --board: "
            f"{error}"
        ) from None
    return named


def _quoted(path: str) -> str:
    text = os.fsencode(path).decode(errors="replace")  # TOML holds nothing but Unicode
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'
