"""The container of a `.cnna` file: a zip of a JSON manifest and .npy arrays, all under SHA-256."""

from __future__ import annotations

import hashlib
import io
import json
import zipfile
from typing import Any, BinaryIO

import numpy as np

from cnna import nesting
from cnna.atomic import Place, replacing
from cnna.errors import CnnaError
from cnna.graph.limits import MAX_WEIGHT_BYTES
from cnna.network.npy import ZIP_ERRORS, npy_header

FORMAT_VERSION = 3
_MANIFEST = "manifest.json"
_MANIFEST_HASH = "manifest.sha256"
_MAX_MANIFEST_BYTES = 64 << 20
_MAX_ARRAY_BYTES = 2 * MAX_WEIGHT_BYTES  # leaves room for rescales and host constants
_READ_BYTES = 1 << 20


class _Damage(Exception):
    """What is wrong with the file's contents."""


def damaged(path: Place, reason: object) -> CnnaError:
    return CnnaError(f"{path} is damaged or altered ({reason}). Copy it again, or export it anew.")


def write(path: Place, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """The same contents always give the same bytes."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        hashes = {
            name: _write_member(archive, name, *_npy(array)) for name, array in arrays.items()
        }
        manifest = {**description, "arrays": hashes}
        try:
            text = json.dumps(manifest, indent=1, default=_plain_value)
        except (TypeError, ValueError) as error:
            raise CnnaError(
                f"cannot write {path}: {error}. Keep the provenance to JSON values."
            ) from None
        digest = _write_member(archive, _MANIFEST, text.encode())
        _write_member(archive, _MANIFEST_HASH, digest.encode())


def read(path: Place) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the arrays by member name, once every hash has matched."""
    try:
        with open(path, "rb") as file:
            return _read_file(path, file)
    except OSError as error:
        raise CnnaError(
            f"cannot read {path}: {error.strerror or error}. Name a file made by `cnna export`."
        ) from None


def _plain_value(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _npy(array: np.ndarray) -> tuple[bytes, memoryview]:
    array = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return header.getvalue(), array.reshape(-1).view(np.uint8).data


def _write_member(archive: zipfile.ZipFile, name: str, *parts: bytes | memoryview) -> str:
    info = zipfile.ZipInfo(name)  # dated 1980, and stored without compression
    info.create_system = 3  # or the bytes would depend on the operating system
    info.external_attr = 0o644 << 16
    info.file_size = sum(map(len, parts))
    digest = hashlib.sha256()
    with archive.open(info, "w") as member:
        for part in parts:
            digest.update(part)
            member.write(part)
    return digest.hexdigest()


def _read_file(path: Place, file: BinaryIO) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    foreign = CnnaError(f"{path} is not a .cnna file. Make one from a model with `cnna export`.")
    start = file.read(4)
    if not start:
        raise CnnaError(f"{path} is empty. Copy it again, or export it anew.")
    if not b"PK\x03\x04".startswith(start):
        raise foreign
    if not zipfile.is_zipfile(file):
        raise damaged(path, "it is cut short")
    try:
        with zipfile.ZipFile(file) as archive:
            if not {_MANIFEST, _MANIFEST_HASH} & set(archive.namelist()):
                raise foreign
            text = _read_member(archive, _MANIFEST, _MAX_MANIFEST_BYTES)
            manifest = json.loads(text)
            nesting.check_depth(manifest)
            # The version comes first: a later format may guard its contents in another way.
            _check_version(path, manifest)
            _check_hash(_MANIFEST, text, _read_member(archive, _MANIFEST_HASH, 64).decode())
            return manifest, _read_arrays(archive, manifest.get("arrays"))
    except (_Damage, *ZIP_ERRORS) as error:  # which cover those of json
        raise damaged(path, error) from None


def _check_version(path: Place, manifest: Any) -> None:
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int) or version < 1:
        raise _Damage("its manifest has no format version")
    if version > FORMAT_VERSION:
        raise CnnaError(
            f"{path} has format version {version}, newer than version {FORMAT_VERSION} that this "
            "cnna reads. Update cnna, or export the model again with this one."
        )


def _check_hash(name: str, data: bytearray, expected: str) -> None:
    if hashlib.sha256(data).hexdigest() != expected:
        raise _Damage(f"{name} does not match its checksum")


def _member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> zipfile.ZipInfo:
    try:
        info = archive.getinfo(name)
    except KeyError:
        raise _Damage(f"{name} is missing") from None
    if info.file_size > most_bytes:
        raise _Damage(f"{name} claims {info.file_size:,} bytes, past the limit")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _Damage(f"{name} is compressed in an unknown way")
    return info


def _read_member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytearray:
    data = bytearray()
    with archive.open(_member(archive, name, most_bytes)) as member:
        while piece := member.read(_READ_BYTES):
            data += piece
    return data


def _read_arrays(archive: zipfile.ZipFile, hashes: Any) -> dict[str, np.ndarray]:
    if not isinstance(hashes, dict):
        raise _Damage("its manifest lists no arrays")
    headers, room = {}, _MAX_ARRAY_BYTES
    for name in hashes:
        room -= _member(archive, name, room).file_size
        headers[name] = npy_header(archive, name)
        if headers[name].fortran_order or headers[name].dtype.kind not in "biuf":
            raise _Damage(f"{name} is not a plain array of numbers")
    arrays = {}
    for name, header in headers.items():
        data = _read_member(archive, name, _MAX_ARRAY_BYTES)
        _check_hash(name, data, hashes[name])
        arrays[name] = np.frombuffer(data, header.dtype, offset=header.start).reshape(header.shape)
    return arrays
