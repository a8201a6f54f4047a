"""The header of a .npy file in a zip, as both .npz and .cnna files hold them."""

from __future__ import annotations

import io
import math
import tokenize
import zipfile
import zlib
from dataclasses import dataclass

import numpy as np

try:
    from lzma import LZMAError
except ImportError:  # Python was built without it, and zipfile then raises this
    LZMAError = RuntimeError  # type: ignore[assignment, misc]

# What a damaged zip raises. RuntimeError is how zipfile refuses encryption.
ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, LZMAError),
    *(EOFError, OSError, ValueError, OverflowError, RuntimeError),
)
NUMPY_ERRORS = (*ZIP_ERRORS, SyntaxError, tokenize.TokenError)  # and a damaged .npy or .npz
_MAX_HEADER_BYTES = 10 + 0xFFFF


@dataclass(frozen=True)
class Header:
    """The values begin at the byte `start`."""

    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    start: int


def npy_header(archive: zipfile.ZipFile, name: str) -> Header:
    """Unpacks no values. Raises ValueError if the member cannot be an array of this header."""
    with archive.open(name) as member:
        file = io.BytesIO(member.read(_MAX_HEADER_BYTES))
    npy = np.lib.format
    parse = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    try:
        shape, fortran_order, dtype = parse(file)
        np.broadcast_to(False, shape)  # refuses a shape that no array can have
    except (SyntaxError, TypeError, LookupError, MemoryError, tokenize.TokenError):
        raise ValueError(f"{name} has no header that NumPy reads") from None
    if dtype.hasobject:
        raise ValueError(f"{name} holds Python objects, and is not a plain array")
    if file.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size:
        raise ValueError(f"the length of {name} does not fit its shape, {shape}")
    return Header(shape, fortran_order, dtype, file.tell())
