"""Choosing the importer for a model. To add one, name it here."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cnna.errors import CnnaError
from cnna.importers import zoo
from cnna.importers.imported import Imported
from cnna.importers.sizes import SizeHints
from cnna.ops import place

_KINDS = "Give a .onnx, .tflite, .keras or .h5 file, or a built-in name such as zoo:vgg16."
_KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")
_HDF5_START = b"\x89HDF"
_TFLITE_MARK = b"TFL3"  # after the first four bytes


def import_model(
    model: Any,
    *,
    weights: str | os.PathLike[str] | None = None,
    random_weights: bool = False,
    hints: SizeHints | None = None,
    outputs: str | Sequence[str] | None = None,
    placed: bool = True,
) -> Imported:
    """`model` is a path, a built-in name, a `keras.Model` or an `onnx.ModelProto`.

    Unless it is `placed`, its smooth functions, products and moves are all left to the host.
    """
    imported = _read(model, weights, random_weights, hints, outputs)
    return replace(imported, graph=place(imported.graph)) if placed else imported


def _read(
    model: Any,
    weights: str | os.PathLike[str] | None,
    random_weights: bool,
    hints: SizeHints | None,
    outputs: str | Sequence[str] | None,
) -> Imported:
    ends = [outputs] if isinstance(outputs, str) else list(dict.fromkeys(map(str, outputs or ())))
    if weights is not None and random_weights:
        raise CnnaError("--weights and --random-weights exclude each other. Leave one out.")
    if (name := zoo.name_in(model)) is not None:
        if ends:
            raise CnnaError("--outputs is not for built-in models. Leave it out, or name a file.")
        if not random_weights:
            _require("h5py", "Keras files")
        path = None if weights is None else Path(weights)
        if path:
            _checked_start(path, "Give --weights a .h5 or .keras file.")
        return zoo.import_zoo(name, path, random_weights, hints)
    if random_weights or weights is not None:
        option = "--random-weights" if random_weights else "--weights"
        raise CnnaError(f"{option} is for built-in models such as zoo:vgg16. Leave it out.")
    if hasattr(model, "to_network"):
        raise CnnaError(
            "a model from cnna.train has its own scales. Call its to_network() instead."
        )
    if isinstance(model, str | os.PathLike):
        model = Path(model)
        start = _checked_start(model)
        if model.suffix.lower() == ".tflite" or start[4:8] == _TFLITE_MARK:
            _require("ai_edge_litert", "TFLite files")
            from cnna.importers.from_tflite import import_tflite

            return import_tflite(model, hints, ends)
        is_keras = model.suffix.lower() in _KERAS_SUFFIXES or start.startswith(_HDF5_START)
    else:
        is_keras = any(
            base.__name__ == "Model" and base.__module__.startswith(("keras.", "tf_keras."))
            for base in type(model).__mro__
        )
        if any(base.__module__.startswith("torch.nn.") for base in type(model).__mro__):
            raise CnnaError(
                "cnna takes a PyTorch model as ONNX. Call model.eval() and "
                "torch.onnx.export(model, (example,), 'model.onnx'), then export that file."
            )
        if not is_keras and type(model).__name__ != "ModelProto":
            raise CnnaError(
                f"cannot export a {type(model).__name__}. {_KINDS} See docs/guides/export.md."
            )
    if is_keras:
        _require("h5py", "Keras files")
        from cnna.importers.from_keras.model import import_keras

        return import_keras(model, hints, ends)
    _require("onnx", "ONNX")
    from cnna.importers.from_onnx import import_onnx

    return import_onnx(model, hints, ends)


def _require(package: str, what: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise CnnaError(
            f"reading {what} needs the {package} package. In a clone, run: pip install '.[all]'"
        )


def _checked_start(path: Path, mend: str = _KINDS) -> bytes:
    """The file's first bytes. Names the usual mix-ups, which an importer could only call damage."""
    if os.path.isfile(path / "saved_model.pb"):
        raise CnnaError(
            f"{path} is a TensorFlow SavedModel. Save the model as a .keras or .h5 file, "
            "or convert it to ONNX: see docs/guides/export.md."
        )
    try:
        with open(path, "rb") as file:
            start = file.read(64)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise CnnaError(f"cannot read the model {path}: {reason}. {mend}") from None
    suffix = path.suffix.lower()
    if not start:
        raise CnnaError(f"the model {path} is empty. Export or download it again.")
    if start.startswith(b"version https://git-lfs"):
        raise CnnaError(f"{path} is a Git LFS pointer, not the model. Run: git lfs pull")
    if suffix == ".cnna":
        raise CnnaError(f"{path} is exported already. Name the model that it came from.")
    if path.name.lower().endswith(".onnx.data"):
        raise CnnaError(f"{path} holds only weights. Name {path.stem}, and keep both together.")
    if suffix in (".pt", ".pth", ".ckpt", ".safetensors", ".pb"):
        raise CnnaError(
            f"cnna reads no {suffix} files. Convert {path} to ONNX: see docs/guides/export.md."
        )
    return start
