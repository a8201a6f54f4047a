"""Changes inside zip files and .npy arrays, which leave their checksums and lengths right."""

import io
import zipfile

import numpy as np

from tests.fuzz import mutate

_TYPES = ["?", "i1", "u1", "<i2", ">i2", "<u2", "<i4", "<i8", "<u8", "<f2", "<f4", ">f4", "<f8"]
_ODD_TYPES = ["O", "<c8", "S0", "S3", "<U2", "V4", "<M8[s]", "i4,i4", "(2,)i4", "<f16"]


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(rng, contents):
    """Now and then a member is lost or doubled, or the zip's own records are changed."""
    items, file, roll = list(contents.items()), io.BytesIO(), rng.random()
    if roll < 0.01:
        del items[rng.randrange(len(items))]
    elif roll < 0.02:
        items.append((rng.choice(items)[0], rng.choice(items)[1]))
    kinds = [zipfile.ZIP_STORED] * 30 + [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
    kind = rng.choice(kinds)
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in items:
            archive.writestr(zipfile.ZipInfo(name), data, kind)
    whole = file.getvalue()
    if roll > 0.92 or (kind and roll > 0.5):
        start = rng.choice([0, whole.index(b"PK\x01\x02") if items else 0])
        return whole[:start] + mutate.in_bytes(rng, whole[start:])
    return whole


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def in_npy(rng, data):
    array = np.load(io.BytesIO(data))
    if rng.random() < 0.75:
        return npy(in_array(rng, array))
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": list(array.shape)}
    header = mutate.in_tree(rng, header, [*_TYPES, *_ODD_TYPES])
    if isinstance(header, dict) and isinstance(header.get("shape"), list):
        header["shape"] = tuple(header["shape"])
    text = repr(header) if rng.random() < 0.7 else mutate.in_text(rng, repr(header), "()-+L")
    text = text.encode(errors="replace")[:0xFFFF]
    whole = b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text + array.tobytes()
    return mutate.in_bytes(rng, whole) if rng.random() < 0.2 else whole


@np.errstate(all="ignore")
def in_array(rng, array):
    """With other values, another type or another shape."""
    array, roll = np.array(array), rng.random()
    if roll < 0.6 and array.size and array.dtype.kind in "biuf":
        at = rng.choice([rng.randrange(array.size)] * 3 + [slice(None)])
        new = mutate.number(rng, array.flat[rng.randrange(array.size)].item())
        wraps = isinstance(new, int) and array.dtype.kind != "f"
        new = np.uint64(new % 2**64) if wraps else np.float64(str(new))
        array.flat[at] = new.astype(array.dtype)
        return array
    if roll < 0.75 and array.dtype.kind in "biuf":
        return array.astype(rng.choice(_TYPES))
    rows = np.atleast_1d(array)
    shapes = [rows[1:], rows[..., 1:], rows[:0], rows[None], rows[..., None], rows.T, rows.ravel()]
    return np.array(rng.choice([*shapes, rows[::-1], np.concatenate([rows, rows]), *rows[:1]]))
