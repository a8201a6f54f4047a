"""Keras files of both kinds and both versions, changed in their config or in their weights."""

import io
import json
import tempfile
import warnings
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from cnna.importers.from_keras.layers import LAYERS
from tests.fuzz import archives, models, mutate
from tests.fuzz.toml import ROOT
from tests.keras_models import keras, random_model

_FOLDER = ROOT / "tests/importers/from_keras/keras2"
_STORED = sorted([*_FOLDER.glob("*.h5"), *_FOLDER.glob("*.keras")])
_DRAWN = 24
_WEIGHTS = "model.weights.h5"
_UNREAD = ("_initializer", "_regularizer", "_constraint", "compile_config", "shared_object_id")
_WORDS = [*sorted(LAYERS), "same", "valid", "causal", "channels_first", "relu", "softmax", "int8"]


def make(rng):
    name, data = _seed(rng.choice([rng.choice(_STORED), rng.randrange(_DRAWN)]))
    roll = rng.random()
    if name.endswith(".h5"):
        return {name: _in_hdf5(rng, data, _config_attribute if roll < 0.75 else _entry)}
    contents = archives.members(data)
    if roll < 0.75:
        contents["config.json"] = _config(rng, contents["config.json"])
    elif roll < 0.8:
        contents["metadata.json"] = mutate.document(rng, json.loads(contents["metadata.json"]))
    else:
        contents[_WEIGHTS] = _in_hdf5(rng, contents[_WEIGHTS], _entry)
    return {name: archives.zipped(rng, contents)}


def judge():
    keras.backend.clear_session(free_memory=False)
    models.judge_export(next(Path().glob("model.*")))


@cache
def _seed(which):
    if isinstance(which, Path):
        return f"model{which.suffix}", which.read_bytes()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder, "model.keras" if which % 3 else "model.h5")
        random_model(which, host=which % 2 == 0)[0].save(path)
        return path.name, path.read_bytes()


def _config(rng, text):
    """Without what inference never reads, which would take most of the changes."""
    tree = json.loads(
        text, object_hook=lambda it: {key: it[key] for key in it if not key.endswith(_UNREAD)}
    )
    words = [*_WORDS, *mutate.words_in(tree)]
    if rng.random() < 0.5:
        return mutate.document(rng, tree, words=words)
    layer = rng.choice(tree["config"]["layers"])
    layer["config"] = mutate.in_tree(rng, layer["config"], words)
    return json.dumps(tree).encode()


def _in_hdf5(rng, data, change):
    if change is _entry and rng.random() < 0.25:
        return mutate.in_bytes(rng, data)
    file = io.BytesIO(data)
    with h5py.File(file, "r+") as root:
        change(rng, root)
    return file.getvalue()


def _config_attribute(rng, root):
    root.attrs["model_config"] = np.bytes_(_config(rng, root.attrs["model_config"])[:60_000])


def _entry(rng, root):
    """Changes an attribute, or puts something else in the place of a group or a dataset."""
    names = []
    root.visit(names.append)
    name = rng.choice(names)
    item = rng.choice([root, *[root[name]] * 5])
    if item.attrs and (item is root or rng.random() < 0.7):
        key = rng.choice(list(item.attrs))
        new = mutate.value(rng, np.asarray(item.attrs.pop(key)).tolist())
        numeric = type(new) in (bool, float) or (type(new) is int and abs(new) < 2**63)
        texts = np.array(str(new).encode(errors="replace"))
        if new is not None and texts.nbytes < 60_000:
            item.attrs[key] = new if numeric else rng.choice([texts, texts[None]])
        return
    old = root[name][()] if isinstance(root[name], h5py.Dataset) else np.zeros(3)
    del root[name]
    match rng.randrange(12):
        case 0:
            root.create_group(name)
        case 1:
            root[name] = h5py.SoftLink(f"/{rng.choice(names)}")
        case 2:  # which takes no room in the file
            shape = (rng.choice([0, 2**20, 2**31, 2**40]), *np.shape(old)[1:])
            root.create_dataset(name, shape, "f4", chunks=True, maxshape=(None, *shape[1:]))
        case 3:
            root[name] = rng.choice([h5py.Empty("f4"), "text", np.zeros(3, "i4,f4")])
        case 4:
            pass
        case _:
            root[name] = archives.in_array(rng, old)
