"""Reading .keras archives and HDF5 files: the config as JSON, and the weights with h5py."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cnna.errors import CnnaError
from cnna.graph import limits
from cnna.importers.from_keras import rehearsal
from cnna.importers.from_keras.architecture import Layer
from cnna.importers.imported import MALFORMED
from cnna.network.npy import ZIP_ERRORS

_WEIGHTS = "model.weights.h5"
_MAX_CONFIG_BYTES = 1 << 27
_MAX_WEIGHTS_BYTES = 1 << 34  # with an optimizer's state
# Keras 2.12 and 2.13 use the second.
_LAYER_GROUPS = ("layers", "_layer_checkpoint_dependencies")
_DAMAGE = (*ZIP_ERRORS, *MALFORMED)
Slot = tuple[Layer, str]  # a weight's layer and role


@dataclass(frozen=True)
class KerasFile:
    """`config` is None in a file of weights alone. `version` is Keras's, such as "2.4.0"."""

    config: dict[str, Any] | None
    version: str
    root: h5py.Group
    is_archive: bool

    @property
    def major(self) -> int:
        return int(self.version.split(".")[0])

    def load_weights(self, model: Layer) -> None:
        """Give every layer of the model its weights."""
        if self.is_archive:
            _load_tree(model, "", _variables(self.root), {})
            return
        groups = self.root["model_weights"]
        for layer in model.layers:
            training, frozen = _listed_order(layer, self.major)
            if slots := training + frozen:
                fill(slots, _read(_listed(groups, layer.name)))

    def layer_weights(self) -> list[list[np.ndarray]]:
        """The weights of each layer that has some, with no need of a config.

        Where the file keeps no order, layers are sorted by class, and then by number.
        """
        groups = self.root.get("model_weights", self.root)
        if names := _names(groups, "layer_names"):
            found = [_listed(groups, name) for name in names]
        else:
            variables = _variables(self.root)
            paths = [path for path in variables if path.startswith("/layers/")]
            paths.sort(key=lambda path: (re.sub(r"_\d+$", "", path), len(path), path))
            found = [variables[path] for path in paths]
        return [arrays for arrays in map(_read, found) if arrays]


def damaged(path: object, why: object) -> CnnaError:
    return CnnaError(
        f"{path} is damaged or is not a Keras model ({why}). Save or download it again."
    )


@contextmanager
def opened(path: Path) -> Iterator[KerasFile]:
    """The content decides the kind, because Keras 2 also gave HDF5 files the name .keras."""
    try:
        with ExitStack() as stack:
            if h5py.is_hdf5(path):
                if not rehearsal.survives(path):  # an archive has checksums instead
                    raise ValueError("it hangs or crashes the HDF5 library")
                root = stack.enter_context(h5py.File(path, "r"))
                if _text(root.attrs.get("backend")) == "theano":
                    raise CnnaError(
                        f"{path} comes from Theano, which mirrors its kernels. Load it in "
                        "Keras 2.2 with TensorFlow, and save it again."
                    )
                config = root.attrs.get("model_config")
                version = _text(root.attrs.get("keras_version", "2"))
                yield KerasFile(config and json.loads(_text(config)), version, root, False)
            elif zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    config = json.loads(_member(archive, "config.json", _MAX_CONFIG_BYTES))
                    about = json.loads(_member(archive, "metadata.json", _MAX_CONFIG_BYTES))
                    weights = io.BytesIO(_member(archive, _WEIGHTS, _MAX_WEIGHTS_BYTES))
                root = stack.enter_context(h5py.File(weights, "r"))
                yield KerasFile(config, about["keras_version"], root, True)
            else:
                raise damaged(path, "it is cut short, or is another kind of file")
    except _DAMAGE as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise damaged(path, " ".join(str(why).split())[:200]) from None


def fill(slots: list[Slot], arrays: list[np.ndarray]) -> None:
    """Whole numbers are counters and seeds, which inference does not use."""
    floats = [np.asarray(a, np.float32) for a in arrays if a.dtype.kind not in "iu"]
    if len(floats) != len(slots):
        raise ValueError(f"{slots[0][0].name!r} has {len(floats)} weights, not {len(slots)}")
    for (layer, role), array in zip(slots, floats, strict=True):
        layer.weights[role] = array


def own_slots(layer: Layer) -> list[Slot]:
    return [(layer, role) for roles in layer.roles() for role in roles]


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    if name not in archive.namelist():
        raise KeyError(name)
    if archive.getinfo(name).file_size > most:
        raise ValueError(f"its {name} is past the limit of {most:,} bytes")
    return archive.read(name)


def _load_tree(
    layer: Layer, path: str, variables: dict[str, list[Any]], loaded: dict[str, Layer]
) -> None:
    """An archive files a layer under its class and its number among those of that class."""
    if slots := own_slots(layer):
        if not variables.get(path) and layer.name in loaded:  # shared, and so stored just once
            layer.weights = loaded[layer.name].weights
        else:
            fill(slots, _read(variables.get(path, [])))
            loaded[layer.name] = layer
    for setting, inner in layer.wrapped.items():
        _load_tree(inner, f"{path}/{setting}", variables, loaded)
    seen: Counter[str] = Counter()
    for child in layer.layers:
        kind = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", child.kind).lower()
        name = f"{kind}_{seen[kind]}" if seen[kind] else kind
        seen[kind] += 1
        _load_tree(child, f"{path}/layers/{name}", variables, loaded)


def _variables(root: h5py.Group) -> dict[str, list[Any]]:
    """The datasets of each layer in order, by its path. Links are not followed."""
    found: dict[str, dict[int, Any]] = {}

    def note(name: str, item: Any) -> None:
        *parts, last = name.replace("\\", "/").split("/")  # as Keras 2 wrote it on Windows
        if isinstance(item, h5py.Dataset) and parts[-1:] == ["vars"] and last.isdigit():
            path = "".join("/layers" if p in _LAYER_GROUPS else f"/{p}" for p in parts[:-1])
            found.setdefault(path, {})[int(last)] = item

    root.visititems(note)
    return {path: [items[key] for key in sorted(items)] for path, items in found.items()}


def _listed_order(layer: Layer, version: int) -> tuple[list[Slot], list[Slot]]:
    """An HDF5 file lists all trainable weights of a nested model before its frozen ones."""
    training, frozen = ([(layer, role) for role in roles] for roles in layer.roles())
    for child in (*layer.layers, *layer.wrapped.values()):
        more_training, more_frozen = _listed_order(child, version)
        training, frozen = training + more_training, frozen + more_frozen
    if layer.config.get("trainable", True):
        return training, frozen
    if version > 2:
        return [], [slot for inner in layer.walk() for slot in own_slots(inner)]
    return [], training + frozen


def _listed(groups: h5py.Group, layer: str) -> list[Any]:
    datasets = [groups[layer][name] for name in _names(groups[layer], "weight_names")]
    if any(dataset.file != groups.file for dataset in datasets):
        raise ValueError(f"the weights of {layer!r} are links to another file")
    return datasets


def _names(group: h5py.Group, attribute: str) -> list[str]:
    """A long list is cut into numbered attributes."""
    names = list(group.attrs.get(attribute, ()))
    part = 0
    while f"{attribute}{part}" in group.attrs:
        names += list(group.attrs[f"{attribute}{part}"])
        part += 1
    return list(map(_text, names))


def _read(datasets: list[Any]) -> list[np.ndarray]:
    arrays = []
    for dataset in datasets:
        if dataset.external or dataset.is_virtual:
            raise ValueError(f"{dataset.name} lies in another file")
        limits.check_weight_count(dataset.size)
        array = np.asarray(dataset[()])
        if dataset.attrs.get("dtype") == "bfloat16":  # the upper half of a float32
            array = (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        arrays.append(array)
    return arrays


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
