"""Files of class names, and the classes of samples in .npz and IDX files."""

import gzip
import json
import re
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

import cnna
from cnna.data import read_data_for, read_labels
from cnna.data.accuracy import class_targets
from tests.data.test_labels import FORMS, NAMES
from tests.fuzz import archives, mutate
from tests.fuzz.toml import ROOT, STORED
from tests.fuzz.verdicts import expect, expect_equal, no_refusal, text_of

_NET = cnna.load(STORED / "version1.cnna")
_DEMO = (ROOT / "models/demo/labels.txt").read_text()
_TREES = [json.loads(text) for text in FORMS if text.startswith(('["', '{"'))]
_WORDS = ["id", "name", "labels", "id2label", " - ", "|", "n01440764", "1", "0;", "// ", "-", "+"]
_CLASSES = np.array([2, 0, 1, 1])
_YS = [_CLASSES, np.eye(3, dtype="f4")[_CLASSES], np.array(_NET.labels)[_CLASSES]]
_YS += [_CLASSES.astype("S1"), _CLASSES[:, None].astype("u1")]
_PIXELS = np.zeros((len(_CLASSES), *_NET.preprocessing.size), np.uint8)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_IDX_IMAGES, _IDX_LABELS = "idx/t10k-images-idx3-ubyte", "idx/t10k-labels-idx1-ubyte"


def make(rng):
    match rng.randrange(10):
        case 0:
            return _renamed(rng)
        case 1 | 2:
            return {"labels.txt": mutate.document(rng, rng.choice(_TREES), words=_WORDS)}
        case 3 | 4:
            y = archives.in_npy(rng, archives.npy(rng.choice(_YS)))
            return {"data.npz": archives.zipped(rng, {"x.npy": archives.npy(_PIXELS), "y.npy": y})}
        case 5:
            y = _idx(_CLASSES, rng.choice(list(_IDX_TYPES)))
            y = gzip.compress(y, mtime=0) if rng.random() < 0.2 else y
            return {_IDX_IMAGES: _idx(_PIXELS, 8), _IDX_LABELS: mutate.in_bytes(rng, y)}
    data = mutate.saved(rng, mutate.in_text(rng, rng.choice([_DEMO, *FORMS]), _WORDS))
    return {"labels.txt": mutate.in_bytes(rng, data) if rng.random() < 0.1 else data}


def judge():
    if Path("labels.txt").exists():
        _judge_names()
    else:
        _judge_classes()


def _renamed(rng):
    """A published form with other names in it, so that the answer is known."""
    text, names = rng.choice(FORMS), rng.sample(_DEMO.splitlines(), 2)
    new = dict(zip(NAMES[:2], names, strict=True))
    text = re.sub(r"cat|great\sdane", lambda old: new[" ".join(old[0].split())], text)
    wanted = json.dumps([*names, NAMES[2]])
    return {"labels.txt": mutate.saved(rng, text), "wanted.json": wanted.encode()}


def _idx(array, code):
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(_IDX_TYPES[code]).tobytes()


def _judge_names():
    if Path("wanted.json").exists():
        with no_refusal("a published form"):
            found = list(read_labels("labels.txt"))
        return expect_equal(found, json.loads(Path("wanted.json").read_text()), "the list")
    found, text = list(read_labels("labels.txt")), text_of(Path("labels.txt").read_bytes())
    Path("again.json").write_text(json.dumps(found, ensure_ascii=False), encoding="utf-8")
    with no_refusal("a list of the same names"):
        expect_equal(list(read_labels("again.json")), found, "a list of the same names")
    with suppress(ValueError, RecursionError):
        tree = json.loads(text, object_pairs_hook=tuple)
        if isinstance(tree, list | tuple) and '"' in text:  # [null] may be a name
            wanted = [" ".join(name.split()) for name in _names_in(tree)]
            return expect_equal(found, wanted, "the list")
    if not text.lstrip().startswith(("[", "{")):
        # A comment may stand even within a quoted name.
        letters = _letters(text) + _letters(re.sub(r"(?m)^[ \t]*(# |// |```).*", "", text))
        expect(all(_letters(name) in letters for name in found), f"{found} are not in the file")
        expect(len(found) <= text.count("\n") + 1, f"{found} are more than the file's lines")


def _names_in(tree):
    """An object comes as a tuple of all its pairs."""
    if isinstance(tree, list):
        names = [entry[1] if isinstance(entry, list) else entry for entry in tree]
        expect(all(type(name) in (str, int) for name in names), f"{names} are not all names")
        return list(map(str, names))
    for wrapper in ("id2label", "labels", "classes", "names", "class_names"):
        if isinstance(inner := dict(tree).get(wrapper), list | tuple):
            return _names_in(inner)
    if all(type(number) is int for _, number in tree):
        tree = [(number, name) for name, number in tree]
    return _names_in([name for _, name in sorted(tree, key=lambda pair: int(pair[0]))])


def _letters(text):
    return re.sub(r'[\s"\ufeff]', "", text)


def _judge_classes():
    source = "data.npz" if Path("data.npz").exists() else "idx"
    found = class_targets(_NET, read_data_for(_NET, source)).tolist()
    if source == "idx":
        data = Path(_IDX_LABELS).read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        y = np.frombuffer(data, _IDX_TYPES[data[2]], offset=4 + 4 * data[3])
    else:
        y = np.load(source)["y"]
    rows = y.reshape(len(found), -1)
    if y.dtype.kind not in "US":
        wanted = rows.argmax(axis=1) if rows.shape[1] > 1 else rows[:, 0]
        return expect_equal(found, wanted.tolist(), "the classes")
    for name, number in zip(rows[:, 0].tolist(), found, strict=True):
        if name in _NET.labels:
            expect_equal(_NET.labels[number], name, "the class")
        alike = {other for it, other in zip(rows[:, 0], found, strict=True) if it == name}
        expect_equal(alike, {number}, f"the classes of {name!r}")
