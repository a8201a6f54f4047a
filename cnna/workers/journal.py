"""The results that are done, so that long work can resume or widen."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, TypeVar

from cnna import guard
from cnna.errors import CnnaError

Result = TypeVar("Result", bound=Any)  # a dataclass


class Journal(Generic[Result]):
    """A line for each result: what made it, its key, a checksum, and the result.

    Lines are only ever added, and only the edition that wrote one uses it. So a later cnna is free
    to change keys and results. Results with an `error` are written too, but the next run tries
    them again, as it does one whose line is damaged.

    Given a key, `maker` names the edition, and `kind` gives the result's class.
    """

    def __init__(
        self, path: Path, maker: Callable[[str], str], kind: Callable[[str], Callable[..., Result]]
    ) -> None:
        self.results: dict[str, Result] = {}
        self._path, self._maker, self._kind = path, maker, kind
        try:
            with suppress(FileNotFoundError), guard.own_state(), open(path, "rb") as file:
                for line in file:
                    self._take(line)
        except OSError as error:
            raise CnnaError(
                f"cannot read {path}: {error.strerror}. Remove it, or choose another folder."
            ) from None

    def record(self, results: Mapping[str, Result]) -> None:
        self.results.update(results)
        lines = (json.dumps(self._entry(key, asdict(found))) for key, found in results.items())
        with open(self._path, "a", encoding="utf-8") as file:
            # The line break comes first, to end a line that was cut short.
            file.write("".join(f"\n{line}" for line in lines))

    def _take(self, line: bytes) -> None:
        with suppress(ValueError, TypeError, RecursionError):  # a kill can cut a line short
            _, key, _, result = entry = json.loads(line)
            if entry == self._entry(str(key), result) and "error" not in result:
                self.results[key] = self._kind(key)(**result)

    def _entry(self, key: str, result: Any) -> list[Any]:
        return [self._maker(key), key, zlib.crc32(json.dumps([key, result]).encode()), result]
