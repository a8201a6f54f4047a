"""A campaign's folder: which campaign it holds, and the injections that are done."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cnna import guard
from cnna.atomic import replacing
from cnna.errors import CnnaError
from cnna.faults.outcomes import Injection, Survey
from cnna.faults.report import RESULTS
from cnna.faults.tasks import Subject
from cnna.flows.locking import locked
from cnna.workers.edition import set_aside
from cnna.workers.journal import Journal

FORMAT_VERSION = 1  # it changes only if a key changes its meaning or goes
SURVEY = "survey"  # its key in the journal; an injection's is its number

_MANIFEST, _JOURNAL = "campaign.json", "journal.jsonl"

Manifest = dict[str, Any]


def describe(network_sha256: str, subject: Subject) -> Manifest:
    """All that an injection's outcome depends on, but for the edition of cnna."""
    samples = hashlib.sha256()
    for feed in subject.feeds.values():
        samples.update(feed.tobytes())
    settings = asdict(subject.program.config)
    return {
        "network": network_sha256,
        "input": samples.hexdigest(),
        "seed": subject.seed,
    } | settings


def check(folder: str, wanted: Manifest) -> None:
    """Refuse a folder in which this campaign would replace anything but its own results."""
    if not folder:
        raise CnnaError("the output folder has no name. Give one, such as -o faults.")
    path = Path(folder)
    if path.exists() and not path.is_dir():
        raise CnnaError(f"{folder} is a file. Give -o a folder.")
    own = [path / name for name in (_MANIFEST, _JOURNAL, *RESULTS)]
    guard.will_replace(own, "-o")
    held = _read_manifest(path)
    if held is None:
        if taken := next(filter(os.path.lexists, own), None):
            raise CnnaError(
                f"{folder} holds {taken.name}, which the campaign would replace, and is not a "
                "folder that `cnna faults` wrote. Choose another folder."
            )
    elif held["format_version"] > FORMAT_VERSION:
        raise CnnaError(f"{folder} was written by a newer cnna. Update, or choose another folder.")
    elif other := [key for key, value in held["campaign"].items() if wanted.get(key) != value]:
        raise CnnaError(
            f"{folder} holds a different campaign, with another {other[0]}. To resume it, give the "
            "same network, input, settings and seed; otherwise choose another folder."
        )


@contextmanager
def opened(folder: str, wanted: Manifest, edition: str) -> Iterator[Journal[Survey | Injection]]:
    """Keeps other cnna processes out until the block ends."""
    path = Path(folder)
    with locked(path, "a campaign"):
        check(folder, wanted)
        held = _read_manifest(path)
        if held and held.get("cnna") != edition:
            print(
                f"{folder} has outcomes of cnna {held.get('cnna')!r}. This is {edition!r}, whose "
                "core may differ, so it uses none of them.",
                file=sys.stderr,
            )
            set_aside(path, RESULTS)
        manifest = {"format_version": FORMAT_VERSION, "cnna": edition, "campaign": wanted}
        with replacing(path / _MANIFEST) as file:
            file.write(json.dumps(manifest, indent=1).encode())
        yield Journal(
            path / _JOURNAL, lambda _: edition, lambda key: Survey if key == SURVEY else Injection
        )


@guard.own_state()
def _read_manifest(folder: Path) -> Manifest | None:
    """None if there is none, or if another program wrote it."""
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        held: Manifest = json.loads((folder / _MANIFEST).read_bytes())
        if held["format_version"] > FORMAT_VERSION or isinstance(held["campaign"], dict):
            return held
    return None
