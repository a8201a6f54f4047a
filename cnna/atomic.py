"""Writing a file so that nothing is lost: no input, and after a failure not the earlier one."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cnna.errors import CnnaError

Place = str | os.PathLike[str]


@contextmanager
def replacing(path: Place) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` when the block ends without an error."""
    target = Path(os.path.realpath(path))
    partial = target.parent / f".{target.name[:64]}.{secrets.token_hex(4)}.partial"
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        reason = error.strerror or error
        raise CnnaError(f"cannot write {path}: {reason}. Choose another place.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def check_output(path: Place, inputs: Iterable[Place | None], flag: str = "-o") -> None:
    """Refuse a place that cannot take the result, before the work and not after it."""
    path = os.fspath(path)
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise CnnaError(
            f"cannot write {path!r}: it is not a plain file. Give {flag} a file's name."
        )
    if os.path.exists(path):
        for source in filter(None, inputs):
            if os.path.exists(source) and os.path.samefile(path, source):
                raise CnnaError(f"{path} is an input of this command. Give {flag} another name.")
    try:
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
    except OSError as error:
        raise CnnaError(f"cannot write {path}: {error.strerror}. Choose another place.") from None
