"""An output folder that one cnna process at a time works in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cnna.errors import CnnaError

_LOCK = ".cnna.lock"


@contextmanager
def locked(folder: Path, work: str) -> Iterator[None]:
    """Makes the folder if need be. `work`, such as "a build", is what holds it if it is taken."""
    lock = FileLock(folder / _LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise CnnaError(f"{work} is running in {folder}. Wait, or choose another folder.") from None
    except OSError as error:
        raise unwritable(folder, error) from None
    try:
        yield
    finally:
        lock.release()


def unwritable(folder: Path, error: OSError) -> CnnaError:
    return CnnaError(f"cannot write in {folder}: {error.strerror or error}. Choose another place.")
