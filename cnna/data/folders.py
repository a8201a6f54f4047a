"""What a data folder holds."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from cnna.errors import CnnaError

# What each split may be called, best first.
SPLITS = {
    "test": ("test", "t10k", "testing", "val", "valid", "validation"),
    "train": ("train", "training"),
}
_SYSTEM_NAMES = ("__macosx", "@eadir", "thumbs.db", "desktop.ini")


class MissingSplitError(CnnaError):
    """The data has splits, but not the one that was asked for."""


def entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's files and subfolders, sorted, without hidden ones or operating systems' litter."""
    try:
        visible = [
            entry
            for entry in sorted(folder.iterdir(), key=lambda entry: entry.name)
            if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_NAMES
        ]
        return [e for e in visible if not e.is_dir()], [e for e in visible if e.is_dir()]
    except OSError as error:
        raise CnnaError(f"cannot read {folder}: {error.strerror}. Check the path.") from None


def files_below(folder: Path, parents: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every visible file at any depth. Links are followed, but not round a loop."""
    real = folder.resolve()
    if real not in parents:
        files, subfolders = entries(folder)
        yield from files
        for subfolder in subfolders:
            yield from files_below(subfolder, (*parents, real))


def check_split(split: str | None) -> None:
    if split is not None and split not in SPLITS:
        raise CnnaError(f"{split!r} is not a split. Use test or train.")


def is_split(name: str) -> bool:
    return any(name.lower() in names for names in SPLITS.values())


def choose_split(names: Iterable[str], split: str | None, source: object, notes: list[str]) -> str:
    """The one of `names` that holds the split: `test` unless asked, or else the only one."""
    words = {name: re.split("[-._ ]", name.lower()) for name in sorted(names)}
    for word in SPLITS[split or "test"]:
        found = [name for name in words if word in words[name]]
        if len(found) == 1:
            return found[0]
        if found:
            raise CnnaError(
                f"{source} holds several sets, {found}. Keep one in a place of its own."
            )
    if len(words) == 1:
        (only,) = words
        if not any(map(is_split, words[only])):
            return only
        if split is None:
            notes.append(f"{source} has no test split, so {only!r} was used.")
            return only
    raise MissingSplitError(
        f"{source} has no {split or 'test'} split, only {list(words)}. Add it, or name other data."
    )
