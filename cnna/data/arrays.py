"""Arrays in files: NumPy's .npy and .npz, and IDX as MNIST uses it.

Opening one reads only its header, so that a wrong one is refused before it is unpacked.
"""

from __future__ import annotations

import gzip
import math
import re
import struct
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from cnna.errors import CnnaError
from cnna.network.npy import NUMPY_ERRORS, npy_header

MAX_IDX_BYTES = 1 << 31

_MAX_IDX_RANK = 32  # NumPy's
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_IDX_IMAGES = re.compile(r"(.*)images[-._]idx[0-9][-._]\w+(\.gz)?", re.IGNORECASE)
_IDX_LABELS = re.compile(r"(.*)labels[-._]idx[0-9][-._]\w+(\.gz)?", re.IGNORECASE)
_READ_ERRORS = (*NUMPY_ERRORS, struct.error)


@dataclass(frozen=True)
class Stored:
    """An array of which only the header need have been read."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], np.ndarray]

    @classmethod
    def of(cls, array: np.ndarray) -> Stored:
        return cls(array.shape, array.dtype, lambda: array)

    @property
    def outline(self) -> np.ndarray:
        """A stand-in that takes no memory. Floats become bytes, which nobody searches for NaN."""
        dtype = np.int8 if self.dtype.kind == "f" else self.dtype
        return np.broadcast_to(np.zeros((), dtype), self.shape)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise CnnaError(f"{path} does not fit in memory. Use fewer samples, or a .npy.") from None
    except _READ_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise CnnaError(f"cannot read {path}: {error.strerror}. Check the path.") from None
        if re.search("pickle|Python objects", str(error)):
            raise CnnaError(
                f"{path} holds Python objects, which could run code. Save plain arrays of numbers."
            ) from None
        raise CnnaError(f"{path} is damaged or cut short ({error}). Save it again.") from None


def numpy_kind(path: Path) -> str | None:
    """Whether the file is an npy or an npz, going by its first bytes and not its name."""
    with _reading(path), open(path, "rb") as file:
        start = file.read(6)
    if not start:
        raise CnnaError(f"{path} is empty. Save it again.")
    return "npy" if start == b"\x93NUMPY" else "npz" if start.startswith(b"PK") else None


def open_npy(path: Path) -> Stored:
    with _reading(path):
        return Stored.of(np.load(path, mmap_mode="r"))


def npz_keys(path: Path) -> list[str]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        return [name[:-4] for name in archive.namelist() if name.endswith(".npy")]


def open_npz(path: Path, key: str) -> Stored:
    name = f"{key}.npy"

    def read() -> np.ndarray:
        with _reading(path), zipfile.ZipFile(path) as archive, archive.open(name) as member:
            return np.lib.format.read_array(member)

    with _reading(path), zipfile.ZipFile(path) as archive:
        header = npy_header(archive, name)
    return Stored(header.shape, header.dtype, read)


def idx_sets(files: Sequence[Path]) -> dict[str, tuple[Path, Path | None]]:
    """IDX image files with their label files, by the start of their names, such as `t10k`."""

    def by_prefix(pattern: re.Pattern[str]) -> dict[str, Path]:
        found = ((pattern.fullmatch(file.name), file) for file in sorted(files, reverse=True))
        return {match[1].lower().rstrip("-._"): file for match, file in found if match}

    labels = by_prefix(_IDX_LABELS)
    return {prefix: (file, labels.get(prefix)) for prefix, file in by_prefix(_IDX_IMAGES).items()}


def open_idx(path: Path) -> Stored:
    with _unpacked(path) as file:
        zeros, code, rank = struct.unpack(">HBB", file.read(4))
        if zeros or code not in _IDX_TYPES or not 0 < rank <= _MAX_IDX_RANK:
            raise ValueError("it has no IDX header")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        start = file.tell()
    dtype = np.dtype(_IDX_TYPES[code])
    size = math.prod(max(side, 1) for side in shape) * dtype.itemsize
    if size > MAX_IDX_BYTES:
        raise CnnaError(
            f"{path} claims {size:,} bytes, past the limit of {MAX_IDX_BYTES:,}. "
            "Save its samples as a .npy."
        )

    def read() -> np.ndarray:
        with _unpacked(path) as file:
            file.seek(start)
            data = file.read(size + 1)
            if len(data) != math.prod(shape) * dtype.itemsize:
                raise ValueError(f"its length does not fit its shape, {shape}")
            return np.frombuffer(data, dtype).reshape(shape)

    return Stored(shape, dtype, read)


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Browsers unpack a download and keep its .gz, so the first bytes decide here too."""
    with _reading(path), open(path, "rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
